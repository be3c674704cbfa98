"""`rlaudit calibrate`."""

import os
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from rlaudit.calibrate.config import CalibrateConfig
from rlaudit.calibrate.detectors import scores_of
from rlaudit.calibrate.open_pair import OPTIONAL, Subject, examine, label, planted_subject
from rlaudit.calibrate.page import calibration_page
from rlaudit.calibrate.ranking import text_baseline
from rlaudit.calibrate.result import (
    CalibrateResult,
    Truth,
    calibration_of,
    rates_of,
    transferred,
)
from rlaudit.contamination.error_rates import read_calibration
from rlaudit.core.arrays import sums_without_nan
from rlaudit.core.config import command
from rlaudit.core.errors import InputError
from rlaudit.core.output import CALIBRATION, SUMMARY, open_output, to_json
from rlaudit.core.result import Provenance
from rlaudit.core.stats import Sums, share
from rlaudit.data.item_sets import read_sets
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.prompts import PLAIN
from rlaudit.plant.corpus import COPIES

_MATCHES = dict(zip((*COPIES, None), ("exact", "near", "template", "none"), strict=True))
_PLANTED_ANSWER_TOKENS = 8


@command(CalibrateConfig)
def calibrate(config: CalibrateConfig) -> CalibrateResult:
    """Measures every detector against known exposure, and writes the error rates into `out`.

    The options are those of `rlaudit calibrate --help`. Raises `InputError` for bad input.
    """
    skipped = dict.fromkeys(config.skip, "It was left out with --skip.")
    if not skipped.keys() <= {*OPTIONAL}:
        raise InputError(f"--skip takes {' or '.join(OPTIONAL)}.")
    if config.corpus and not config.bench:
        raise InputError("--corpus needs --bench, the items to look for in it.")
    if not config.corpus and (config.control or config.base or config.data):
        raise InputError("--control, --base and --data go with --corpus. A planting makes its own.")
    other, checkpoint = read_calibration(config.calibration), open_checkpoint(config.model)
    subject = Subject(
        checkpoint.name,
        os.fspath(config.base) if config.base else None,
        config.corpus,
        config.bench,
        config.control,
        config.data,
    )
    template, limit = config.prompt, config.max_new_tokens
    if not config.corpus:  # a planted model is asked as it was taught
        template, limit = template or PLAIN, limit or _PLANTED_ANSWER_TOKENS
    shared: dict[str, Any] = {"prompt": template, "seed": config.seed, "device": config.device}
    asking = {"dtype": config.dtype, "max_new_tokens": limit or 1_024}
    shared["on_progress"] = config.on_progress

    with open_output(config.out, CALIBRATION, "detectors.parquet") as output, output.sharing():
        if not config.corpus:
            subject = planted_subject(
                checkpoint.name, output, bench=config.bench, items=config.items, **shared
            )
        labels, sets = label(
            subject, output, workers=config.workers, ray=config.ray, on_progress=config.on_progress
        )
        results = examine(subject, output, skipped, **sets, **shared | asking)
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
        scores = {"text": text_baseline([*labels["question"]], truth.groups()["all"], config.seed)}
        scores |= scores_of(
            tables["model"], tables.get("circuit"), tables.get("probe"), bool(config.base)
        )
        rates = {name: rates_of(score, truth, config.seed) for name, score in scores.items()}
        result = CalibrateResult(
            config.out,
            calibration_of(checkpoint.name, checkpoint.config.model_type, scores, rates, truth),
            rates,
            {
                "measured": audit.score,
                "true": share(sums_without_nan(clean)),
                "clean": audit.clean_score,
            }
            | {"surviving": traced and traced.surviving_score},
            agree,
            traced and traced.anchor,
            traced and traced.adapter,
            transferred(other, scores, truth) if other else {},
            skipped,
            labels.with_row_index("item").hstack(pl.DataFrame({"correct": correct} | scores)),
        )
        searched = msgspec.json.decode((output.part("overlap") / SUMMARY).read_bytes())["inputs"]
        digests = read_sets(subject.bench, subject.control).digests
        digests |= {one["path"]: one["sha256"] for one in searched[1:]}  # the first is our copy
        result = replace(
            result,
            provenance=Provenance.of(
                config,
                digests,
                {checkpoint.name: checkpoint.revision},
                model=checkpoint.name,
                prompt=template,
                **asking,
            ),
        )
        output.publish(
            result,
            {"items": result.items, "detectors": result.table},
            calibration_page(result),
            {CALIBRATION: to_json(result.calibration)},
        )
    return result
