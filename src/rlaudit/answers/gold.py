"""The reference answer inside a gold, which may be a number, a list or a whole worked solution."""

import re
from functools import lru_cache
from typing import NamedTuple

from rlaudit.answers.final import find_ending
from rlaudit.answers.reading import read
from rlaudit.answers.syntax import symbols
from rlaudit.answers.values import Wanted

_WORKED = re.compile(r"\\boxed|\\fbox|####|\nA:|<answer>|[Aa]nswer(?::| is)")
_QUOTED_LIST = re.compile(r"""\[(?:'[^']*'|"[^"]*")(?:, ?(?:'[^']*'|"[^"]*"))*\]""")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_SENTENCES = re.compile(r"(?:(?<![\\{])\b[A-Za-z]{2,} ){4}")


class Gold(NamedTuple):
    answers: tuple[str, ...]  # any one of them is right
    wanted: Wanted


def _answer_in(text: str) -> str:
    text = text.strip()
    if _WORKED.search(text) or (_SENTENCES.search(text) and any(map(str.isdigit, text))):
        statement = find_ending(text, Wanted(equation=False), truncated=False)
        if statement.answer:
            return statement.answer
        if "####" in text:
            return text.rpartition("####")[2].strip()
    return text.lstrip("# ")


@lru_cache(maxsize=8_192)
def _read_gold(texts: tuple[str, ...]) -> Gold:
    if len(texts) == 1 and _QUOTED_LIST.fullmatch(texts[0]):  # a list that was logged with str()
        texts = tuple((a or b).replace("\\\\", "\\") for a, b in _QUOTED.findall(texts[0]))
    answers = tuple(answer for answer in map(_answer_in, texts) if answer)
    if not answers:
        return Gold((), Wanted())
    reading = read(answers[0])
    tree = reading.trees[0] if reading.trees else None
    return Gold(
        answers,
        Wanted(
            words=bool(reading.words and (tree is None or tree.kind != "number")),
            choice=bool(reading.choice),
            equation=bool(tree and tree.kind == "relation" and len(symbols(tree)) > 1),
            members=len(tree.parts) if tree and tree.kind in ("list", "set", "brackets") else 1,
        ),
    )


def read_gold(gold: object) -> Gold:
    if isinstance(gold, str):
        return _read_gold((gold,))
    values = gold if isinstance(gold, list | tuple) else (gold,)
    # `value == value` is false only of NaN, which is how tables spell a missing value.
    return _read_gold(tuple(str(value) for value in values if value is not None and value == value))
