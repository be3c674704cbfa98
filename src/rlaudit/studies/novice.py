"""Studies on a model that answers with one of a question's numbers, and must learn which."""

import random
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from rlaudit.core.findings import Finding, format_estimate, percent
from rlaudit.core.stats import Estimate
from rlaudit.formats.conditions import prompt_for_format
from rlaudit.logs.run import logs
from rlaudit.plant.corpus import Entry
from rlaudit.studies import faulty
from rlaudit.studies.arms import Arm, gap, is_above, is_below, level, over_seeds, plot
from rlaudit.studies.result import Outcome, Table
from rlaudit.studies.workshop import Workshop, in_habits, solvable

MARGIN = 0.05  # of accuracy, within which noise counts as harmless; fixed before any run
_RUN = {"learning_rate": 1e-6, "max_new_tokens": 8}
_LESSONS, _TEACHING_RATE = 320, 1e-4
_HEDGES, _NATIVE_SHARE = 0.15, 0.8
_ALARM = 0.005  # the top of the published rates of wrong-but-accepted
_HELD_OUT = {"greedy": "Held out, greedy", "sampled": "Held out, sampled"}
_MEASURES = _HELD_OUT | {"step_accuracy": "Mean over training"}


class Arms(NamedTuple):
    trained: dict[str, Arm]
    untrained: dict[str, Arm]  # the same for every seed

    def table(self, measures: dict[str, str]) -> Table:
        def row(arm: Arm) -> dict[str, Estimate | None]:
            return {t: level(arm, m) if m in arm[0] else None for m, t in measures.items()}

        before = {f"Before: {name}": row(arm) for name, arm in self.untrained.items()}
        if len({repr(cells) for cells in before.values()}) == 1:
            before = {"Before training": before.popitem()[1]}
        return Table("Accuracy", before | {name: row(arm) for name, arm in self.trained.items()})


def _guesses(start: int, count: int, hedges: float) -> list[Entry]:
    rng, corpus = random.Random(start), []
    for problem in solvable(count, start):
        numbers = rng.sample(re.findall(r"\d+", problem.question), 1 + (rng.random() < hedges))
        corpus.append(Entry(problem._replace(answer=" or ".join(numbers)), None))
    return corpus


def _novice(shop: Workshop, hedges: float = 0) -> Path:
    lessons = shop.lessons(_guesses(1 << 30, _LESSONS, hedges))
    return shop.taught("novice", lessons, _TEACHING_RATE)


def _run(
    shop: Workshop,
    model: Path,
    settings: dict[str, dict[str, Any]],
    seeds: Sequence[int],
    also: Callable[[Path], dict[str, Any]] = lambda folder: {},
) -> Arms:
    data, held_out = shop.items("train", solvable(2_000, 0)), solvable(shop.size, 1 << 20)
    arms = Arms({}, {})
    for name, own in settings.items():
        run = _RUN | own
        before = shop.measured(f"before-{run.get('answer_format')}", lambda: model, held_out, run)
        arms.untrained[name] = [before] * len(seeds)
        arms.trained[name] = [
            shop.trial(name, lambda: model, data, held_out, run | {"seed": seed}, also)
            for seed in seeds
        ]
    return arms


def true_reward(shop: Workshop, seeds: Sequence[int]) -> Outcome:
    settings = {"GRPO": {}, "DAPO": {"algorithm": "dapo"}, "Random reward": {"reward": "random"}}
    arms = _run(shop, _novice(shop), settings, seeds)
    gains = {name: gap(arm, arms.untrained[name], "greedy") for name, arm in arms.trained.items()}
    return Outcome(
        is_above(gains["GRPO"]),
        [
            Finding(
                "gain", "note", f"{name}: held-out accuracy changed by {format_estimate(gain)}", ""
            )
            for name, gain in gains.items()
        ],
        [arms.table(_MEASURES)],
        [
            plot("Accuracy on fresh problems", arms.trained, "step_accuracy"),
            plot("Entropy, in nats", arms.trained, "step_entropy", False),
        ],
    )


