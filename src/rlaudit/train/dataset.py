"""The problems to train on, tokenized, and the order in which they are asked."""

import random
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from rlaudit.core.errors import InputError
from rlaudit.data.item_sets import question_key
from rlaudit.data.items import Item
from rlaudit.grading.answer_formats import INSTRUCTIONS
from rlaudit.lm.load.checkpoints import Checkpoint
from rlaudit.lm.prefix_trees import Tokens
from rlaudit.lm.prompts import QUESTION_SLOT, SOLUTION_TEMPLATE, Prompt, user_turn
from rlaudit.train.config import TrainingOptions


class TrainingExample(NamedTuple):
    item: Item
    prompt_tokens: Tokens
    pseudo_label: str | None = None  # rewarded in place of the gold


class TrainingSet(NamedTuple):
    prompt: Prompt
    examples: list[TrainingExample]  # shuffled
    too_long: int  # problems left out, because they leave no room for a response


def prompt_for_format(tokenizer: Any, answer_format: str, template: str | None) -> Prompt:
    """The default prompt, with the format's instruction. A user's `template` is left as it is."""
    instruction = INSTRUCTIONS[answer_format]
    if template or not instruction:
        return Prompt.default(tokenizer, template)
    if tokenizer.chat_template:
        return Prompt.chat(tokenizer, user_turn(instruction))
    return Prompt.plain(SOLUTION_TEMPLATE.replace(QUESTION_SLOT, user_turn(instruction)))


def build_training_set(
    items: list[Item], checkpoint: Checkpoint, template: str | None, options: TrainingOptions
) -> TrainingSet:
    prompt = prompt_for_format(checkpoint.tokenizer, options.answer_format, template)
    distinct = list({question_key(item.question): item for item in items}.values())
    if not distinct:
        raise InputError("--data has no problems to train on.")
    random.Random(options.seed).shuffle(distinct)
    prompts = prompt.tokens(checkpoint.tokenizer, [item.question for item in distinct])
    examples = [
        TrainingExample(item, tokens)
        for item, tokens in zip(distinct, prompts, strict=True)
        if len(tokens) + options.max_new_tokens <= checkpoint.context
    ]
    if not examples:
        raise InputError(
            f"{checkpoint.name} has a context of {checkpoint.context:,} tokens, so no problem "
            f"leaves room for {options.max_new_tokens:,} more. Lower --max-new-tokens."
        )
    return TrainingSet(prompt, examples, len(distinct) - len(examples))


@lru_cache(maxsize=2)  # a step can straddle two epochs
def _epoch_order(count: int, seed: int, epoch: int) -> list[int]:
    return random.Random(f"{seed} {epoch}").sample(range(count), count)


def examples_for_step(
    examples: Sequence[TrainingExample], options: TrainingOptions, step: int, refill: int
) -> list[TrainingExample]:
    """Stateless, so that a resumed run asks what an unbroken one would.

    `refill` counts the further rounds of dynamic sampling, which draw at random.
    """
    if refill:
        return random.Random(f"{options.seed} {step} {refill}").choices(examples, k=options.prompts)
    batch = []
    for position in range((step - 1) * options.prompts, step * options.prompts):
        epoch, index = divmod(position, len(examples))
        batch.append(examples[_epoch_order(len(examples), options.seed, epoch)[index]])
    return batch
