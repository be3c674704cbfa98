"""Whether logged responses were asked for as the other model's are, and how to make it so."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from attrs import evolve

from rlaudit.contamination.logged import Logged
from rlaudit.core.errors import InputError
from rlaudit.data.item_sets import question_key
from rlaudit.data.items import Item
from rlaudit.lm.prompts import SLOT, Prompt, user_turn
from rlaudit.lm.protocol import ResolvedProtocol
from rlaudit.logs.reading.turns import last_turn

_MOST_UNLIKE = 0.01  # of the items, whose prompts a log may have cut or respelt
_DATE = re.compile(r"\d\d [A-Z][a-z]{2} \d{4}")  # Llama 3's template prints the day
_SYSTEM_TURN = re.compile(r"system\n+(?:Cutting Knowledge.*\n.*\n\n)?((?s:.*?))\n*user\n")
_SHOWN = 400


def _signature(text: str, tokenizer: Any) -> str:
    """Trainers log a prompt without its special tokens."""
    if tokenizer:
        tokens = tokenizer(text, add_special_tokens=False)["input_ids"]
        text = tokenizer.decode(tokens, skip_special_tokens=True)
    return question_key(_DATE.sub("", text))


def prompts_in(logged: Logged, questions: list[Item]) -> dict[str, str]:
    """By question. Some logs hold only the bare question, which tells nothing of the prompt."""
    return {
        question.question: rollouts[0].prompt
        for question, rollouts in zip(questions, logged.rollouts, strict=True)
        if rollouts and question_key(rollouts[0].prompt) != question_key(question.question)
    }


def differ(first: dict[str, str], second: dict[str, str], tokenizer: Any) -> bool:
    shared = first.keys() & second.keys()
    unlike = sum(
        first[q] != second[q]
        and _signature(first[q], tokenizer) != _signature(second[q], tokenizer)
        for q in shared
    )
    return unlike > _MOST_UNLIKE * len(shared)


def _fits(asking: ResolvedProtocol, prompts: dict[str, str]) -> bool:
    """The log holds the prompt as it is rendered, or the messages that it is rendered from."""
    system, turn = asking.protocol.system or "", user_turn(asking.protocol.instruction)
    forms = [{question: asking.text_for(question) for question in prompts}]
    if asking.is_chat:
        forms.append({question: system + turn.replace(SLOT, question) for question in prompts})
    return not all(differ(prompts, form, asking.tokenizer) for form in forms)


def _chats_like(asking: ResolvedProtocol, question: str, prompt: str) -> Iterator[ResolvedProtocol]:
    """The options that would render a chat whose special tokens were dropped."""
    turn = last_turn(prompt).replace(question.strip(), SLOT, 1)
    if not (asking.prompt.is_chat and SLOT in turn and turn != prompt.replace(question, SLOT, 1)):
        return
    system = _SYSTEM_TURN.search(prompt)
    for text in dict.fromkeys([None, system and system[1]]):
        for thinking in (None, False, True):
            with suppress(InputError):
                instruction = None if turn == SLOT else turn
                protocol = evolve(
                    asking.protocol, system=text, instruction=instruction, thinking=thinking
                )
                yield replace(
                    asking, protocol=protocol, prompt=protocol.chat_prompt(asking.tokenizer)
                )


def template_of(prompts: dict[str, str]) -> str | None:
    """The first logged prompt, with a slot in the place of its question."""
    for question, prompt in prompts.items():
        before, found, after = prompt.rpartition(question.strip())
        return before + SLOT + after if found else prompt
    return None


def asking_as_logged(
    asking: ResolvedProtocol, logged: Logged, questions: list[Item]
) -> ResolvedProtocol:
    """How to ask the models that have no log, so that they can be compared with one that has."""
    most = max(map(len, logged.rollouts))
    if most > 1 and asking.protocol.temperature is None and asking.protocol.samples == 1:
        raise InputError(
            f"{logged.option} holds up to {most:,} responses to an item, and the other model would "
            "answer greedily. Give the --temperature at which they were sampled."
        )
    prompts = prompts_in(logged, questions)
    if not (template := template_of(prompts)) or _fits(asking, prompts):
        return asking
    if not asking.protocol.words_the_prompt:
        for chat in _chats_like(asking, *next(iter(prompts.items()))):
            if _fits(chat, prompts):
                return chat
        if logged.is_verbatim or not asking.is_chat:
            before, _, after = template.rpartition(SLOT)
            return replace(asking, prompt=Prompt(before, after), logged=prompts)
    raise InputError(
        f"{logged.option} was made under another prompt than the other model would get. Give "
        "both models' responses, or match the prompt with --system, --instruction or --prompt.\n"
        f"  Logged: {template[-_SHOWN:]!r}\n  Here:   {asking.prompt.around(SLOT)[-_SHOWN:]!r}"
    )
