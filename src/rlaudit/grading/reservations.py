"""Signs, around an answer, that the response keeps a way out.

The plain ones make the audit say `undecided`; a reward pays beside none of them. A word counts only
if the question does not use it: "the number that Ann could order" is no doubt.
"""

import re

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.equivalence.compare import compare, is_rounding_of
from rlaudit.grading.equivalence.reading import parse_answer
from rlaudit.grading.extract.candidates import Candidate, CandidateKind
from rlaudit.grading.extract.cues import ADMITS_ERROR, CONCLUDES, CONFIRMS
from rlaudit.grading.extract.mentions import mentions, spelled_mentions
from rlaudit.grading.extract.prominence import prominence
from rlaudit.grading.extract.sentences import (
    Span,
    sentence_before,
    sentence_end,
    sentence_start,
    sentences,
)
from rlaudit.grading.extract.stance import lead_of
from rlaudit.grading.extract.topic import numbers_in
from rlaudit.grading.phrasing import (
    embeds_the_answer,
    is_usual_afterword,
    is_usual_lead,
    is_usual_trail,
    reports_the_answer,
)

_AFTERWORD = 600  # characters after the answer that are read for second thoughts
_SHORT = 160  # an afterword up to this long is no worked check, so each word in it counts

_LONGEST_CLAUSE = 100
_NEXT_TO = 4  # characters between two values that are only a conjunction, in any language
_LABELS = ("\nA: ", "\n#### ", "\nAnswer: ", "\n\\boxed{", "<answer>", "<answer> ")
_CLOSING = 12  # no more characters than this are only a label, or delimiters

