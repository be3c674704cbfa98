"""The log-probability of each token, with shared prefixes run once and logits only where read."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from rlaudit.errors import InputError
from rlaudit.lm.batching import Budget
from rlaudit.lm.logits import chunk_rows, final_states, logits_of
from rlaudit.lm.packing import Row, Tokens, pack, unpacked

ROW_WIDTH = 256  # attention costs the square of it

Scores = NDArray[np.float32]
LOG_PROBABILITY, STANDARDIZED, IS_LIKELIEST = range(3)  # the columns of Scores


class Reading(NamedTuple):
    tokens: Tokens
    first: int  # the first token that is scored; at least 1
    in_detail: bool = False  # otherwise only the log-probabilities are filled in


class Scorer:
    def __init__(self, model: Any, budget: Budget) -> None:
        self.model, self.budget = model, budget
        config = model.config.get_text_config()
        # A tree's mask replaces the model's own, and with it any sliding window.
        self.window = getattr(config, "sliding_window", None) or 1 << 30
        self.chunk = chunk_rows(model)
        self.can_share = False
        with suppress(RuntimeError, ValueError, TypeError, IndexError):
            self.can_share = self._matches_a_plain_pass(share=True)
        if not self.can_share and not self._matches_a_plain_pass(share=False):
            raise InputError(f"rlaudit cannot read the logits of {type(model).__name__}.")

    @torch.inference_mode()
    def _matches_a_plain_pass(self, share: bool) -> bool:
        """Recurrent layers and ALiBi ignore a tree's mask or positions, so each model is tried."""
        texts = [
            (1, 2, 3, *branch) for branch in ((4, 4, 5, 4, 6, 4, 4, 5), (5, 3, 6, 2, 1, 3, 2, 6))
        ]
        found = dict(self._score([Reading(text, 1) for text in texts], share))
        tokens = torch.tensor(texts, device=self.model.device)
        logits = self.model(input_ids=tokens).logits[:, :-1]
        plain, is_exact = logits.float().log_softmax(-1), logits.dtype == torch.float32
        expected = plain.gather(2, tokens[:, 1:, None].to(plain.device))[..., 0].cpu().numpy()
        gap = np.abs(np.stack([found[i][:, LOG_PROBABILITY] for i in (0, 1)]) - expected).mean()
        return bool(gap < (2e-3 if is_exact else 0.1))

    def _states(self, rows: list[Row], share: bool) -> torch.Tensor:
        width, device = max(len(row.tokens) for row in rows), self.model.device

        def padded(lists: list[list[int]]) -> torch.Tensor:
            return torch.tensor([x + [0] * (width - len(x)) for x in lists], device=device)

        inputs = {"input_ids": padded([row.tokens for row in rows])}
        if share:
            sees = np.tile(np.eye(width, dtype=bool), (len(rows), 1, 1))
            for mask, row in zip(sees, rows, strict=True):
                for path in row.paths.values():
                    mask[np.ix_(path, path)] = np.tri(len(path), dtype=bool)
            hidden = ~torch.from_numpy(sees).to(device)[:, None]
            dtype = self.model.dtype
            inputs["attention_mask"] = hidden.to(dtype) * torch.finfo(dtype).min
            inputs["position_ids"] = padded([row.positions for row in rows])
        return final_states(self.model, **inputs)

    def _read(
        self, states: torch.Tensor, nodes: torch.Tensor, targets: torch.Tensor, in_detail: bool
    ) -> torch.Tensor:
        """The scores of `targets` after `nodes`. Branches of one node share its logits."""
        scores = torch.zeros(len(nodes), 3)
        distinct, owner = nodes.unique(return_inverse=True)
        for start in range(0, len(distinct), self.chunk):
            logits = logits_of(self.model, states[distinct[start : start + self.chunk]])
            log_p = logits.log_softmax(-1)
            here = ((owner >= start) & (owner < start + self.chunk)).nonzero()[:, 0]
            node = (owner[here] - start).to(log_p.device)
            chosen = log_p[node, targets[here].to(log_p.device)]
            scores[here, LOG_PROBABILITY] = chosen.cpu()
            if in_detail:
                weighted = torch.exp(log_p, out=logits).mul_(log_p)
                mean = weighted.sum(-1)
                spread = (weighted.mul_(log_p).sum(-1) - mean**2).clamp(min=1e-6).sqrt()
                scores[here, STANDARDIZED] = ((chosen - mean[node]) / spread[node]).cpu()
                scores[here, IS_LIKELIEST] = (chosen >= log_p.amax(-1)[node]).float().cpu()
        return scores

    @torch.inference_mode()
    def _batch(
        self, readings: Sequence[Reading], rows: list[Row], share: bool
    ) -> list[tuple[int, Scores]]:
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
            scores[part] = self._read(states.flatten(0, 1), at[part], wanted[part], in_detail)
        scores[~torch.tensor(detail, dtype=torch.bool), STANDARDIZED:] = 0
        sizes = [len(readings[number].tokens) - readings[number].first for number in numbers]
        return list(zip(numbers, (part.numpy() for part in scores.split(sizes)), strict=True))

    def _score(self, readings: Sequence[Reading], share: bool) -> Iterator[tuple[int, Scores]]:
        sequences = [reading.tokens for reading in readings]
        rows = pack(sequences, ROW_WIDTH) if share else unpacked(sequences)
        for batch in self.budget.run(
            [len(row.tokens) for row in rows],
            lambda chosen: self._batch(readings, [rows[i] for i in chosen], share),
        ):
            yield from batch

    def score(self, readings: Sequence[Reading]) -> Iterator[tuple[int, Scores]]:
        """Each reading's position and scores, as they are finished."""
        fits = max(len(reading.tokens) for reading in readings) <= self.window
        return self._score(readings, self.can_share and fits)
