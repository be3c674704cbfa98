"""Whether the earlier turns of a chat are the model's own, or worked examples."""

from typing import Any

from rlaudit.data.chat import role_of, text_of


def _said_by(role: str, chat: list[Any]) -> list[str]:
    return [text_of(message) for message in chat if role_of(message) == role]


def is_multi_turn(chats: list[list[Any]], questions: list[str]) -> bool:
    """`questions` run parallel to `chats`, if the log has them."""
    turns = [(_said_by("user", chat), _said_by("assistant", chat)) for chat in chats]
    long = [(asked, replies) for asked, replies in turns if len(asked) > 1 and len(replies) > 1]
    if not long:
        return False
    if len(questions) == len(chats):
        pairs = [(q, asked) for q, (asked, _) in zip(questions, turns, strict=True) if asked[1:]]
        first, last = (sum(q in asked[i] for q, asked in pairs) for i in (0, -1))
        if first != last:
            return first > last
    openings = {(asked[0], replies[0]) for asked, replies in long}
    is_tool = any(asked[-1].lstrip().startswith("<tool_response>") for asked, _ in long)
    # A worked example always has the same reply, and every prompt has as many of them.
    replies_vary = len(openings) > len({asked for asked, _ in openings})
    lengths_vary = len({len(asked) for asked, _ in turns}) > 1 and len(openings) > 1
    ends_alike = len({asked[-1] for asked, _ in long}) == 1 < len(openings)
    return is_tool or replies_vary or lengths_vary or ends_alike
