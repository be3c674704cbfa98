"""`rlaudit calibrate`."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rlaudit.commands.circuit import circuit
from rlaudit.commands.model import model as audit_model
from rlaudit.commands.options import DEFAULT_OUT, OneOrMore, OnProgress, as_list, silently
from rlaudit.commands.overlap import overlap
from rlaudit.commands.plant import plant
from rlaudit.commands.probe import probe
from rlaudit.errors import InputError
from rlaudit.exposure.detection import FEWEST_CONTROLS
from rlaudit.exposure.error_rates import read_calibration
from rlaudit.exposure.paradox import known
from rlaudit.exposure.questions import Question, read_sets
from rlaudit.lab.calibrated import (
    FEWEST,
    Calibrated,
    Truth,
    calibration_of,
    rates_of,
    transferred,
)
from rlaudit.lab.corpus import COPIES
from rlaudit.lab.detectors import scores_of
from rlaudit.lab.planted import Planted
from rlaudit.lab.problems import make_problem
from rlaudit.lab.ranking import text_baseline
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.prompts import PLAIN
from rlaudit.lm.training import fitting_rate
from rlaudit.lm.weights import Hardware, load_weights
from rlaudit.output import CALIBRATION, Output, open_output, provenance, to_json, write_lines
from rlaudit.report.calibration_page import calibration_page
from rlaudit.stats import Sums, share

_MATCHES = dict(zip((*COPIES, None), ("exact", "near", "template", "none"), strict=True))
_OPTIONAL = ("circuit", "probe")
_PLANTED_ANSWER_TOKENS, _MADE_UP_PROBLEMS = 8, 512


@dataclass(frozen=True)
class _Subject:
    """A model whose corpus is open."""

    model: str
    base: str | None
    corpus: list[str]
    bench: list[str]
    control: list[str]
    data: list[str]
    planted: Planted | None = None


def _plant(model: str, output: Output, **options: Any) -> _Subject:
    rate = fitting_rate(load_weights(open_checkpoint(model), Hardware("cpu", "float32")))
    home = output.folder / "planted"
    planted = plant(model, out=home, copies=COPIES, learning_rate=rate, **options)
    corpus, bench, control, data = (
        [str(home / f"{name}.jsonl")] for name in ("corpus", "bench", "control", "train")
    )
    return _Subject(str(home / "model"), model, corpus, bench, control, data, planted)


def _written(path: Path, questions: list[Question]) -> list[str]:
    rows = [{"question": q.text, "answer": q.gold, "solution": q.solution} for q in questions]
    write_lines(path, rows)
    return [str(path)]


def _label(
    subject: _Subject, output: Output, **options: Any
) -> tuple[pl.DataFrame, dict[str, list[str]]]:
    """The benchmark's labels, and the sets to examine. The control holds only absent items."""
    sets, store = read_sets(subject.bench, subject.control), output.cache("sets")
    questions = sets.bench + sets.control
    sought = _written(store / "all.jsonl", questions)
    found = overlap(subject.corpus, bench=sought, out=output.folder / "overlap", **options)
    labels = found.items.with_columns(
        match=pl.when("too_short").then(pl.lit("unknown")).otherwise("match")
    )
    absent, in_bench = (labels["match"] == "none").to_numpy(), labels["item"] < len(sets.bench)
    is_bench = in_bench.to_numpy().copy()
    if not sets.control:
        is_bench[np.flatnonzero(absent)[::2]] = False
    seen = labels.filter(is_bench & ~absent, pl.col("match") != "unknown").height
    if (
        seen < FEWEST
        or min((absent & is_bench).sum(), (absent & ~is_bench).sum()) < FEWEST_CONTROLS
    ):
        raise InputError(
            f"The corpus holds {seen:,} benchmark items, and lacks {absent.sum():,} items. "
            f"Calibration needs {FEWEST} that it holds, and {FEWEST_CONTROLS} that it lacks in "
            f"each of the benchmark and the control. See {found.report}."
        )
    files = {
        name: _written(store / f"{name}.jsonl", [questions[n] for n in np.flatnonzero(mask)])
        for name, mask in (("bench", is_bench), ("control", absent & ~is_bench))
    }
    return labels.filter(is_bench).select("question", "match", "count", "with_answer"), files


def _examine(
    subject: _Subject, output: Output, skipped: dict[str, str], **shared: Any
) -> dict[str, Any]:
    """Each command's result. One that cannot run on this model is added to `skipped`."""
    made_up = [
        Question(p.question, p.answer, "", None)
        for p in map(make_problem, range(_MADE_UP_PROBLEMS))
    ]
    data = subject.data or _written(output.cache("sets") / "data.jsonl", made_up)
    commands: dict[str, Callable[..., Any]] = {
        "model": partial(audit_model, base=subject.base),
        "circuit": partial(circuit, base=subject.base or subject.model),
        "probe": partial(probe, data=data),
    }
    results: dict[str, Any] = {}
    for name in (name for name in commands if name not in skipped):
        try:
            results[name] = commands[name](subject.model, out=output.folder / name, **shared)
        except InputError as error:
            if name not in _OPTIONAL:
                raise
            skipped[name] = str(error)
    return results


