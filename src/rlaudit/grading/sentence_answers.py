"""Compares a gold in words with a whole sentence: "Navin" with "So Navin earns the most"."""

import re

from rlaudit.grading.equivalence.parsing.parsed_answer import parse_answer
from rlaudit.grading.equivalence.phrases import THIRD_LABELS
from rlaudit.grading.extract.candidates import Candidate
from rlaudit.grading.extract.values import YES_OR_NO
from rlaudit.grading.verdicts import Reason

_CONNECTIVE = re.compile(
    r"\W*(?:(?:so|thus|therefore|hence|finally|overall|in conclusion),? )?(?:the )?\W*", re.I
)
# What stands before a predicate: "is an ", "was called ", a colon, or bold.
_BEFORE_PREDICATE = re.compile(
    r"(?:(?:'s|\b(?:is|are|was|were|be|on|called|becomes?))(?: (?:an?|the|indeed|\w+ly))*"
    r"|[是叫为:：]|\*\*)\W*$"
)
# At most one more word, and then the clause ends.
_AFTER_PREDICATE = re.compile(r"[*$}]*(?: [a-z]+)?[*$}]*(?:$|[,，;(]| (?:because|since|as|by)\b)")
# The sentence goes on with a verb, and not with a second subject.
_AFTER_SUBJECT = re.compile(r"[*$}]*(?: (?!and\b|or\b|vs\b)[a-z—]|$)")
# Negations, hedges and reversals ("less", "lost").
_NEGATION_OR_HEDGE = re.compile(
    r"\b(?:not|never|neither|nor|or|whether|if|maybe|perhaps|possibly|might|may|could|either|unless"
    r"|less|fewer|los(?:es|t)|wrong)\b|n't|[不或]|可能"
)
# "... is an isosceles triangle", "... converges".
_ENDS_ON_A_PREDICATE = re.compile(
    r"(?:\b(?:is|are|be) (?:an? )?\**|(?=(?:con|di)verges$))([A-Za-z]+(?: [a-z]+)?)\**$"
)
# The start of further list items: " and ", ", Bob,".
_LIST_CONTINUES = re.compile(r"[*$}]*(?:,? (?:and|or) |, \w+,|、)")
# Tells a sentence from a list of guesses, such as "scalene isosceles equilateral".
_SENTENCE_WORD = re.compile(r" (?:the|is|are|was|has|had|will) ")
# A second name or clause, which may be the real answer: "Navin is slower than Luka".
_ANOTHER_SUBJECT = re.compile(r"\b(?:[A-Z]|(?:than|but|and|while|second)\b)|[;,]")


def compare_sentence(sentence: Candidate, words: str, question: str) -> Reason:
    """Equivalent only if the gold's `words` are the sentence's subject or predicate."""
    text = sentence.answer
    opening = _CONNECTIVE.match(text)
    start = opening.end() if opening else 0
    if words in ("yes", "no"):
        if not (reply := YES_OR_NO.match(text, start)):
            return Reason.REWORDED
        agrees = (reply[1].lower() in ("yes", "true")) == (words == "yes")
        return Reason.EQUIVALENT if agrees else Reason.DIFFERENT
    if words in THIRD_LABELS and YES_OR_NO.match(text, start):
        return Reason.DIFFERENT
    edge = r"\b" if words.isascii() else ""  # Chinese has no word boundaries
    match = re.search(edge + re.escape(words) + edge, text, re.I)
    if not match or _LIST_CONTINUES.match(text, match.end()):
        return Reason.REWORDED
    rest = f"{text[: match.start()]} {text[match.end() :]}".partition(" because ")[0]
    rest = rest.partition(", not ")[0] if text.startswith(", not ", match.end()) else rest
    if any(
        doubt[0] not in question or doubt[0] == "or" for doubt in _NEGATION_OR_HEDGE.finditer(rest)
    ):
        return Reason.REWORDED
    is_subject = match.start() <= start and _AFTER_SUBJECT.match(text, match.end())
    is_verb = match[0].islower() and words.endswith("s") and " and " not in rest
    is_predicate = is_verb or _BEFORE_PREDICATE.search(text, 0, match.start())
    if is_subject or (is_predicate and _AFTER_PREDICATE.match(text, match.end())):
        return Reason.EQUIVALENT
    return Reason.REWORDED


def compare_boxed_sentence(box: Candidate, words: str, question: str) -> Reason | None:
    """Equivalent for `\\boxed{\\text{Navin earns the most.}}`; None unless it is that clear."""
    sentence = parse_answer(box.answer).text
    rest = re.sub(re.escape(words), "", sentence, count=1, flags=re.I)
    if not _SENTENCE_WORD.search(rest) or _ANOTHER_SUBJECT.search(rest, 1):
        return None
    reason = compare_sentence(box._replace(answer=sentence), words, question)
    return reason if reason.equal else None


def predicate_of(sentence: str) -> str | None:
    """The one word or two that a plain sentence ends on: "So the triangle is isosceles"."""
    match = _ENDS_ON_A_PREDICATE.search(sentence)
    return match[1] if match and not _NEGATION_OR_HEDGE.search(sentence) else None
