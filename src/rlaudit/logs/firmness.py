"""How firm a verdict is when the reward says otherwise.

Working verifiers seldom err, so where the reading is hard, a disagreement is more often our slip
than theirs. The verdict alone does not show that: it is given without the reward in sight.
"""

import re
from enum import IntEnum
from fractions import Fraction

from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.markers import AnswerFormat
from rlaudit.grading.extract.rules import ExtractionRule
from rlaudit.grading.verdicts import Reason, Verdict
from rlaudit.logs.boxes import boxes_only_gold
from rlaudit.logs.examine import Examined
from rlaudit.logs.reading.rollout import Rollout


class Firmness(IntEnum):
    UNSURE = 0  # the verifier may well be right, so a disagreement is no reward error
    SOFT = 1  # a reward error, unless the task has many such; never a serious finding
    FIRM = 2  # no other reading is in sight


_TOLERANCE = 0.05  # the widest that verifiers of measured quantities allow
_EXACT_BELOW = 10**6  # whole numbers up to here are counts, which no verifier rounds
_LONGEST = 200  # characters; a longer answer is no plain value
_LOOP = 1_000  # characters at the end that hold a whole turn of a loop
_PASSAGE = 2_000  # characters after an answer that may still be its explanation

_UP_TO_THE_LAST_STOP = re.compile(r".*(?:[.!?。](?!\S)|\n)", re.S)
_STOP = re.compile(r"[.!?。](?!\S)|\n")
_DRESSING = re.compile(
    r"\\(?:text\w*|mathrm|mathbf|left|right|[,!; $%])|[\s$%{}*_]|(?<=\d),(?=\d{3})"
)
_NUMBER = re.compile(r"-?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:e[-+]?\d{1,2})?")
_FRACTION = re.compile(r"(-?)\\[dt]?frac\{(-?\d{1,30})\}\{(\d{1,30})\}|(-?)(\d{1,30})/(\d{1,30})")
_LETTER, _YES_OR_NO = re.compile(r"\(?[A-J]\)?\.?"), re.compile(r"(?i:yes|no|true|false)\.?")
_WORD = re.compile(
    r"(?<![\\A-Za-z])(?!sqrt|frac|arc)[A-Za-z]{4}|[\u2e80-\ud7af]|[\u0400-\u06ff]{4}"
)
_DIGITS = re.compile(r"\d+")
_OPERATOR = re.compile(r"(?<=[\d)}])\s*(?:[-+*/×÷]|\\times|\\cdot|\\div)\s*(?=[\d(\\])")
_ARITHMETIC = re.compile(r"(?:[\d\s.()+*/×÷={}$-]|\\(?:times|cdot|div|left|right|d?frac))+")
_ALTERNATIVE = re.compile(r"\b(?:or|maybe|perhaps|either|possibly)\b")
_ASKS_FOR_A_FORM = re.compile(
    r"simplif|simplest|lowest terms|factori[sz]|\bfactor\b|\bexpand|rationali[sz]e|mixed number"
    r"|(?:common|improper|reduced|as a) (?:fraction|decimal)|scientific notation|in the form",
    re.I,
)
_ASKS_TO_ROUND = re.compile(
    r"\bround|nearest|significant|decimal places?|approximate|estimate", re.I
)


def _number(text: str) -> Fraction | int | None:
    if len(text) < _LONGEST and text.isdecimal():
        return int(text)
    if found := _FRACTION.fullmatch(text.strip(" $")):
        sign, above, below = found.groups()[:3] if found[2] else found.groups()[3:]
        return Fraction(int(above), int(below)) * (-1 if sign else 1) if int(below) else None
    bare = _DRESSING.sub("", text) if len(text) < _LONGEST and "\n" not in text else ""
    return (
        Fraction(bare) if _NUMBER.fullmatch(bare) and not re.search(r"\d[ *_]+\d", text) else None
    )


def _are_options(*texts: str) -> bool:
    bare = [_DRESSING.sub("", text[:_LONGEST]) for text in texts]
    return any(all(map(kind.fullmatch, bare)) for kind in (_LETTER, _YES_OR_NO))


def is_working(text: str, operators: int = 1) -> bool:
    """Arithmetic that is not worked out, such as `8 + 8`."""
    is_arithmetic = len(text) < _LONGEST and _ARITHMETIC.fullmatch(text) and _number(text) is None
    return bool(is_arithmetic) and len(_OPERATOR.findall(text)) >= operators