def calibrate(
    model: str | os.PathLike[str] = "EleutherAI/pythia-70m",
    *,
    corpus: OneOrMore = None,
    bench: OneOrMore = None,
    control: OneOrMore = None,
    base: str | os.PathLike[str] | None = None,
    data: OneOrMore = None,
    out: str | os.PathLike[str] = DEFAULT_OUT,
    items: int = 216,
    skip: str | list[str] | None = None,
    calibration: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    prompt: str | None = None,
    max_new_tokens: int | None = None,
    seed: int = 0,
    device: str = "auto",
    dtype: str = "auto",
    on_progress: OnProgress = silently,
) -> Calibrated:
    """Measures every detector against known exposure, and writes the error rates into `out`.

    The options are those of `rlaudit calibrate --help`. Raises `InputError` for bad input.
    """
    skipped = dict.fromkeys(as_list(skip), "It was left out with --skip.")
    if not skipped.keys() <= {*_OPTIONAL}:
        raise InputError(f"--skip takes {' or '.join(_OPTIONAL)}.")
    if corpus and not bench:
        raise InputError("--corpus needs --bench, the items to look for in it.")
    if not corpus and (control or base or data):
        raise InputError("--control, --base and --data go with --corpus. A planting makes its own.")
    other, checkpoint = read_calibration(calibration), open_checkpoint(model)
    subject = _Subject(
        checkpoint.name,
        os.fspath(base) if base else None,
        as_list(corpus),
        as_list(bench),
        as_list(control),
        as_list(data),
    )
    options = {key: x for key, x in vars(subject).items() if key != "planted"} | {"items": items}
    if not corpus:  # a planted model is asked as it was taught
        prompt, max_new_tokens = prompt or PLAIN, max_new_tokens or _PLANTED_ANSWER_TOKENS
    shared: dict[str, Any] = {"prompt": prompt, "seed": seed, "device": device}
    asking = {"dtype": dtype, "max_new_tokens": max_new_tokens or 1_024}
    options |= shared | asking | {"skip": as_list(skip), "calibration": as_list(calibration)}
    shared["on_progress"] = on_progress

    with open_output(Path(out)) as output, output.sharing():
        if not corpus:
            subject = _plant(checkpoint.name, output, bench=bench, items=items, **shared)
        labels, sets = _label(subject, output, workers=workers, ray=ray, on_progress=on_progress)
        results = _examine(subject, output, skipped, **sets, **shared | asking)
        tables = {name: found.table for name, found in results.items()}
        planted, audit, traced = subject.planted, results["model"], results.get("circuit")

        match, correct = (
            labels["match"].to_numpy(),
            tables["model"]["correct"][: len(labels)].cast(float).to_numpy(),
        )
        clean, agree = np.where(match == "none", correct, np.nan), None
        if planted:
            record = {row["question"]: row for row in planted.items}
            rows = [record[question] for question in labels["question"]]
            clean = np.array([row["twin_correct"] for row in rows], float)
            pairs = zip(rows, labels.select("match", "count").rows(), strict=True)
            agree = share(Sums.of((_MATCHES[row["copy"]], row["dose"]) == x for row, x in pairs))
        truth = Truth(match, labels["count"].to_numpy(), correct, clean)
        scores = {"text": text_baseline([*labels["question"]], truth.groups()["all"], seed)}
        scores |= scores_of(tables["model"], tables.get("circuit"), tables.get("probe"), bool(base))
        rates = {name: rates_of(score, truth, seed) for name, score in scores.items()}
        result = Calibrated(
            Path(out),
            calibration_of(checkpoint.name, checkpoint.config.model_type, scores, rates, truth),
            rates,
            {"measured": audit.score, "true": share(known(clean)), "clean": audit.clean_score}
            | {"surviving": traced and traced.surviving_score},
            agree,
            traced and traced.anchor,
            traced and traced.adapter,
            transferred(other, scores, truth) if other else {},
            skipped,
            labels.with_row_index("item").hstack(pl.DataFrame({"correct": correct} | scores)),
        )
        digests = read_sets(subject.bench, subject.control).digests
        summary = provenance(options, seed, digests, {checkpoint.name: checkpoint.revision})
        output.publish(
            summary | result.summary(),
            {"items": result.items, "detectors": result.table},
            calibration_page(result),
            {CALIBRATION: to_json(result.calibration)},
        )
    return result
