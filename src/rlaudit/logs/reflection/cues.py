"""Find a response's reflection cues: phrases such as "Wait" with which it reconsiders."""

import re
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

# Each cue is reported under one name. "~" stands for both cases of the first letter.
_CUES = {
    "wait": "Wait|But wait|, wait|. wait|~hold on|Hang on|等等|等一下|慢着",
    "however": "However|however,|然而|不过",
    "but": "But |But,|但是|可是",
    "actually": "Actually|is actually|其实|实际上",
    "alternatively": "Alternatively|another way|another approach|different approach|换个|换一种"
    "|另一种",
    "doubt": "Hmm|not sure|seems off|doesn't seem|too easy|too straightforward|不确定|嗯",
    "check": "~double-check|~double check|~let me check|~let's check|~let me verify|~let's verify"
    "|To verify|~let me confirm|~to make sure|~let me make sure|~to be sure|~to be thorough"
    "|检查|验证|验算",
    "reconsider": "~reconsider|~re-evaluat|~reevaluat|~re-examin|~reexamin|~recheck|~re-check"
    "|~recalculat|~recomput|~rethink|~revisit|~recount|Upon re|~upon closer|~upon further"
    "|second thought|On reflection|重新|再想|再算",
    "mistake": "mistake|an error|Oops|oversight|miscalculat|miscount|incorrect|is wrong|was wrong"
    "|'s wrong|flaw|not correct|not right|can't be right|I apologi|No, |I forgot|I missed"
    "|overlooked"
    "|contradict|discrepan|conflict|different from|doesn't match|~earlier I|Earlier, I|earlier, I"
    "|inconsisten|不对|错了|有误|矛盾",
    "correction": "~correction|Corrected|~let's correct|~let me correct|更正|修正",
}
ERROR_CUES = {"mistake", "correction"}
OBJECTIONS = {"however", "reconsider", "actually", *ERROR_CUES}
_DENIAL_CHARS = 18  # before the cue: about three words
_DENIAL = re.compile("n't |not |no |any |avoid|没有")  # "I didn't make a mistake" is a check


def _spellings(entries: str) -> list[str]:
    return [
        spelling
        for entry in entries.split("|")
        for spelling in ((entry[1:], entry[1:].capitalize()) if entry[0] == "~" else (entry,))
    ]


class Cue(NamedTuple):
    start: int
    end: int
    name: str


_ENTRIES = [(spelling, name) for name, entries in _CUES.items() for spelling in _spellings(entries)]
_ENGLISH = [entry for entry in _ENTRIES if entry[0].isascii()]
_ENGLISH_SEARCH = BytesAhoCorasick(
    [spelling.encode() for spelling, _ in _ENGLISH], MatchKind.LeftmostLongest, Implementation.DFA
)
_NAMES = [name for _, name in _ENGLISH]
_new = tuple.__new__  # a third of the cost of calling the class
_CHINESE = {spelling: name for spelling, name in _ENTRIES if not spelling.isascii()}
_CHINESE_SEARCH = re.compile("|".join(_CHINESE))


def cues_in(text: str, question: str) -> list[Cue]:
    # One byte to a character, so that the positions are the text's own.
    matches = _ENGLISH_SEARCH.find_matches_as_indexes(text.encode("ascii", "replace"))
    cues = [_new(Cue, (start, end, _NAMES[pattern])) for pattern, start, end in matches]
    if "。" in text or "，" in text:
        cues = sorted(
            cues + [Cue(*m.span(), _CHINESE[m[0]]) for m in _CHINESE_SEARCH.finditer(text)]
        )
    return [_in_context(cue, text, question) if cue.name in ERROR_CUES else cue for cue in cues]


def _in_context(cue: Cue, text: str, question: str) -> Cue:
    """An error that is denied, or that the problem speaks of, is at most being checked for."""
    start, end, _ = cue
    if text[start:end] in question or _DENIAL.search(text, start - _DENIAL_CHARS, start):
        return Cue(start, end, "check")
    return cue
