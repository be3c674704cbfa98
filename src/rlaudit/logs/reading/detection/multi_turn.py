"""Whether the earlier turns of a chat are the model's own, or few-shot examples."""

from typing import Any

from rlaudit.data.chat import role_of, text_of


def _turns_of(role: str, chat: list[Any]) -> list[str]:
    return [text_of(message) for message in chat if role_of(message) == role]


def is_multi_turn(chats: list[list[Any]], questions: list[str]) -> bool:
    """`questions` run parallel to `chats`, if the log has them."""
    turns = [(_turns_of("user", chat), _turns_of("assistant", chat)) for chat in chats]
    long_chats = [
        (requests, replies) for requests, replies in turns if len(requests) > 1 and len(replies) > 1
    ]
    if not long_chats:
        return False
    if len(questions) == len(chats):
        # An episode opens with its question, and a few-shot prompt ends with it.
        rows = zip(questions, turns, strict=True)
        pairs = [(question, requests) for question, (requests, _) in rows if len(requests) > 1]
        in_first = sum(question in requests[0] for question, requests in pairs)
        in_last = sum(question in requests[-1] for question, requests in pairs)
        if in_first != in_last:
            return in_first > in_last
    openings = {(requests[0], replies[0]) for requests, replies in long_chats}
    uses_tools = any(
        requests[-1].lstrip().startswith("<tool_response>") for requests, _ in long_chats
    )
    # A few-shot example always has the same reply, and every prompt has as many of them.
    replies_vary = len(openings) > len({requests for requests, _ in openings})
    lengths_vary = len({len(requests) for requests, _ in turns}) > 1 and len(openings) > 1
    ends_alike = len({requests[-1] for requests, _ in long_chats}) == 1 and len(openings) > 1
    return uses_tools or replies_vary or lengths_vary or ends_alike
