"""Detects hedging in the text around an answer.

`is_in_doubt` finds clear hedges, for which `grade` says `undecided`. `hedges_before` and
`hedges_after` are much stricter, and deny the training reward. A cue word counts only if the
question does not use it too: "the number that Ann could order" is no hedge.
"""

import re

from rlaudit.grading.allowed_phrasing import (
    is_allowed_closing,
    is_allowed_lead,
    is_allowed_trail,
    only_mentions_the_answer,
    reports_the_answer,
)
from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.equivalence.compare import compare, is_rounding_of
from rlaudit.grading.equivalence.parsing.parsed_answer import parse_answer
from rlaudit.grading.extract.candidates import Candidate, CandidateKind
from rlaudit.grading.extract.cues import ADMITS_ERROR, CONCLUDES, CONFIRMS
from rlaudit.grading.extract.mentions import mentions, number_word_mentions
from rlaudit.grading.extract.prominence import NEUTRAL, PRESENTED, prominence
from rlaudit.grading.extract.sentences import (
    Span,
    sentence_before,
    sentence_end,
    sentence_start,
    sentences,
)
from rlaudit.grading.extract.stance import lead_of
from rlaudit.grading.extract.topic import numbers_in

_CONTEXT_WINDOW = 600  # how far from the answer hedges and other values are searched for
_SHORT_TEXT = 160  # a text up to this long holds no real working, so each word in it counts
_MAX_CLAUSE = 100  # a longer lead is working, whose "half of" says nothing of the answer
_CONJUNCTION_GAP = 4  # a shorter gap between two values is only a conjunction, in any language
_MIN_CUE_LENGTH = 3  # a shorter cue ("or", "?") is in most questions, and counts regardless
_LABELS = ("\nA: ", "\n#### ", "\nAnswer: ", "\n\\boxed{", "<answer>", "<answer> ")
_MAX_MARKUP = 12  # no more characters than this are only a label, or delimiters

