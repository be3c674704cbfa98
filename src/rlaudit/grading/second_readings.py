"""Other ways to read a response, which tell a wrong answer from a reading that is in doubt."""

import re
from collections.abc import Iterator
from itertools import islice

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.equivalence.intervals import describes_reals
from rlaudit.grading.equivalence.qualifiers import DENIAL
from rlaudit.grading.equivalence.reading import parse_answer
from rlaudit.grading.equivalence.syntax import symbols
from rlaudit.grading.extract import prose
from rlaudit.grading.extract.candidates import Candidate, CandidateKind, candidate_at
from rlaudit.grading.extract.cues import deliberates
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.mentions import mentions
from rlaudit.grading.extract.prominence import prominence
from rlaudit.grading.extract.rules import ExtractionRule
from rlaudit.grading.extract.sentences import sentence_start, sentences
from rlaudit.grading.extract.topic import numbers_in, topic_of
from rlaudit.grading.gold import Gold

_MAX_PARTS = 40  # marked answers searched for the parts of an answer in several
_MAX_LATER_RESULTS = 2  # a value with more results after it was a step
_ENCODES = re.compile(r"(?:[Cc]ompute|[Ff]ind|[Ww]hat is) [$\\( ]*\d* ?[a-z] ?\+ ?\d* ?[a-z]\b")
_IS_AN_ITEM = re.compile(r"[-•*] ")
_REFERS_BACK = re.compile(r"(?i)\b(?:yes|right|correct|above|provided|here|done|ok(?:ay)?)\b")
_PLAIN_NUMBER = re.compile(r"-?\d+(?:\.\d*[1-9])?")
_MONTH = re.compile(
    r"\b(?:(?:Jan|Febr)uary|March|April|May|June|July|August|(?:Septem|Octo|Novem|Decem)ber) $"
)
_LOOP_TAIL = 200
_SHORTEST_NAME = 5  # shorter words, such as "even" and "none", occur in any text
_NEARBY = 800  # characters, from the sentence before an unmarked answer


def other_values(ending: Extraction) -> Iterator[str]:
    """What a reader who disagreed with the choice might take for the answer."""
    found, text = ending.statement, ending.text
    if ending.choice.passed_over:
        yield ending.choice.passed_over.answer
    if found:
        yield from (text[start:end] for start, end in found.rivals)
    if ending.rule is ExtractionRule.OPENING_BEFORE_LOOP:
        yield from numbers_in(text[-_LOOP_TAIL:])
    is_open = ending.rule in (ExtractionRule.NOTHING_STATED, ExtractionRule.WORDS) and not (
        ending.search.ends_on_a_plan or next(ending.search.marked(), None)
    )
    if is_open or (found and not ending.choice.firm):
        for result in prose.results(text, 0, ending.question):
            if result.later_results <= (1 if is_open else _MAX_LATER_RESULTS):
                yield result.candidate.last_part or result.candidate.answer
                yield from (text[start:end] for start, end in result.candidate.rivals)
    if found and found.form is AnswerFormat.PROSE and not ending.choice.firm:
        start, givens = (
            sentence_start(text, max(0, found.marker - 3)),
            topic_of(ending.question).givens,
        )
        for mention in mentions(text, start, start + _NEARBY):
            if prominence(text, sentence_start(text, mention.outer_start), mention, givens) >= 0:
                yield text[mention.start : mention.end]


def _in_parts(ending: Extraction, found: Candidate, members: int) -> str | None:
    """For a gold of several values: as many of the last marked answers, if there are so many."""
    alike = (c for c in islice(ending.search.marked(), _MAX_PARTS) if c.form is found.form)
    parts = list(dict.fromkeys(candidate.answer for candidate in alike))[:members]
    return ", ".join(reversed(parts)) if len(parts) == members else None


def _states_a_relation(gold: Gold) -> bool:
    trees = parse_answer(gold.answers[0]).trees if gold.answers else ()
    return bool(trees) and (
        describes_reals(trees[0]) or (trees[0].kind == "relation" and len(symbols(trees[0])) > 1)
    )


def as_the_gold_is_shaped(ending: Extraction, found: Candidate, gold: Gold) -> Candidate:
    """The reading of the answer that is of the gold's type. Its value still plays no part."""
    wanted = gold.wanted
    if wanted.members == 1 and found.last_part and not _states_a_relation(gold):
        return found._replace(answer=found.last_part)
    if wanted.members > 1 and found.form is AnswerFormat.BOX and "," not in found.answer:
        if " or " not in found.answer and (parts := _in_parts(ending, found, wanted.members)):
            return found._replace(answer=parts)
    if wanted.members > 1 and found.form is AnswerFormat.PROSE and "," not in found.answer:
        return _with_values_beside(ending, found, wanted.members)
    reading = parse_answer(found.answer)
    if (
        wanted.words
        and found.form is AnswerFormat.PROSE
        and (reading.is_mathematics or not reading.phrase)
    ):
        return ending.search.closing_words or found
    return found


