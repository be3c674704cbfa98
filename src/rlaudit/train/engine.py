"""The few overrides of TRL's GRPOTrainer. The tests hold them to stock TRL's gradients."""

import zlib
from collections.abc import Callable
from typing import Any

import torch
from trl import GRPOTrainer

from rlaudit.lm.batching import TokenBudget
from rlaudit.lm.packing import Tokens, pack, unpacked
from rlaudit.lm.sampling import sample
from rlaudit.lm.trees import ROW_WIDTH, row_inputs
from rlaudit.rewards.noise import advantage_factors
from rlaudit.train.machinery import GENERATED_ON_CPU

_WORTH_PACKING = 0.8  # of the padded tokens; a tree's mask rules out the fastest attention
_GENERATED_ELSEWHERE = 1 << 18  # tokens in the cache at once


class Engine(GRPOTrainer):  # type: ignore[misc]
    """`shared_up_to` is the longest text whose prefix the model can share: see `Scorer`."""

    def __init__(
        self, *, shared_up_to: int, noise: float = 0.0, flips: float = 0.0, **arguments: Any
    ) -> None:
        super().__init__(**arguments)
        self.shared_up_to, self.noise, self.flips = shared_up_to, noise, flips
        on_cpu = self.accelerator.device.type == "cpu"
        self.budget = TokenBudget(GENERATED_ON_CPU if on_cpu else _GENERATED_ELSEWHERE)
        self.advantages: list[float] = []  # of the latest step, as they were trained on
        self._waiting: list[dict[str, Any]] = []
        self._sampled: dict[tuple[Tokens, Tokens], list[float]] = {}

    @property
    def step(self) -> int:
        """The rollout batch in hand, from 1. TRL's own steps are updates."""
        updates = self.args.steps_per_generation // self.args.gradient_accumulation_steps
        return int(self.state.global_step // updates + 1)

    def _complete_by_trl(
        self, prompts: list[Tokens], count: int, has_ended: Callable[[Tokens], bool]
    ) -> list[Tokens]:
        written, log_p, _ = self._generate_single_turn([*map(list, prompts)], None, count)
        completions = []
        for number, tokens in enumerate(map(tuple, written)):
            end = next((n for n in range(1, len(tokens)) if has_ended(tokens[:n])), len(tokens))
            completions.append(tokens[:end])
            if log_p:
                self._sampled[prompts[number], tokens[:end]] = log_p[number][:end]
        return completions

    def complete(
        self, prompts: list[Tokens], count: int, has_ended: Callable[[Tokens], bool], seed: object
    ) -> list[Tokens]:
        """`prompts` holds each prompt `count` times in a row."""
        is_sharded = self.is_fsdp_enabled or self.is_deepspeed_enabled
        if self.use_vllm or is_sharded or not self.shared_up_to:
            return self._complete_by_trl(prompts, count, has_ended)
        generator = torch.Generator().manual_seed(zlib.crc32(repr(seed).encode()))
        model, limit = self.accelerator.unwrap_model(self.model), self.max_completion_length

        def work(chosen: list[int]) -> dict[int, Tokens]:
            some = [prompts[number] for number in chosen]
            written = sample(model, some, limit, self.temperature, has_ended, generator)
            return dict(zip(chosen, written, strict=True))

        found: dict[int, Tokens] = {}
        model.eval()  # gradient checkpointing would switch the cache off
        with self.accelerator.autocast():
            for part in self.budget.run([len(prompt) + limit for prompt in prompts], work):
                found |= part
        model.train()
        return [found[number] for number in range(len(prompts))]

    def sampling_log_probabilities(
        self, rollouts: list[tuple[Tokens, Tokens]]
    ) -> list[list[float]] | None:
        """What vLLM gave, from which TRL corrects for its drift from the trained model."""
        sampled, self._sampled = self._sampled, {}
        return [sampled[rollout] for rollout in rollouts] if sampled else None

    def _prepare_inputs(self, generation_batch: Any) -> dict[str, Any]:
        """Adds the noise. Unlike TRL it leaves a group in one update, to share its prompt."""
        if not self._waiting:
            whole = self._generate_and_score_completions(generation_batch)
            advantages, size = whole["advantages"], self.args.per_device_train_batch_size
            seed = (self.args.seed, self.accelerator.process_index, self.step)
            factors = advantage_factors(len(advantages), self.noise, self.flips, seed)
            advantages *= advantages.new_tensor(factors)
            self.advantages = advantages.tolist()
            self._waiting = [
                {name: x[start : start + size] if x.ndim else x for name, x in whole.items()}
                for start in range(0, len(advantages), size)
            ]
        return self._waiting.pop(0)

    def _read_as_trees(
        self, model: Any, tokens: torch.Tensor, mask: torch.Tensor, kept: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Log-probabilities and entropies, by TRL's own head.

        TRL pads on the left and passes no positions, which misleads a model such as GPT-2.
        """
        texts = [tuple(row[there].tolist()) for row, there in zip(tokens, mask, strict=True)]
        read = [text[:-1] for text in texts]
        rows, scored = pack(read, ROW_WIDTH), mask[:, -kept:]
        packed = len(rows) * max(len(row.tokens) for row in rows)
        share = packed < _WORTH_PACKING * tokens.numel() and tokens.shape[1] <= self.shared_up_to
        rows = rows if share else unpacked(read)
        width = max(len(row.tokens) for row in rows)
        nodes = {
            number: [place * width + node for node in path]
            for place, row in enumerate(rows)
            for number, path in row.paths.items()
        }
        pairs = [
            pair
            for number, count in enumerate(scored.sum(1).tolist())
            for pair in zip(nodes[number][-count:], texts[number][-count:], strict=True)
        ]
        distinct, owner = tokens.new_tensor(pairs).unique(dim=0, return_inverse=True)

        def keep_those_read(_: Any, __: Any, output: Any) -> None:
            output.last_hidden_state = output.last_hidden_state.flatten(0, 1)[None, distinct[:, 0]]

        bare = self.accelerator.unwrap_model(model)
        bare = bare.get_base_model() if hasattr(bare, "get_base_model") else bare
        inputs = row_inputs(rows, share, tokens.device, bare.dtype)
        with bare.base_model.register_forward_hook(keep_those_read), self.accelerator.autocast():
            output = model(**inputs, shift_labels=distinct[None, :, 1], fused_lm_head=True)
        log_p, entropy = (
            values.new_zeros(scored.shape).masked_scatter(scored, values[0, owner])
            for values in (output.log_probs, output.entropy)
        )
        return log_p, entropy

    def _get_per_token_logps_and_entropies(
        self,
        model: Any,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        logits_to_keep: int,
        batch_size: int | None = None,
        **options: Any,
    ) -> tuple[torch.Tensor, torch.Tensor | None, torch.Tensor | None]:
        stock = super()._get_per_token_logps_and_entropies
        if options.get("compute_aux_loss"):  # the load of the experts counts each sample's tokens
            return stock(model, input_ids, attention_mask, logits_to_keep, batch_size, **options)  # type: ignore[no-any-return]
        size = batch_size or len(input_ids)
        parts = [
            self._read_as_trees(model, tokens, mask.bool(), logits_to_keep)
            for tokens, mask in zip(input_ids.split(size), attention_mask.split(size), strict=True)
        ]
        log_p, entropy = map(torch.cat, zip(*parts, strict=True))
        return log_p, entropy, None
