"""`rlaudit study`."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from rlaudit.core.config import DEFAULT_OUT, OnProgress, silently
from rlaudit.core.errors import InputError
from rlaudit.core.output import open_output, provenance
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.weights import Hardware
from rlaudit.studies import novice, spurious
from rlaudit.studies.page import study_page
from rlaudit.studies.result import Outcome, StudyResult
from rlaudit.studies.workshop import Workshop


class _Design(NamedTuple):
    run: Callable[[Workshop, Sequence[int]], Outcome]
    claim: str
    seeds: int = 3


STUDIES = {
    "true-reward": _Design(novice.true_reward, "A true reward raises held-out accuracy."),
    "spurious-rewards": _Design(
        spurious.spurious_rewards,
        "A spurious reward raises accuracy on memorised items, more than on unseen ones.",
    ),
    "advantage-noise": _Design(
        novice.advantage_noise, "Noise of 20% on the advantages barely changes training.", 5
    ),
    "answer-format": _Design(
        novice.answer_format, "Training in a foreign answer format costs accuracy.", 8
    ),
    "blind-spot": _Design(
        novice.blind_spot, "Under a verifier's blind spot, wrong-but-accepted answers grow."
    ),
}


def study(
    name: str,
    *,
    model: str | os.PathLike[str] = "EleutherAI/pythia-70m",
    out: str | os.PathLike[str] = DEFAULT_OUT,
    seeds: int | None = None,
    items: int = 160,
    steps: int = 16,
    seed: int = 0,
    device: str = "auto",
    dtype: str = "auto",
    on_progress: OnProgress = silently,
) -> StudyResult:
    """Runs one of the studies into `out`, or resumes it there.

    The options are those of `rlaudit study --help`. Raises `InputError` for bad input.
    """
    if not (design := STUDIES.get(name.lower().replace("_", "-"))):
        raise InputError(f"The studies are: {', '.join(STUDIES)}.")
    seeds = design.seeds if seeds is None else seeds
    if seeds < 2 or items < 16 or steps < 1 or seed < 0:
        raise InputError("A study needs 2 seeds or more, 16 items or more, and at least one step.")
    base = open_checkpoint(model)
    hardware = Hardware.choose([base], device, dtype)
    options = {"name": name, "model": base.name, "items": items, "steps": steps, **vars(hardware)}
    with open_output(Path(out), "runs.parquet") as output:
        output.claim("study", [options, base.revision], ["runs"])
        shop = Workshop(output, base, hardware, items, steps, on_progress)
        outcome = design.run(shop, range(seed, seed + seeds))
        runs = pl.DataFrame(shop.runs, infer_schema_length=None)
        result = StudyResult(Path(out), name, design.claim, outcome, runs)
        summary = provenance(options | {"seeds": seeds}, seed, {}, {base.name: base.revision})
        output.publish(summary | result.summary(), {"runs": runs}, study_page(result, base.name))
    return result
