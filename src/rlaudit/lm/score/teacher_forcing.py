"""Teacher forcing: prompts with a fixed answer, whose likelihood measures an intervention."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from rlaudit.lm.architecture import device_of
from rlaudit.lm.score.logits import Unembedding, final_states
from rlaudit.lm.score.scorer import ScoringRequest

_MAX_LOG_P = -1e-6  # keeps the log-odds finite


class AnswerScores(NamedTuple):
    """Scores of the answers. Each has a row for each forward pass, and a column for each item."""

    log_p: torch.Tensor
    exact: torch.Tensor  # 1 where greedy decoding gives the whole answer


def log_odds(log_p: torch.Tensor) -> torch.Tensor:
    """Unlike a log-probability, this has a gradient where the model is certain."""
    log_p = log_p + (log_p.clamp(max=_MAX_LOG_P) - log_p).detach()  # a straight-through clamp
    return log_p - torch.log(-torch.expm1(log_p))


class TeacherForcedBatch:
    """Padding is on the right, where a causal model does not see it.

    `rows` and `positions` say where each answer token is predicted. `targets` are those tokens.
    """

    def __init__(self, requests: Sequence[ScoringRequest]) -> None:
        # The last token is only ever a target.
        inputs = [torch.tensor(request.tokens[:-1]) for request in requests]
        self.tokens = torch.nn.utils.rnn.pad_sequence(inputs, batch_first=True)
        self.prompt_ends = torch.tensor([request.first - 1 for request in requests])
        positions = torch.arange(self.tokens.shape[1])
        lengths = torch.tensor([len(tokens) for tokens in inputs])
        self.in_prompt = positions <= self.prompt_ends[:, None]
        predicts_answer = (positions >= self.prompt_ends[:, None]) & (positions < lengths[:, None])
        self.rows, self.positions = torch.where(predicts_answer)
        answers = [request.tokens[request.first :] for request in requests]
        self.targets = torch.tensor([token for answer in answers for token in answer])
        self.first_targets = torch.tensor([answer[0] for answer in answers])

    def __len__(self) -> int:
        return len(self.tokens)

    def at_answers(self, states: torch.Tensor) -> torch.Tensor:
        """The states that predict each answer token."""
        return states[self.rows, self.positions]

    def at_prompt_end(self, states: torch.Tensor) -> torch.Tensor:
        """The states at each prompt's last token, which predict its first answer token."""
        return states[torch.arange(len(self)), self.prompt_ends]

    def sum_per_item(self, values: torch.Tensor) -> torch.Tensor:
        """Sums the values of each item's answer tokens."""
        totals = torch.zeros(*values.shape[:-1], len(self))
        return totals.index_add(-1, self.rows, values.float().cpu())

    def states(self, model: Any) -> torch.Tensor:
        """The final hidden states that predict each answer token."""
        return self.at_answers(final_states(model, input_ids=self.tokens.to(device_of(model))))

    def score_answers(
        self, unembedding: Unembedding, passes: Sequence[torch.Tensor]
    ) -> AnswerScores:
        """Scores the `states` of several forward passes, in one sweep of the vocabulary."""
        states, targets = torch.cat(list(passes)), self.targets.repeat(len(passes))
        log_p, statistics = unembedding.score_targets(
            states, torch.arange(len(states)), targets, with_statistics=True
        )
        misses = self.sum_per_item((log_p < statistics.max).view(len(passes), -1))
        return AnswerScores(self.sum_per_item(log_p.view(len(passes), -1)), (misses == 0).float())

    def log_probabilities(self, model: Any) -> torch.Tensor:
        """Of each whole answer; differentiable."""
        return self.sum_per_item(
            Unembedding(model).log_probabilities(self.states(model), self.targets)
        )
