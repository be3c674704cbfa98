"""Responses that no field's name points to, and that a dataset or a chat template reveals."""

import re
from dataclasses import replace
from typing import Any

from rlaudit.data import fields
from rlaudit.data.fields import POSITION, TEXTS
from rlaudit.data.records import read_blocks
from rlaudit.data.sources import Source
from rlaudit.logs.reading.joining import QuestionIndex
from rlaudit.logs.reading.layouts import HOME_MADE
from rlaudit.logs.reading.mapping import Mapping
from rlaudit.logs.reading.other_files import WORDS_IN_A_RESPONSE, mean_words
from rlaudit.logs.reading.survey import Survey

_TEMPLATE = re.compile(
    r"(?:\n|<\|im_start\|>)assistant\n|assistant<\|end_header_id\|>|<[|｜][Aa]ssistant[|｜]>"
    r"|\[/INST\]|<start_of_turn>model\n"
)
_LABEL = re.compile(r"User:.*?\sAssistant:", re.S)


def split_transcript(text: str) -> tuple[str, str]:
    """The prompt, if the text has one, and the response."""
    ends = [match.end() for match in _TEMPLATE.finditer(text)]
    if not ends and "Assistant:" in text and (start := text.find("User:")) >= 0:
        # A base model goes on to write turns of its own, so the first counts.
        ends = [match.end()] if (match := _LABEL.match(text, start)) else []
    return (text[: ends[-1]], text[ends[-1] :]) if ends else ("", text)


def row_count(source: Source) -> int:
    return sum(len(block.entries) for block in read_blocks(source))


def of_bare_texts(survey: Survey, source: Source, dataset: QuestionIndex | None) -> Mapping | None:
    """Of a JSON list of texts, or of lists of them."""
    texts = [text for text in survey.leaves((TEXTS,)) if isinstance(text, str)]
    mapping = Mapping(HOME_MADE, {"response": ((TEXTS,),), "problem": ((POSITION,),)})
    parts = list(map(split_transcript, texts))
    if 2 * sum(bool(prompt) for prompt, _ in parts) > len(parts):
        is_answered = 2 * sum(len(said.split()) > 1 for _, said in parts) > len(parts)
        return replace(mapping, transcripts=True) if is_answered else None
    if not dataset or len(dataset.questions) != row_count(source):
        return None
    # A list of the questions, or of their golds, is as long.
    items = ((dataset.questions[row[POSITION]], row[TEXTS]) for row in survey.records)
    copies = []
    for question, own in items:
        first, item = own[0] if isinstance(own, list) else own, dataset.find(question)
        is_prompt = question in first and len(first) < 2 * len(question)
        copies.append(is_prompt or bool(item and first in (str(item.gold), item.solution)))
    return None if all(copies) else replace(mapping, questions=tuple(dataset.questions))


def answer_unlike_datasets(records: list[dict[str, Any]], dataset: QuestionIndex) -> str | None:
    """The name of a long `answer` to the dataset's questions that is not the dataset's own."""
    survey = Survey(records, [])
    asked = fields.named(survey.paths, fields.QUESTION_NAMES + fields.PROMPT_NAMES)
    for path in fields.named(survey.paths, fields.ranks("answer answers")) if asked else ():
        rows = ((fields.get(row, asked[0]), fields.get(row, path)) for row in records)
        found = [(dataset.find(q), said) for q, said in rows if isinstance(q, str)]
        differ = sum(bool(item and said not in (item.gold, item.solution)) for item, said in found)
        is_gsm8k = all("<<" in str(said) or "####" in str(said) for _, said in found)
        if 2 * differ > len(records) and mean_words(survey, path) >= WORDS_IN_A_RESPONSE:
            return None if is_gsm8k else fields.shown(path)
    return None
