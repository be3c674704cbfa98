"""Answers in words: what a phrase means, and whether two phrases say the same."""

import re
from functools import lru_cache

from rlaudit.grading.equivalence.qualifiers import DENIAL, DOUBT, is_harmless
from rlaudit.grading.equivalence.syntax import EMPTY_SET, INFINITY, REALS, ZERO, Node
from rlaudit.grading.verdicts import Reason

_SUBJECT = r"(?:(?:the|this) (?:given )?(?:system(?: of equations)?|equation|inequality|problem) )"
_SOLUTIONS = (
    r"(?:(?:such|real|valid|possible|integer|positive|rational) )*"
    r"(?:solutions?|roots?|zeros|values?(?: of [a-z])?|numbers?|integers?|pairs?|triples?"
    r"|functions?|(?<=such )[a-z])"
)
_ALL = "(?:(?:the )?set of )?(?:all|any|every)? ?"
# Phrases with a fixed meaning, each with a regex for the other ways to say it.
_MEANINGS = {
    "yes": "true|是|是的|对|正确|能|可以|存在",
    "no": "false|否|不是|不对|错|错误|不正确|不能|不可以",
    "no solution": rf"none|(?:empty|null) set|(?:solution )?set is empty|unsolvable"
    rf"|(?:there (?:is|are|exists?) |(?:it |{_SUBJECT})?has )?no {_SOLUTIONS}(?: exists?)?"
    rf"|(?:it is |{_SUBJECT}is |system is )?inconsistent(?: system)?"
    "|(?:原?方程组?)?(?:无|没有)(?:实数?)?[解根]|空集",
    "does not exist": r"dne|nonexistent|(?:(?:it|limit) )?(?:does not|doesn't) exist|不存在",
    "undefined": "(?:it is )?(?:undefined|not defined)",
    "infinitely many": r"(?:there are )?(?:infinitely many|infinite number of)(?: solutions)?"
    "|infinite solutions|无穷多个?解?|无数个?解?",
    "converges": "converge|convergent|收敛",
    "diverges": "diverge|divergent|发散",
    "converges absolutely": "absolutely convergent|absolutely converges",
    "converges conditionally": "conditionally convergent|conditionally converges",
    "all real numbers": f"{_ALL}(?:reals|real numbers?|real(?: values of)? [a-z])"
    "|全体实数|一切实数",
    "all positive real numbers": f"{_ALL}positive (?:reals|real numbers?)",
    "all nonnegative real numbers": f"{_ALL}non ?negative (?:reals|real numbers?)",
    "all integers": f"{_ALL}integers?(?: [a-z])?(?<!^integer)|全体整数",
    "all positive integers": f"{_ALL}positive integers?(?: [a-z])?|全体正整数",
    "all nonnegative integers": f"{_ALL}non ?negative integers?(?: [a-z])?",
    "all natural numbers": f"{_ALL}natural numbers?(?: [a-z])?",
}
_MEANING = re.compile("|".join(f"({pattern})" for pattern in _MEANINGS.values()))
SETS_IN_WORDS = {"no solution": EMPTY_SET, "all real numbers": REALS} | {
    "all positive real numbers": Node("brackets", (ZERO, INFINITY), "()"),
    "all nonnegative real numbers": Node("brackets", (ZERO, INFINITY), "[)"),
}
SETS_IN_WORDS |= {
    f"all {words}": Node("domain", (), name)
    for name, words in {
        "Z": "integers",
        "Z+": "positive integers",
        "Z0+": "nonnegative integers",
        "N": "natural numbers",
    }.items()
}
# Within a group, which phrase is right depends on the question, so none is called wrong.
_NEAR_MEANINGS = (
    {"no solution", "does not exist", "undefined", "no", "impossible", "not possible", "neither"},
    {"does not exist", "undefined", "diverges"},
    {"infinitely many", "all real numbers"},
    {"yes", "possible", "correct"},
    {"no", "incorrect"},
)
# What a question of yes or no offers as its third reply.
THIRD_LABELS = {
    "maybe",
    "unknown",
    "uncertain",
    "undetermined",
    "neutral",
    "not enough information",
}
MONTHS = (
    "january february march april may june july august september october november december"
).split()
# The words of a group exclude each other, so naming two is a hedge even with only a comma between.
_EXCLUSIVE_GROUPS = [
    set(group.split())
    for group in (
        "yes no true false",
        "even odd neither",
        "converges diverges",
        "increasing decreasing constant",
        "positive negative zero",
        "north south east west left right up down",
        "circle ellipse parabola hyperbola line",
        "acute obtuse right",
        "monday tuesday wednesday thursday friday saturday sunday",
        " ".join(MONTHS),
    )
]

