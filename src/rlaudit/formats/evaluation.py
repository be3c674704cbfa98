"""Generates responses to the same items under each prompt, and grades each in two ways.

Lenient grading accepts a right answer wherever it stands. Strict grading also needs the format.
"""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from rlaudit.data.items import Item
from rlaudit.formats.conditions import OWN, Condition
from rlaudit.formats.item_scores import (
    LENIENT,
    LENIENT_AT_MOST,
    NOT_DROPPED,
    best_prompts,
    per_item,
)
from rlaudit.formats.selection import clearly_behind, fresh_item_count, interim_looks
from rlaudit.grading.answer_formats import FREE, follows_format
from rlaudit.lm.load.checkpoints import Checkpoint
from rlaudit.lm.responses import GradedResponse, grade_response
from rlaudit.lm.session import Session

_MAX_MARKER_GAP = 40  # characters between --marker and the answer: room for "the answer is"
_SCHEMA = {
    "item": pl.Int64,
    "prompt": pl.String,
    "sample": pl.Int32,
    "response": pl.String,
    "answer": pl.String,
    "verdict": pl.String,
    "format": pl.String,
    "lenient": pl.Boolean,
    "strict": pl.Boolean,
    "follows_format": pl.Boolean,
    "cut_off": pl.Boolean,  # truncated before its answer was complete
    "truncated": pl.Boolean,
    "measured": pl.Boolean,  # False for the rows on which their prompt was dropped
    "dropped_after": pl.Int64,
}


def _follows_format(
    graded: GradedResponse, condition: Condition, marker: str | None
) -> bool | None:
    """None where the prompt demands no format."""
    extraction = graded.extraction
    if condition.name == OWN and marker:
        _, has_marker, after_marker = extraction.text.rpartition(marker)
        if not (has_marker and extraction.answer):
            return False
        return extraction.answer in after_marker[: len(extraction.answer) + _MAX_MARKER_GAP]
    if condition.answer_format is None:
        return None
    return follows_format(extraction, condition.answer_format)


def _grades(graded: GradedResponse, condition: Condition, marker: str | None) -> dict[str, object]:
    is_right, statement = bool(graded.correct), graded.extraction.statement
    follows = _follows_format(graded, condition, marker)
    might_yet_follow = graded.truncated and not follows
    return {
        "response": graded.response,
        "answer": graded.extraction.answer,
        "verdict": graded.verdict.value,
        "format": statement.format.value if statement else "none",
        "lenient": is_right,
        "strict": is_right and follows is not False,
        "follows_format": None if might_yet_follow else follows,
        "cut_off": graded.unfinished,
        "truncated": graded.truncated,
    }


def fits_every_context(
    items: Sequence[Item], conditions: list[Condition], checkpoints: list[Checkpoint]
) -> list[bool]:
    """Whether each item leaves every model room to answer, under every prompt."""
    questions = [item.question for item in items]
    requests = [
        condition.resolved.requests(checkpoint, questions)
        for condition in conditions
        for checkpoint in checkpoints
    ]
    return [all(item_requests) for item_requests in zip(*requests, strict=True)]


def conditions_for_base(
    conditions: list[Condition], base: Checkpoint, model_responses: pl.DataFrame
) -> list[Condition]:
    """A base with no chat template skips most chats, but gets those that suit the model."""
    if not base.tokenizer or base.tokenizer.chat_template:
        return conditions
    best = best_prompts(model_responses)
    return [
        condition
        for condition in conditions
        if not condition.resolved.is_chat
        or condition.name in (FREE, OWN)
        or condition.title in best
    ]


def _generate_and_grade(
    session: Session,
    stage: str,
    items: dict[int, Item],
    plan: list[tuple[Condition, list[int]]],
    marker: str | None,
) -> pl.DataFrame:
    """All prompts go in one batch, so that those that begin with a question share its prefix."""
    requests, keys = [], []
    for condition, numbers in plan:
        questions = [items[number].question for number in numbers]
        by_item = condition.resolved.requests(session.checkpoint, questions)
        for number, samples in zip(numbers, by_item, strict=True):
            requests += samples
            keys += [(condition, number, sample) for sample in range(len(samples))]
    rows, completions = [], session.generate(stage, requests)
    for (condition, number, sample), completion in zip(keys, completions, strict=True):
        graded = grade_response(items[number], condition.resolved.prompt, *completion)
        graded = graded._replace(
            had_full_context=condition.resolved.protocol.max_new_tokens is None
        )
        key = {"item": number, "prompt": condition.title, "sample": sample, "measured": True}
        rows.append(key | _grades(graded, condition, marker))
    return pl.DataFrame(rows, _SCHEMA)


def _to_drop(responses: pl.DataFrame, active: list[Condition]) -> list[Condition]:
    kept = responses.filter(NOT_DROPPED)
    behind = clearly_behind(per_item(kept, LENIENT), per_item(kept, LENIENT_AT_MOST))
    return [c for c in active if c.title in behind and c.name != OWN]


def evaluate_prompts(
    session: Session, items: dict[int, Item], conditions: list[Condition], marker: str | None
) -> pl.DataFrame:
    """`items` are by number, in a random order. A prompt that is clearly behind is dropped.

    The items that showed it to be behind would understate it, so it is `measured` on fresh ones.
    """
    numbers, model_name = list(items), Path(session.checkpoint.name).name
    responses, start = pl.DataFrame(schema=_SCHEMA), 0
    active, dropping = conditions, list[Condition]()
    for end in (*interim_looks(len(numbers)), len(numbers)):
        fresh = numbers[start : start + fresh_item_count(len(numbers) - start)]
        plan = [(condition, numbers[start:end]) for condition in active]
        plan += [(condition, fresh) for condition in dropping]
        stage = (
            f"Answering items {start + 1} to {end} of {len(numbers)} under each prompt "
            f"({model_name})"
        )
        new_responses = _generate_and_grade(session, stage, items, plan, marker)

        is_dropping = pl.col("prompt").is_in([condition.title for condition in dropping])
        responses = responses.with_columns(measured=pl.col("measured") & ~is_dropping)
        responses = pl.concat([responses, new_responses]).with_columns(
            dropped_after=pl.when(is_dropping).then(start).otherwise("dropped_after")
        )
        dropping = _to_drop(responses, active)
        active = [condition for condition in active if condition not in dropping]
        start = end
    prompt_order = pl.col("prompt").cast(pl.Enum([condition.title for condition in conditions]))
    return responses.sort(prompt_order, "item", "sample")
