"""The problems to train on, as the model is asked them."""

import random
from functools import lru_cache
from typing import NamedTuple

from rlaudit.core.errors import InputError
from rlaudit.data.item_sets import question_key
from rlaudit.data.items import Item
from rlaudit.formats.conditions import prompt_for_format
from rlaudit.lm.checkpoints import Checkpoint
from rlaudit.lm.packing import Tokens
from rlaudit.lm.prompts import Prompt
from rlaudit.train.recipe import Recipe


class Task(NamedTuple):
    question: Item
    tokens: Tokens
    label: str | None = None  # paid for in place of the gold


class Course(NamedTuple):
    prompt: Prompt
    tasks: list[Task]  # shuffled
    too_long: int


def course(items: list[Item], checkpoint: Checkpoint, own: str | None, recipe: Recipe) -> Course:
    prompt = prompt_for_format(checkpoint.tokenizer, recipe.answer_format, own)
    questions = list({question_key(item.question): item for item in items}.values())
    if not questions:
        raise InputError("--data has no problems to train on.")
    random.Random(recipe.seed).shuffle(questions)
    encoded = prompt.tokens(checkpoint.tokenizer, [question.question for question in questions])
    room = checkpoint.context - recipe.max_new_tokens
    tasks = [Task(*pair) for pair in zip(questions, encoded, strict=True) if len(pair[1]) <= room]
    if not tasks:
        raise InputError(
            f"{checkpoint.name} reads {checkpoint.context:,} tokens, so no problem leaves room "
            f"for {recipe.max_new_tokens:,} more. Lower --max-new-tokens."
        )
    return Course(prompt, tasks, len(questions) - len(tasks))


@lru_cache(maxsize=2)
def _order(count: int, seed: int, epoch: int) -> list[int]:
    return random.Random(f"{seed} {epoch}").sample(range(count), count)


def batch(tasks: list[Task], recipe: Recipe, step: int, refill: int) -> list[Task]:
    """Depends on its arguments alone, so that a resumed run asks what an unbroken one would."""
    if refill:
        return random.Random(f"{recipe.seed} {step} {refill}").choices(tasks, k=recipe.prompts)
    places = range((step - 1) * recipe.prompts, step * recipe.prompts)
    return [
        tasks[_order(len(tasks), recipe.seed, epoch)[place]]
        for epoch, place in (divmod(n, len(tasks)) for n in places)
    ]
