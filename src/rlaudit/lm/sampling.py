"""Draw many samples of each prompt, running whatever they have in common once."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from transformers.modeling_outputs import CausalLMOutputWithPast

from rlaudit.lm.kernels import fast_linears
from rlaudit.lm.packing import Tokens

# Transformers renamed it within the versions that we support.
_CACHE = "cache" if "cache" in CausalLMOutputWithPast.__annotations__ else "past_key_values"


def _draw(
    logits: torch.Tensor, rows: list[int], temperature: float, generator: torch.Generator
) -> list[int]:
    """By the inverse of the distribution, which needs one random number and not one per token."""
    cumulative = (logits.float() / temperature).softmax(-1).cumsum(-1)[rows]
    chance = torch.rand(len(rows), 1, generator=generator).to(cumulative) * cumulative[:, -1:]
    drawn = torch.searchsorted(cumulative, chance, right=True)[:, 0]
    return list(drawn.clamp(max=logits.shape[-1] - 1).tolist())


@torch.no_grad()
def sample(
    model: Any,
    prompts: Sequence[Tokens],
    limit: int,
    temperature: float,
    has_ended: Callable[[Tokens], bool],
    generator: torch.Generator,
) -> list[Tokens]:
    """One completion for each of `prompts`. Samples share a row until they differ."""
    distinct = {prompt: row for row, prompt in enumerate(dict.fromkeys(prompts))}
    width, device = max(map(len, distinct)), model.device
    tokens = torch.tensor([[0] * (width - len(p)) + [*p] for p in distinct], device=device)
    mask = torch.tensor([[0] * (width - len(p)) + [1] * len(p) for p in distinct], device=device)
    row_of = {number: distinct[prompt] for number, prompt in enumerate(prompts)}
    written: list[Tokens] = [()] * len(prompts)
    cache = None
    with fast_linears(model):
        while True:
            output = model(
                input_ids=tokens,
                attention_mask=mask,
                position_ids=(mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :],
                use_cache=True,
                logits_to_keep=1,
                **{_CACHE: cache},
            )
            drawn = _draw(output.logits[:, -1], [*row_of.values()], temperature, generator)
            branches: dict[tuple[int, int], int] = {}
            for (number, row), token in zip([*row_of.items()], drawn, strict=True):
                written[number] += (token,)
                if len(written[number]) == limit or has_ended(written[number]):
                    del row_of[number]
                else:
                    row_of[number] = branches.setdefault((row, token), len(branches))
            if not branches:
                return written
            parents, newest = torch.tensor([*branches], device=device).T
            cache, tokens = output[_CACHE], newest[:, None]
            if parents.tolist() != [*range(len(mask))]:
                cache.batch_select_indices(parents)
            mask = torch.nn.functional.pad(mask[parents], (0, 1), value=1)
