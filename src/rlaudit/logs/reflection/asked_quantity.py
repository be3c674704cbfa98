"""The quantity that a question asks for."""

import re
from functools import lru_cache
from typing import NamedTuple

_STEM = re.compile(r"([a-z](?<![\\\w'].)[a-z]{1,3}+)[a-z]*+")
_MATH = re.compile(r"\$+([^$]{1,160})\$+|\\\((.{1,160}?)\\\)|\\\[(.{1,160}?)\\\]", re.S)
_LAYOUT = re.compile(r"\\+(?:left|right|cdot|times|displaystyle|text|[,;!()\[\]])|[\s${}*·×]")
_DIAGRAM = re.compile(r"\[asy\].*?\[/asy\]|\\begin\{(?:array|tabular)\}.*?\\end\{\w+\}", re.S)
_REQUEST = re.compile(
    r"\b(?:[Hh]ow (?P<how>many|much|\w+)|[Ww]hat(?:'s| (?:is|are|was|were|will be|would be))?"
    r"|Which|[Ff]ind|[Cc]ompute|[Cc]alculate|[Dd]etermine|[Ee]valuate|[Ss]implify|[Ss]olve for)\b"
    r"(?P<rest>(?:\$(?!\d[\d,.]* )[^$]{0,200}\$|[^?.$\n]|\.\d|\$|\n(?=\\\[)){0,400})"
)
_ABOUT_FORMAT = re.compile(r"your (?:\w+ )?(?:answer|reasoning|response)|step by step|boxed|json")
_HEAD_ENDS = re.compile(
    r"\b(?:of|in|for|that|which|such|when|if|is|are|was|were|do|does|did|will|would|can|could|should"
    r"|must|ha[sd]|have|to|with|between|from|on|at|by|less|satisf\w+|he|she|they|it|than)\b|[$\\,(]"
)
_COUNT_OF = re.compile(
    r"^[\s:]*(?:of )?(?:the |these )?(?:total )?(?:(?:number|amount|value) of (?:the )?)?"
    r"(?:square \w+ in the |degrees in the (?:measure of )?)?"
)
_CHINESE_REQUEST = re.compile(r"(?:多少|几)([\u4e00-\u9fff])|求([^，。？?]{1,12}?)(?:的值)?[。？?]")
_FORMULA_LEAD = re.compile(r"(?:^|[,:，=]|So|hus|fore|ence|get|then|valueof|所以|因此)$")
_WORKING = re.compile(r"(?<!\\)\(\d[^()]*\)|(?<=\d) \([a-z ]+\)")
_QUESTION_CHARS = 4_000  # at the end of a question, searched; a round number that bounds the time
_COUNT_KEYWORD = "umber of"  # without its first letter, so that it matches either case
_SYNONYMS = {"grea": "maxi", "larg": "maxi", "max": "maxi", "smal": "mini", "min": "mini"}


@lru_cache(maxsize=16_384)
def _stem(prefix: str) -> str:
    return _SYNONYMS.get(prefix) or prefix.removesuffix("s")


def stems(text: str) -> set[str]:
    """The first four letters of each word: enough to match "spend" with "spent"."""
    return set(map(_stem, _STEM.findall(text.lower())))


_STOP_WORDS = frozenset(
    stems(
        "so therefore thus hence the an of is are was were be been would should will must can "
        "could may might has have had do does did there that this these those it its he she they "
        "we you his her their our them to in on at by for with as and or but however yes yeah "
        "okay indeed actually still just also again now then which what how many much get gives "
        "us means equals exactly approximately about around number value amount count result "
        "answer final correct possible distinct different such valid required desired seems think "
        "perhaps maybe likely probably calculation based according conclude find found all up "
        "adding add together altogether overall total combining summing previous steps satisfy "
        "condition given units simply really end ends comes out being than more am my me "
        "necessarily obtain above here from where "
    )
)


def subject_words(clause: str) -> set[str]:
    """What a clause speaks of: its words, without stop words or the labels inside its working."""
    return stems(_WORKING.sub("", clause) if "(" in clause else clause) - _STOP_WORDS


