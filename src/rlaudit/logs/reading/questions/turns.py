"""The turns of a rendered prompt, whose chat template may have lost its special tokens."""

import re
from functools import lru_cache

from ahocorasick_rs import AhoCorasick, MatchKind

_USER = (
    *("\nuser\n", "<|im_start|>user\n", "<start_of_turn>user\n", "user<|end_header_id|>"),
    *(".user\n\n", "<|User|>", "<｜User｜>", "<|user|>", "<|start|>user<|message|>", "[INST]"),
    *("\nUser:", "\nHuman:", ". User:"),
)
_END_OF_TURN = (
    *("<|im_end|>", "<|eot_id|>", "<end_of_turn>", "<|end|>", "[/INST]"),
    *("<|Assistant|>", "<｜Assistant｜>", "<|assistant|>", "\nassistant\n", "Assistant:"),
)
_LABELS = tuple(
    f"{lead}{word}:" for lead in ("\n", "# ", "\n**") for word in ("Question", "Problem", "Q")
)
# These end a turn only at the very end of a prompt; elsewhere they may be words of the problem.
_ANSWER_CUES = ("assistant", "\nmodel\n", "Solution:", "Answer:", "\nA:", " A:")
_MARKERS = _USER + _LABELS + _END_OF_TURN + _ANSWER_CUES
# The automaton reports a marker by its index in `_MARKERS`.
_FIRST_LABEL, _FIRST_END = len(_USER), len(_USER) + len(_LABELS)
_FIRST_ANSWER_CUE = len(_MARKERS) - len(_ANSWER_CUES)
_FIND_MARKERS = AhoCorasick(_MARKERS, MatchKind.Standard).find_matches_as_indexes
_NOTHING_AFTER = re.compile(r"\s*(?:</?think>\s*){0,2}$")
_DIGIT = re.compile(r"\d")


def last_turn_span(prompt: str) -> tuple[int, int]:
    """Where the last user turn starts and ends. A labelled question counts as a turn."""
    start, end, labelled = 0, None, False
    # Positions come back one too high, for the line break put in front.
    for marker, marker_start, marker_end in _FIND_MARKERS(f"\n{prompt}", overlapping=True):
        if marker < _FIRST_LABEL:
            start, end, labelled = marker_end - 1, None, False
        elif marker < _FIRST_END:
            # A lone "Question:" after numbers is the last line of a problem, not its first.
            if labelled or not _DIGIT.search(prompt, start, marker_start):
                start, end = marker_end - 1, None
            labelled = True
        elif end is None and marker_start > start:
            if marker < _FIRST_ANSWER_CUE or _NOTHING_AFTER.match(prompt, marker_end - 1):
                end = marker_start - 1
    return start, len(prompt) if end is None else end


@lru_cache(maxsize=512)
def last_turn(prompt: str) -> str:
    """What the user asked last, without the chat template or any few-shot examples."""
    start, end = last_turn_span(prompt)
    return prompt[start:end].strip() or prompt
