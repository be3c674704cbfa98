"""Splitting a rendered chat into its prompt and its response."""

import re

_ASSISTANT_HEADER = re.compile(
    r"(?:\n|<\|im_start\|>)assistant\n|assistant<\|end_header_id\|>|<[|｜][Aa]ssistant[|｜]>"
    r"|\[/INST\]|<start_of_turn>model\n"
)
_PLAIN_TURN = re.compile(r"User:.*?\sAssistant:", re.S)


def split_transcript(text: str) -> tuple[str, str]:
    """The prompt, if the text has one, and the response."""
    ends = [match.end() for match in _ASSISTANT_HEADER.finditer(text)]
    if not ends and "Assistant:" in text and "User:" in text:
        # A base model goes on to write turns of its own, so the first counts.
        turn = _PLAIN_TURN.match(text, text.find("User:"))
        ends = [turn.end()] if turn else []
    return (text[: ends[-1]], text[ends[-1] :]) if ends else ("", text)