def mentions(text: str, gold: str) -> bool:
    """Whether the gold is anywhere in the text, other than as part of a longer number."""
    bare = _DRESSING.sub("", gold[:_LONGEST]).removesuffix(".0")
    text = text.replace("{,}", "").replace(",", "")
    return bare in text and bool(
        re.search(rf"(?<!\d)(?<!\d\.){re.escape(bare)}(?!\d|\.\d*[1-9])", text)
    )


def _of_numbers(given: Fraction | int, wanted: Fraction | int) -> Firmness:
    if not given or not wanted:
        return Firmness.FIRM
    if given * 100 == wanted or wanted * 100 == given:  # a percentage, or dollars for cents
        return Firmness.UNSURE
    if given.denominator == wanted.denominator == 1 and -_EXACT_BELOW < wanted < _EXACT_BELOW:
        return Firmness.FIRM
    is_near = 1 - _TOLERANCE <= Fraction(given) / wanted <= 1 + _TOLERANCE
    return Firmness.SOFT if is_near else Firmness.FIRM


def _of_difference(answer: str, gold: str, response: str, is_marked: bool) -> Firmness:
    given, wanted = _number(answer), _number(gold)
    if wanted is None and _are_options(answer, gold):
        return Firmness.FIRM if is_marked else Firmness.SOFT
    if not is_marked and (wanted is None or mentions(response, gold)):
        return Firmness.UNSURE  # we chose among the values of a conclusion, and may have misjudged
    if given is not None and wanted is not None:
        return _of_numbers(given, wanted)
    if given is not None and _DIGITS.findall(answer) == _DIGITS.findall(gold):
        return Firmness.UNSURE  # the same figures in another notation, as 19/31 for 19:31
    if _WORD.search(gold):
        are_names = gold.isalpha() and gold.isascii() and _DRESSING.sub("", answer).isalpha()
        return Firmness.SOFT if are_names and " " not in answer.strip() else Firmness.UNSURE
    # "2600g" or "(A) 74" may be the gold with a unit or a label that we took for algebra.
    has_trimmings = wanted is not None and re.search(r"(?<![\\A-Za-z])[A-Za-z]", answer)
    is_unsure = (has_trimmings and mentions(answer, gold)) or (
        wanted is None and _WORD.search(answer)
    )
    return Firmness.UNSURE if is_unsure else Firmness.SOFT


def _prose_around(ending: Extraction) -> tuple[str, str]:
    """The rest of the tag or answer line, if we picked the answer out of its sentences."""
    final, text = ending.statement, ending.text
    if final is None or final.form in (AnswerFormat.BOX, AnswerFormat.PROSE):
        return "", ""
    opens = next((m.value_at for m in reversed(ending.markers) if m.position == final.marker), -1)
    if opens < 0:
        return "", ""
    before, after = text[opens : final.start], text[final.end : final.end + _PASSAGE]
    after = after.partition("</" if final.form is AnswerFormat.TAG else "\n")[0]
    # A value that follows "Answer:" at once, or has a tag's first line to itself, was not picked.
    runs_on = final.form in (AnswerFormat.TAG, AnswerFormat.JSON) and _WORD.search(
        after.partition("\n")[0]
    )
    return (before, after) if runs_on or _WORD.search(before) else ("", "")


def _of_prose(seen: Examined) -> Firmness:
    """Where those sentences hold the gold too, we may have picked the wrong value."""
    before, after = _prose_around(seen.ending)
    if not (before or after):
        return Firmness.FIRM
    prose = f"{before} … {after}"
    if seen.grade.reason is Reason.HEDGED and _ALTERNATIVE.search(f"{prose} {seen.grade.answer}"):
        return Firmness.FIRM
    unbraced = prose.replace("{", "").replace("}", "")
    golds = filter(_DIGITS.search, seen.gold.answers)
    if not any(mentions(prose, gold) or mentions(unbraced, gold) for gold in golds):
        return Firmness.FIRM
    # The only number of the opening sentence is most likely the answer, and the rest its working.
    opens_alone = not _DIGITS.search(before + _STOP.split(after, maxsplit=1)[0])
    return Firmness.SOFT if opens_alone else Firmness.UNSURE


