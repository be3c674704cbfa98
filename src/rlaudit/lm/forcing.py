"""Batches of prompts with a fixed answer, whose log-probability measures an intervention."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from rlaudit.lm.architecture import device_of
from rlaudit.lm.logits import Unembedding, final_states
from rlaudit.lm.scoring import ScoringRequest


class Marks(NamedTuple):
    """Each has a row for each run, and a column for each item."""

    log_p: torch.Tensor
    exact: torch.Tensor  # 1 where greedy decoding writes the whole answer


def log_odds(log_p: torch.Tensor) -> torch.Tensor:
    """Unlike a log-probability, this has a gradient where the model is certain."""
    log_p = log_p + (log_p.clamp(max=-1e-6) - log_p).detach()
    return log_p - torch.log(-torch.expm1(log_p))


class TeacherForcedBatch:
    """Padding is on the right, where a causal model does not see it."""

    def __init__(self, readings: Sequence[ScoringRequest]) -> None:
        # The last token is only ever a target.
        inputs = [torch.tensor(reading.tokens[:-1]) for reading in readings]
        self.tokens = torch.nn.utils.rnn.pad_sequence(inputs, batch_first=True)
        self.asked = torch.tensor([reading.first - 1 for reading in readings])
        places, lengths = torch.arange(self.tokens.shape[1]), torch.tensor([*map(len, inputs)])
        self.in_prompt = places <= self.asked[:, None]
        self.rows, self.places = torch.where(
            (places >= self.asked[:, None]) & (places < lengths[:, None])
        )
        self.targets = torch.tensor([t for r in readings for t in r.tokens[r.first :]])
        self.first_targets = torch.tensor([r.tokens[r.first] for r in readings])

    def __len__(self) -> int:
        return len(self.tokens)

    def answering(self, states: torch.Tensor) -> torch.Tensor:
        """The states before each token of an answer."""
        return states[self.rows, self.places]

    def asking(self, states: torch.Tensor) -> torch.Tensor:
        """The states before the first token of each answer."""
        return states[torch.arange(len(self)), self.asked]

    def per_item(self, values: torch.Tensor) -> torch.Tensor:
        totals = torch.zeros(*values.shape[:-1], len(self))
        return totals.index_add(-1, self.rows, values.float().cpu())

    def states(self, model: Any) -> torch.Tensor:
        return self.answering(final_states(model, input_ids=self.tokens.to(device_of(model))))

    def marks(self, unembedding: Unembedding, runs: Sequence[torch.Tensor]) -> Marks:
        """Several runs' states are read together, in one sweep of the vocabulary."""
        states, targets = torch.cat([*runs]), self.targets.repeat(len(runs))
        log_p, spread = unembedding.read(states, torch.arange(len(states)), targets, True)
        missed = self.per_item((log_p < spread.likeliest).view(len(runs), -1))
        return Marks(self.per_item(log_p.view(len(runs), -1)), (missed == 0).float())

    def log_probabilities(self, model: Any) -> torch.Tensor:
        """Differentiable."""
        return self.per_item(Unembedding(model).log_probabilities(self.states(model), self.targets))