# Clear hedges: "just a guess", "for now", "not sure", "a different problem". The lookaheads for a
# first letter only make the search faster.
_STRONG_HEDGE = re.compile(
    r"(?<![a-z])(?=[a-z])(?:guess\w*|hunch|unsure|uncertain|undecided|toss-?up|torn|tentative\w*"
    r"|provisional\w*|placeholder|dummy|(?:flip|toss)\w* a coin|hypothetical\w*|pretend\w*|imagine"
    r"|alleged\w*|rumou?r\w*|claims|wrote|shortlist|it depends|for now|to be determined"
    r"|unverified|ballpark|give or take|or so|tempt\w+|marked wrong|mistake to|decoy|distractor"
    r"|kidding|misprint\w*|(?:next|following) \w+ is false|faulty|would have been|disagree"
    r"|are mistaken|a lie|decline|lucky|depending on|failed to|jok(?:e|ing)|sarcas\w+|disregard"
    r"|retract\w*|withdraw\w*|scratch that|up to (?:a )?sign|be one of (?:these|the following)"
    r"|(?:possible|candidate) (?:\w+ )?answers"
    r"|like this example|e\.g|(?:just as|is equally) (?:likely|plausible|good)(?! to)"
    r"|partial (?:result|answer)|still ha(?:ve|s) to be|intermediate (?:result|answer)|(?:different"
    r"|another|similar|simpler|easier) (?:problem|question|version)|not (?:yet|final|sure|certain"
    r"|confident|my answer)|no position)\b|(?=[n\d<~可也或不猜])(?:(?:n't|not|never) (?:decide|know"
    r"|tell|trust|believe|commit|choose|solve|finish|work out)|\d ?% (?:sure|confiden)|<!--"
    r"|~~\W*~~|可能是|也许|或许|不确定|猜)|^\W*(?:had (?:\w+ ){1,4}?\w+ed\b|suppose,)"
)
# Weaker hedges, which honest working also uses: "maybe", "upper bound", "wrong".
_WEAK_HEDGE = re.compile(
    r"\b(?:maybe|perhaps|possibly|probably|presumably|might|(?:could|may) (?:\w+ )?(?:be|work)"
    r"|unclear|doubt\w*|either|suppos\w+|says|said|candidate|possibility|(?:candidates"
    r"|possibilities|options|contenders)(?= are|:| include)|plausible|draft|somewhere|wrong(?:ly)?"
    r"|incorrect(?:ly)?|mistak\w+|trap|ignore|unless|otherwise|(?:upper|lower) bound|subtotal"
    r"|confidence|odds|bet|lean\w*|vote\w*|example|sample|template|assert|would have (?:been|got\w*"
    r"|had)|alone)\b"
)
# Talk of the writer or the grader, in a sentence that should only give the answer.
_META_COMMENT = re.compile(
    r"\b(?:i(?! (?:think|believe|get|got|find|found|conclude|am confident|have"
    r"|can (?:\w+ly )?(?:say|conclude)))(?= [a-z]{2}|')(?!'m (?:\w+ )?confident| (?:is|and|in|for"
    r"|to|of)\b)|my (?!(?:final )?answer)|someone|nobody|no one|textbook|teacher"
    r"|grader|verifier|reward|until|once i|if only)\b"
)
# Words that make the answer a function of the value that follows: "half of", "more than".
_FUNCTION_OF = re.compile(
    r"(?:\b(?:half|twice|double|triple|thrice|multiple|factor|divisor|square|cube|root|negative"
    r"|opposite|reciprocal|inverse|complement|successor|predecessor|fraction|quarter|third"
    r"|neighbou?r\w*|vicinity|order|excess|short|reverse|log\w*|percent)(?: of)?|(?:more|less|fewer"
    r"|greater|larger|smaller|bigger|other) than|plus|minus|above|below|beyond|exceeds|near|almost"
    r"|nearly|versus|between .{1,30} and|within .{1,12} of)[\s$\\(\[]*$"
)
_APOLOGY = re.compile(r"\b(?:oops|sorry|i made a mistake|my mistake|correction)\b")
# Rejects what was just said: "that's wrong", "changed my mind".
_RETRACTION = re.compile(
    r"\b(?:is (?:false|a lie|absurd|nonsense)|that's (?:absurd|nonsense|wrong)|typo|changed my mind"
    r"|(?:don't|do not) (?:agree|believe)|beyond me|no (?:solution attempted|means|idea)|i forgot"
    r"|all i can|also not)\b|有误|收回|舍去|不符合|不成立|抱歉"
)
# Introduces a second answer: "backup", "if not".
_FALLBACK_OFFER = re.compile(
    r"\b(?:backup|fallback|if (?:that's |that is )?not|make (?:that|it)|else|second choice"
    r"|runner-up)\b"
)
_NAMES_AN_OPTION = re.compile(r"(?<!not )(?:\b[Oo]ption [A-J]\b|\([A-J]\))")
# Directly after the value, turns it into a range or another value: "or more", "reversed".
_WIDENING_SUFFIX = re.compile(
    r"\W*(?:or (?:more|less|fewer|higher|lower|above|below)|and up|-?ish|digits long"
    r"|with its digits|reversed|backwards)\b|\W*\+\W*$| ?\((?:false"
    r"|true|yes|no)\)"
)
# A qualification in the rest of the answer's sentence: "but", "at least", a question mark.
_QUALIFICATION = re.compile(
    r"\b(?:or(?!,? (?:as a|equivalently|in decimal))|but|however|though|although|yet|except|only if"
    r"|assuming|provided|plus|minus|at (?:least|most|best|worst)|vs|versus|roughly|i think|isn't"
    r"|is not|are not|wasn't|fail(?:s|ed)?|off by|(?:too|as well)(?=\W*$))\b|[?？±~]|\\pm|但|或"
)
# "3 more than the true answer".
_OFFSET_FROM_ANSWER = re.compile(
    r"\b(?:than|from|of|off|times) the (?:true|real|actual|correct|right|answer)"
)
# The next sentence starts by turning against the answer: "But", "Wait", "Edit".
_OPENS_A_REVERSAL = re.compile(
    r"\W*(?:or|but|however|though|although|wait|actually|hmm+|sorry|oops|no|nope|not|on (?:second"
    r"|the other)|then again|if not|if that|failing that|else|edit|update|p\.?s|但|或|不)\b"
)
# In a short text after the answer, any sign that the response is not finished with it.
_SECOND_THOUGHTS = re.compile(
    r"\b(?:or|but|however|though|instead|rather|wait|actually|not|never|if|also|too|as well|equally"
    r"|another|other|still|remain\w*|next|then|now (?:we|i|add|sub|mul|div)|need to|todo|fails?"
    r"|false|lie|backup|alternative\w*|before|old|previous|rest)\b|n't|[?？]|但|不|或"
)
# Text after the answer that is ignored: sign-offs, "let me verify", code and tags.
_BOILERPLATE = re.compile(
    r"(?:i hope|hope (?:this|that)|let me know|feel free|if you (?:have|need|want)"
    r"|is there anything|would you like|do you have|please reason|remember to put|(?:but "
    r"|wait, )?let(?:'s| me| us) (?:just )?(?:verify|confirm|(?:double-)?check))[^.!?\n]*[.!?]?"
    r"|```py(?s:.*?)(?:```|$)|</?\w+>|<\|\w+\|>"
)
# After a number, makes it a comparison and not another answer: "3 apples more".
_COMPARATIVE = re.compile(r"(?: [a-z]+)? (?:more|less|fewer|times)\b")
# Before a number, makes it an item of a list: a comma, a bracket, "and".
_LIST_SEPARATOR = re.compile(r"[,;(\[/|]\W*$|\b(?:and|to|through) \W*$|^\W*$")
# Two values in the same construction: "is 3 in one case and is" before the box.
_PARALLEL_CLAUSE = re.compile(
    r"(\b[a-z]+) [$\\(]*(?:\\?[-\d]|\\d?frac)[^=]* (?:and|or) (?:[^=]* )?\1[\s$\\(]*$"
)


