"""Answers that no mark introduces: a sentence that concludes, or a claim that opens a proof."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.equivalence.reading import parse_answer
from rlaudit.grading.extract.candidates import Candidate, CandidateKind, candidate_at
from rlaudit.grading.extract.cues import CONCLUDES, GIVES_UP, SUPPOSES
from rlaudit.grading.extract.prominence import BOLD_NUMBER, DENIED
from rlaudit.grading.extract.sentences import Span, in_code, sentence_start, sentences
from rlaudit.grading.extract.topic import Topic, content_words, numbers_in, topic_of
from rlaudit.grading.extract.values import Value, best_mention, named_set_in, option_in

_NAMING = 0.6  # the share of the words of the request that a sentence repeats to answer it
_TAIL_CHARS = 2_500
_MAX_SENTENCES = 14

# A sentence's score is its value's prominence, with these added.
_MAX_PROMINENCE = 4
_CONCLUDING, _NAMES_THE_ASKED, _NAMES_A_RESULT = 2, 3, 2
_REMARK, _HAS_UNKNOWNS = -6, -2
_LATER_RESULT, _LATER_VALUE = -6, -2  # for each later sentence that presents one, or has one
PRESENTED = 3  # the prominence of a value after "is" or "="
FIRM = 5  # a result that the sentence also concludes on, or names as what was asked

_STILL_WORKING = re.compile(
    r"[-*#\s]*(?:(?:so|now|then|therefore|thus),? )?(?:let\b|let's|next|first\b(?! [a-z]+ (?:is"
    r"|has))|to (?:find|solve|get)|we (?:need|must|want|should|will|can use"
    r"|have to) (?:to )?[a-z]{3,}|i (?:need|will|can't|cannot)|please|i don't(?! think| see)|(?:try"
    r"|step|consider|find|calculate|compute|substitute|remember|print|return|simplify|solve"
    r"|evaluate|expand|factor|distribute|determine|multiply|divide|add|subtract|write|convert"
    r"|suppose|assume|rationalize|reduce|express|rewrite|perform|graph|use|prove|combine)\b)",
    re.I,
)
_CARRIED_OUT = re.compile(
    r"=\s*[-\\$(]*(?:\d|d?frac|sqrt)[^=]*$|\b(?:get|obtain|gives?|yields?|to find) "
)
_SIGN_OFF = re.compile(
    r"\W*(?:(?:I )?[Hh]ope|Let me know|Feel free|If you (?:have|need)|Thank|Done\b|\|?end_of)"
)
_INFERS = re.compile(
    r"(?:[,;]|\band|\$) (?:so|thus|therefore|hence|giving|yielding|making|leaving|namely"
    r"|which (?:is|gives|means|equals|yields)|for an? (?:\w+ )?(?:total|sum|product"
    r"|probability) of)\b|，(?:所以|因此)|(?<=[^.] )(?:Thus|Therefore|Hence|In total),"
    r"|, for (?=\S+ [a-z]+ (?:in )?total)"
)
_REMARKS = re.compile(
    r"[-*#\s]*(?:\((?=[A-Za-z]{2})|For a construction|Remark|Note\b(?! that)|Comment|Check|Verif"
    r"|Indeed|In fact|For (?:example|instance)"
    r"|Equality|If you|To (?:check|verify|confirm|see|show|prove)|An? (?:example|construction"
    r"|estimate)|We note|(?:One|We|It|You) (?:can|may|is) (?:\w+ )?(?:to )?(?:check|verif))"
    r"|(?:This|It|That)\b[^,]{0,30}\b(?:achiev|attain|reached|obtained|occurs|happens)"
)
_CHECKS_OUT = re.compile(
    r"\b(?:[Ww]hich|[Tt]his|[Tt]hat|[Ii]t|and) (?:\w+ )?(?:match(?:es)?|checks out|is consistent"
    r"|confirms|satisfies|verifies)\b|, (?:matching|confirming|consistent with|as (?:given|stated))"
    r"|\ban example\b|(?:less|more) trivial example|\bto achieve\b",
    re.I,
)
_ASIDE = re.compile(
    r",? (?:with equality|(?:which (?:is|can be) |and is )?(?:achiev|attain)\w+ (?:when|at|by|for))"
    r"|, (?:as (?:desired|claimed)|where |since |because |which may be |and equality )"
    r"|,? which occurs|, which (?:means that(?![^.]*=)|is \S+ (?:more|less|fewer))"
    r"|(?<=\$) (?:because|since) "
)
_RESULT_NOUN = re.compile(
    r"\b(?:answer|result|desired|required|requested|final|total|altogether|overall|minimum|maximum"
    r"|smallest|largest|least possible|greatest)\b|\b[Tt]here (?:are|is|were)\b|共|总"
)
UNKNOWN = re.compile(r"(?<![\\A-Za-z])[A-Za-df-hj-z](?![A-Za-z])|[<>]|\\[lg]e")
_AFFIRMS = re.compile(
    r"\b(?:that|this)(?:'s| is| should be) (?:the|my|our) (?:\w+ )?answer|I'm confident", re.I
)
_OPENS_A_PROOF = re.compile(
    r"\W*(?:\\\w+\{)?(?:(?:In|For a|More) (?:detail|proof)|Proof|(?:First )?[Ss]olution(?! set)"
    r"|Explanation|To (?:prove|see|show)|Here(?:'s| is) (?:why|how|the)|(?:This|It) (?:is"
    r"|can be) (?:because|reached|achiev|attain|obtained)|(?:First,? )?[Ww]e (?:first |will "
    r"|shall )?(?:show|prove)|Breakdown|Reason|Because|Indeed)"
)
_CLAIMS_THE_RESULT = re.compile(
    r"The (?:required|desired|sought|(?:maximum|minimum|least|largest|smallest) possible) [^=]+$"
)
_EXPLAINS = re.compile(
    r"(?:This|That|It)(?: \w+)? (?:is|was|can be) (?:calculated|computed|derived|found|determined"
    r"|obtained|based|because)|(?:The|This) (?:calculation|reasoning|explanation)|Explanation"
)
_EXAMPLE = re.compile(r"(?:for (?:example|instance)|such as|e\.g\.),?\W*$")
_NUMBERING, _ITEM_FOLLOWS = re.compile(r"[#* ]*\d\d?"), re.compile(r"\. +\S")
_CANDIDATES = re.compile(
    r"(?i:possible|candidate) \w*(?i:answers|results):((?:\n[^\n]{1,60}){2,12})\s*$"
)
_ITEM = re.compile(r"\n(?:[-•*]|\d[.)]|\(\d\)) (\$?\\?\(? ?[a-z](?:_\S+)? ?= ?[^\n=]{1,40})")
_LISTED = re.compile(rf"(?i:solutions|roots|answers)(?: are)?[:*]*((?:{_ITEM.pattern}){{2,8}})\s*$")
_LINE = re.compile(r"\n(?:[-•*] |\d[.)] )?(.+)")
_TAGS = re.compile(r"</?[ \w]{1,12}>")


class Concluded(NamedTuple):
    candidate: Candidate
    score: int
    later_results: int  # sentences after it that present results of their own
    later_values: int = 0  # those that end on a value without presenting it


def concludes(sentence: str) -> bool:
    return bool(CONCLUDES.match(sentence) or _INFERS.search(sentence))


def names_the_asked(sentence: str, topic: Topic) -> bool:
    """Whether it has most of the words that the question asks with."""
    if not topic.asked:  # "What is 10% of 200?"
        return bool(topic.givens) and topic.givens <= numbers_in(sentence)
    return len(content_words(sentence) & topic.asked) >= _NAMING * len(topic.asked)


def closing_sentences(text: str, start: int) -> Iterator[Span]:
    """From the last back, without sign-offs, tags and punctuation."""
    if len(text) - start > _TAIL_CHARS:
        paragraph = text.rfind("\n\n", start, len(text) - _TAIL_CHARS // 2)
        is_near = paragraph > len(text) - 2 * _TAIL_CHARS
        start = max(start, paragraph if is_near else sentence_start(text, len(text) - _TAIL_CHARS))
    for low, high in list(sentences(text, start))[: -_MAX_SENTENCES - 1 : -1]:
        sentence = _TAGS.sub("", text[low:high])
        if _NUMBERING.fullmatch(sentence) and _ITEM_FOLLOWS.match(text, high):
            continue
        if any(map(str.isalnum, sentence)) and not (
            _SIGN_OFF.match(sentence) or in_code(text, low)
        ):
            yield low, high


@lru_cache(maxsize=64)  # several rules read the same sentences
def value_in(text: str, low: int, high: int, question: str) -> Value | None:
    """The value of the sentence's last inference, without an aside that follows it."""
    givens = topic_of(question).givens
    if option := option_in(text, low, high, question) or named_set_in(text, low, high):
        return option
    if aside := _ASIDE.search(text, low, high):
        if value := value_in(text, low, aside.start(), question):
            return value
    clause = max((found.end() for found in _INFERS.finditer(text, low, high)), default=low)
    inferred = best_mention(text, clause, high, givens) if clause > low else None
    if inferred and inferred.prominence > 0:
        return inferred._replace(prominence=max(inferred.prominence, 3))
    return best_mention(text, low, high, givens)


