"""The ways in which a response can present its answer."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

WORKING = "Let me work through the problem step by step."


def _as_text(answer: str) -> str:
    """Outside mathematics, a model writes "5 or 6", not "5 \\text{ or } 6"."""
    return re.sub(r" \\text\{ ([a-z]+) ?\}", r" \1", re.sub(r"\\! ?", "", answer))


FORMATS: dict[str, Callable[[str], str]] = {
    "boxed": lambda answer: f"Therefore, the final answer is $\\boxed{{{answer}}}$.",
    "answer_line": lambda answer: f"Answer: {_as_text(answer)}",
    "hashes": lambda answer: f"#### {_as_text(answer)}",
    "answer_tag": lambda answer: f"<answer>{_as_text(answer)}</answer>",
    "tagged_box": lambda answer: f"<answer>$\\boxed{{{answer}}}$</answer>",
    "json": lambda answer: json.dumps({"answer": _as_text(answer)}, ensure_ascii=False),
    "prose": lambda answer: f"So the answer is ${answer}$.",
}
_OPENINGS = {"working": "{}\n", "think": "<think>\n{}\n</think>\n", "none": ""}


class Style(NamedTuple):
    format: str  # one of FORMATS, or "bare" for the answer alone
    opening: str = "working"

    def answer(self, value: str) -> str:
        return value if self.format == "bare" else FORMATS[self.format](value)

    def marked(self, value: str) -> str:
        """The answer without a sentence around it."""
        if self.format == "boxed":
            return f"$\\boxed{{{value}}}$"
        return f"${value}$" if self.format == "prose" else self.answer(value)

    def opened(self, working: str = WORKING) -> str:
        return _OPENINGS[self.opening].format(working)

    def response(self, value: str, working: str = WORKING) -> str:
        return self.opened(working) + self.answer(value)


# The most usual first: a verifier is audited in the first that it reads well.
STYLES = (
    *(Style(name, opening) for opening in ("working", "think") for name in FORMATS),
    *(Style(name, "none") for name in ("bare", *FORMATS)),
)
