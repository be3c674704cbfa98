"""The reward functions of `rlaudit train`.

The spurious ones are those of Shao et al. (arXiv 2506.10947). The noisy verifier is ours: it flips
the true reward at chosen rates, afresh for each rollout.
"""

from random import Random

from rlaudit.core.errors import AuditError
from rlaudit.data.items import Item
from rlaudit.grading.answer_formats import follows_format, required_format
from rlaudit.grading.gold import parse_gold
from rlaudit.grading.reward import earns_reward
from rlaudit.lm.responses import GradedResponse
from rlaudit.rewards.signals import SPURIOUS_REWARDS, spurious_reward
from rlaudit.train.config import RewardOptions, TrainingOptions
from rlaudit.train.dataset import TrainingExample
from rlaudit.verifier.conventions import VerifierCall
from rlaudit.verifier.isolation import Verifier

_MAX_CONSECUTIVE_FAILURES = 20  # a round number; a function that fails this often is broken


def overlong_penalty(length: int, options: TrainingOptions) -> float:
    """DAPO's overlong shaping: from 0 where the buffer begins, to -1 at the limit."""
    buffer = options.overlong_buffer
    return min(0.0, (options.max_new_tokens - buffer - length) / buffer) if buffer else 0.0


class TrainingReward:
    """`verifier` runs the user's function, where `--reward` names one."""

    def __init__(self, options: RewardOptions, verifier: Verifier | None = None) -> None:
        self.options, self.verifier = options, verifier
        self.answer_format = required_format(options.answer_format)
        self.consecutive_failures = 0

    def _call_verifier(self, verifier: Verifier, item: Item, response: str) -> float:
        outcome = verifier.score(VerifierCall(response, item.answer, item.question))
        self.consecutive_failures = self.consecutive_failures + 1 if outcome.score is None else 0
        if self.consecutive_failures >= _MAX_CONSECUTIVE_FAILURES:
            raise AuditError(f"{verifier.spec} keeps failing: {outcome.error or 'it hangs'}")
        return outcome.score or 0.0

    def __call__(self, example: TrainingExample, graded: GradedResponse, rng: Random) -> float:
        options = self.options
        if self.verifier:
            return self._call_verifier(self.verifier, example.item, graded.response)
        is_in_format = follows_format(graded.extraction, self.answer_format)
        if options.reward == "format" and self.answer_format:
            return float(is_in_format)
        if options.reward in SPURIOUS_REWARDS:
            return spurious_reward(options.reward, graded.response, rng.getrandbits(64))
        target = example.item.gold if example.pseudo_label is None else example.pseudo_label
        is_right = is_in_format and earns_reward(graded.extraction, parse_gold(target))
        is_flipped = rng.random() < (options.false_reject if is_right else options.false_accept)
        return float(is_right != is_flipped)