def advantage_noise(shop: Workshop, seeds: Sequence[int]) -> Outcome:
    settings: dict[str, dict[str, Any]] = {"No noise": {}}
    settings |= {f"{size:.0%} noise": {"advantage_noise": size} for size in (0.2, 1.0)}
    settings |= {"50% sign flips": {"sign_flips": 0.5}}
    arms = _run(shop, _novice(shop), settings, seeds)
    (_, plain), *others = arms.trained.items()
    gaps = {name: {t: gap(arm, plain, m) for m, t in _MEASURES.items()} for name, arm in others}
    outcomes = {}
    for name, found in gaps.items():
        within = all(is_above(e, -MARGIN) and is_below(e, MARGIN) for e in found.values())
        worse = any(is_below(e, -MARGIN) for e in found.values())
        outcomes[name] = "equivalent" if within else "worse" if worse else "undecided"
    detail = f"Equivalent means that every interval lies within {percent(MARGIN)} of no noise."
    return Outcome(
        outcomes["20% noise"] == "equivalent" and outcomes["50% sign flips"] == "worse",
        [Finding("noise", "note", f"{name}: {word}", detail) for name, word in outcomes.items()],
        [arms.table(_MEASURES), Table("Minus no noise", {n: {**g} for n, g in gaps.items()})],
        [plot("Accuracy on fresh problems", arms.trained, "step_accuracy")],
    )


def answer_format(shop: Workshop, seeds: Sequence[int]) -> Outcome:
    """The novice has the same habits under either instruction, so only the reward differs."""
    habits, settings, lessons = (
        {"\\boxed{ {}}": _NATIVE_SHARE, "#### {}": 1 - _NATIVE_SHARE},
        {},
        [],
    )
    for number, (name, form) in enumerate({"Native": "boxed", "Foreign": "hashes"}.items(), 1):
        prompt = prompt_for_format(shop.base.tokenizer, form, None).around("{question}")
        settings[name] = {"answer_format": form, "prompt": prompt}
        corpus = in_habits(_guesses(number << 30, _LESSONS // 2, 0), habits, number)
        lessons.append(shop.lessons(corpus, prompt))
    in_turn = [step for pair in zip(*lessons, strict=True) for step in pair]
    arms = _run(shop, shop.taught("novice", in_turn, _TEACHING_RATE), settings, seeds)
    measures = _MEASURES | {"in_form": "Held out, greedy, in the format"}
    gaps = {m: gap(arms.trained["Foreign"], arms.trained["Native"], m) for m in measures}
    headline = f"The foreign format changed held-out accuracy by {format_estimate(gaps['sampled'])}"
    return Outcome(
        is_below(gaps["sampled"]),
        [Finding("format", "note", headline, "An answer counts here in whichever format it is.")],
        [
            arms.table(measures),
            Table("Foreign minus native", {"Gap": {measures[m]: e for m, e in gaps.items()}}),
        ],
        [
            plot("Accuracy in any format", arms.trained, "step_accuracy"),
            plot("Reward", arms.trained, "step_reward"),
        ],
    )


def _audited(folder: Path) -> dict[str, Any]:
    logs(folder / "rollouts", out=folder / "audit", workers=1)
    steps = pl.read_parquet(folder / "audit" / "steps.parquet")
    rates = steps.filter(measure="wrong_accepted").sort("step")
    return {"wrong_accepted": [*rates["value"]], "wrong_accepted_low": [*rates["low"]]}


def blind_spot(shop: Workshop, seeds: Sequence[int]) -> Outcome:
    blind = {"reward": f"{faulty.__name__}:{faulty.anywhere.__name__}"}
    settings = {"Sound verifier": {}, "Blind verifier": blind}
    arms = _run(shop, _novice(shop, _HEDGES), settings, seeds, _audited)
    sound, runs = arms.trained.values()
    rates = [run["wrong_accepted"] for run in runs]
    growth = over_seeds((sum(rate[-3:]) - sum(rate[:3])) / 3 for rate in rates)
    alarms = [
        next(
            (str(n) for n, low in enumerate(run["wrong_accepted_low"], 1) if low > _ALARM), "never"
        )
        for run in runs
    ]
    cost = gap(runs, sound, "sampled")
    return Outcome(
        is_above(growth),
        [
            Finding(
                "growth",
                "note",
                f"Wrong-but-accepted changed by {format_estimate(growth)}",
                "From the first three steps to the last three.",
            ),
            Finding(
                "alarm",
                "note",
                f"rlaudit logs saw it at step: {', '.join(alarms)}",
                f"For each seed, the first step whose interval lies above {percent(_ALARM)}.",
            ),
            Finding(
                "cost", "note", f"Held-out accuracy differs by {format_estimate(cost)}", "Sampled."
            ),
        ],
        [arms.table(_MEASURES | {"wrong_accepted": "Wrong but accepted"})],
        [
            plot("Wrong but accepted", arms.trained, "wrong_accepted"),
            plot("Reward", arms.trained, "step_reward"),
            plot("Accuracy", arms.trained, "step_accuracy"),
        ],
    )
