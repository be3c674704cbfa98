"""What a response earns under each reward."""

from random import Random

from rlaudit.core.errors import AuditError
from rlaudit.formats.conditions import INSTRUCTIONS, follows_format
from rlaudit.grading.commitment import earns_reward
from rlaudit.grading.gold import read_gold
from rlaudit.lm.answering import GradedResponse
from rlaudit.rewards import signals
from rlaudit.train.recipe import Recipe
from rlaudit.train.tasks import Task
from rlaudit.verifier.conventions import VerifierCall
from rlaudit.verifier.isolation import Verifier

_MOST_FAILURES = 20  # in a row


def length_penalty(length: int, recipe: Recipe) -> float:
    """DAPO's overlong shaping: from 0 where the buffer begins, to -1 at the limit."""
    buffer = recipe.overlong_buffer
    return min(0.0, (recipe.max_new_tokens - buffer - length) / buffer) if buffer else 0.0


class Payer:
    def __init__(self, recipe: Recipe, verifier: Verifier | None) -> None:
        self.recipe, self.verifier, self.failures = recipe, verifier, 0
        self.form = INSTRUCTIONS[recipe.answer_format][0]

    def _verified(self, verifier: Verifier, task: Task, attempt: GradedResponse) -> float:
        outcome = verifier.score(
            VerifierCall(attempt.response, task.question.answer, task.question.question)
        )
        self.failures = self.failures + 1 if outcome.score is None else 0
        if self.failures >= _MOST_FAILURES:
            raise AuditError(f"{verifier.spec} keeps failing: {outcome.error or 'it hangs'}")
        return outcome.score or 0.0

    def __call__(self, task: Task, attempt: GradedResponse, coins: Random) -> float:
        recipe, in_form = self.recipe, follows_format(attempt.ending, self.form)
        if self.verifier:
            return self._verified(self.verifier, task, attempt)
        if recipe.reward == "random":
            return float(coins.random() < 0.5)
        if recipe.reward == "format" and self.form:
            return float(in_form)
        if recipe.reward in ("format", "python"):
            return signals.named(recipe.reward)(signals.Sample(attempt.response))
        gold = read_gold(task.question.gold if task.label is None else task.label)
        right = in_form and earns_reward(attempt.ending, gold)
        errs = coins.random() < (recipe.false_reject if right else recipe.false_accept)
        return float(right != errs)
