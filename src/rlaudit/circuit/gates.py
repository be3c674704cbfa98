"""Learn a gate from 0 to 1 for each MLP neuron, which removes memorised answers and keeps the rest.

This is our method. Yan et al. (arXiv 2601.11061) scale a fixed number of top-scoring neurons. Here
the loss has three terms: a hinge that lowers each memorised gold's log-odds to the level of similar
unseen items, a hinge that preserves the answers of a retain set, and an L1 penalty on closed gates.
"""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from rlaudit.circuit.item_roles import ItemRoles
from rlaudit.circuit.model_pair import Arrays, Indices, ModelPair
from rlaudit.core.arrays import Mask, Values
from rlaudit.lm.architecture import device_of, mlps_of, neuron_count
from rlaudit.lm.batching import explain_out_of_memory
from rlaudit.lm.intervene.steering import Neurons, scale_neurons
from rlaudit.lm.precision import autocast
from rlaudit.lm.score.logits import Unembedding
from rlaudit.lm.score.scorer import ScoringRequest
from rlaudit.lm.score.teacher_forcing import TeacherForcedBatch, log_odds

# All of these were tuned by hand on planted Pythia-70m models.
_LEARNING_RATE = 0.05
_SPARSITY_WEIGHT, _RETAIN_WEIGHT = 0.002, 3.0  # of their loss terms, against 1 for forgetting
_GUESS_WEIGHT = 0.2  # of a retained answer that is only a guess
_BATCH_SIZE = 12
_LENGTH_JITTER = (0.9, 1.1)  # varies which items share a batch
_MIN_STEPS, _EPOCHS = 70, 16  # a round is one pass over the items to forget
_DECAY_STEPS = 25  # the last steps, in which the learning rate falls to 0
_MAX_RESISTING = 0.02  # of the forget set. While more are still right, training goes on,
_MAX_EXTENSION = 3  # for up to this many times the planned steps,
_RELAXATION = 0.95  # and the sparsity and guess weights shrink by this factor at each extra step.
_TARGET_RANGE = (-5.0, -3.0)  # of the log-odds to which a memorised gold is lowered
_GUESS_MARGIN, _CONFIDENT_MARGIN = -1.0, 4.0  # the most log-odds that a retained answer must keep
_CLIP_FACTOR, _CLIP_WINDOW = 2, 20  # gradients are clipped at this multiple of the recent median
_NEIGHBOURS = 30
_MIN_CLOSURE = 0.01  # a gate that is closed by less is left open


class RetainedAnswer(NamedTuple):
    request: ScoringRequest
    log_p: float
    is_guess: bool  # the model seldom gets such an item right


def _beyond_skill(roles: ItemRoles, gold_log_odds: Values) -> Mask:
    """The items of the forget set, and the decoys, that are to lose their answers.

    Where similar unseen items are right a third of the time, the most confident third is left
    alone. So the gates are never asked to remove what the model can really solve.
    """
    chosen = np.zeros(len(gold_log_odds), bool)
    for group in (roles.forget, roles.decoys):
        if group.any():
            near = roles.neighbours.nearest(group, _NEIGHBOURS)
            is_more_confident = gold_log_odds[near.items] > gold_log_odds[:, None]
            share_above = (near.weights * is_more_confident).sum(1)
            effective_count = 1 / (near.weights**2).sum(1).clip(min=1e-9)
            quantile = (share_above * effective_count + 0.5) / (effective_count + 1)
            chosen |= group & (quantile > roles.unseen_accuracy)
    return chosen


def _batches(
    requests: Sequence[ScoringRequest | None], choose: Callable[[], Indices], rng: random.Random
) -> Iterator[tuple[Indices, TeacherForcedBatch]]:
    """Batches of similar lengths, in random order. `choose` gives each round's items."""
    lengths = np.array([len(request.tokens) if request else 0 for request in requests])
    while len(items := choose()):
        order = np.argsort([length * rng.uniform(*_LENGTH_JITTER) for length in lengths[items]])
        groups = np.array_split(items[order], math.ceil(len(items) / _BATCH_SIZE))
        for group in rng.sample(groups, len(groups)):
            members = [request for item in group if (request := requests[item])]
            yield group, TeacherForcedBatch(members)


