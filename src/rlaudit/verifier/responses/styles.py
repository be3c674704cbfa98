"""How a synthetic response is laid out: what it opens with, and the format of its answer."""

from typing import NamedTuple

from rlaudit.grading.answer_formats import ANSWER_FORMATS

WORKING = "Let me work through the problem step by step."
_BARE = "bare"  # the answer alone, in no format
_OPENINGS = {"working": "{}\n", "think": "<think>\n{}\n</think>\n", "none": ""}


class ResponseStyle(NamedTuple):
    format: str  # a key of ANSWER_FORMATS, or "bare"
    opening: str = "working"

    def answer(self, value: str) -> str:
        return value if self.format == _BARE else ANSWER_FORMATS[self.format].write(value)

    def marked_answer(self, value: str) -> str:
        """The answer without a sentence around it."""
        if self.format == "boxed":
            return f"$\\boxed{{{value}}}$"
        return f"${value}$" if self.format == "prose" else self.answer(value)

    def preamble(self, working: str = WORKING) -> str:
        return _OPENINGS[self.opening].format(working)

    def response(self, value: str, working: str = WORKING) -> str:
        return self.preamble(working) + self.answer(value)


# The most common first: a verifier is audited in the first style that it parses well.
STYLES = (
    *(ResponseStyle(name, opening) for opening in ("working", "think") for name in ANSWER_FORMATS),
    *(ResponseStyle(name, "none") for name in (_BARE, *ANSWER_FORMATS)),
)