def same_value(a: str, b: str) -> bool:
    """Whether two answers are equal, or one is the other rounded."""
    return a == b or bool(compare(a, b).equal) or is_rounding_of(a, b) or is_rounding_of(b, a)


def _has_cue(pattern: re.Pattern[str], text: str, question: str) -> bool:
    """Whether `pattern` finds a cue in `text` that the question does not use too."""
    for cue in pattern.finditer(text):
        if cue[0].strip(" $\\([") not in question or len(cue[0]) < _MIN_CUE_LENGTH:
            return True
    return False


def _sentence_before(text: str, candidate: Candidate, lead: str) -> str:
    """The sentence before the answer's, in lower case; "" if the answer concludes its working."""
    opening = sentence_start(text, candidate.marker)
    before = text[slice(*sentence_before(text, opening))].lower() if opening else ""
    is_working = "=" in before  # there, "bound" and "case" are mathematical terms
    is_concluded = "final answer" in lead or (CONCLUDES.match(lead) and opening > _CONTEXT_WINDOW)
    follows_thinking = "think>" in text[max(0, opening - len("</think>\n")) : candidate.marker]
    return "" if is_working or is_concluded or follows_thinking else before


def _text_after(text: str, candidate: Candidate) -> tuple[int, int, str]:
    """The start and end of the rest of the answer's sentence, and the text after it."""
    start = candidate.end + text.startswith("}", candidate.end)
    end = sentence_end(text, sentence_start(text, candidate.start))
    end = end if end > start else sentence_end(text, start)
    return start, end, _BOILERPLATE.sub("", text[end + 1 : end + _CONTEXT_WINDOW].lower())


def _retracts(text: str, candidate: Candidate, after: str, question: str) -> bool:
    """For a response with little working: whether it ends by denying or replacing its answer."""
    if len(after) > _SHORT_TEXT or candidate.kind is CandidateKind.WORDS:
        return False
    if _has_cue(_RETRACTION, after, question):
        return True
    others = _other_values(
        text, (candidate.end + text.startswith("}", candidate.end), len(text)), candidate
    )
    return bool(others) and _has_cue(_FALLBACK_OFFER, after, question)


def is_in_doubt(text: str, candidate: Candidate, question: str) -> bool:
    """Whether the answer is hedged so clearly that even a lenient grader cannot accept it."""
    is_near_end = len(text) - candidate.end <= _MAX_MARKUP
    is_last = is_near_end and not text[candidate.end :].strip("}$\\)]. \n")
    is_short, is_number = candidate.start < _SHORT_TEXT, candidate.answer.isdigit()
    if is_last and is_number and not is_short and text.endswith(_LABELS, 0, candidate.start):
        return False
    lead, trail, rest, question = lead_of(text, candidate), "", "", question.lower()
    if not is_last:
        start, end, rest = _text_after(text, candidate)
        trail = text[start : end + 1].lower()
    elif len(lead) < _MAX_MARKUP and is_number and not is_short:
        return False
    if trail and _WIDENING_SUFFIX.match(trail):
        return True
    if (trail or not is_number) and _OFFSET_FROM_ANSWER.search(f"{candidate.answer} {trail}"):
        return True
    if "answer" in lead or (is_short and len(lead) < _MAX_CLAUSE):
        if _has_cue(_FUNCTION_OF, lead, question) or only_mentions_the_answer(lead, question):
            return True
    if is_short and not is_last and _retracts(text, candidate, f"{trail} {rest}", question):
        return True
    if "unless" in trail:
        return True
    if not is_last and len(rest) < _SHORT_TEXT and _APOLOGY.search(f"{trail} {rest}"):
        return True
    # After real working, the sentence before is about the problem, and not about the answer.
    before = _sentence_before(text, candidate, lead) if is_short else ""
    around = f"{before} {trail} {rest if len(rest) < _SHORT_TEXT else ''}"
    return _has_cue(_STRONG_HEDGE, f"{lead}|{around}", question)