def _score(sentence: str, value: Value, topic: Topic) -> int:
    score = min(value.prominence, _MAX_PROMINENCE)
    is_bold = "**" in sentence.lstrip("-*# ").rstrip("*: ") or BOLD_NUMBER.search(value.answer)
    score += _CONCLUDING * (concludes(sentence) or bool(is_bold))
    if names_the_asked(sentence, topic):
        score += _NAMES_THE_ASKED
    elif _RESULT_NOUN.search(sentence):
        score += _NAMES_A_RESULT
    return score + _HAS_UNKNOWNS * bool(UNKNOWN.search(value.last_part or value.answer))


def as_candidate(value: Value, sentence: int) -> Candidate:
    found = Candidate(*value.span, AnswerFormat.PROSE, sentence, value.answer)
    return found._replace(rivals=value.rivals, last_part=value.last_part)


def is_working(text: str, low: int, high: int) -> bool:
    """A plan or a question, not a result."""
    if text[high : high + 1] in ("?", "？"):
        return True
    return bool(_STILL_WORKING.match(text, low, high) and not _CARRIED_OUT.search(text, low, high))


def results(text: str, start: int, question: str) -> Iterator[Concluded]:
    """Each closing sentence that presents a value, from the last back."""
    topic, later, values, affirmed = topic_of(question), 0, 0, False
    for low, high in closing_sentences(text, start):
        sentence = text[low:high]
        if GIVES_UP.search(sentence):
            return
        if is_working(text, low, high) or (len(sentence) > 15 and sentence in question):
            later += 1
            continue
        affirmed |= not later and bool(_AFFIRMS.search(sentence))
        value = value_in(text, low, high, question)
        if not value or not any(map(str.isalnum, value.answer)):
            continue
        score = _score(sentence, value, topic) + _CONCLUDING * affirmed
        supposes = SUPPOSES.match(sentence) and ", then" in sentence and not concludes(sentence)
        supposes = supposes and "=" not in sentence.partition(", then")[2]
        is_remark = supposes or _REMARKS.match(sentence) or _CHECKS_OUT.search(sentence)
        is_remark = is_remark or _EXAMPLE.search(text, low, value.span[0])
        yield Concluded(as_candidate(value, low), score + _REMARK * bool(is_remark), later, values)
        if not is_remark and score > 0:
            later += score >= PRESENTED
            values += score < PRESENTED
        affirmed = False