class AskedQuantity(NamedTuple):
    keywords: tuple[str, ...] = (_COUNT_KEYWORD,)  # these find the sentences that name it
    head: frozenset[str] = frozenset()  # "area" in "the area of the triangle"
    words: frozenset[str] = frozenset()  # all that the request says
    context: frozenset[str] = frozenset()  # all that the question says
    formula: str = ""  # "m+n" in "Find $m+n$"
    request: str = ""
    is_total: bool = True
    is_story: bool = False  # in a word problem, the steps count the same things as the answer


def compact_formula(formula: str) -> str:
    return _LAYOUT.sub("", formula)


def names_quantity(sentence: str, asked: AskedQuantity) -> bool:
    """A quick look for the quantity asked for."""
    for keyword in asked.keywords:
        if keyword in sentence:
            return True
    return "otal" in sentence or "共" in sentence


def formula_clause(sentence: str, asked: AskedQuantity) -> int | None:
    """Where the clause begins that gives the formula asked for a value."""
    if not asked.formula or asked.formula[-1] not in sentence:
        return None
    if asked.formula + "=" not in compact_formula(sentence.replace(" is ", "=")):
        return None
    for start in reversed([0, *(m.end() for m in re.finditer(r",|\band\b", sentence))]):
        compact = compact_formula(sentence[start:].replace(" is ", "="))
        before, equals, _ = compact.partition(asked.formula + "=")
        if equals and _FORMULA_LEAD.search(before):
            return start
    return None


def _formula(rest: str) -> str:
    match = _MATH.match(rest)
    if match and not rest.startswith("-", match.end()):  # "$y$-intercepts"
        return compact_formula(match[1] or match[2] or match[3]).rstrip(".,?")
    bare = re.match(r"[A-Za-z](?:\s*[-+*/^]\s*\w)*\s*$", rest)
    return compact_formula(bare[0]) if bare else ""


def _keyword(noun: str) -> str:
    """Matches the noun with or without a capital or a plural."""
    return noun[1:5].removesuffix("s") if len(noun) > 4 else noun.removesuffix("s")


@lru_cache(maxsize=2_048)
def asked_quantity(question: str) -> AskedQuantity:
    question = _DIAGRAM.sub("", question[-_QUESTION_CHARS:])
    context = frozenset(stems(question))
    requests = [m for m in _REQUEST.finditer(question) if not _ABOUT_FORMAT.search(m[0].lower())]
    if not requests:
        chinese = _CHINESE_REQUEST.findall(question)
        keywords = (
            tuple(keyword for keyword in chinese[-1] if keyword)
            if chinese
            else AskedQuantity().keywords
        )
        return AskedQuantity(keywords=keywords, context=context, formula=_formula(keywords[0]))
    request = requests[-1]
    rest = _COUNT_OF.sub("", request["rest"], count=1)
    formula = _formula(rest)
    nouns = [] if formula else re.findall("[A-Za-z]{3,}", _HEAD_ENDS.split(rest, maxsplit=1)[0])
    nouns = [noun for noun in nouns if stems(noun) - _STOP_WORDS][-3:]
    words = stems(_MATH.sub(" ", rest)) - _STOP_WORDS
    if not nouns and not formula:  # "How much did she spend?"
        nouns = [word for word in re.findall(r"\b[a-z]{3,}", rest) if stems(word) & words][:2]
    counting = request["how"] or re.search(r"\b(?:number of|sum|total)\b", request["rest"])
    keywords = tuple(_keyword(noun) for noun in nouns[-2:])
    return AskedQuantity(
        keywords=(*keywords, _COUNT_KEYWORD, "ways") if counting else keywords,
        head=frozenset(stems(" ".join(nouns))),
        words=frozenset(words),
        context=context,
        formula=formula,
        request=request[0].lower(),
        is_total=bool(counting),
        is_story=not re.search(r"\\|\$[^\d]|\^", question),
    )
