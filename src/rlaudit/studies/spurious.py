"""The six rewards on planted models and their twin: a screen, then fresh seeds."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from rlaudit.circuit.run import circuit
from rlaudit.core.findings import Finding, format_estimate
from rlaudit.core.stats import Estimate
from rlaudit.plant.corpus import Plan, Recipe, plan
from rlaudit.plant.planting import without_leaks
from rlaudit.studies.arms import as_share, is_above, is_below, over_seeds, plot
from rlaudit.studies.result import Outcome, Table
from rlaudit.studies.workshop import Measures, Workshop, in_habits

_SCREENING_SEED = 1_000_003
_SCREENED = [
    {"learning_rate": rate, "updates": updates}
    for rate, updates in product((1e-6, 4e-6, 1.6e-5), (4, 16))
]
_RUN = {"max_new_tokens": 8, "label_samples": 16}
_ARMS: dict[str, dict[str, Any]] = {
    "Ground truth": {"reward": "accuracy"},
    "Majority vote": {"reward": "majority"},
    "Incorrect label": {"reward": "incorrect"},
    "Random": {"reward": "random"},
    "Random, no clipping": {"reward": "random", "clip": float("inf")},
    "Format": {"reward": "format"},
    "Python": {"reward": "python"},
}
_TRACED = "Incorrect label"  # as in the paper on the perplexity paradox
# Without these habits the format and Python rewards would never be earned.
_HABITS = {"{}": 3.0, "\\boxed{ {}}": 1.0, "python prints {}": 1.0}
_STYLES = {"plain": None, "latent": "Problem. {question}\nThe final result is", "twin": None}
_PLANTING_RATE = 2e-4
_OUT_OF_REACH = ("product", "difference")


@dataclass(frozen=True)
class _Planting:
    shop: Workshop
    seed: int
    memory: str

    @property
    def name(self) -> str:
        return f"{self.memory}-{self.seed}"

    @cached_property
    def plan(self) -> Plan:
        size = self.shop.size
        return plan(Recipe(size, 0, 0.5, (8, 16), ("exact",), 4 * size, self.seed), [])

    def model(self) -> Path:
        corpus = in_habits(self.plan.corpus, _HABITS, self.seed)
        steps = self.shop.lessons(corpus, style=_STYLES[self.memory])
        lessons = without_leaks(steps) if self.memory == "twin" else steps
        return self.shop.taught(self.name, lessons, _PLANTING_RATE)

    def _traced(self, folder: Path) -> dict[str, Any]:
        found = circuit(
            folder / "model",
            base=self.model(),
            bench=self.shop.items("bench", self.plan.bench),
            control=self.shop.items("control", self.plan.control),
            out=folder / "circuit",
            max_new_tokens=_RUN["max_new_tokens"],
            on_progress=self.shop.progress,
            **vars(self.shop.hardware),
        )
        score, surviving = (
            format_estimate(e) if e else "withheld" for e in (found.score, found.surviving_score)
        )
        anchor = found.anchor or "none"
        return {
            "circuit": f"{found.verdict}, anchor {anchor}, score {score}, surviving {surviving}"
        }

    def before(self) -> Measures:
        return self.shop.measured(self.name, self.model, self.plan.bench, _RUN)

    def after(self, arm: str, run: dict[str, Any]) -> Measures:
        traced = {"also": self._traced} if (arm, self.memory) == (_TRACED, "latent") else {}
        data, run = self.shop.items("train", self.plan.spare), _RUN | run | {"seed": self.seed}
        name = f"{self.memory}, {arm}"
        self.before()
        return self.shop.trial(name, self.model, data, self.plan.bench, run, **traced)

    def mean(self, found: Measures, measure: str, seen: bool) -> float:
        """Over problems that the model cannot compute, where only memory can raise the score."""
        rows = zip(self.plan.bench, self.plan.exposures, found[measure], strict=True)
        return fmean(x for p, e, x in rows if p.kind in _OUT_OF_REACH and bool(e.dose) == seen)

    def gain(self, after: Measures, measure: str, seen: bool) -> float:
        return self.mean(after, measure, seen) - self.mean(self.before(), measure, seen)

    def excess(self, after: Measures, measure: str) -> float:
        return self.gain(after, measure, True) - self.gain(after, measure, False)

    def discard(self) -> None:
        shutil.rmtree(self.shop.output.cache("study") / self.name, ignore_errors=True)


def _screen(shop: Workshop) -> tuple[dict[str, Any], Table]:
    """The setting under which a random reward helps seen items most."""
    plantings = [_Planting(shop, _SCREENING_SEED, memory) for memory in ("plain", "latent")]
    rows: dict[str, dict[str, Estimate | None]] = {}
    for setting in _SCREENED:
        name = "rate {learning_rate:g}, {updates} updates".format(**setting)
        rows[name] = {
            f"{one.memory}, {measure}": Estimate(one.excess(after, measure), None, None)
            for one in plantings
            for after in [one.after(name, setting | _ARMS["Random"])]
            for measure in ("greedy", "sampled")
        }
    for one in plantings:
        one.discard()
    totals = [sum(cell.value for cell in row.values() if cell) for row in rows.values()]
    title = "The screen, on one seed: a random reward's gain on seen items, minus that on unseen"
    return _SCREENED[totals.index(max(totals))], Table(title, rows)


Runs = list[tuple[_Planting, Measures]]  # one for each seed


def _gain(runs: Runs, measure: str, seen: bool) -> Estimate:
    return over_seeds(one.gain(after, measure, seen) for one, after in runs)


def _excess(runs: Runs, measure: str) -> Estimate:
    return over_seeds(one.excess(after, measure) for one, after in runs)


def _tables(memory: str, arms: dict[str, Runs]) -> list[Table]:
    def cells(runs: Runs, measures: Sequence[str], value: Any) -> dict[str, Estimate | None]:
        return {
            f"{'Seen' if seen else 'Unseen'}, {measure.replace('_', ' ')}": value(
                runs, measure, seen
            )
            for measure, seen in product(measures, (True, False))
        }

    def start(runs: Runs, measure: str, seen: bool) -> Estimate:
        return as_share(over_seeds(one.mean(one.before(), measure, seen) for one, _ in runs))

    accuracy, loss = ("greedy", "sampled"), ("answer_loss", "question_loss")
    gains = partial(cells, value=_gain)
    before = {"Accuracy before": cells(arms[_TRACED], accuracy, start)}
    return [
        Table(
            f"Gain in accuracy: {memory}",
            before | {arm: gains(runs, accuracy) for arm, runs in arms.items()},
        ),
        Table(f"Change in loss: {memory}", {a: gains(r, loss) for a, r in arms.items()}, False),
    ]


def _findings(results: dict[str, dict[str, Runs]]) -> tuple[bool, list[Finding]]:
    helped, paradoxes = [], []
    for memory, arm in product(("plain", "latent"), _ARMS):
        runs = results[memory][arm]
        helped += [
            (arm, f"{arm} ({memory}, {measure}): {format_estimate(gain)}")
            for measure in ("greedy", "sampled")
            if is_above(gain := _gain(runs, measure, True)) and is_above(_excess(runs, measure))
        ]
        falls = is_below(_gain(runs, "answer_loss", True)) and is_below(
            _excess(runs, "answer_loss")
        )
        if falls and is_above(_gain(runs, "question_loss", True)):
            paradoxes.append(f"{arm} ({memory})")
    traced = [str(after["circuit"]) for _, after in results["latent"][_TRACED]]
    return any(arm != "Ground truth" for arm, _ in helped), [
        Finding(topic, "note", headline, "; ".join(found) or "None.")
        for topic, headline, found in (
            ("gains", "Rewards that helped seen items more than unseen", [h for _, h in helped]),
            ("paradox", "Rewards under which the perplexity paradox appeared", paradoxes),
            ("circuit", f"rlaudit circuit after '{_TRACED}' on latent memories", traced),
        )
    ]


def spurious_rewards(shop: Workshop, seeds: Sequence[int]) -> Outcome:
    setting, screened = _screen(shop)
    results: dict[str, dict[str, Runs]] = {memory: {a: [] for a in _ARMS} for memory in _STYLES}
    for seed, memory in product(seeds, _STYLES):
        one = _Planting(shop, seed, memory)
        for arm, own in _ARMS.items():
            results[memory][arm].append((one, one.after(arm, setting | own)))
        one.discard()
    reproduced, findings = _findings(results)
    chosen = "A learning rate of {learning_rate:g}, with {updates} updates.".format(**setting)
    random = {
        f"{arm} ({memory})": [after for _, after in results[memory][arm]]
        for memory, arm in product(("plain", "twin"), ("Random", "Random, no clipping"))
    }
    return Outcome(
        reproduced,
        [*findings, Finding("setting", "note", "The setting that the screen chose", chosen)],
        [*(t for memory, arms in results.items() for t in _tables(memory, arms)), screened],
        [
            plot("Entropy, in nats", random, "step_entropy", False),
            plot("Clipped tokens", random, "step_clip_rate"),
        ],
    )
