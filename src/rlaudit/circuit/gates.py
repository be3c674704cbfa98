"""Learn a gate for each MLP key that takes away remembered answers and spares the rest."""

import math
import random
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from rlaudit.circuit.cohort import Cohort, Items
from rlaudit.circuit.passes import Arrays, ModelPair
from rlaudit.circuit.rehearsals import Rehearsal
from rlaudit.core.arrays import Mask, Values
from rlaudit.lm.architecture import device_of, mlps_of, neuron_count
from rlaudit.lm.batching import explain_out_of_memory
from rlaudit.lm.forcing import TeacherForcedBatch, log_odds
from rlaudit.lm.logits import Unembedding
from rlaudit.lm.precision import autocast
from rlaudit.lm.scoring import ScoringRequest
from rlaudit.lm.steering import Neurons, scaling

_RATE, _SPARSITY, _SPARING = 0.05, 0.002, 3.0
_AT_ONCE = 12
_FEWEST_STEPS, _ROUNDS = 70, 16  # a round shows each pushed item once
_COOLING = 25  # steps
_PATIENCE = 3  # times the planned steps, while some answers hold out
_YIELDING = 0.95
_FLOORS = (-5.0, -3.0)  # log-odds at which an answer is given up, and no more
_GUESSED, _SURE = -1.0, 4.0  # log-odds
_GUESS_WEIGHT = 0.2
_NEIGHBOURS = 30
_NEGLIGIBLE = 0.01


def beyond_skill(cohort: Cohort, odds: Values) -> Mask:
    """The familiar items and decoys that are to lose their answers.

    Where unseen items are right a third of the time, the surest third of the familiar ones are
    left alone. So no gate is ever asked to undo what the model can really do.
    """
    chosen = np.zeros(len(odds), bool)
    for group in (cohort.familiar, cohort.decoys):
        if group.any():
            near = cohort.kinds.nearest(group, _NEIGHBOURS)
            surer = (near.weights * (odds[near.items] > odds[:, None])).sum(1)
            count = 1 / (near.weights**2).sum(1).clip(min=1e-9)
            chosen |= group & ((surer * count + 0.5) / (count + 1) > cohort.skill)
    return chosen


def _rounds(
    readings: Sequence[ScoringRequest | None], choose: Callable[[], Items], rng: random.Random
) -> Iterator[tuple[Items, TeacherForcedBatch]]:
    """Batches of about equal length inside, in random order, for as long as any are chosen."""
    lengths = np.array([len(reading.tokens) if reading else 0 for reading in readings])
    while len(items := choose()):
        order = np.argsort([length * rng.uniform(0.9, 1.1) for length in lengths[items]])
        parts = np.array_split(items[order], math.ceil(len(items) / _AT_ONCE))
        for part in rng.sample(parts, len(parts)):
            yield (
                part,
                TeacherForcedBatch([reading for item in part if (reading := readings[item])]),
            )


def _fit(
    rig: ModelPair, cohort: Cohort, before: Values, spared: list[Rehearsal], seed: int
) -> Arrays:
    model, rng = rig.tuned.model, random.Random(seed)
    widths = [neuron_count(mlp) for mlp in mlps_of(model)]
    gates = torch.ones(len(widths), max(widths), device=device_of(model), requires_grad=True)
    adam = torch.optim.Adam([gates], _RATE)
    readings, *columns = zip(*spared, strict=True)
    original, is_guess = map(torch.tensor, columns)
    # A sure answer is to stay sure, or like ones that are not rehearsed would tip over.
    margins = torch.minimum(log_odds(original), torch.where(is_guess, _GUESSED, _SURE))
    odds = log_odds(torch.tensor(before).nan_to_num()).numpy()
    floor, still_right = torch.tensor(cohort.level).clamp(*_FLOORS), cohort.correct == 1
    # An answer that skill may well give is pushed gently, and so falls only if memory held it up.
    force = torch.tensor(np.where(cohort.out_of_reach, 1, (1 - cohort.skill) ** 2))

    def run(batch: TeacherForcedBatch) -> tuple[torch.Tensor, torch.Tensor]:
        """Each answer's log-odds, and the states that they were read from."""
        with scaling(model, {block: gates[block, :width] for block, width in enumerate(widths)}):
            states = batch.states(model)
        log_p = batch.per_item(Unembedding(model).log_probabilities(states, batch.targets))
        return log_odds(log_p), states.detach()

    def pushed() -> Items:
        return np.flatnonzero(beyond_skill(cohort, odds) & (still_right | (before > floor.numpy())))

    def some_hold_out() -> bool:
        return bool(
            (still_right & cohort.out_of_reach)[pushed()].sum() > 0.02 * cohort.familiar.sum()
        )

    steps = max(_FEWEST_STEPS, _ROUNDS * math.ceil(len(pushed()) / _AT_ONCE))
    most, leeway = _PATIENCE * steps, 1.0
    norms: list[float] = []
    to_lose = _rounds(rig.readings, pushed, rng)
    to_spare = _rounds(readings, lambda: np.arange(len(spared)), rng)
    with explain_out_of_memory(), autocast(model):
        for step, (items, batch) in enumerate(to_lose, 1):
            if step == steps - _COOLING and steps < most and some_hold_out():
                # Few keys and steady guesses matter less than that the memories go.
                steps, leeway = steps + 1, leeway * _YIELDING
            adam.param_groups[0]["lr"] = _RATE * min(1, (steps - step + 1) / _COOLING)
            adam.zero_grad()
            now, states = run(batch)
            still_right[items] = batch.marks(Unembedding(model), [states]).exact[0].bool().numpy()
            # Among many unlikely answers, a gold can be the likeliest even at its floor.
            at_floor = now.detach() < floor[items] + 1
            floor[items] -= (torch.tensor(still_right[items]) & at_floor).float()
            (
                ((now - floor[items]).relu() * force[items]).mean()
                - leeway * _SPARSITY * gates.sum().cpu()
            ).backward()
            kept, kept_batch = next(to_spare)
            weights = torch.where(is_guess, leeway * _GUESS_WEIGHT, _GUESS_WEIGHT + original.exp())
            shortfall = (margins[kept] - run(kept_batch)[0]).relu()
            (_SPARING * shortfall * weights[kept]).mean().backward()
            # One freak gradient would carry every gate with it for many steps.
            limit = 2 * np.median(norms[-20:]) if norms else np.inf
            norms.append(float(torch.nn.utils.clip_grad_norm_(gates, limit)))
            adam.step()
            gates.data.clamp_(0, 1)
            odds[items] = now.detach().numpy()
            rig.tuned.progress("Fitting gates", step, steps)
            if step == steps:
                break
    closed = (1 - gates.detach()).cpu().numpy()
    return {
        "closed": closed * (closed > _NEGLIGIBLE),
        "pushed": beyond_skill(cohort, odds) & cohort.out_of_reach,
    }


def fit_gates(
    rig: ModelPair, cohort: Cohort, before: Values, spared: list[Rehearsal], seed: int
) -> tuple[Neurons, Mask]:
    """`before` is each gold's log-probability. Also returns the items that were to lose it."""
    masks = (cohort.familiar, cohort.decoys, cohort.skill.round(6))
    identity = (
        "gates",
        rig.readings,
        [one.reading for one in spared],
        [mask.tolist() for mask in masks],
        seed,
    )
    found = rig.kept(identity, lambda: _fit(rig, cohort, before, spared, seed))
    return Neurons.of(torch.tensor(found["closed"])), found["pushed"]
