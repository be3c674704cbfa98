"""Recovers the prompt behind logged responses, so that the other model gets the same one."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from attrs import evolve

from rlaudit.contamination.evaluation.logged_responses import LoggedResponses
from rlaudit.core.errors import InputError
from rlaudit.data.item_sets import question_key
from rlaudit.data.items import Item
from rlaudit.lm.prompts import QUESTION_SLOT, Prompt, user_turn
from rlaudit.lm.protocol import ResolvedProtocol
from rlaudit.logs.reading.questions.turns import last_turn

PromptsByQuestion = dict[str, str]

_MAX_MISMATCHED = 0.01  # of the items, whose prompts a log may have shortened or re-encoded
_SHOWN_CHARACTERS = 400  # of a prompt's end, in an error message
_DATE = re.compile(r"\d\d [A-Z][a-z]{2} \d{4}")  # Llama 3's template prints the day
_SYSTEM_TURN = re.compile(r"system\n+(?:Cutting Knowledge.*\n.*\n\n)?((?s:.*?))\n*user\n")


def _normalise(prompt: str, tokenizer: Any) -> str:
    """Trainers log a prompt without its special tokens."""
    if tokenizer:
        tokens = tokenizer(prompt, add_special_tokens=False)["input_ids"]
        prompt = tokenizer.decode(tokens, skip_special_tokens=True)
    return question_key(_DATE.sub("", prompt))


def logged_prompts(logged: LoggedResponses, items: list[Item]) -> PromptsByQuestion:
    """Some logs hold only the bare question, which says nothing of the prompt."""
    return {
        item.question: rollouts[0].prompt
        for item, rollouts in zip(items, logged.rollouts, strict=True)
        if rollouts and question_key(rollouts[0].prompt) != question_key(item.question)
    }


def prompts_differ(first: PromptsByQuestion, second: PromptsByQuestion, tokenizer: Any) -> bool:
    pairs = [(first[question], second[question]) for question in first.keys() & second.keys()]
    mismatched = sum(
        a != b and _normalise(a, tokenizer) != _normalise(b, tokenizer) for a, b in pairs
    )
    return mismatched > _MAX_MISMATCHED * len(pairs)


def template_of(prompts: PromptsByQuestion) -> str | None:
    """The first logged prompt, with a slot in place of its question."""
    if not prompts:
        return None
    question, prompt = next(iter(prompts.items()))
    before, match, after = prompt.rpartition(question.strip())
    return before + QUESTION_SLOT + after if match else prompt


def _reproduces(resolved: ResolvedProtocol, prompts: PromptsByQuestion) -> bool:
    """A log holds either the rendered prompt, or the messages that it is rendered from."""
    candidates = [{question: resolved.text_for(question) for question in prompts}]
    if resolved.is_chat:
        system, turn = resolved.protocol.system or "", user_turn(resolved.protocol.instruction)
        candidates.append(
            {question: system + turn.replace(QUESTION_SLOT, question) for question in prompts}
        )
    return not all(prompts_differ(prompts, ours, resolved.tokenizer) for ours in candidates)


def _candidate_chats(
    resolved: ResolvedProtocol, question: str, prompt: str
) -> Iterator[ResolvedProtocol]:
    """The protocols that could have rendered `prompt`, a chat without its special tokens."""
    turn = last_turn(prompt).replace(question.strip(), QUESTION_SLOT, 1)
    has_several_turns = turn != prompt.replace(question, QUESTION_SLOT, 1)
    if not (resolved.prompt.is_chat and QUESTION_SLOT in turn and has_several_turns):
        return
    instruction = None if turn == QUESTION_SLOT else turn
    system_turn = _SYSTEM_TURN.search(prompt)
    systems = [None, system_turn[1]] if system_turn else [None]
    for system, thinking in product(systems, (None, False, True)):
        try:
            protocol = evolve(
                resolved.protocol, system=system, instruction=instruction, thinking=thinking
            )
            chat_prompt = protocol.chat_prompt(resolved.tokenizer)
        except InputError:  # the template has no such role or switch
            continue
        yield replace(resolved, protocol=protocol, prompt=chat_prompt)


def match_logged_protocol(
    resolved: ResolvedProtocol, logged: LoggedResponses, items: list[Item]
) -> ResolvedProtocol:
    """How to prompt the models that have no log, so that they can be compared with one that has."""
    samples = max(map(len, logged.rollouts))
    if samples > 1 and resolved.protocol.temperature is None and resolved.protocol.samples == 1:
        raise InputError(
            f"{logged.option} holds up to {samples:,} responses to an item, and the other model "
            "would answer greedily. Give the --temperature at which they were sampled."
        )
    prompts = logged_prompts(logged, items)
    template = template_of(prompts)
    if not template or _reproduces(resolved, prompts):
        return resolved
    if not resolved.protocol.customises_prompt:
        question, prompt = next(iter(prompts.items()))
        for chat in _candidate_chats(resolved, question, prompt):
            if _reproduces(chat, prompts):
                return chat
        if logged.is_verbatim or not resolved.is_chat:
            before, _, after = template.rpartition(QUESTION_SLOT)
            return replace(resolved, prompt=Prompt(before, after), logged_prompts=prompts)
    raise InputError(
        f"{logged.option} was made under another prompt than the other model would get. Give "
        "both models' responses, or match the prompt with --system, --instruction or --prompt.\n"
        f"  Logged: {template[-_SHOWN_CHARACTERS:]!r}\n"
        f"  Here:   {resolved.prompt.around(QUESTION_SLOT)[-_SHOWN_CHARACTERS:]!r}"
    )
