"""The partial-prompt test: given the start of a question, does the model write the rest?"""

import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from rlaudit.contamination.likelihood import Likelihoods
from rlaudit.data.items import Item
from rlaudit.lm.generation import Request
from rlaudit.lm.prompts import Prompt, RawPrompt
from rlaudit.lm.scoring import IS_LIKELIEST
from rlaudit.lm.session import Session

SHARES = (40, 60, 80)
GENERATED_AT = 60
_SHORTEST_REST = 5  # words
_ROOM_FOR_AN_ANSWER = 16  # tokens
_TELLING = 8
_CHARACTERS_A_TOKEN = 2  # few texts have fewer
_ASK_TO_COMPLETE = "Write the rest of this problem word for word, and nothing else.\n\n"
_WORD = re.compile(r"[^\W\u4e00-\u9fff]+|\S")
_BREAK = re.compile(r"(?<=\S)\s|(?<=[\u4e00-\u9fff])(?=[\u4e00-\u9fff])")


@dataclass(frozen=True)
class Recital:
    exact: dict[int, bool]  # by the share of the question that is given
    recited: bool  # exactly, and with more than a template or a guess could supply
    cut: int | None = None
    continuation: str | None = None
    rouge_l: float | None = None
    answer_match: bool | None = None
    chance_match: bool | None = None  # the same for another item's answer


def words_of(text: str) -> list[str]:
    return _WORD.findall(text)


def rouge_l(a: list[str], b: list[str]) -> float:
    common = [0] * (len(b) + 1)
    for word in a:
        before = common[:]
        for j, other in enumerate(b):
            common[j + 1] = before[j] + 1 if word == other else max(common[j], before[j + 1])
    return 2 * common[-1] / max(1, len(a) + len(b))


def cut_at(question: str, share: int) -> int | None:
    breaks = [match.start() for match in _BREAK.finditer(question)]
    cut = breaks[len(breaks) * share // 100] if breaks else 0
    return cut if cut and len(words_of(question[cut:])) >= _SHORTEST_REST else None


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(words_of(text.lower())))


def _is_telling(question: str, cut: int, usage: Counter[tuple[str, str]]) -> bool:
    """Whether the rest has enough that is neither in other questions nor in this one's start."""
    own = {pair for pair in _pairs(question[cut:]) - _pairs(question[:cut]) if usage[pair] < 3}
    new_numbers = {*re.findall(r"\d\d+", question[cut:])} - {*re.findall(r"\d+", question[:cut])}
    return len(own) + 3 * len(new_numbers) >= _TELLING and (bool(new_numbers) or len(own) > 14)


def _holds(text: str, answer: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){re.escape(answer)}(?!\w|\.\d)", text))


def _exact_from(seen: Likelihoods, cut: int) -> bool:
    """Greedy decoding gives the rest exactly if each of its tokens is the likeliest."""
    assert seen.question
    rest = [i for i, (_, end) in enumerate(seen.question.offsets) if end > cut]
    return bool(seen.question.scores[rest, IS_LIKELIEST].all())


def _usage(questions: Sequence[Item]) -> Counter[tuple[str, str]]:
    return Counter(pair for text in {q.question for q in questions} for pair in _pairs(text))


def _continued(found: Recital, question: Item, cut: int, continuation: str, other: Item) -> Recital:
    rest = words_of(question.question[cut:])
    likeness = rouge_l(words_of(continuation)[: len(rest)], rest)
    matches = (_holds(continuation, q.answer) for q in (question, other))
    return Recital(found.exact, found.recited, cut, continuation, likeness, *matches)


def served_recitals(
    session: Session, stage: str, questions: Sequence[Item], prompt: Prompt, seed: int
) -> list[Recital]:
    """Without weights, an exact completion shows only in the text that a server writes."""
    results, requests, cuts = [Recital({}, False)] * len(questions), [], {}
    for item, question in enumerate(questions):
        if session.server and (cut := cut_at(question.question, GENERATED_AT)):
            start, cuts[item] = question.question[:cut], cut
            given = RawPrompt(prompt.before + start)
            if not session.server.continues_text:
                given = RawPrompt(_ASK_TO_COMPLETE + start, is_chat=True)
            # A chat model may repeat the start first.
            room = len(question.question) // _CHARACTERS_A_TOKEN + _ROOM_FOR_AN_ANSWER
            requests.append(Request((), room, unrendered=given))
    if not requests:
        return results
    usage, rng = _usage(questions), random.Random(seed)
    for (item, cut), written in zip(cuts.items(), session.generate(stage, requests), strict=True):
        text = questions[item].question
        continuation, rest = written.text.removeprefix(text[:cut]), words_of(text[cut:])
        exact = words_of(continuation)[: len(rest)] == rest
        found = Recital({GENERATED_AT: exact}, exact and _is_telling(text, cut, usage))
        results[item] = _continued(found, questions[item], cut, continuation, rng.choice(questions))
    return results


def recitals(
    session: Session | None,
    stage: str,
    questions: Sequence[Item],
    passes: Sequence[Likelihoods],
    prompt: Prompt,
    seed: int,
) -> list[Recital]:
    """With no session nothing is generated, and only exact completions are found."""
    usage = _usage(questions)
    cuts = [
        {
            share: cut
            for share in SHARES
            if seen.question and (cut := cut_at(question.question, share))
        }
        for question, seen in zip(questions, passes, strict=True)
    ]
    requests = {}
    for item, (question, seen) in enumerate(zip(questions, passes, strict=True)):
        if session and seen.question and (cut := cuts[item].get(GENERATED_AT)):
            length = sum(end > cut for _, end in seen.question.offsets)
            tokens = session.tokenizer(prompt.before + question.question[:cut])["input_ids"]
            requests[item] = Request(tuple(tokens), length + _ROOM_FOR_AN_ANSWER, prompt.stop)
    completions = session.generate(stage, list(requests.values())) if session else []
    written = dict(zip(requests, completions, strict=True))
    rng, results = random.Random(seed), []
    for item, (question, seen) in enumerate(zip(questions, passes, strict=True)):
        text = question.question
        exact = {share: _exact_from(seen, cut) for share, cut in cuts[item].items()}
        recited = any(
            exact[share] and _is_telling(text, cut, usage) for share, cut in cuts[item].items()
        )
        found = Recital(exact, recited)
        if item in written:
            cut = cuts[item][GENERATED_AT]
            found = _continued(found, question, cut, written[item].text, rng.choice(questions))
        results.append(found)
    return results