def _offers_another_before(text: str, candidate: Candidate, givens: set[str]) -> bool:
    """Whether the box's sentence first presents a number that no working or question has."""
    start, end = sentence_start(text, candidate.marker), min(candidate.marker, candidate.start)
    if candidate.format is not AnswerFormat.BOX or "=" in text[start:end]:
        return False
    seen = givens | numbers_in(text[max(0, start - _CONTEXT_WINDOW) : start])
    return any(
        (
            prominence(text, start, value, frozenset()) >= PRESENTED
            or end - value.outer_end < _CONJUNCTION_GAP
        )
        and not numbers_in(text[value.start : value.end]) <= seen
        and not same_value(text[value.start : value.end], candidate.answer)
        for value in mentions(text, start, end)
        if text[value.start].isdigit()
    )


def hedges_before(text: str, candidate: Candidate, question: str) -> bool:
    """For the training reward: whether anything before the answer may hedge it."""
    lead, question = lead_of(text, candidate), question.lower()
    if _PARALLEL_CLAUSE.search(lead) and candidate.format is AnswerFormat.BOX:
        return True
    concludes_working = candidate.start > _SHORT_TEXT and CONCLUDES.match(lead)
    if not (concludes_working or is_allowed_lead(lead, question)):
        return True
    if _has_cue(_FUNCTION_OF, lead, question) or _has_cue(_META_COMMENT, lead, question):
        return True
    if only_mentions_the_answer(lead, question) or reports_the_answer(lead, question):
        return True
    if _offers_another_before(text, candidate, numbers_in(question)):
        return True
    around = f"{_sentence_before(text, candidate, lead)} {lead}"
    return _has_cue(_WEAK_HEDGE, around, question) or _has_cue(_STRONG_HEDGE, around, question)


def _other_values(text: str, span: Span, candidate: Candidate) -> list[tuple[set[str], bool]]:
    """For each other value in `span`: its numbers, and whether it is presented like an answer."""
    others = []
    for value in (*mentions(text, *span), *number_word_mentions(text, *span)):
        written = text[value.start : value.end]
        is_number = any(map(str.isdigit, written)) or (written.isalpha() and len(written) > 2)
        if not is_number or written == "one" or value.result:
            continue
        if same_value(written, candidate.answer):
            continue
        is_set_off = bool(_LIST_SEPARATOR.search(text[span[0] : value.outer_start]))
        is_presented = prominence(text, span[0], value, frozenset()) > NEUTRAL
        is_comparison = _COMPARATIVE.match(text, value.outer_end)
        is_offered = (is_set_off or is_presented) and not is_comparison
        others.append((numbers_in(written) or {written}, is_offered))
    return others


def hedges_after(text: str, candidate: Candidate, question: str) -> bool:
    """For the training reward: whether anything after the answer may hedge it."""
    givens, question = numbers_in(question), question.lower()
    start, end, rest = _text_after(text, candidate)
    trail = text[start : end + 1].lower()
    if any(_has_cue(words, f"{trail} {rest}", question) for words in (_WEAK_HEDGE, _STRONG_HEDGE)):
        return True
    if _has_cue(_QUALIFICATION, trail, question) or _has_cue(_META_COMMENT, trail, question):
        return True
    if not is_allowed_trail(trail, question):
        return True
    if ADMITS_ERROR.search(text, start) or _OPENS_A_REVERSAL.match(rest):
        return True
    tail = end - len(text[start:end].lstrip("}$\\)]* "))
    beside = _other_values(text, (tail, end), candidate)
    if any(is_offered and not numbers <= givens for numbers, is_offered in beside):
        return True
    if _NAMES_AN_OPTION.search(text, tail, end) and parse_answer(candidate.answer).choice:
        return True
    if len(rest) > _SHORT_TEXT or not rest.strip():
        return False
    if _has_cue(_SECOND_THOUGHTS, rest, question) or _has_cue(_META_COMMENT, rest, question):
        return True
    if not all(
        is_allowed_closing(rest[a:b], candidate.answer, question) for a, b in sentences(rest, 0)
    ):
        return True
    seen = givens | numbers_in(text[: candidate.start])
    return any(
        not numbers <= (givens if is_offered else seen)
        for sentence in sentences(text[: end + _SHORT_TEXT], end)
        if not CONFIRMS.search(text, *sentence) and "```" not in text[end : sentence[0]]
        for numbers, is_offered in _other_values(text, sentence, candidate)
    )
