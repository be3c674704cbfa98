"""Locate, steer and suppress, in that order."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
import torch

from rlaudit.circuit.cohort import FEWEST_SUSPECTS, choose
from rlaudit.circuit.curves import dose_curves
from rlaudit.circuit.gates import fit_gates
from rlaudit.circuit.key_files import key_table
from rlaudit.circuit.keys import KeyFinder, dose_response
from rlaudit.circuit.locating import locate
from rlaudit.circuit.passes import ModelPair
from rlaudit.circuit.rehearsals import rehearsals
from rlaudit.circuit.result import CircuitResult
from rlaudit.circuit.surviving import suppression, surviving_score
from rlaudit.contamination.model_outputs import ModelOutputs
from rlaudit.contamination.result import ModelResult
from rlaudit.contamination.signals import text_features
from rlaudit.core.arrays import Values
from rlaudit.core.errors import InputError
from rlaudit.data.items import Item
from rlaudit.lm.answering import correctness, first_of, sampled_responses
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.protocol import ResolvedProtocol
from rlaudit.lm.steering import Neurons

_SHOWN = ("set", "item", "question", "gold", "correct", "exposure", "flagged")


def run_experiments(
    out: Path,
    rig: ModelPair,
    questions: list[Item],
    seen: ModelOutputs,
    audit: ModelResult,
    read: Prompt,
    asking: ResolvedProtocol,
    limit: int,
    sweep: str,
    seed: int,
) -> CircuitResult:
    before = np.array(
        [one.answer.log_p.sum() if one.answer else np.nan for one in seen.passes], float
    )
    before[[reading is None for reading in rig.readings]] = np.nan
    if not (cohort := choose(audit, before, limit, seed)):
        raise InputError(
            f"--bench and --control each need {FEWEST_SUSPECTS} items that fit the model."
        )
    usable = np.flatnonzero(~np.isnan(cohort.correct))

    def spread(values: Values) -> Values:
        column = np.full(len(questions), np.nan)
        column[usable] = values
        return column

    def correct_under(stage: str, keys: Sequence[Neurons]) -> Values:
        chosen = [questions[item] for item in usable]
        said = first_of(sampled_responses(rig.tuned, stage, chosen, asking, keys))
        return spread(np.nan_to_num(correctness(said)))  # what can no longer be decided is lost

    location = locate(rig, cohort, text_features(questions, seen.passes), sweep, seed)
    finder = KeyFinder(rig, location.steered_blocks)
    key_sets = finder.shared(*cohort.choosing, seed)
    own_keys, activity = finder.per_item(usable, key_sets["attribution"])
    rig.base.release()

    gates, pushed, gated = (
        Neurons.of(torch.zeros(0, 0)),
        np.zeros(len(questions), bool),
        cohort.correct,
    )
    if audit.verdict == "contaminated":
        rehearsed = rehearsals(rig.tuned, questions, cohort, read, seed)
        gates, pushed = fit_gates(rig, cohort, before, rehearsed, seed)
    if gates:
        key_sets["gates"], gated = (
            gates,
            correct_under("Answering with the gates", [gates] * len(usable)),
        )
    doses = dose_response(rig, key_sets, cohort.tried)
    by_recipe = correct_under("Answering by the paper's recipe", own_keys)

    ours = suppression(cohort, gated, cohort.measured)
    surviving, reason = surviving_score(audit, cohort, ours, pushed & (gated == 1))
    roles = {"familiar": cohort.familiar, "kept": cohort.kept, "decoy": cohort.decoys}
    columns = {
        "role": np.select(list(roles.values()), list(roles), "measured"),
        "traced": np.isin(np.arange(len(questions)), cohort.traced),
        "suppressed": pushed,
        "correct_with_gates": gated,
        "correct_by_paper_recipe": by_recipe,
    } | {f"anchor_{name}": spread(values) for name, values in activity.items()}
    table = audit.table.select(_SHOWN).hstack(pl.DataFrame(columns).fill_nan(None))
    return CircuitResult(
        out=out,
        verdict=audit.verdict,
        score=audit.score,
        clean_score=audit.clean_score,
        surviving_score=surviving,
        withheld_because=reason,
        control_damage=ours.control_damage,
        decoy_damage=ours.decoy_damage,
        paper_recipe=suppression(cohort, by_recipe, ~cohort.bench),
        location=location,
        doses=dose_curves(doses),
        counts={
            "items": audit.counts["items"],
            "control_items": audit.counts["control_items"],
            "left_out": len(questions) - len(usable),
            "traced_pairs": len(cohort.suspects),
            "remembered": len(cohort.suspects) * cohort.has_memories,
            "gates": len(gates),
        },
        table=table.with_columns(pl.col("^correct_.*$").cast(pl.Boolean)),
        keys=key_table(key_sets),
    )
