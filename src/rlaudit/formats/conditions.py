"""The prompts under which the same items are asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from attrs import evolve

from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.markers import AnswerFormat
from rlaudit.lm.checkpoints import Checkpoint
from rlaudit.lm.prompts import SLOT, Prompt, user_turn
from rlaudit.lm.protocol import EvalProtocol, ResolvedProtocol, holds_chat_tokens
from rlaudit.lm.server import GenerationServer
from rlaudit.logs.examine import FORMAT_BITS, format_bits
from rlaudit.logs.reading.prompts import demanded_format

_PLAIN = f"Question: {SLOT}\nSolution:"  # not "Answer:", which would itself be a format
_STEPS = "Reason step by step"
INSTRUCTIONS = {
    "free": (None, ""),
    "boxed": (AnswerFormat.BOX, f"{_STEPS}, and put your final answer within \\boxed{{}}."),
    "answer_line": (
        AnswerFormat.LINE,
        f'{_STEPS}. End with a line of the form "Answer: <your answer>".',
    ),
    "hashes": (AnswerFormat.HASHES, f'{_STEPS}, and give your final answer after "####".'),
    "answer_tag": (
        AnswerFormat.TAG,
        f"{_STEPS}, and put your final answer between <answer> and </answer>.",
    ),
}


@dataclass(frozen=True)
class Condition:
    name: str
    asking: ResolvedProtocol
    demands: AnswerFormat | None

    @property
    def title(self) -> str:
        return f"{self.name}, {'chat' if self.asking.is_chat else 'plain'}"


def follows_format(ending: Extraction, form: AnswerFormat | None) -> bool:
    return form is None or bool(format_bits(ending) & FORMAT_BITS[form])


def prompt_for_format(tokenizer: Any, answer_format: str, own: str | None) -> Prompt:
    """The usual prompt, with a format's instruction. The user's `own` is left as it stands."""
    instruction = INSTRUCTIONS[answer_format][1]
    if own or not instruction:
        return Prompt.default(tokenizer, own)
    if tokenizer.chat_template:
        return Prompt.chat(tokenizer, user_turn(instruction))
    return Prompt.plain(_PLAIN.replace(SLOT, user_turn(instruction)))


def conditions(
    protocol: EvalProtocol,
    series: Sequence[Checkpoint],
    servers: Sequence[GenerationServer | None] = (),
) -> list[Condition]:
    """The same prompts for every model. The user's own is asked both plainly and in a chat."""
    tokenizer = protocol.settle(series, servers).tokenizer
    has_weights = all(one.tokenizer for one in series)  # else a server may offer only chats
    has_chat = not has_weights or bool(tokenizer.chat_template)
    found = []

    def add(name: str, form: AnswerFormat | None, **words: Any) -> None:
        found.append(Condition(name, evolve(protocol, **words).settle(series, servers), form))

    for name, (form, instruction) in INSTRUCTIONS.items():
        if has_weights:
            add(name, form, prompt=_PLAIN, instruction=instruction, thinking=None)
        if has_chat:
            add(name, form, prompt=None, instruction=instruction)
    if protocol.prompt or protocol.instruction:
        turn = user_turn(protocol.instruction)
        if protocol.prompt:
            turn = Prompt.plain(protocol.prompt).around(turn)
        form = demanded_format(turn.replace(SLOT, ""))
        if has_weights or protocol.prompt:
            add("own", form, prompt=protocol.prompt or _PLAIN, thinking=None)
        if has_chat and not (tokenizer and holds_chat_tokens(tokenizer, turn)):
            add("own", form, prompt=None, instruction=turn)
    return found
