"""Responses that have no field name, and are recognised by a dataset or a chat template."""

import re
from contextlib import suppress
from dataclasses import replace
from statistics import fmean
from typing import Any

from rlaudit.data import fields
from rlaudit.data.fields import POSITION, TEXTS
from rlaudit.data.records import read_blocks, record_of
from rlaudit.data.sources import Source
from rlaudit.data.text_formats import BadRecord
from rlaudit.data.usual_names import PROMPT_NAMES, QUESTION_NAMES, ranks
from rlaudit.logs.reading.detection.sample import (
    MIN_ROWS_FOR_A_PATTERN,
    MOST_ROWS,
    WORDS_IN_A_RESPONSE,
    RowSample,
)
from rlaudit.logs.reading.layouts import HOME_MADE
from rlaudit.logs.reading.mapping import FieldMapping
from rlaudit.logs.reading.questions.index import QuestionIndex
from rlaudit.logs.reading.questions.transcripts import split_transcript

_TOKEN = re.compile(r"\d+|[^\W\d]{4,}")  # numbers, and words that are long enough to be telling
_STRETCH = 50  # rows that are checked together, so that a shift partway through a file shows


def row_count(source: Source) -> int:
    return sum(len(block.entries) for block in read_blocks(source))


def _tokens(text: str) -> set[str]:
    return set(_TOKEN.findall(text.lower()))


def _first_texts(source: Source) -> list[str]:
    texts = []
    for entry in (entry for block in read_blocks(source) for entry in block.entries):
        value = None
        with suppress(BadRecord):
            value = record_of(entry).get(TEXTS)
        texts.append(str(value[0] if isinstance(value, list) and value else value))
    return texts


def _verified_questions(source: Source, questions: list[str]) -> list[str] | None:
    """The question of each text, in a file with more or fewer texts than there are questions.

    The file may stop early, wrap round to pad its last batch, or repeat each question. An order
    is verified where the texts share more words with their question than with its neighbours.
    """
    texts, count = list(map(_tokens, _first_texts(source))), len(questions)
    if min(len(texts), count) < MIN_ROWS_FOR_A_PATTERN:
        return None
    asked = list(map(_tokens, questions))

    def fits(text: set[str], index: int) -> bool:
        before, own, after = (len(text & asked[(index + i) % count]) for i in (-1, 0, 1))
        return own > max(before, after)

    orders = [[row % count for row in range(len(texts))]]
    if len(texts) % count == 0:
        orders.append([row * count // len(texts) for row in range(len(texts))])
    for order in orders:
        matches = list(map(fits, texts, order))
        stretches = [
            matches[max(0, end - _STRETCH) : end] for end in range(len(texts), 0, -_STRETCH)
        ]
        stretches = [s for s in stretches if len(s) >= MIN_ROWS_FOR_A_PATTERN]
        stretches.append(matches[-MIN_ROWS_FOR_A_PATTERN:])
        if all(fmean(stretch) >= MOST_ROWS for stretch in stretches):
            # A surplus text is paired only on its own evidence.
            whole = len(texts) - len(texts) % count if len(texts) > count else len(texts)
            return [
                questions[i] if row < whole or matches[row] else "" for row, i in enumerate(order)
            ]
    return None


def map_bare_texts(
    sample: RowSample, source: Source, dataset: QuestionIndex | None
) -> FieldMapping | None:
    """Maps a JSON list of texts, or of lists of them. None if they may not be responses."""
    texts = [text for text in sample.leaves((TEXTS,)) if isinstance(text, str)]
    mapping = FieldMapping(HOME_MADE, {"response": ((TEXTS,),), "problem": ((POSITION,),)})
    parts = list(map(split_transcript, texts))
    if 2 * sum(bool(prompt) for prompt, _ in parts) > len(parts):
        is_answered = 2 * sum(len(response.split()) > 1 for _, response in parts) > len(parts)
        return replace(mapping, transcripts=True) if is_answered else None
    if not dataset:
        return None
    questions = dataset.questions
    if len(questions) != row_count(source):
        questions = _verified_questions(source, questions) or []
    if not questions:
        return None
    # A list of the questions, or of their golds, has the same length too.
    items = ((questions[row[POSITION]], row[TEXTS]) for row in sample.records)
    is_from_dataset = []
    for question, value in items:
        first = value[0] if isinstance(value, list) else value
        item = dataset.find(question)
        is_prompt = question in first and len(first) < 2 * len(question)
        is_from_dataset.append(is_prompt or bool(item and first in (str(item.gold), item.solution)))
    if all(is_from_dataset):
        return None
    return replace(mapping, dataset_questions=tuple(questions))


def model_answer_field(records: list[dict[str, Any]], dataset: QuestionIndex) -> str | None:
    """The name of a long `answer` to the dataset's questions that is not the dataset's own."""
    sample = RowSample(records)
    questions = fields.best_named(sample.paths, QUESTION_NAMES + PROMPT_NAMES)
    if not questions:
        return None
    for path in fields.best_named(sample.paths, ranks("answer answers")):
        rows = ((fields.get(row, questions[0]), fields.get(row, path)) for row in records)
        joined = [(dataset.find(q), answer) for q, answer in rows if isinstance(q, str)]
        differing = sum(
            item is not None and answer not in (item.gold, item.solution) for item, answer in joined
        )
        is_gsm8k = all("<<" in str(answer) or "####" in str(answer) for _, answer in joined)
        if 2 * differing > len(records) and sample.mean_words(path) >= WORDS_IN_A_RESPONSE:
            return None if is_gsm8k else fields.dotted_name(path)
    return None
