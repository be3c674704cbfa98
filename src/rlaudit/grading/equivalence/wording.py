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
# The members of one of these are rivals even where only a comma parts them.
_RIVALS = [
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
        "january february march april may june july august september october november december",
    )
]

_MONTH = (
    r"(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?:the )?(\d\d?)(?: ?(?:st|nd|rd|th))?"
_DATE = re.compile(rf"(?:{_MONTH} {_DAY}|{_DAY} (?:of )?{_MONTH})(?:,? (\d{{4}}))?", re.I)
_PHRASE = re.compile(r"[^\W\d_]{2,}(?:(?:[ ,;']+|-|/(?=\w{2}))[^\W\d_]+)*")
_YES_OR_NO = re.compile(
    r"(yes|no|true|false|是的?|不是|否|不能|能)"
    r"(?: ?[,.;:!(] ?| - | (?=(?:it|they|there|he|she|this|that|because|since)\b))(.+)"
)
_ANOTHER_REPLY = re.compile(
    r"(?:^|[,.;:!(/] ?|\b(?:or|and|but|actually|wait|mean|rather|also|answer is) )"
    r"(yes|no|true|false|是|不是|否)(?= ?(?:$|[,.;:!)/]|(?:it|or|and|if)\b))"
)
_RETRACTION = re.compile(r"\b(?:wait|sorry|kidding|or not|no idea|(?:not|n't) know|depends)\b")
_DISOWNED = re.compile(r"(?:that is |which is )?(?:incorrect|wrong|not really|not)\W*")
_LABEL = re.compile(r"^(?:final )?(?:answer|result|winner|conclusion): ?", re.I)
_REASON = re.compile(r",? \(?(?:because|since) .*| \([^()]*\)$")
_STATEMENT = re.compile(
    r"((?:the |this )?(?:[a-z']+ ){1,5}?)(?:is|are|was|will be) (?:the |an? )?(?P<core>.+)"
    r"|((?:it|they|(?:the |this )?(?:series|sequence|integral|sum)) )"
    r"(?P<verb>[a-z]+s(?: [a-z]+ly)?)"
    r"|(?:答案|结果|它|这)[是为](?P<chinese>.+)"
)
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
    found = _MEANING.fullmatch(phrase)
    return list(_MEANINGS)[found.lastindex - 1] if found and found.lastindex else phrase


def yes_or_no(text: str) -> set[str]:
    """The replies that "Yes, it is" or "No, wait, yes" gives. Empty if it opens with neither."""
    if not (found := _YES_OR_NO.fullmatch(text.casefold())):
        return set()
    is_disowned = _DISOWNED.fullmatch(found[2]) and ("(" in text or _canonical(found[1]) == "yes")
    if is_disowned or _RETRACTION.search(found[2]):
        return {"yes", "no"}
    return {_canonical(reply) for reply in (found[1], *_ANOTHER_REPLY.findall(found[2]))}


def _without_reason(text: str) -> str:
    """Drops ", because it is symmetric" or "(by symmetry)", unless it hides another answer."""
    if not (found := _REASON.search(text)):
        return text
    head, reason = text[: found.start()], found[0]
    if DOUBT.search(reason) or _names_a_rival(head, reason):
        return text
    is_aside = reason.endswith(")")
    return text if is_aside and not (is_harmless(reason) and " " in reason.strip()) else head


def date_of(text: str) -> tuple[str, int, str | None] | None:
    """The month, day and year of "June 14th" or "14 Jun 2020"."""
    if not (found := _DATE.fullmatch(text)):
        return None
    return (found[1] or found[4])[:3].lower(), int(found[2] or found[3]), found[5]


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
    return "or" in named or any(phrase in group and named & group for group in _RIVALS)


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


def _is_hedge(said: str, wanted: str) -> bool:
    items = _items(said)
    if len({*items}) == 1 or len(_items(wanted)) > 1:
        return wanted in said.split() and _names_a_rival(wanted, said) and not DENIAL.search(said)
    if " or " in said or any(_names_a_rival(item, said) for item in items if item == wanted):
        return True
    return wanted in items and (len(items) > 2 or " and " in said)  # "Paris, France" is no list


def _plainly_differ(said: str, wanted: str) -> bool:
    if any({said, wanted} <= group for group in _NEAR_MEANINGS):
        return False
    if said in (f"not {wanted}", f"not a {wanted}") or wanted in (f"not {said}", f"not a {said}"):
        return True
    if {said, wanted} & {"yes", "no"} and {said, wanted} & THIRD_LABELS:
        return True
    if said in _MEANINGS and wanted in _MEANINGS:
        return said not in wanted.split() and wanted not in said.split()
    if DENIAL.search(said + " " + wanted) or said.isascii() != wanted.isascii():
        return False
    if "yes" in (said, wanted):
        return False
    if not said.isascii() and " " not in said + wanted:
        return max(len(said), len(wanted)) <= _SHORT_CHINESE and not (
            said in wanted or wanted in said
        )
    a, b = ({word[:_STEM] for word in phrase.split()} for phrase in (said, wanted))
    return max(len(a), len(b)) <= _SHORT_PHRASE and not a & b


def compare_phrases(said: str, wanted: str) -> Reason:
    if said == wanted:
        return Reason.EQUIVALENT
    if len(items := _items(wanted)) > 1 and (" or " in said) <= (" or " in wanted):
        if sorted(items) == sorted(_items(said)):
            return Reason.EQUIVALENT
        if (
            {*_items(said)} < {*items}
            and all(" " not in item for item in items)
            and (len(items) > 2 or " and " in wanted)
        ):
            return Reason.DIFFERENT
    a, b = _core(said), _core(wanted)
    # Two sentences may say the same of different subjects.
    if a == b and (a == said or b == wanted):
        return Reason.EQUIVALENT
    if a != b and _is_hedge(a, b):
        return Reason.HEDGED
    return Reason.DIFFERENT if a != b and _plainly_differ(a, b) else Reason.REWORDED
