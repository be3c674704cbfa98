"""How much of a generation's work is done, while the lengths of its texts are still unknown.

It is a survival analysis: a text that has not ended says that its length is at least so much. The
forecast therefore works before any text has ended, and is not misled by short ones ending first.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rlaudit.core.arrays import Values
from rlaudit.lm.packing import shared_length
from rlaudit.lm.requests import Draft
from rlaudit.lm.scheduling import Pace

_EDGES = np.unique(np.geomspace(1, 1 << 20, 100).round()) - 1  # of the bins of length
_MIDDLES, _WIDTHS = (_EDGES[:-1] + _EDGES[1:]) / 2, np.diff(_EDGES)
_USUAL_LENGTH = 250  # tokens; it counts as much as one text that has ended
_RECENT = 0.6  # of the longest text: later ends are foretold from those past this
_PROMPT_TOKEN_COST = 0.7  # of a generated token's


def _cumulative_hazard(lengths: Values, has_ended: NDArray[np.bool_]) -> Values:
    """At each edge. Where few texts have come, the hazard is taken to rise with the length."""
    ends = np.histogram(lengths[has_ended], _EDGES)[0]
    exposure = np.diff(np.minimum(_EDGES, lengths[:, None]).sum(0))
    recent = _EDGES[1:] > _RECENT * lengths.max()
    slope = (ends[recent].sum() + 1) / (exposure[recent] @ _MIDDLES[recent] + _USUAL_LENGTH**2 / 2)
    hazard = (ends + 1) / (exposure + 1 / (slope * _MIDDLES))
    return np.append(0.0, np.cumsum(hazard * _WIDTHS))


class Forecast:
    def __init__(self, drafts: Sequence[Draft], pace: Pace) -> None:
        self.drafts, self.pace = sorted(drafts, key=lambda draft: draft.request.tokens), pace
        prompts = [draft.request.tokens for draft in self.drafts]
        unshared = [len(b) - shared_length(a, b) for a, b in pairwise([(), *prompts])]
        self.prompt_costs = _PROMPT_TOKEN_COST * np.array(unshared)
        self.limits = np.array([draft.request.limit for draft in self.drafts])
        self.passes = 0

    def work(self) -> tuple[int, int]:
        """What is done and the likely total, in units of a generated token's cost."""
        lengths = np.array([len(draft.written) for draft in self.drafts], float)
        is_open = np.array([not draft.completion for draft in self.drafts])
        is_begun = ~is_open | (lengths > 0)
        done = lengths.sum() + self.prompt_costs[is_begun].sum() + self.passes * self.pace.pass_cost
        if not is_open.any():
            return round(done), round(done)
        hazard = _cumulative_hazard(lengths, ~is_open & (lengths < self.limits))
        states, counts = np.unique(np.c_[lengths, self.limits][is_open], axis=0, return_counts=True)
        # The chance that each open text is still going, after each further number of tokens.
        now, limit = states[:, :1], states[:, 1:]
        going = np.exp(np.interp(now, _EDGES, hazard) - np.interp(now + _MIDDLES, _EDGES, hazard))
        spans = np.diff(np.minimum(_EDGES, limit - now))
        tokens = counts @ (going * spans).sum(1)
        any_going = 1 - ((1 - going * spans / _WIDTHS) ** counts[:, None]).prod(0)
        passes = max(any_going @ _WIDTHS, tokens / self.pace.rows)
        left = tokens + self.prompt_costs[~is_begun].sum() + passes * self.pace.pass_cost
        return round(done), round(done + left) + 1