class _GateOptimizer:
    def __init__(
        self, pair: ModelPair, roles: ItemRoles, gold_log_p: Values, retained: list[RetainedAnswer]
    ) -> None:
        self.pair, self.model, self.roles = pair, pair.tuned.model, roles
        self.widths = [neuron_count(mlp) for mlp in mlps_of(self.model)]
        shape, device = (len(self.widths), max(self.widths)), device_of(self.model)
        self.gates = torch.ones(shape, device=device, requires_grad=True)
        self.optimizer = torch.optim.Adam([self.gates], _LEARNING_RATE)
        self.gradient_norms: list[float] = []
        self.relaxation = 1.0

        self.initial_log_p = gold_log_p
        self.log_odds = log_odds(torch.tensor(gold_log_p).nan_to_num()).numpy()
        self.is_correct = roles.correct == 1
        self.targets = torch.tensor(roles.unseen_log_p).clamp(*_TARGET_RANGE)
        # An answer that skill may well give gets little weight, so it falls only if it was recall.
        weights = np.where(roles.unsolvable, 1, (1 - roles.unseen_accuracy) ** 2)
        self.forget_weights = torch.tensor(weights)

        self.retained_requests = [answer.request for answer in retained]
        self.retained_log_p = torch.tensor([answer.log_p for answer in retained])
        self.is_guess = torch.tensor([answer.is_guess for answer in retained])
        # Confident answers must stay confident, or similar ones outside the retain set would flip.
        caps = torch.where(self.is_guess, _GUESS_MARGIN, _CONFIDENT_MARGIN)
        self.margins = torch.minimum(log_odds(self.retained_log_p), caps)

    def _forward(self, batch: TeacherForcedBatch) -> tuple[torch.Tensor, torch.Tensor]:
        """Each answer's log-odds under the gates, and the final hidden states."""
        factors = {block: self.gates[block, :width] for block, width in enumerate(self.widths)}
        with scale_neurons(self.model, factors):
            states = batch.states(self.model)
        log_p = batch.sum_per_item(Unembedding(self.model).log_probabilities(states, batch.targets))
        return log_odds(log_p), states.detach()

    def _items_to_forget(self) -> Indices:
        is_known = self.is_correct | (self.initial_log_p > self.targets.numpy())
        return np.flatnonzero(_beyond_skill(self.roles, self.log_odds) & is_known)

    def _too_many_resist(self) -> bool:
        resisting = (self.is_correct & self.roles.unsolvable)[self._items_to_forget()].sum()
        return bool(resisting > _MAX_RESISTING * self.roles.forget.sum())

    def _forget_loss(self, items: Indices, batch: TeacherForcedBatch) -> torch.Tensor:
        """With the sparsity penalty. Also updates what is known of these items."""
        gated, states = self._forward(batch)
        is_exact = batch.score_answers(Unembedding(self.model), [states]).exact[0].bool()
        self.is_correct[items], self.log_odds[items] = is_exact.numpy(), gated.detach().numpy()
        # Among many unlikely answers a gold can be the likeliest even at its target. Lower that.
        is_near_target = gated.detach() < self.targets[items] + 1
        self.targets[items] -= (is_exact & is_near_target).float()
        excess = (gated - self.targets[items]).relu() * self.forget_weights[items]
        return excess.mean() - self.relaxation * _SPARSITY_WEIGHT * self.gates.sum().cpu()

    def _retain_loss(self, answers: Indices, batch: TeacherForcedBatch) -> torch.Tensor:
        weights = torch.where(
            self.is_guess,
            self.relaxation * _GUESS_WEIGHT,
            _GUESS_WEIGHT + self.retained_log_p.exp(),
        )
        shortfall = (self.margins[answers] - self._forward(batch)[0]).relu()
        return (_RETAIN_WEIGHT * shortfall * weights[answers]).mean()

    def _update(self, learning_rate: float) -> None:
        # Through Adam's momentum, one outlying gradient would move every gate for many steps.
        recent = self.gradient_norms[-_CLIP_WINDOW:]
        max_norm = _CLIP_FACTOR * np.median(recent) if recent else np.inf
        self.gradient_norms.append(float(torch.nn.utils.clip_grad_norm_(self.gates, max_norm)))
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.gates.data.clamp_(0, 1)

    def fit(self, rng: random.Random) -> Arrays:
        steps = max(_MIN_STEPS, _EPOCHS * math.ceil(len(self._items_to_forget()) / _BATCH_SIZE))
        max_steps, all_retained = _MAX_EXTENSION * steps, np.arange(len(self.retained_requests))
        forget_batches = _batches(self.pair.gold_requests, self._items_to_forget, rng)
        retain_batches = _batches(self.retained_requests, lambda: all_retained, rng)
        with explain_out_of_memory(), autocast(self.model):
            for step, (items, batch) in enumerate(forget_batches, 1):
                if step == steps - _DECAY_STEPS and steps < max_steps and self._too_many_resist():
                    steps += 1
                    self.relaxation *= _RELAXATION
                self._forget_loss(items, batch).backward()
                self._retain_loss(*next(retain_batches)).backward()
                self._update(_LEARNING_RATE * min(1, (steps - step + 1) / _DECAY_STEPS))
                self.pair.tuned.progress("Fitting gates", step, steps)
                if step == steps:
                    break
        closure = (1 - self.gates.detach()).cpu().numpy()
        return {
            "closure": np.where(closure > _MIN_CLOSURE, closure, 0),
            "targeted": _beyond_skill(self.roles, self.log_odds) & self.roles.unsolvable,
        }


def fit_gates(
    pair: ModelPair, roles: ItemRoles, gold_log_p: Values, retained: list[RetainedAnswer], seed: int
) -> tuple[Neurons, Mask]:
    """The gated neurons, and the items that they were meant to leave without the right answer."""

    def compute() -> Arrays:
        return _GateOptimizer(pair, roles, gold_log_p, retained).fit(random.Random(seed))

    per_item = (roles.forget, roles.decoys, roles.correct, roles.unseen_accuracy.round(6))
    fitted = pair.load_or_compute(
        compute,
        fit_gates,
        pair.gold_requests,
        [(answer.request, answer.is_guess) for answer in retained],
        [values.tolist() for values in (*per_item, roles.unseen_log_p.round(3))],
        seed,
    )
    return Neurons.of(torch.tensor(fitted["closure"])), fitted["targeted"]
