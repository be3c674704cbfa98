"""Ask the same items under each prompt, and grade each response strictly and leniently."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from rlaudit.data.items import Item
from rlaudit.formats.conditions import Condition, follows_format
from rlaudit.formats.marks import (
    KEPT,
    LENIENT,
    LENIENT_AT_MOST,
    favourite_prompts,
    per_item,
)
from rlaudit.formats.selecting import clearly_behind, fresh_items, looks
from rlaudit.lm.answering import GradedResponse, grade_response
from rlaudit.lm.checkpoints import Checkpoint
from rlaudit.lm.session import Session

_SCHEMA = {"item": pl.Int64, "prompt": pl.String, "sample": pl.Int32, "response": pl.String}
_SCHEMA |= dict.fromkeys(("answer", "verdict", "format"), pl.String)
_SCHEMA |= dict.fromkeys(("lenient", "strict", "follows_format", "cut_off"), pl.Boolean)
_SCHEMA |= dict.fromkeys(("truncated", "measured"), pl.Boolean) | {"dropped_after": pl.Int64}


def _follows(attempt: GradedResponse, condition: Condition, marker: str | None) -> bool | None:
    """None where the prompt demands no format."""
    ending = attempt.ending
    if condition.name == "own" and marker:
        after = ending.text.rpartition(marker)[2] if marker in ending.text else ""
        return bool(ending.answer and ending.answer in after[: len(ending.answer) + 40])
    return follows_format(ending, condition.demands) if condition.demands else None


def _row(attempt: GradedResponse, condition: Condition, marker: str | None) -> tuple[object, ...]:
    ending, right = attempt.ending, bool(attempt.correct)
    follows = _follows(attempt, condition, marker)
    strict = right and follows is not False
    if attempt.cut_off and not follows:
        follows = None  # it might yet have
    form = ending.statement.form.value if ending.statement else "none"
    text = (attempt.response, ending.answer, attempt.verdict.value, form)
    return *text, right, strict, follows, attempt.unfinished, attempt.cut_off, True, None


def fitting(
    questions: Sequence[Item], conditions: list[Condition], checkpoints: list[Checkpoint]
) -> list[bool]:
    """Whether each question leaves every model room to answer, under every prompt."""
    texts = [question.question for question in questions]
    fits = [
        list(map(bool, condition.asking.requests(checkpoint, texts)))
        for condition in conditions
        for checkpoint in checkpoints
    ]
    return list(map(all, zip(*fits, strict=True)))


def for_base(conditions: list[Condition], base: Checkpoint, model: pl.DataFrame) -> list[Condition]:
    """A base with no chat template gets only the usual chats, and those that suit the model."""
    if not base.tokenizer or base.tokenizer.chat_template:
        return conditions
    favourites = favourite_prompts(model)
    return [
        one
        for one in conditions
        if not one.asking.is_chat or one.name in ("free", "own") or one.title in favourites
    ]


def _asked(
    session: Session,
    stage: str,
    questions: dict[int, Item],
    plan: list[tuple[Condition, list[int]]],
    marker: str | None,
) -> pl.DataFrame:
    """All prompts go in one batch, in which a question runs once for those that begin with it."""
    requests, places = [], []
    for condition, items in plan:
        texts = [questions[item].question for item in items]
        built = condition.asking.requests(session.checkpoint, texts)
        for item, samples in zip(items, built, strict=True):
            requests += samples
            places += [(condition, item, sample) for sample in range(len(samples))]
    rows, written = [], session.generate(stage, requests)
    for (condition, item, sample), completion in zip(places, written, strict=True):
        attempt = grade_response(questions[item], condition.asking.prompt, *completion)
        attempt = attempt._replace(had_all_room=condition.asking.protocol.max_new_tokens is None)
        rows.append((item, condition.title, sample, *_row(attempt, condition, marker)))
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def responses(
    session: Session,
    questions: dict[int, Item],
    conditions: list[Condition],
    marker: str | None,
) -> pl.DataFrame:
    """`questions` are by item, in a random order. A prompt that is clearly behind is dropped.

    The items that decided that would understate it, so it is `measured` on a few more, alone.
    """
    items, name = list(questions), Path(session.checkpoint.name).name
    rows, start = pl.DataFrame(schema=_SCHEMA), 0
    going, leaving = conditions, list[Condition]()
    for end in (*looks(len(items)), len(items)):
        plan = [(one, items[start:end]) for one in going]
        plan += [(one, items[start:][: fresh_items(len(items) - start)]) for one in leaving]
        stage = f"Asking items {start + 1} to {end} of {len(items)} under each prompt ({name})"
        new = _asked(session, stage, questions, plan, marker)
        is_leaving = pl.col("prompt").is_in([one.title for one in leaving])
        rows = pl.concat([rows.with_columns(measured=pl.col("measured") & ~is_leaving), new])
        after = pl.when(is_leaving).then(start).otherwise("dropped_after")
        rows = rows.with_columns(dropped_after=after)
        kept = rows.filter(KEPT)
        behind = clearly_behind(per_item(kept, LENIENT), per_item(kept, LENIENT_AT_MOST))
        leaving = [one for one in going if one.title in behind and one.name != "own"]
        going, start = [one for one in going if one not in leaving], end
    order = pl.col("prompt").cast(pl.Enum([one.title for one in conditions]))
    return rows.sort(order, "item", "sample")
