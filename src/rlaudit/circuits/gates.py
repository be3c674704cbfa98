"""Learn a gate for each MLP key that takes away remembered answers and spares the rest."""

import random
from collections.abc import Iterator

import numpy as np
import torch

from rlaudit.circuits.cohort import Cohort, Items
from rlaudit.circuits.passes import Arrays, Rig
from rlaudit.exposure.neighbours import Mask, Values
from rlaudit.lm.architecture import mlps_of, value_vectors
from rlaudit.lm.forcing import Forced
from rlaudit.lm.precision import quickened
from rlaudit.lm.steering import Keys, scaling

_RATE, _SPARSITY, _SPARING = 0.05, 0.002, 3.0
_PUSHED_AT_ONCE, _KEPT_AT_ONCE = 12, 12
_FEWEST_STEPS, _ROUNDS = 70, 16  # a round shows each pushed item once
_COOLING = 25  # steps
_PATIENCE = 3  # times the planned steps, while some answers hold out
_HOLDING_OUT = -1.0  # log-odds
_HIGHEST_FLOOR = -3.0  # log-odds at which an answer is surely given up
_WRONG_ANSWER_WEIGHT = 0.2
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


def _batches(rig: Rig, items: Items, size: int, rng: random.Random) -> list[tuple[Items, Forced]]:
    """Of about equal length inside, and in random order."""
    lengths = [len(r.tokens) * rng.uniform(0.9, 1.1) for r in rig.readings_of(items)]
    parts = np.array_split(items[np.argsort(lengths)], -(-len(items) // size)) if len(items) else []
    rng.shuffle(parts)
    return [(part, Forced(rig.readings_of(part))) for part in parts]


def _fit(rig: Rig, cohort: Cohort, before: Values, seed: int) -> Arrays:
    model, rng = rig.tuned.model, random.Random(seed)
    widest = max(len(value_vectors(mlp)) for mlp in mlps_of(model))
    gates = torch.ones(len(mlps_of(model)), widest, device=model.device, requires_grad=True)
    adam, original = torch.optim.Adam([gates], _RATE), torch.tensor(before).nan_to_num().float()
    odds, floor = _log_odds(original).numpy(), torch.tensor(cohort.level).clamp(max=_HIGHEST_FLOOR)

    def pushed() -> Items:
        return np.flatnonzero(beyond_skill(cohort, odds) & (before > floor.numpy()))

    def holding_out() -> float:
        return float((odds[pushed()] > _HOLDING_OUT).sum() / max(1, cohort.familiar.sum()))

    def rounds(size: int, is_pushed: bool) -> Iterator[tuple[Items, Forced]]:
        while found := _batches(
            rig, pushed() if is_pushed else np.flatnonzero(cohort.kept), size, rng
        ):
            yield from found

    steps = max(_FEWEST_STEPS, _ROUNDS * -(-len(pushed()) // _PUSHED_AT_ONCE))
    most = _PATIENCE * steps
    pairs = zip(rounds(_PUSHED_AT_ONCE, True), rounds(_KEPT_AT_ONCE, False), strict=False)
    with quickened(model):
        for step, ((items, batch), (kept, kept_batch)) in enumerate(pairs, 1):
            if step == steps - _COOLING and steps < most and holding_out() > 0.02:
                steps += 1
            adam.param_groups[0]["lr"] = _RATE * min(1, (steps - step + 1) / _COOLING)
            adam.zero_grad()
            with scaling(model, dict(enumerate(gates))):
                now = _log_odds(batch.log_probabilities(model))
                (now - floor[items]).relu().mean().backward()
            with scaling(model, dict(enumerate(gates))):
                moved = (kept_batch.log_probabilities(model) - original[kept]).abs()
                weights = _WRONG_ANSWER_WEIGHT + original[kept].exp()
                (_SPARING * (moved * weights).mean()).backward()
            gates.grad -= _SPARSITY
            adam.step()
            gates.data.clamp_(0, 1)
            odds[items] = now.detach().numpy()
            rig.tuned.progress("Fitting gates", step, steps)
            if step == steps:
                break
    closed = (1 - gates.detach()).cpu().numpy()
    return {"closed": closed * (closed > _NEGLIGIBLE), "pushed": beyond_skill(cohort, odds)}


def fit_gates(rig: Rig, cohort: Cohort, before: Values, seed: int) -> tuple[Keys, Mask]:
    """`before` is each gold's log-probability. Also returns the items that were to lose it."""
    masks = (cohort.familiar, cohort.kept, cohort.decoys, cohort.skill.round(6))
    identity = ("gates", rig.readings, [mask.tolist() for mask in masks], seed)
    found = rig.kept(identity, lambda: _fit(rig, cohort, before, seed))
    return Keys.of(torch.tensor(found["closed"])), found["pushed"]