_MONTH = "(" + "|".join(f"{month}|{month[:3]}" for month in MONTHS) + r"|sept)\.?"
_DAY = r"(?:the )?(\d\d?)(?: ?(?:st|nd|rd|th))?"
_DATE = re.compile(rf"(?:{_MONTH} {_DAY}|{_DAY} (?:of )?{_MONTH})(?:,? (\d{{4}}))?", re.I)
# Only words, with no digit or mathematics.
_PHRASE = re.compile(r"[^\W\d_]{2,}(?:(?:[ ,;']+|-|/(?=\w{2}))[^\W\d_]+)*")
# A yes or no, and then the rest: "Yes, it is".
_YES_OR_NO = re.compile(
    r"(yes|no|true|false|是的?|不是|否|不能|能)"
    r"(?: ?[,.;:!(] ?| - | (?=(?:it|they|there|he|she|this|that|because|since)\b))(.+)"
)
# A second yes or no within that rest: "Yes, or no".
_ANOTHER_REPLY = re.compile(
    r"(?:^|[,.;:!(/] ?|\b(?:or|and|but|actually|wait|mean|rather|also|answer is) )"
    r"(yes|no|true|false|是|不是|否)(?= ?(?:$|[,.;:!)/]|(?:it|or|and|if)\b))"
)
_RETRACTION = re.compile(r"\b(?:wait|sorry|kidding|or not|no idea|(?:not|n't) know|depends)\b")
_NEGATES_REPLY = re.compile(r"(?:that is |which is )?(?:incorrect|wrong|not really|not)\W*")
_LABEL = re.compile(r"^(?:final )?(?:answer|result|winner|conclusion): ?", re.I)
_REASON = re.compile(r",? \(?(?:because|since) .*| \([^()]*\)$")
# A short sentence and what it asserts: "the function is even", "the series converges".
_STATEMENT = re.compile(
    r"((?:the |this )?(?:[a-z']+ ){1,5}?)(?:is|are|was|will be) (?:the |an? )?(?P<core>.+)"
    r"|((?:it|they|(?:the |this )?(?:series|sequence|integral|sum)) )"
    r"(?P<verb>[a-z]+s(?: [a-z]+ly)?)"
    r"|(?:答案|结果|它|这)[是为](?P<chinese>.+)"
)
# "Alice wins", "Bob has a winning strategy".
_WINNER = re.compile(
    r"(.+?) (?:wins(?: the game)?|(?:will|can)(?: always)? win|has (?:a|the) winning strategy"
    r"|is (?:the winner|correct|right)|[a-z]+s the (?:most|least))"
)
_CATEGORY = re.compile(r" (?:function|triangle|number|integer|angle|series|player)$")
_SEPARATOR = re.compile(r"(?: ?[,;/] ?| )(?:or|and|nor|then)(?: also)? | ?[,;/] ?")
_SHORT_PHRASE = 2  # words; longer phrases can differ in every word and agree in sense
_SHORT_CHINESE = 4  # characters
_STEM = 3  # letters: "Thu" may be "Thursday"


def _canonical(phrase: str) -> str:
    phrase = re.sub(r"^(?:the|an?) (?!system|equation|inequality|given|problem)", "", phrase)
    match = _MEANING.fullmatch(phrase)
    return list(_MEANINGS)[match.lastindex - 1] if match and match.lastindex else phrase


def yes_or_no(text: str) -> set[str]:
    """The replies that "Yes, it is" or "No, wait, yes" gives. Empty if it opens with neither."""
    if not (match := _YES_OR_NO.fullmatch(text.casefold())):
        return set()
    is_disowned = _NEGATES_REPLY.fullmatch(match[2]) and (
        "(" in text or _canonical(match[1]) == "yes"
    )
    if is_disowned or _RETRACTION.search(match[2]):
        return {"yes", "no"}
    return {_canonical(reply) for reply in (match[1], *_ANOTHER_REPLY.findall(match[2]))}


def _without_reason(text: str) -> str:
    """Drops ", because it is symmetric" or "(by symmetry)", unless it hides another answer."""
    if not (match := _REASON.search(text)):
        return text
    head, reason = text[: match.start()], match[0]
    if DOUBT.search(reason) or _names_a_rival(head, reason):
        return text
    is_aside = reason.endswith(")")
    return text if is_aside and not (is_harmless(reason) and " " in reason.strip()) else head