def conclusion(text: str, start: int, question: str, in_answer: bool = False) -> Concluded | None:
    """The sentence after `start` that reads most like the last word on the question.

    Within an answer tag, any value that is not merely circumstantial will do.
    """
    best, best_score = None, -3 if in_answer else 0
    for found in results(text, start, question):
        handicap = _LATER_RESULT * found.later_results + _LATER_VALUE * found.later_values
        score = found.score + handicap
        if score > best_score:
            best, best_score = found, score
        if best_score >= _MAX_PROMINENCE or found.later_results > 1:
            break
    return best


def closing_list(text: str, start: int, question: str) -> Candidate | None:
    """ "Solutions:", and then a value to each line."""
    start = max(start, len(text) - _TAIL_CHARS // 4)
    if text.find(":", start) < 0:
        return None
    if listed := _LISTED.search(text, start):
        lines = [line.span(1) for line in _ITEM.finditer(text, listed.start(1))]
    elif (listed := _CANDIDATES.search(text, start)) and "=" not in listed[1]:
        lines = [line.span(1) for line in _LINE.finditer(text, listed.start(1))]
    else:
        return None
    givens = topic_of(question).givens
    values = [value for line in lines if (value := best_mention(text, *line, givens))]
    if len(values) < len(lines) or any(content_words(text[slice(*line)]) for line in lines):
        return None
    whole = candidate_at(
        text, (values[0].span[0], values[-1].span[1]), AnswerFormat.PROSE, listed.start()
    )
    return whole._replace(answer=", ".join(value.answer for value in values))


def opening_claim(text: str, start: int, question: str) -> Concluded | None:
    """ "The least value is 4.", and then the proof."""
    opening = sentences(text, start)
    first, second = next(opening, None), next(opening, None)
    if not first or not second or is_working(text, *first):
        return None
    sentence, topic = text[slice(*first)], topic_of(question)
    if not (_RESULT_NOUN.search(sentence) or names_the_asked(sentence, topic)):
        return None
    if sentence in question or not (
        _OPENS_A_PROOF.match(text, second[0])
        or _EXPLAINS.match(text, second[0])
        or _CLAIMS_THE_RESULT.match(sentence)
    ):
        return None
    value = value_in(text, *first, question)
    least = 1 if names_the_asked(sentence, topic) else PRESENTED
    if (
        not value
        or value.prominence < least
        or value.last_part
        or not parse_answer(value.answer).trees
    ):
        return None
    return Concluded(as_candidate(value, first[0]), max(FIRM, _score(sentence, value, topic)), 0)


def claim_then_explanation(text: str, start: int, question: str) -> Candidate | None:
    """Within an answer tag: "She has 4 pens. This is calculated by ..."."""
    opening = sentences(text, start)
    first, second = next(opening, None), next(opening, None)
    if not first or not second or is_working(text, *first) or not _EXPLAINS.match(text, second[0]):
        return None
    value = value_in(text, *first, question)
    return as_candidate(value, first[0]) if value and value.prominence > DENIED else None


def closing_words(text: str, start: int, question: str) -> Candidate | None:
    """The sentence in which an answer in words would stand."""
    last = None
    for low, high in closing_sentences(text, start):
        sentence = text[low:high]
        if is_working(text, low, high) or GIVES_UP.search(sentence) or sentence in question:
            break
        found = candidate_at(text, (low, high), AnswerFormat.PROSE, low)._replace(
            kind=CandidateKind.WORDS
        )
        if last is None and concludes(sentence):
            return found
        if last is not None:
            return found if concludes(sentence) else last
        last = found
    return last
