"""Score each item's question, answer and solution, and the question's variants, in one pass."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlaudit.contamination.numbers import NumberPool
from rlaudit.data.items import Item
from rlaudit.lm.checkpoints import Checkpoint
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.scoring import LOG_PROBABILITY, ScoringRequest, TokenScores
from rlaudit.lm.session import Session

SWAPS = 3
_CONTEXTS = 8  # each is shared by many items, and so is run only a few times

Span = tuple[int, int]


class Text(NamedTuple):
    """A text to score, with the characters that are wanted of it."""

    item: int
    role: str  # question, solution, swap or in_context
    text: str
    spans: tuple[Span, ...]


class Scored(NamedTuple):
    tokens: tuple[int, ...]
    offsets: list[Span]  # from the start of the span
    scores: TokenScores

    @property
    def log_p(self) -> TokenScores:
        return self.scores[:, LOG_PROBABILITY]


@dataclass
class Likelihoods:
    """A part is None where its text does not fit the model's context."""

    question: Scored | None = None
    answer: Scored | None = None
    solution: Scored | None = None
    in_context: Scored | None = None
    swaps: tuple[Scored, ...] = ()


def texts_for(questions: Sequence[Item], prompt: Prompt, seed: int, variants: bool) -> list[Text]:
    pool, rng = NumberPool([q.question for q in questions]), random.Random(seed)
    examples = rng.sample(list(questions), min(_CONTEXTS, len(questions)))
    start, texts = len(prompt.before), []
    for item, asked in enumerate(questions):
        question, answer, solution = asked.question, asked.answer, asked.worked_solution
        whole = prompt.answered(question, answer)
        spans = ((start, start + len(question)), (len(whole) - len(answer), len(whole)))
        texts.append(Text(item, "question", whole, spans))
        if solution:
            worked = prompt.answered(question, solution)
            texts.append(
                Text(item, "solution", worked, ((len(worked) - len(solution), len(worked)),))
            )
        if not variants:
            continue
        for swap in dict.fromkeys(pool.redrawn(question, (seed, n)) for n in range(SWAPS)):
            if swap != question:
                texts.append(
                    Text(item, "swap", prompt.before + swap, ((start, start + len(swap)),))
                )
        others = [example for example in examples if example.question != question]
        if others:
            example = others[item % len(others)]
            lead = prompt.answered(example.question, example.answer) + "\n\n" + prompt.before
            texts.append(
                Text(item, "in_context", lead + question, ((len(lead), len(lead + question)),))
            )
    return texts


def readings_for(texts: list[Text], tokenizer: Any) -> list[tuple[ScoringRequest, list[Span]]]:
    """Each text is tokenized once, and its spans are found by their offsets."""
    encoded = tokenizer([text.text for text in texts], return_offsets_mapping=True)
    readings = []
    for text, tokens, offsets in zip(
        texts, encoded["input_ids"], encoded["offset_mapping"], strict=True
    ):
        first = next(
            (i for i, (_, end) in enumerate(offsets) if end > text.spans[0][0]), len(tokens)
        )
        last = max(i for i, (start, end) in enumerate(offsets) if end > start)
        reading = ScoringRequest(tuple(tokens[: last + 1]), max(1, first), text.role == "question")
        readings.append((reading, offsets[reading.first : last + 1]))
    return readings


def gold_scoring_requests(
    questions: Sequence[Item], prompt: Prompt, checkpoint: Checkpoint
) -> list[ScoringRequest | None]:
    """Each prompt with its gold, of which only the gold is scored. None if it does not fit."""
    return answer_scoring_requests([(q.question, q.answer) for q in questions], prompt, checkpoint)


def answer_scoring_requests(
    answered: Sequence[tuple[str, str]], prompt: Prompt, checkpoint: Checkpoint
) -> list[ScoringRequest | None]:
    """The same for any answers, each with its question."""
    texts = []
    for item, (question, answer) in enumerate(answered):
        whole = prompt.answered(question, answer)
        texts.append(Text(item, "question", whole, ((len(whole) - len(answer), len(whole)),)))
    found = readings_for(texts, checkpoint.tokenizer)
    return [r if r.first < len(r.tokens) <= checkpoint.context else None for r, _ in found]


def _within(
    reading: ScoringRequest, offsets: list[Span], scores: TokenScores, span: Span
) -> Scored:
    low, high = span
    inside = [i for i, (start, end) in enumerate(offsets) if end > low and start < high]
    return Scored(
        tuple(reading.tokens[reading.first + i] for i in inside),
        [(max(0, offsets[i][0] - low), offsets[i][1] - low) for i in inside],
        scores[np.array(inside, int)],
    )


def likelihoods(
    session: Session,
    stage: str,
    questions: Sequence[Item],
    prompt: Prompt,
    seed: int,
    variants: bool,
) -> list[Likelihoods]:
    if not questions:
        return []
    texts = texts_for(questions, prompt, seed, variants)
    fitting = [
        (text, reading, offsets)
        for text, (reading, offsets) in zip(
            texts, readings_for(texts, session.tokenizer), strict=True
        )
        if reading.first < len(reading.tokens) <= session.checkpoint.context
    ]
    scores = session.score(stage, [reading for _, reading, _ in fitting])
    results = [Likelihoods() for _ in questions]
    for (text, reading, offsets), values in zip(fitting, scores, strict=True):
        result = results[text.item]
        first, *rest = (_within(reading, offsets, values, span) for span in text.spans)
        if text.role == "swap":
            result.swaps += (first,)
        elif first.tokens:
            setattr(result, text.role, first)
        if rest and rest[0].tokens:
            result.answer = rest[0]
    return results