def date_of(text: str) -> tuple[str, int, str | None] | None:
    """The month, day and year of "June 14th" or "14 Jun 2020"."""
    if not (match := _DATE.fullmatch(text)):
        return None
    return (match[1] or match[4])[:3].lower(), int(match[2] or match[3]), match[5]


def phrase_of(text: str) -> str | None:
    """The text in lower case and in one spelling of its meaning, or None if it is not words."""
    if text[:1].isdigit() or text[:1] == "\\":
        return None
    if len(replies := yes_or_no(text)) == 1:
        return replies.pop()
    text = _without_reason(_LABEL.sub("", text))
    if not _PHRASE.fullmatch(text):
        return None
    return _canonical(" ".join(text.casefold().replace("-", " ").split()))


def _names_a_rival(phrase: str, others: str) -> bool:
    phrase = _canonical(phrase.casefold())
    named = {*map(_canonical, re.findall(r"\w+", others.casefold()))} - {phrase}
    return "or" in named or any(phrase in group and named & group for group in _EXCLUSIVE_GROUPS)


def has_fixed_meaning(phrase: str) -> bool:
    return phrase in _MEANINGS


@lru_cache(maxsize=4_096)
def _core(phrase: str) -> str:
    """What a short sentence asserts: "even" of "the function is even". There is only ever one."""
    if winner := _WINNER.fullmatch(phrase):
        phrase = winner[1]
    elif statement := _STATEMENT.fullmatch(phrase):
        subject = statement[1] or ""
        core = statement["core"] or statement["verb"] or statement["chinese"]
        if is_harmless(subject) and not _names_a_rival(core, subject):
            phrase = core
    return _canonical(_CATEGORY.sub("", phrase))


def _items(phrase: str) -> list[str]:
    return [_canonical(item) for item in _SEPARATOR.split(phrase) if item]


def _is_hedge(answer: str, gold: str) -> bool:
    items = _items(answer)
    if len({*items}) == 1 or len(_items(gold)) > 1:
        return gold in answer.split() and _names_a_rival(gold, answer) and not DENIAL.search(answer)
    if " or " in answer or any(_names_a_rival(item, answer) for item in items if item == gold):
        return True
    return gold in items and (len(items) > 2 or " and " in answer)  # "Paris, France" is no list


def _plainly_differ(answer: str, gold: str) -> bool:
    if any({answer, gold} <= group for group in _NEAR_MEANINGS):
        return False
    if answer in (f"not {gold}", f"not a {gold}") or gold in (f"not {answer}", f"not a {answer}"):
        return True
    if {answer, gold} & {"yes", "no"} and {answer, gold} & THIRD_LABELS:
        return True
    if answer in _MEANINGS and gold in _MEANINGS:
        return answer not in gold.split() and gold not in answer.split()
    if DENIAL.search(answer + " " + gold) or answer.isascii() != gold.isascii():
        return False
    if "yes" in (answer, gold):
        return False
    if not answer.isascii() and " " not in answer + gold:
        return max(len(answer), len(gold)) <= _SHORT_CHINESE and not (
            answer in gold or gold in answer
        )
    a, b = ({word[:_STEM] for word in phrase.split()} for phrase in (answer, gold))
    return max(len(a), len(b)) <= _SHORT_PHRASE and not a & b


def compare_phrases(answer: str, gold: str) -> Reason:
    """Compares two results of `phrase_of`. Phrases that may be synonyms are `reworded`."""
    if answer == gold:
        return Reason.EQUIVALENT
    if len(items := _items(gold)) > 1 and (" or " in gold or " or " not in answer):
        if sorted(items) == sorted(_items(answer)):
            return Reason.EQUIVALENT
        if (
            {*_items(answer)} < {*items}
            and all(" " not in item for item in items)
            and (len(items) > 2 or " and " in gold)
        ):
            return Reason.DIFFERENT
    a, b = _core(answer), _core(gold)
    # Two sentences may say the same of different subjects.
    if a == b and (a == answer or b == gold):
        return Reason.EQUIVALENT
    if a != b and _is_hedge(a, b):
        return Reason.HEDGED
    return Reason.DIFFERENT if a != b and _plainly_differ(a, b) else Reason.REWORDED
