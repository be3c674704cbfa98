"""The log-probability of each token, with shared prefixes run once and logits only where read."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from rlaudit.core.errors import InputError
from rlaudit.lm.batching import TokenBudget
from rlaudit.lm.kernels import Reordered, fast_linears
from rlaudit.lm.logits import Unembedding, final_states
from rlaudit.lm.packing import Row, Tokens, pack, unpacked
from rlaudit.lm.precision import has_coarse_logits
from rlaudit.lm.trees import ROW_WIDTH, row_inputs

TokenScores = NDArray[np.float32]
Batch = list[tuple[int, TokenScores]]
LOG_PROBABILITY, STANDARDIZED, IS_LIKELIEST = range(3)  # the columns of Scores


class ScoringRequest(NamedTuple):
    tokens: Tokens
    first: int  # the first token that is scored; at least 1
    in_detail: bool = False  # otherwise only the log-probabilities are filled in


class Scorer:
    def __init__(self, model: Any, budget: TokenBudget, reordered: Reordered | None = None) -> None:
        self.model, self.budget, self.reordered = model, budget, reordered
        config = model.config.get_text_config()
        # A tree's mask replaces the model's own, and with it any sliding window.
        self.window = getattr(config, "sliding_window", None) or 1 << 30
        self.unembedding = Unembedding(model)
        if self.unembedding.weight.dtype == torch.float32 and has_coarse_logits(model):
            self.unembedding.centre()
        self.can_share = False
        with suppress(RuntimeError, ValueError, TypeError, IndexError):
            self.can_share = self._matches_a_plain_pass(share=True)
        if not self.can_share and not self._matches_a_plain_pass(share=False):
            raise InputError(f"rlaudit cannot read the logits of {type(model).__name__}.")

    @torch.inference_mode()
    def _matches_a_plain_pass(self, share: bool) -> bool:
        """Recurrent layers and ALiBi ignore a tree's mask or positions, so each model is tried."""
        start = min(260, len(self.unembedding.weight) - 7)  # special tokens magnify rounding
        branches = ((4, 4, 5, 4, 6, 4, 4, 5), (5, 3, 6, 2, 1, 3, 2, 6))
        texts = [tuple(start + n for n in (1, 2, 3, *branch)) for branch in branches]
        found = dict(chain(*self._score([ScoringRequest(text, 1) for text in texts], share)))
        tokens = torch.tensor(texts, device=self.model.device)
        logits = self.model(input_ids=tokens).logits[:, :-1]
        plain, is_exact = logits.float().log_softmax(-1), logits.dtype == torch.float32
        expected = plain.gather(2, tokens[:, 1:, None].to(plain.device))[..., 0].cpu().numpy()
        gap = np.abs(np.stack([found[i][:, LOG_PROBABILITY] for i in (0, 1)]) - expected).mean()
        return bool(gap < (2e-3 if is_exact else 0.15))

    def _states(self, rows: list[Row], share: bool) -> torch.Tensor:
        inputs = row_inputs(rows, share, self.model.device, self.model.dtype)
        with fast_linears(self.model.get_decoder(), self.reordered):
            return final_states(self.model, **inputs)

    @torch.inference_mode()
    def _batch(self, readings: Sequence[ScoringRequest], rows: list[Row], share: bool) -> Batch:
        states = self._states(rows, share)
        targets: list[int] = []
        numbers, nodes, detail = [], [], []
        for position, row in enumerate(rows):
            for number, path in row.paths.items():
                tokens, first, in_detail = readings[number]
                numbers.append(number)
                nodes += [position * states.shape[1] + node for node in path[first - 1 : -1]]
                targets += tokens[first:]
                detail += [in_detail] * (len(tokens) - first)
        at, wanted = torch.tensor(nodes, dtype=torch.long), torch.tensor(targets, dtype=torch.long)
        detailed = torch.isin(at, at[torch.tensor(detail, dtype=torch.bool)])
        scores = torch.zeros(len(at), 3)
        for part, in_detail in ((detailed, True), (~detailed, False)):
            log_p, (mean, deviation, likeliest) = self.unembedding.read(
                states.flatten(0, 1), at[part], wanted[part], in_detail
            )
            scores[part] = torch.stack([log_p, (log_p - mean) / deviation, log_p >= likeliest], 1)
        scores[~torch.tensor(detail, dtype=torch.bool), STANDARDIZED:] = 0
        sizes = [len(readings[number].tokens) - readings[number].first for number in numbers]
        return list(zip(numbers, (part.numpy() for part in scores.split(sizes)), strict=True))

    def _score(self, readings: Sequence[ScoringRequest], share: bool) -> Iterator[Batch]:
        sequences = [reading.tokens for reading in readings]
        rows = pack(sequences, ROW_WIDTH) if share else unpacked(sequences)
        return self.budget.run(
            [len(row.tokens) for row in rows],
            lambda chosen: self._batch(readings, [rows[i] for i in chosen], share),
        )

    def score(self, readings: Sequence[ScoringRequest]) -> Iterator[Batch]:
        """Each reading's position and scores, a batch at a time."""
        fits = max(len(reading.tokens) for reading in readings) <= self.window
        return self._score(readings, self.can_share and fits)
