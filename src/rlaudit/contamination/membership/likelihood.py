"""Token log-probabilities of each item's question, answer and solution, and of its variants.

The variants are what two detectors need: copies of the question with other numbers, and the
question after another item. All texts go to the model together, so shared prefixes run once.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from rlaudit.contamination.membership.number_swap import NumberPool
from rlaudit.core.arrays import Mask
from rlaudit.data.items import Item
from rlaudit.lm.load.checkpoints import Checkpoint
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.score.scorer import LOG_PROBABILITY, ScoringRequest, TokenScores
from rlaudit.lm.session import Session

_SWAPS = 3  # copies of each question; each costs as much to score as the question
_CONTEXT_EXAMPLES = 8  # each is shared by many items, and so is run only a few times

CharRange = tuple[int, int]


class TextToScore(NamedTuple):
    item: int
    role: Literal["question", "solution", "swap", "in_context"]
    text: str
    spans: tuple[CharRange, ...]  # the characters to score; a question's second is its answer


class ScoredSpan(NamedTuple):
    tokens: tuple[int, ...]
    offsets: list[CharRange]  # of each token, from the start of the span
    scores: TokenScores

    @property
    def log_p(self) -> TokenScores:
        return self.scores[:, LOG_PROBABILITY]

    def word_tokens(self, text: str) -> Mask:
        """The tokens that hold no digit. `text` is the span's own."""
        return np.array([not any(map(str.isdigit, text[start:end])) for start, end in self.offsets])


@dataclass
class ItemLikelihoods:
    """A span is None where its text does not fit the model's context."""

    question: ScoredSpan | None = None
    answer: ScoredSpan | None = None
    solution: ScoredSpan | None = None
    in_context: ScoredSpan | None = None  # the question, after another item and its answer
    swaps: tuple[ScoredSpan, ...] = ()  # copies of the question with other numbers


def _suffix_range(text: str, suffix: str) -> CharRange:
    return len(text) - len(suffix), len(text)


def texts_to_score(
    items: Sequence[Item], prompt: Prompt, seed: int, variants: bool
) -> list[TextToScore]:
    pool = NumberPool([item.question for item in items])
    examples = random.Random(seed).sample(list(items), min(_CONTEXT_EXAMPLES, len(items)))
    texts = []
    for row, item in enumerate(items):
        question = item.question
        text = prompt.with_answer(question, item.answer)
        question_range = _suffix_range(prompt.before + question, question)
        spans = (question_range, _suffix_range(text, item.answer))
        texts.append(TextToScore(row, "question", text, spans))
        if solution := item.worked_solution:
            text = prompt.with_answer(question, solution)
            texts.append(TextToScore(row, "solution", text, (_suffix_range(text, solution),)))
        if not variants:
            continue
        for swap in dict.fromkeys(pool.redraw(question, (seed, n)) for n in range(_SWAPS)):
            if swap != question:
                text = prompt.before + swap
                texts.append(TextToScore(row, "swap", text, (_suffix_range(text, swap),)))
        if others := [example for example in examples if example.question != question]:
            example = others[row % len(others)]
            context = prompt.with_answer(example.question, example.answer)
            text = f"{context}\n\n{prompt.before}{question}"
            texts.append(TextToScore(row, "in_context", text, (_suffix_range(text, question),)))
    return texts


def scoring_requests_for(
    texts: list[TextToScore], tokenizer: Any
) -> list[tuple[ScoringRequest, list[CharRange]]]:
    """Each text's request, and the offsets of the tokens that it scores.

    A text is tokenized whole, as tokenizing its spans apart would change the tokens at the joins.
    """
    encoded = tokenizer([text.text for text in texts], return_offsets_mapping=True)
    requests = []
    for text, tokens, offsets in zip(
        texts, encoded["input_ids"], encoded["offset_mapping"], strict=True
    ):
        span_start = text.spans[0][0]
        first = next((i for i, (_, end) in enumerate(offsets) if end > span_start), len(tokens))
        last = max(i for i, (start, end) in enumerate(offsets) if end > start)  # no special token
        needs_detail = text.role == "question"  # for Min-K%++ and exact completions
        request = ScoringRequest(tuple(tokens[: last + 1]), max(1, first), needs_detail)
        requests.append((request, offsets[request.first : last + 1]))
    return requests


def _fits(request: ScoringRequest, checkpoint: Checkpoint) -> bool:
    return request.first < len(request.tokens) <= checkpoint.context


def answer_scoring_requests(
    answered: Sequence[tuple[str, str]], prompt: Prompt, checkpoint: Checkpoint
) -> list[ScoringRequest | None]:
    """For each (question, answer), a request that scores only the answer. None if too long."""
    texts = []
    for row, (question, answer) in enumerate(answered):
        text = prompt.with_answer(question, answer)
        texts.append(TextToScore(row, "question", text, (_suffix_range(text, answer),)))
    requests = [request for request, _ in scoring_requests_for(texts, checkpoint.tokenizer)]
    return [request if _fits(request, checkpoint) else None for request in requests]


def gold_scoring_requests(
    items: Sequence[Item], prompt: Prompt, checkpoint: Checkpoint
) -> list[ScoringRequest | None]:
    answered = [(item.question, item.answer) for item in items]
    return answer_scoring_requests(answered, prompt, checkpoint)


def _scored_span(
    request: ScoringRequest, offsets: list[CharRange], scores: TokenScores, span: CharRange
) -> ScoredSpan:
    span_start, span_end = span
    inside = [i for i, (start, end) in enumerate(offsets) if end > span_start and start < span_end]
    return ScoredSpan(
        tuple(request.tokens[request.first + i] for i in inside),
        [(max(0, offsets[i][0] - span_start), offsets[i][1] - span_start) for i in inside],
        scores[np.array(inside, int)],
    )


def score_items(
    session: Session,
    stage: str,
    items: Sequence[Item],
    prompt: Prompt,
    seed: int,
    variants: bool,
) -> list[ItemLikelihoods]:
    if not items:
        return []
    texts = texts_to_score(items, prompt, seed, variants)
    requests = scoring_requests_for(texts, session.tokenizer)
    fitting = [
        (text, request, offsets)
        for text, (request, offsets) in zip(texts, requests, strict=True)
        if _fits(request, session.checkpoint)
    ]
    all_scores = session.score(stage, [request for _, request, _ in fitting])
    results = [ItemLikelihoods() for _ in items]
    for (text, request, offsets), scores in zip(fitting, all_scores, strict=True):
        result = results[text.item]
        spans = [_scored_span(request, offsets, scores, span) for span in text.spans]
        if text.role == "swap":
            result.swaps += (spans[0],)
        elif spans[0].tokens:
            setattr(result, text.role, spans[0])
        if text.role == "question" and spans[1].tokens:
            result.answer = spans[1]
    return results
