"""Learn a gate for each MLP key that takes away remembered answers and spares the rest."""

import math
import random
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from rlaudit.circuits.cohort import Cohort, Items
from rlaudit.circuits.passes import Arrays, Rig
from rlaudit.exposure.neighbours import Mask, Values
from rlaudit.lm.architecture import mlps_of, value_vectors
from rlaudit.lm.forcing import Forced
from rlaudit.lm.precision import quickened
from rlaudit.lm.scoring import Reading
from rlaudit.lm.steering import Keys, scaling

_RATE, _SPARSITY, _SPARING = 0.05, 0.002, 3.0
_AT_ONCE = 12
_FEWEST_STEPS, _ROUNDS = 70, 16  # a round shows each pushed item once
_COOLING = 25  # steps
_PATIENCE = 3  # times the planned steps, while some answers hold out
_HOLDING_OUT = -1.0  # log-odds
_FLOORS = (-5.0, -3.0)  # log-odds at which an answer is given up, and no more
_SURE = 4.0  # log-odds
_GUESS_WEIGHT = 0.2
_NEIGHBOURS = 30
_NEGLIGIBLE = 0.01


def _log_odds(log_p: torch.Tensor) -> torch.Tensor:
    """Unlike a log-probability, this has a gradient where the model is certain."""
    log_p = log_p + (log_p.clamp(max=-1e-6) - log_p).detach()
    return log_p - torch.log(-torch.expm1(log_p))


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
    readings: Sequence[Reading | None], choose: Callable[[], Items], rng: random.Random
) -> Iterator[tuple[Items, Forced]]:
    """Batches of about equal length inside, in random order, for as long as any are chosen."""
    lengths = np.array([len(reading.tokens) if reading else 0 for reading in readings])
    while len(items := choose()):
        order = np.argsort([length * rng.uniform(0.9, 1.1) for length in lengths[items]])
        parts = np.array_split(items[order], math.ceil(len(items) / _AT_ONCE))
        for part in rng.sample(parts, len(parts)):
            yield part, Forced([reading for item in part if (reading := readings[item])])


def _fit(
    rig: Rig, cohort: Cohort, before: Values, spared: dict[Reading, float], seed: int
) -> Arrays:
    model, rng = rig.tuned.model, random.Random(seed)
    widths = [len(value_vectors(mlp)) for mlp in mlps_of(model)]
    gates = torch.ones(len(widths), max(widths), device=model.device, requires_grad=True)
    adam, original = torch.optim.Adam([gates], _RATE), torch.tensor([*spared.values()])
    odds = _log_odds(torch.tensor(before).nan_to_num()).numpy()
    floor = torch.tensor(cohort.level).clamp(*_FLOORS)

    def log_p(batch: Forced) -> torch.Tensor:
        with scaling(model, {block: gates[block, :width] for block, width in enumerate(widths)}):
            return batch.log_probabilities(model)

    def pushed() -> Items:
        return np.flatnonzero(beyond_skill(cohort, odds) & (before > floor.numpy()))

    def some_hold_out() -> bool:
        return bool((odds[pushed()] > _HOLDING_OUT).sum() > 0.02 * cohort.familiar.sum())

    steps = max(_FEWEST_STEPS, _ROUNDS * math.ceil(len(pushed()) / _AT_ONCE))
    most = _PATIENCE * steps
    to_lose = _rounds(rig.readings, pushed, rng)
    to_spare = _rounds([*spared], lambda: np.arange(len(spared)), rng)
    with quickened(model):
        for step, (items, batch) in enumerate(to_lose, 1):
            if step == steps - _COOLING and steps < most and some_hold_out():
                steps += 1
            adam.param_groups[0]["lr"] = _RATE * min(1, (steps - step + 1) / _COOLING)
            adam.zero_grad()
            now = _log_odds(log_p(batch))
            ((now - floor[items]).relu().mean() - _SPARSITY * gates.sum().cpu()).backward()
            kept, kept_batch = next(to_spare)
            weights = _SPARING * (_GUESS_WEIGHT + original[kept].exp())
            # A sure answer is to stay sure, or like ones that are not rehearsed would tip over.
            shortfall = _log_odds(original[kept]).clamp(max=_SURE) - _log_odds(log_p(kept_batch))
            (shortfall.relu() * weights).mean().backward()
            adam.step()
            gates.data.clamp_(0, 1)
            odds[items] = now.detach().numpy()
            rig.tuned.progress("Fitting gates", step, steps)
            if step == steps:
                break
    closed = (1 - gates.detach()).cpu().numpy()
    return {"closed": closed * (closed > _NEGLIGIBLE), "pushed": beyond_skill(cohort, odds)}


def fit_gates(
    rig: Rig, cohort: Cohort, before: Values, spared: dict[Reading, float], seed: int
) -> tuple[Keys, Mask]:
    """`before` is each gold's log-probability. Also returns the items that were to lose it."""
    masks = (cohort.familiar, cohort.decoys, cohort.skill.round(6))
    identity = ("gates", rig.readings, [*spared], [mask.tolist() for mask in masks], seed)
    found = rig.kept(identity, lambda: _fit(rig, cohort, before, spared, seed))
    return Keys.of(torch.tensor(found["closed"])), found["pushed"]
