"""Variants that a model writes, which are kept only if its independent solutions all agree.

Agreement is no proof, since a model can repeat its mistake. So a model is trusted only with items
whose original it solves, and each solution sees nothing but the new question.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from enum import StrEnum

from rlaudit.core.store import digest_of
from rlaudit.data.items import Item
from rlaudit.grading.grade import grade
from rlaudit.perturb.chat import ChatRequest
from rlaudit.perturb.variants import Variant

Ask = Callable[[str, Sequence[ChatRequest]], list[str]]  # from a stage's name and its requests

_SOLVE = "{question}\n\nSolve this step by step, and put the final answer in \\boxed{{}}."
_WRITE = (
    "Write a variant of the problem below. Change its numbers and its wording, so that it has a "
    "different answer. Keep its method and its difficulty: numbers of the same size, and an answer "
    "that is just as simple. It must be complete, and have exactly one answer. Give no solution or "
    "hint. Put the new problem between <problem> and </problem>.\n\n{question}"
)
_PROBLEM = re.compile(r"<problem>((?:(?!<problem>).)*?)</problem>", re.DOTALL)


class Outcome(StrEnum):
    """What became of a variant that was asked for."""

    KEPT = "kept"
    ORIGINAL_UNSOLVED = "original_unsolved"
    NOT_WRITTEN = "not_written"  # no problem in the reply, or one that was already there
    DISAGREED = "disagreed"
    SAME_ANSWER = "same_answer"


def _request(template: str, question: str, *identity: int) -> ChatRequest:
    seed = int(digest_of(question, *identity), 16) % 2**31
    return ChatRequest(template.format(question=question), seed)


def _problem_in(reply: str) -> str:
    problems = _PROBLEM.findall(reply.rpartition("</think>")[2])
    return problems[-1].strip() if problems and "\\boxed" not in problems[-1] else ""


def _judge(item: Item, question: str, solutions: list[str]) -> Variant | Outcome:
    against_old = grade(solutions[0], item.gold, question)
    answer = against_old.answer
    if not answer or any(grade(text, answer, question).verdict != "correct" for text in solutions):
        return Outcome.DISAGREED
    if against_old.verdict != "wrong":
        return Outcome.SAME_ANSWER
    return Variant(
        question, answer, "model", ["model"], solutions[0].rpartition("</think>")[2].strip()
    )


def write_variants(
    items: dict[int, Item], count: int, solutions: int, seed: int, ask: Ask
) -> tuple[dict[int, list[Variant]], Counter[Outcome]]:
    """The kept variants of each item, and the outcomes of all `count` that each was to have."""
    outcomes = Counter[Outcome]()
    replies = ask(
        "Solving the originals", [_request(_SOLVE, i.question, seed) for i in items.values()]
    )
    solved = [
        index
        for (index, item), reply in zip(items.items(), replies, strict=True)
        if grade(reply, item.gold, item.question).verdict == "correct"
    ]
    outcomes[Outcome.ORIGINAL_UNSOLVED] = count * (len(items) - len(solved))

    wanted = [(index, sample) for index in solved for sample in range(count)]
    requests = [_request(_WRITE, items[index].question, seed, sample) for index, sample in wanted]
    problems = map(_problem_in, ask("Writing variants", requests))
    drafts = dict.fromkeys(
        (index, problem)
        for (index, _), problem in zip(wanted, problems, strict=True)
        if problem and problem.split() != items[index].question.split()
    )
    outcomes[Outcome.NOT_WRITTEN] = len(wanted) - len(drafts)

    requests = [_request(_SOLVE, text, seed, n) for _, text in drafts for n in range(solutions)]
    replies = ask("Solving the variants", requests)
    kept: dict[int, list[Variant]] = {}
    for place, (index, problem) in enumerate(drafts):
        judged = _judge(items[index], problem, replies[place * solutions : (place + 1) * solutions])
        if isinstance(judged, Variant):
            kept.setdefault(index, []).append(judged)
        outcomes[Outcome.KEPT if isinstance(judged, Variant) else judged] += 1
    return kept, outcomes