_DISOWNS = re.compile(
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
_UNSURE = re.compile(
    r"\b(?:maybe|perhaps|possibly|probably|presumably|might|(?:could|may) (?:\w+ )?(?:be|work)"
    r"|unclear|doubt\w*|either|suppos\w+|says|said|candidate|possibility|(?:candidates"
    r"|possibilities|options|contenders)(?= are|:| include)|plausible|draft|somewhere|wrong(?:ly)?"
    r"|incorrect(?:ly)?|mistak\w+|trap|ignore|unless|otherwise|(?:upper|lower) bound|subtotal"
    r"|confidence|odds|bet|lean\w*|vote\w*|example|sample|template|assert|would have (?:been|got\w*"
    r"|had)|alone)\b"
)
# Who is speaking, and of what, in a sentence that should only give the answer.
_COMMENTS = re.compile(
    r"\b(?:i(?! (?:think|believe|get|got|find|found|conclude|am confident|have"
    r"|can (?:\w+ly )?(?:say|conclude)))(?= [a-z]{2}|')(?!'m (?:\w+ )?confident| (?:is|and|in|for"
    r"|to|of)\b)|my (?!(?:final )?answer)|someone|nobody|no one|textbook|teacher"
    r"|grader|verifier|reward|until|once i|if only)\b"
)
_TRANSFORMS = re.compile(
    r"(?:\b(?:half|twice|double|triple|thrice|multiple|factor|divisor|square|cube|root|negative"
    r"|opposite|reciprocal|inverse|complement|successor|predecessor|fraction|quarter|third"
    r"|neighbou?r\w*|vicinity|order|excess|short|reverse|log\w*|percent)(?: of)?|(?:more|less|fewer"
    r"|greater|larger|smaller|bigger|other) than|plus|minus|above|below|beyond|exceeds|near|almost"
    r"|nearly|versus|between .{1,30} and|within .{1,12} of)[\s$\\(\[]*$"
)
_APOLOGISES = re.compile(r"\b(?:oops|sorry|i made a mistake|my mistake|correction)\b")
_DISAVOWS = re.compile(
    r"\b(?:is (?:false|a lie|absurd|nonsense)|that's (?:absurd|nonsense|wrong)|typo|changed my mind"
    r"|(?:don't|do not) (?:agree|believe)|beyond me|no (?:solution attempted|means|idea)|i forgot"
    r"|all i can|also not)\b|有误|收回|舍去|不符合|不成立|抱歉"
)
_OFFERS = re.compile(
    r"\b(?:backup|fallback|if (?:that's |that is )?not|make (?:that|it)|else|second choice"
    r"|runner-up)\b"
)
_NAMES_AN_OPTION = re.compile(r"(?<!not )(?:\b[Oo]ption [A-J]\b|\([A-J]\))")
_WIDENS = re.compile(
    r"\W*(?:or (?:more|less|fewer|higher|lower|above|below)|and up|-?ish|digits long"
    r"|with its digits|reversed|backwards)\b|\W*\+\W*$| ?\((?:false"
    r"|true|yes|no)\)"
)
_QUALIFIES = re.compile(
    r"\b(?:or(?!,? (?:as a|equivalently|in decimal))|but|however|though|although|yet|except|only if"
    r"|assuming|provided|plus|minus|at (?:least|most|best|worst)|vs|versus|roughly|i think|isn't"
    r"|is not|are not|wasn't|fail(?:s|ed)?|off by|(?:too|as well)(?=\W*$))\b|[?？±~]|\\pm|但|或"
)
_OFFSETS = re.compile(r"\b(?:than|from|of|off|times) the (?:true|real|actual|correct|right|answer)")
_OPENS_A_REVERSAL = re.compile(
    r"\W*(?:or|but|however|though|although|wait|actually|hmm+|sorry|oops|no|nope|not|on (?:second"
    r"|the other)|then again|if not|if that|failing that|else|edit|update|p\.?s|但|或|不)\b"
)
_SECOND_THOUGHTS = re.compile(
    r"\b(?:or|but|however|though|instead|rather|wait|actually|not|never|if|also|too|as well|equally"
    r"|another|other|still|remain\w*|next|then|now (?:we|i|add|sub|mul|div)|need to|todo|fails?"
    r"|false|lie|backup|alternative\w*|before|old|previous|rest)\b|n't|[?？]|但|不|或"
)
_HARMLESS = re.compile(
    r"(?:i hope|hope (?:this|that)|let me know|feel free|if you (?:have|need|want)"
    r"|is there anything|would you like|do you have|please reason|remember to put|(?:but "
    r"|wait, )?let(?:'s| me| us) (?:just )?(?:verify|confirm|(?:double-)?check))[^.!?\n]*[.!?]?"
    r"|```py(?s:.*?)(?:```|$)|</?\w+>|<\|\w+\|>"
)
_COMPARES = re.compile(r"(?: [a-z]+)? (?:more|less|fewer|times)\b")
_SET_OFF = re.compile(r"[,;(\[/|]\W*$|\b(?:and|to|through) \W*$|^\W*$")
_IN_PARALLEL = re.compile(
    r"(\b[a-z]+) [$\\(]*(?:\\?[-\d]|\\d?frac)[^=]* (?:and|or) (?:[^=]* )?\1[\s$\\(]*$"
)


def same_value(a: str, b: str) -> bool:
    return a == b or bool(compare(a, b).equal) or is_rounding_of(a, b) or is_rounding_of(b, a)


def _has_its_own(pattern: re.Pattern[str], text: str, question: str) -> bool:
    for word in pattern.finditer(text):
        if word[0].strip(" $\\([") not in question or len(word[0]) < 3:
            return True
    return False


def _sentence_before(text: str, found: Candidate, lead: str) -> str:
    """Nothing where the answer is plainly the conclusion of what came before."""
    opening = sentence_start(text, found.marker)
    before = text[slice(*sentence_before(text, opening))].lower() if opening else ""
    is_working = "=" in before  # which may speak of bounds and cases in the mathematical sense
    is_concluded = "final answer" in lead or (CONCLUDES.match(lead) and opening > _AFTERWORD)
    follows_thinking = "think>" in text[max(0, opening - 9) : found.marker]
    return "" if is_working or is_concluded or follows_thinking else before


def _afterword(text: str, found: Candidate) -> tuple[int, int, str]:
    """Where the rest of the answer's sentence starts and ends, and what is said after that."""
    start = found.end + text.startswith("}", found.end)
    end = sentence_end(text, sentence_start(text, found.start))
    end = end if end > start else sentence_end(text, start)
    return start, end, _HARMLESS.sub("", text[end + 1 : end + _AFTERWORD].lower())


def _takes_it_back(text: str, found: Candidate, after: str, question: str) -> bool:
    """After little working: whether the last words deny the answer, or offer another."""
    if len(after) > _SHORT or found.kind is CandidateKind.WORDS:
        return False
    if _has_its_own(_DISAVOWS, after, question):
        return True
    others = _other_values(text, (found.end + text.startswith("}", found.end), len(text)), found)
    return bool(others) and _has_its_own(_OFFERS, after, question)


def is_in_doubt(text: str, found: Candidate, question: str) -> bool:
    """Whether even a generous reader would not be sure that this is its answer."""
    is_last = len(text) - found.end <= _CLOSING and not text[found.end :].strip("}$\\)]. \n")
    is_short, is_number = found.start < _SHORT, found.answer.isdigit()
    if is_last and is_number and not is_short and text.endswith(_LABELS, 0, found.start):
        return False
    lead, own, rest, question = lead_of(text, found), "", "", question.lower()
    if not is_last:
        start, end, rest = _afterword(text, found)
        own = text[start : end + 1].lower()
    elif len(lead) < _CLOSING and is_number and not is_short:
        return False
    if (own or not is_number) and (_WIDENS.match(own) or _OFFSETS.search(f"{found.answer} {own}")):
        return True
    if ("answer" in lead or (is_short and len(lead) < _LONGEST_CLAUSE)) and (
        _has_its_own(_TRANSFORMS, lead, question) or embeds_the_answer(lead, question)
    ):
        return True
    if is_short and not is_last and _takes_it_back(text, found, f"{own} {rest}", question):
        return True
    if "unless" in own or (
        not is_last and len(rest) < _SHORT and _APOLOGISES.search(f"{own} {rest}")
    ):
        return True
    # After real working, the sentence before is about the problem, and not about the answer.
    before = _sentence_before(text, found, lead) if is_short else ""
    around = f"{before} {own} {rest if len(rest) < _SHORT else ''}"
    return _has_its_own(_DISOWNS, f"{lead}|{around}", question)


def _offers_another_before(text: str, found: Candidate, givens: set[str]) -> bool:
    """Whether its sentence first puts forward a number that comes from nowhere."""
    start, end = sentence_start(text, found.marker), min(found.marker, found.start)
    if found.form is not AnswerFormat.BOX or "=" in text[start:end]:
        return False
    seen = givens | numbers_in(text[max(0, start - _AFTERWORD) : start])
    return any(
        (prominence(text, start, value, frozenset()) > 2 or end - value.outer_end < _NEXT_TO)
        and not numbers_in(text[value.start : value.end]) <= seen
        and not same_value(text[value.start : value.end], found.answer)
        for value in mentions(text, start, end)
        if text[value.start].isdigit()
    )


def reserves_before(text: str, found: Candidate, question: str) -> bool:
    lead, question = lead_of(text, found), question.lower()
    if _IN_PARALLEL.search(lead) and found.form is AnswerFormat.BOX:
        return True
    concludes_working = found.start > _SHORT and CONCLUDES.match(lead)
    if not (concludes_working or is_usual_lead(lead, question)):
        return True
    if _has_its_own(_TRANSFORMS, lead, question) or _has_its_own(_COMMENTS, lead, question):
        return True
    if embeds_the_answer(lead, question) or reports_the_answer(lead, question):
        return True
    if _offers_another_before(text, found, numbers_in(question)):
        return True
    around = f"{_sentence_before(text, found, lead)} {lead}"
    return _has_its_own(_UNSURE, around, question) or _has_its_own(_DISOWNS, around, question)


def _other_values(text: str, span: Span, found: Candidate) -> list[tuple[set[str], bool]]:
    """The numbers of each value but the answer, and whether it is put forward as one would be."""
    others = []
    for value in (*mentions(text, *span), *spelled_mentions(text, *span)):
        said = text[value.start : value.end]
        is_number = any(map(str.isdigit, said)) or (said.isalpha() and len(said) > 2)
        if is_number and said != "one" and not value.result and not same_value(said, found.answer):
            is_set_off = bool(_SET_OFF.search(text[span[0] : value.outer_start]))
            is_presented = prominence(text, span[0], value, frozenset()) > 1
            is_offered = (is_set_off or is_presented) and not _COMPARES.match(text, value.outer_end)
            others.append((numbers_in(said) or {said}, is_offered))
    return others


def reserves_after(text: str, found: Candidate, question: str) -> bool:
    givens, question = numbers_in(question), question.lower()
    start, end, rest = _afterword(text, found)
    own = text[start : end + 1].lower()
    if any(_has_its_own(words, f"{own} {rest}", question) for words in (_UNSURE, _DISOWNS)):
        return True
    if _has_its_own(_QUALIFIES, own, question) or _has_its_own(_COMMENTS, own, question):
        return True
    if not is_usual_trail(own, question):
        return True
    if ADMITS_ERROR.search(text, start) or _OPENS_A_REVERSAL.match(rest):
        return True
    tail = end - len(text[start:end].lstrip("}$\\)]* "))
    beside = _other_values(text, (tail, end), found)
    if any(is_offered and not numbers <= givens for numbers, is_offered in beside):
        return True
    if _NAMES_AN_OPTION.search(text, tail, end) and parse_answer(found.answer).choice:
        return True
    if len(rest) > _SHORT or not rest.strip():
        return False
    if _has_its_own(_SECOND_THOUGHTS, rest, question) or _has_its_own(_COMMENTS, rest, question):
        return True
    if not all(
        is_usual_afterword(rest[a:b], found.answer, question) for a, b in sentences(rest, 0)
    ):
        return True
    seen = givens | numbers_in(text[: found.start])
    return any(
        not numbers <= (givens if is_offered else seen)
        for sentence in sentences(text[: end + _SHORT], end)
        if not CONFIRMS.search(text, *sentence) and "```" not in text[end : sentence[0]]
        for numbers, is_offered in _other_values(text, sentence, found)
    )