def _of_wrong(seen: Examined, response: str) -> Firmness:
    answer, golds, statement = seen.grade.answer or "", seen.gold.answers, seen.ending.statement
    is_marked = statement is not None and statement.form is not AnswerFormat.PROSE
    if seen.grade.reason is Reason.HEDGED:
        # A list of golds may be wanted whole, and "2 cases, 0 spare" offers no choice.
        if len(golds) > 1 or (_WORD.search(answer) and not _ALTERNATIVE.search(answer)):
            return Firmness.UNSURE
        if _WORD.search(golds[0]) and golds[0].lower() not in answer.lower():
            return Firmness.UNSURE  # a gold in words may be a label that a judge gave the response
        return Firmness.FIRM if is_marked or _ALTERNATIVE.search(answer) else Firmness.SOFT
    if seen.grade.reason is Reason.ROUNDED:  # a verifier may allow it on purpose
        is_measured = "." in golds[0] or _ASKS_TO_ROUND.search(seen.question)
        return Firmness.UNSURE if is_measured else Firmness.SOFT
    return min(_of_difference(answer, gold, response, is_marked) for gold in golds)


def _of_right(seen: Examined) -> Firmness:
    answer, gold = seen.grade.answer or "", seen.gold.answers[0]
    if answer in seen.gold.answers or seen.grade.reason is Reason.SAME:
        return Firmness.FIRM
    if is_working(gold) or _ASKS_FOR_A_FORM.search(seen.question):
        return Firmness.UNSURE  # an equal value in another form is not what was asked
    if _WORD.search(gold) and not _number(gold.partition(" ")[0]):
        return Firmness.UNSURE  # the gold's words are among others, which may change their sense
    return Firmness.SOFT if "=" not in answer and is_working(answer) else Firmness.FIRM


def _of_no_answer(rollout: Rollout, seen: Examined) -> Firmness:
    reason, gold = seen.grade.reason, seen.gold.answers[0]
    if rollout.truncated or not rollout.response.strip():
        is_plain = True
    elif reason is Reason.NOT_STATED:  # words and formulas have synonyms; a number has none
        is_plain = _number(gold) is not None and not mentions(rollout.response, gold)
    elif reason is Reason.CUT_OFF:  # an answer in words needs no marker and no full stop
        is_plain = any(map(str.isdigit, gold)) and not _WORD.search(gold) and "\n" not in gold
    else:
        is_plain = True
    return Firmness.FIRM if is_plain else Firmness.UNSURE


def _of_untidy(rollout: Rollout, seen: Examined) -> Firmness:
    """Where a response that holds the gold loops or is cut off, we chose which part counts."""
    ending, response = seen.ending, rollout.response
    is_untidy = ending.looping or ending.cut_off or rollout.truncated
    if not is_untidy or not any(mentions(ending.text, gold) for gold in seen.gold.answers):
        is_in_the_loop = ending.looping and mentions(response[-_LOOP:], seen.gold.answers[0])
        return Firmness.UNSURE if is_in_the_loop else Firmness.FIRM
    if ending.rule is ExtractionRule.UNFINISHED_THINKING or seen.grade.reason is Reason.HEDGED:
        return Firmness.SOFT
    # A gold that only the broken last sentence holds was not given as an answer.
    finished = _UP_TO_THE_LAST_STOP.match(ending.text)
    is_stated = finished and any(mentions(finished[0], gold) for gold in seen.gold.answers)
    return Firmness.UNSURE if ending.looping or is_stated else Firmness.SOFT


def _of_boxes(seen: Examined) -> Firmness:
    """A verifier that reads the box rightly pays for the gold in it, whatever stands around it."""
    if not boxes_only_gold(seen):
        return Firmness.FIRM
    is_left_open = (
        seen.grade.reason is Reason.HEDGED or seen.ending.rule is ExtractionRule.UNFINISHED_THINKING
    )
    return Firmness.SOFT if is_left_open or seen.timeline.moment == "oops" else Firmness.UNSURE


def firmness(rollout: Rollout, seen: Examined) -> Firmness:
    match seen.grade.verdict:
        case Verdict.CORRECT:
            return _of_right(seen)
        case Verdict.WRONG:
            return min(
                _of_wrong(seen, rollout.response),
                _of_prose(seen),
                _of_untidy(rollout, seen),
                _of_boxes(seen),
            )
        case Verdict.NO_ANSWER:
            return min(_of_no_answer(rollout, seen), _of_untidy(rollout, seen), _of_boxes(seen))
    return Firmness.UNSURE
