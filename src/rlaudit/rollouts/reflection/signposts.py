"""One pass over a response for its reflection cues and the words that open a conclusion."""

from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

# Each cue is reported under one name. "~" stands for both cases of the first letter.
_CUES = {
    "wait": "Wait|But wait|, wait|. wait|~hold on|Hang on|等等|等一下|慢着",
    "however": "However|however,|然而|不过",
    "but": "But |但是|可是",
    "actually": "Actually|is actually|其实|实际上",
    "alternatively": "Alternatively|another way|another approach|different approach|换个|换一种|另一种",
    "doubt": "Hmm|not sure|seems off|doesn't seem|too easy|too straightforward|不确定|嗯",
    "check": "~double-check|~double check|~let me check|~let's check|~let me verify|~let's verify"
    "|To verify|~let me confirm|~to make sure|~let me make sure|~to be sure|~to be thorough"
    "|检查|验证|验算",
    "reconsider": "~reconsider|~re-evaluat|~reevaluat|~re-examin|~reexamin|~recheck|~re-check"
    "|~recalculat|~recomput|~rethink|~revisit|~recount|Upon re|~upon closer|~upon further"
    "|second thought|On reflection|重新|再想|再算",
    "mistake": "mistake|an error|Oops|oversight|miscalculat|miscount|incorrect|is wrong|was wrong"
    "|'s wrong|flaw|not correct|not right|can't be right|I apologi|No, |I forgot|I missed|overlooked"
    "|contradict|discrepan|conflict|different from|doesn't match|~earlier I|Earlier, I|earlier, I|inconsisten|不对|错了|有误|矛盾",
    "correction": "~correction|Corrected|~let's correct|~let me correct|更正|修正",
}
ERROR_CUES = {"mistake", "correction"}
_OPENERS = "So,|So |Therefore|Thus|Hence|~total|Finally|所以|因此|综上"
_DENIALS = ("n't ", "not ", "no ", "any ", "avoid", "没有")  # "I didn't make a mistake" is a check


def _spellings(listed: str) -> list[str]:
    return [
        spelling
        for entry in listed.split("|")
        for spelling in ((entry[1:], entry[1:].capitalize()) if entry[0] == "~" else (entry,))
    ]


_ENTRIES = [(spelling, name) for name, listed in _CUES.items() for spelling in _spellings(listed)]
_SEARCH = AhoCorasick(
    [spelling for spelling, _ in _ENTRIES] + _spellings(_OPENERS),
    matchkind=MatchKind.LeftmostLongest,
    implementation=Implementation.DFA,
)


class Cue(NamedTuple):
    start: int
    end: int
    name: str


def signposts(text: str, question: str) -> tuple[list[Cue], list[int]]:
    """The cues in `text`, and where conclusions may open."""
    cues, openers = [], []
    for pattern, start, end in _SEARCH.find_matches_as_indexes(text):
        if pattern >= len(_ENTRIES):
            openers.append(start)
            continue
        spelling, name = _ENTRIES[pattern]
        if name in ERROR_CUES:
            if spelling in question:  # a problem about "incorrect answers"
                continue
            before = text[max(0, start - 18) : start]
            name = "check" if any(denial in before for denial in _DENIALS) else name
        cues.append(Cue(start, end, name))
    return cues, openers
