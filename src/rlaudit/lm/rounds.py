"""Generation by Transformers' own `generate`, for models that cannot use our key-value cache.

It runs in rounds of growing length. Finished texts leave the batch between them.
"""

from collections.abc import Iterator
from typing import Any

import torch

from rlaudit.lm.batching import TokenBudget, usable_memory
from rlaudit.lm.choosing import Chooser
from rlaudit.lm.decoding import rope_switch
from rlaudit.lm.footprint import ModelShape
from rlaudit.lm.kernels import fast_linears
from rlaudit.lm.requests import Draft
from rlaudit.lm.scheduling import Extend, activation_bytes
from rlaudit.lm.steering import scaling_rows

_FIRST_ROUND = 32  # tokens; each later round doubles the text


@torch.inference_mode()
def _continue(model: Any, drafts: list[Draft], count: int) -> list[list[int]]:
    width, pad = max(map(len, drafts)), model.generation_config.pad_token_id
    tokens = [[pad] * (width - len(draft)) + [*draft.tokens] for draft in drafts]
    mask = [[0] * (width - len(draft)) + [1] * len(draft) for draft in drafts]
    choose = Chooser(drafts, model.device)

    def only_the_chosen(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        return torch.zeros_like(logits).scatter_(1, choose(logits)[:, None], 1)

    with fast_linears(model), scaling_rows(model, [draft.request.keys for draft in drafts]):
        output = model.generate(
            input_ids=torch.tensor(tokens, device=model.device),
            attention_mask=torch.tensor(mask, device=model.device),
            max_new_tokens=count,
            do_sample=False,
            logits_processor=[only_the_chosen],
        )
    return list(output[:, width:].tolist())


def in_rounds(model: Any, drafts: list[Draft], extend: Extend) -> Iterator[list[Draft]]:
    """The drafts that each batch finishes."""
    switch = rope_switch(model.config.get_text_config())
    cache = ModelShape.of(model.config).cached_per_token * model.dtype.itemsize
    budget = TokenBudget(usable_memory(model.device) // (cache + activation_bytes(model)))

    def wanted(draft: Draft) -> int:
        return min(draft.room, max(_FIRST_ROUND, len(draft.written)))

    def work(numbers: list[int]) -> list[Draft]:
        chosen = [active[number] for number in numbers]
        count = min(map(wanted, chosen))
        if switch and (longest := max(map(len, chosen))) <= switch:
            count = min(count, switch + 1 - longest)
        for draft, tokens in zip(chosen, _continue(model, chosen, count), strict=True):
            extend(draft, tokens)
        return [draft for draft in chosen if draft.completion]

    while drafts := [draft for draft in drafts if not draft.completion]:
        # Texts on the two sides of the switch cannot share a pass.
        active = [draft for draft in drafts if switch and len(draft) <= switch] or drafts
        yield from budget.run([len(draft) + wanted(draft) for draft in active], work)
