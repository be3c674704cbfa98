"""A gold in words against a sentence: "So Navin earns the most"."""

import re

from rlaudit.grading.equivalence.wording import THIRD_LABELS
from rlaudit.grading.extract.candidates import Candidate
from rlaudit.grading.extract.values import YES_OR_NO
from rlaudit.grading.verdicts import Reason

_CONNECTIVE = re.compile(
    r"\W*(?:(?:so|thus|therefore|hence|finally|overall|in conclusion),? )?(?:the )?\W*", re.I
)
_PREDICATE = re.compile(
    r"(?:(?:'s|\b(?:is|are|was|were|be|on|called|becomes?))(?: (?:an?|the|indeed|\w+ly))*"
    r"|[是叫为:：]|\*\*)\W*$"
)
_AFTER_PREDICATE = re.compile(r"[*$}]*(?: [a-z]+)?[*$}]*(?:$|[,，;(]| (?:because|since|as|by)\b)")
_AFTER_SUBJECT = re.compile(r"[*$}]*(?: (?!and\b|or\b|vs\b)[a-z—]|$)")
_IN_DOUBT = re.compile(
    r"\b(?:not|never|neither|nor|or|whether|if|maybe|perhaps|possibly|might|may|could|either|unless"
    r"|less|fewer|los(?:es|t)|wrong)\b|n't|[不或]|可能"
)
_ENDS_ON_A_PREDICATE = re.compile(
    r"(?:\b(?:is|are|be) (?:an? )?\**|(?=(?:con|di)verges$))([A-Za-z]+(?: [a-z]+)?)\**$"
)
_LISTS = re.compile(r"[*$}]*(?:,? (?:and|or) |, \w+,|、)")


def sentence_names(sentence: Candidate, words: str, question: str) -> Reason:
    """It must be the sentence's subject or predicate: a mention elsewhere says nothing."""
    text = sentence.answer
    opening = _CONNECTIVE.match(text)
    start = opening.end() if opening else 0
    if words in ("yes", "no"):
        if not (said := YES_OR_NO.match(text, start)):
            return Reason.REWORDED
        agrees = (said[1].lower() in ("yes", "true")) == (words == "yes")
        return Reason.EQUIVALENT if agrees else Reason.DIFFERENT
    if words in THIRD_LABELS and YES_OR_NO.match(text, start):
        return Reason.DIFFERENT
    edge = r"\b" * words.isascii()
    found = re.search(edge + re.escape(words) + edge, text, re.I)
    if not found or _LISTS.match(text, found.end()):
        return Reason.REWORDED
    rest = f"{text[: found.start()]} {text[found.end() :]}".partition(" because ")[0]
    rest = rest.partition(", not ")[0] if text.startswith(", not ", found.end()) else rest
    if any(doubt[0] not in question or doubt[0] == "or" for doubt in _IN_DOUBT.finditer(rest)):
        return Reason.REWORDED
    is_subject = found.start() <= start and _AFTER_SUBJECT.match(text, found.end())
    is_verb = found[0].islower() and words.endswith("s") and " and " not in rest
    is_predicate = is_verb or _PREDICATE.search(text, 0, found.start())
    if is_subject or (is_predicate and _AFTER_PREDICATE.match(text, found.end())):
        return Reason.EQUIVALENT
    return Reason.REWORDED


def predicate_of(sentence: str) -> str | None:
    """The one word or two that a plain sentence ends on: "So the triangle is isosceles"."""
    found = _ENDS_ON_A_PREDICATE.search(sentence)
    return found[1] if found and not _IN_DOUBT.search(sentence) else None