def _with_values_beside(ending: Extraction, found: Candidate, members: int) -> Candidate:
    """ "The quotient is 7 and the remainder is 2", in one sentence or as a short list."""
    spans = sorted((*found.rivals, (found.start, found.end)))
    if len(spans) == 1 and _IS_AN_ITEM.match(ending.text, found.marker):
        results = islice(prose.results(ending.text, 0, ending.question), members)
        items = (r.candidate for r in results if _IS_AN_ITEM.match(ending.text, r.candidate.marker))
        spans = sorted((item.start, item.end) for item in items)
    if len(spans) != members:
        return found
    answer = ", ".join(ending.text[start:end] for start, end in spans)
    return found._replace(start=spans[0][0], end=spans[-1][1], answer=answer)


def value_behind_the_words(ending: Extraction, found: Candidate) -> Candidate:
    """Where the answer tag says only "That's right", the value that it refers to."""
    if found.form not in (AnswerFormat.TAG, AnswerFormat.LINE) or not _REFERS_BACK.search(
        found.answer
    ):
        return found
    earlier = Extraction(ending.text[: found.marker].rstrip("< "), ending.question, truncated=False)
    return earlier.statement if earlier.statement and not DENIAL.search(found.answer) else found


def opening_words(ending: Extraction) -> Candidate | None:
    """The first sentence of a response that then wanders off: it may name an answer in words."""
    first = next(sentences(ending.text, ending.body.visible), None)
    wanders = ending.cut_off or ending.ran_on or ending.rule is ExtractionRule.ANSWER_BEFORE_DRIFT
    if not (first and wanders) or ending.body.in_thinking or deliberates(ending.text):
        return None
    found = candidate_at(ending.text, first, AnswerFormat.PROSE, first[0])._replace(
        kind=CandidateKind.WORDS
    )
    is_its_own = not prose.is_working(ending.text, *first) and found.answer not in ending.question
    return found if is_its_own else None


def is_another_kind(answer: str, gold: Gold, question: str) -> bool:
    """Whether an unmarked value is likelier a step than an answer.

    A formula or a list is, where the gold is one number; one number is, where the gold has several;
    and so is a fraction, where the question goes on to ask for a sum of its integers.
    """
    if _ENCODES.search(question[-200:]) and not answer.isdigit():
        return True
    said, asked = parse_answer(answer).trees, parse_answer(gold.answers[0]).trees
    if not (said and asked) or gold.wanted.words:
        return False
    if asked[0].kind == "number" and said[0].kind in ("relation", "brackets", "list"):
        return True
    if gold.wanted.members > 1 and said[0].kind in ("number", "quantity"):
        return True
    return symbols(said[0]) != symbols(asked[0])


def mentions_the_words(ending: Extraction, gold: Gold) -> bool:
    """Whether prose that marks no answer has the words of the gold, which the question has not."""
    found, words = ending.statement, gold.answers[0].lower()
    if (
        (found and found.form is not AnswerFormat.PROSE)
        or ending.cut_off
        or len(words) < _SHORTEST_NAME
    ):
        return False
    return words in ending.text[ending.body.visible :].lower() and words not in (
        ending.question.lower()
    )


def is_part_of_a_date(text: str, found: Candidate) -> bool:
    return bool(_MONTH.search(text[max(0, found.start - 12) : found.start]))


def is_no_attempt(ending: Extraction, found: Candidate, gold: Gold) -> bool:
    """Words or scraps that cannot be read, in a response that nowhere has the gold's number.

    A weak model writes many of these, and leaving them undecided would raise its accuracy.
    """
    if found.form is AnswerFormat.BOX:
        return False
    is_words = found.kind is CandidateKind.WORDS or parse_answer(found.answer).words
    if not is_words and (found.form is not AnswerFormat.PROSE or "\\" in found.answer):
        return False  # mathematics that is beyond the parser may still be right
    return lacks_the_number(ending, gold)


def lacks_the_number(ending: Extraction, gold: Gold) -> bool:
    """Whether the gold is a plain number whose digits are nowhere in the response."""
    if not all(map(_PLAIN_NUMBER.fullmatch, gold.answers)):
        return False
    text = ending.text.replace(",", "")
    return not any(number.lstrip("-") in text for number in gold.answers)
