"""Estimates how much of a generation's work is done, while the responses' lengths are unknown.

It is a survival analysis, in which an unfinished response is a right-censored length. The forecast
therefore works before any response has finished, and is not biased by short ones finishing first.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from rlaudit.core.arrays import Mask, Values
from rlaudit.lm.generate.engine import TextGeneration
from rlaudit.lm.generate.requests import Completion
from rlaudit.lm.generate.scheduler import batch_limits
from rlaudit.lm.generate.sequence import SequenceState
from rlaudit.lm.prefix_trees import shared_prefix_length

_BIN_EDGES = np.unique(np.geomspace(1, 1 << 20, 100).round()) - 1  # of response length
_BIN_CENTRES, _BIN_WIDTHS = (_BIN_EDGES[:-1] + _BIN_EDGES[1:]) / 2, np.diff(_BIN_EDGES)
_PRIOR_LENGTH = 250  # tokens; the prior weighs as much as one finished response of this length
_TAIL_START = 0.6  # of the longest response; the hazard is extrapolated from lengths past this
# In units of the cost of one decoded token: a prefilled token, and a pass's fixed overhead.
_PREFILL_TOKEN_COST = 0.7
_CPU_PASS_COST, _GPU_PASS_COST = 16, 256
# Forecasts are at least this far apart, and take at most this share of the time.
_MIN_INTERVAL_SECONDS, _MAX_TIME_SHARE = 0.5, 0.01


def _cumulative_hazard(lengths: Values, has_stopped: Mask) -> Values:
    """At each bin edge. Where few responses have reached, the hazard is taken to rise linearly."""
    events = np.histogram(lengths[has_stopped], _BIN_EDGES)[0]
    at_risk = np.diff(np.minimum(_BIN_EDGES, lengths[:, None]).sum(0))  # tokens in each bin
    tail = _BIN_EDGES[1:] > _TAIL_START * lengths.max()
    slope = (events[tail].sum() + 1) / (at_risk[tail] @ _BIN_CENTRES[tail] + _PRIOR_LENGTH**2 / 2)
    hazard = (events + 1) / (at_risk + 1 / (slope * _BIN_CENTRES))
    return np.append(0.0, np.cumsum(hazard * _BIN_WIDTHS))


class WorkForecast:
    def __init__(self, sequences: Sequence[SequenceState], max_rows: int, pass_cost: int) -> None:
        self.sequences = sorted(sequences, key=lambda sequence: sequence.request.tokens)
        self.max_rows, self.pass_cost = max_rows, pass_cost
        prompts = [sequence.request.tokens for sequence in self.sequences]
        unshared = [len(b) - shared_prefix_length(a, b) for a, b in pairwise([(), *prompts])]
        self.prefill_costs = _PREFILL_TOKEN_COST * np.array(unshared)
        self.limits = np.array([sequence.request.max_new_tokens for sequence in self.sequences])

    def _remaining_decode_cost(self, lengths: Values, is_running: Mask) -> float:
        hazard = _cumulative_hazard(lengths, ~is_running & (lengths < self.limits))
        running = np.c_[lengths, self.limits][is_running]
        states, counts = np.unique(running, axis=0, return_counts=True)
        length, limit = states[:, :1], states[:, 1:]
        # The probability that each response is still running, after each further number of tokens.
        survival = np.exp(
            np.interp(length, _BIN_EDGES, hazard)
            - np.interp(length + _BIN_CENTRES, _BIN_EDGES, hazard)
        )
        tokens_per_bin = survival * np.diff(np.minimum(_BIN_EDGES, limit - length))
        tokens = counts @ tokens_per_bin.sum(1)
        any_running = 1 - ((1 - tokens_per_bin / _BIN_WIDTHS) ** counts[:, None]).prod(0)
        passes = max(any_running @ _BIN_WIDTHS, tokens / self.max_rows)
        return float(tokens + passes * self.pass_cost)

    def done_and_total(self, forward_passes: int) -> tuple[int, int]:
        """In units of the cost of one decoded token."""
        lengths = np.array([len(sequence.generated) for sequence in self.sequences], float)
        is_running = np.array([not sequence.is_finished for sequence in self.sequences], bool)
        is_prefilled = ~is_running | (lengths > 0)
        done = lengths.sum() + self.prefill_costs[is_prefilled].sum()
        done += forward_passes * self.pass_cost
        if not is_running.any():
            return round(done), round(done)
        remaining = self._remaining_decode_cost(lengths, is_running)
        remaining += self.prefill_costs[~is_prefilled].sum()
        return round(done), round(done + remaining) + 1


def with_progress(
    generation: TextGeneration, on_progress: Callable[[int, int], None]
) -> Iterator[list[tuple[int, Completion]]]:
    """The generation's batches. `on_progress` gets the work done and its likely total."""
    runner, passes_before = generation.runner, generation.runner.forward_passes
    sequences = [sequence for sequence in generation.sequences if not sequence.is_finished]
    pass_cost = _CPU_PASS_COST if runner.device.type == "cpu" else _GPU_PASS_COST
    forecast = WorkForecast(sequences, batch_limits(runner.device).rows, pass_cost)
    on_progress(0, len(sequences))
    due = time.monotonic() + _MIN_INTERVAL_SECONDS
    for batch in generation:
        yield batch
        start = time.monotonic()
        if start > due:
            done, total = forecast.done_and_total(runner.forward_passes - passes_before)
            due = start + max(_MIN_INTERVAL_SECONDS, (time.monotonic() - start) / _MAX_TIME_SHARE)
            on_progress(done, total)
    on_progress(*forecast.done_and_total(runner.forward_passes - passes_before))
