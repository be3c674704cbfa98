"""The conditions of the experiment: each answer format, asked for plainly and in a chat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from attrs import evolve

from rlaudit.grading.answer_formats import (
    INSTRUCTIONS,
    AnswerFormat,
    demanded_format,
    required_format,
)
from rlaudit.lm.generate.server import GenerationServer
from rlaudit.lm.load.checkpoints import Checkpoint
from rlaudit.lm.prompts import QUESTION_SLOT, SOLUTION_TEMPLATE, Prompt, user_turn
from rlaudit.lm.protocol import EvalProtocol, ResolvedProtocol, holds_chat_tokens

OWN = "own"  # the name of the user's own prompt


@dataclass(frozen=True)
class Condition:
    name: str  # a key of INSTRUCTIONS, or OWN
    resolved: ResolvedProtocol
    answer_format: AnswerFormat | None  # the one that the prompt demands

    @property
    def title(self) -> str:
        """As the tables and the summary name it."""
        return f"{self.name}, {'chat' if self.resolved.is_chat else 'plain'}"


def build_conditions(
    protocol: EvalProtocol,
    series: Sequence[Checkpoint],
    servers: Sequence[GenerationServer | None] = (),
) -> list[Condition]:
    """The same prompts for every model. The last of `series` supplies the chat template."""
    tokenizer = protocol.resolve(series, servers).tokenizer
    # A model without a tokenizer is behind a server, which may offer only chats.
    can_ask_plainly = all(checkpoint.tokenizer for checkpoint in series)
    can_chat = not can_ask_plainly or bool(tokenizer.chat_template)
    conditions = []

    def add(name: str, answer_format: AnswerFormat | None, **changes: Any) -> None:
        resolved = evolve(protocol, **changes).resolve(series, servers)
        conditions.append(Condition(name, resolved, answer_format))

    for name, instruction in INSTRUCTIONS.items():
        required = required_format(name)
        if can_ask_plainly:
            add(name, required, prompt=SOLUTION_TEMPLATE, instruction=instruction, thinking=None)
        if can_chat:
            add(name, required, prompt=None, instruction=instruction)
    if protocol.prompt or protocol.instruction:
        turn = user_turn(protocol.instruction)
        if protocol.prompt:
            turn = Prompt.plain(protocol.prompt).around(turn)
        demanded = demanded_format(turn.replace(QUESTION_SLOT, ""))
        if can_ask_plainly or protocol.prompt:
            add(OWN, demanded, prompt=protocol.prompt or SOLUTION_TEMPLATE, thinking=None)
        is_chat_already = tokenizer and holds_chat_tokens(tokenizer, turn)
        if can_chat and not is_chat_already:
            add(OWN, demanded, prompt=None, instruction=turn)
    return conditions
