"""`rlaudit study`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from rlaudit.core.config import command
from rlaudit.core.errors import InputError
from rlaudit.core.output import open_output
from rlaudit.core.result import Provenance
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.weights import Hardware
from rlaudit.studies import novice, spurious
from rlaudit.studies.config import StudyConfig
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


@command(StudyConfig)
def study(config: StudyConfig) -> StudyResult:
    """Runs one of the studies into `out`, or resumes it there.

    The options are those of `rlaudit study --help`. Raises `InputError` for bad input.
    """
    if not (design := STUDIES.get(config.name.lower().replace("_", "-"))):
        raise InputError(f"The studies are: {', '.join(STUDIES)}.")
    count = config.seeds or design.seeds
    if config.seed < 0:
        raise InputError("--seed must be 0 or more.")
    base = open_checkpoint(config.model)
    hardware = Hardware.choose([base], config.device, config.dtype)
    options = {
        "name": config.name,
        "model": base.name,
        "items": config.items,
        "steps": config.steps,
        **vars(hardware),
    }
    with open_output(config.out, "runs.parquet") as output:
        output.claim("study", [options, base.revision], ["runs"])
        shop = Workshop(output, base, hardware, config.items, config.steps, config.on_progress)
        outcome = design.run(shop, range(config.seed, config.seed + count))
        runs = pl.DataFrame(shop.runs, infer_schema_length=None)
        result = StudyResult(config.out, config.name, design.claim, outcome, runs)
        result = replace(
            result,
            provenance=Provenance.of(
                config, {}, {base.name: base.revision}, **options, seeds=count
            ),
        )
        output.publish(result, {"runs": runs}, study_page(result, base.name))
    return result
