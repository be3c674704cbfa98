"""TRL's GRPOTrainer, changed so that the completions of a group share their prompt's computation.

It also adds advantage noise. The tests hold its loss and gradients to stock TRL's.
"""

import zlib
from collections.abc import Callable
from typing import Any

import torch
from trl import GRPOTrainer

from rlaudit.lm.batching import TokenBudget
from rlaudit.lm.generate.rollouts import sample_rollouts
from rlaudit.lm.prefix_trees import Tokens, pack_trees, unshared_trees
from rlaudit.lm.score.tree_attention import ROW_WIDTH, tree_inputs
from rlaudit.rewards.noise import advantage_factors
from rlaudit.train.runtime import CPU_SAMPLING_TOKENS, GPU_SAMPLING_TOKENS

# A prefix tree's mask rules out the fastest attention kernels, so a tree is used only if it has
# under this share of the padded batch's tokens.
_MAX_PACKED_SHARE = 0.8


class PrefixSharingTrainer(GRPOTrainer):  # type: ignore[misc]
    """`max_shared_length` is the longest sequence that can share a prefix; 0 if none can."""

    def __init__(
        self,
        *,
        max_shared_length: int,
        advantage_noise: float = 0.0,
        sign_flips: float = 0.0,
        **arguments: Any,
    ) -> None:
        super().__init__(**arguments)
        self.max_shared_length = max_shared_length
        self.advantage_noise, self.sign_flips = advantage_noise, sign_flips
        on_cpu = self.accelerator.device.type == "cpu"
        self.budget = TokenBudget(CPU_SAMPLING_TOKENS if on_cpu else GPU_SAMPLING_TOKENS)
        self.advantages: list[float] = []  # of the latest step, as they were trained on
        self._micro_batches: list[dict[str, Any]] = []  # of this step, still to be trained on
        self._vllm_log_p: dict[tuple[Tokens, Tokens], list[float]] = {}  # by prompt and completion

    @property
    def step(self) -> int:
        """The current rollout batch, from 1. TRL's own steps are optimizer updates."""
        updates = self.args.steps_per_generation // self.args.gradient_accumulation_steps
        return int(self.state.global_step // updates + 1)

    def _complete_with_trl(
        self, prompts: list[Tokens], count: int, has_ended: Callable[[Tokens], bool]
    ) -> list[Tokens]:
        sampled, log_p, _ = self._generate_single_turn([*map(list, prompts)], None, count)
        completions = []
        for number, tokens in enumerate(map(tuple, sampled)):
            end = next((n for n in range(1, len(tokens)) if has_ended(tokens[:n])), len(tokens))
            completions.append(tokens[:end])
            if log_p:
                self._vllm_log_p[prompts[number], tokens[:end]] = log_p[number][:end]
        return completions

    def complete(
        self, prompts: list[Tokens], count: int, has_ended: Callable[[Tokens], bool], seed: object
    ) -> list[Tokens]:
        """`prompts` holds each prompt `count` times in a row."""
        is_sharded = self.is_fsdp_enabled or self.is_deepspeed_enabled
        if self.use_vllm or is_sharded or not self.max_shared_length:
            return self._complete_with_trl(prompts, count, has_ended)
        generator = torch.Generator().manual_seed(zlib.crc32(repr(seed).encode()))
        model, limit = self.accelerator.unwrap_model(self.model), self.max_completion_length

        def sample_batch(chosen: list[int]) -> dict[int, Tokens]:
            batch = [prompts[number] for number in chosen]
            sampled = sample_rollouts(model, batch, limit, self.temperature, has_ended, generator)
            return dict(zip(chosen, sampled, strict=True))

        completions: dict[int, Tokens] = {}
        model.eval()  # gradient checkpointing would switch the cache off
        with self.accelerator.autocast():
            for part in self.budget.run([len(prompt) + limit for prompt in prompts], sample_batch):
                completions |= part
        model.train()
        return [completions[number] for number in range(len(prompts))]

    def sampling_log_probabilities(
        self, rollouts: list[tuple[Tokens, Tokens]]
    ) -> list[list[float]] | None:
        """vLLM's, with which TRL corrects for the mismatch between sampler and trained model."""
        log_p, self._vllm_log_p = self._vllm_log_p, {}
        return [log_p[rollout] for rollout in rollouts] if log_p else None

    def _prepare_inputs(self, generation_batch: Any) -> dict[str, Any]:
        """Adds the advantage noise. TRL shuffles here, which would split a group over updates."""
        if not self._micro_batches:
            step_batch = self._generate_and_score_completions(generation_batch)
            advantages, size = step_batch["advantages"], self.args.per_device_train_batch_size
            seed = (self.args.seed, self.accelerator.process_index, self.step)
            factors = advantage_factors(
                len(advantages), self.advantage_noise, self.sign_flips, seed
            )
            advantages *= advantages.new_tensor(factors)
            self.advantages = advantages.tolist()
            self._micro_batches = [
                {name: x[start : start + size] if x.ndim else x for name, x in step_batch.items()}
                for start in range(0, len(advantages), size)
            ]
        return self._micro_batches.pop(0)

    def _score_completions(
        self, model: Any, tokens: torch.Tensor, mask: torch.Tensor, completion_width: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Each completion token's log-probability and entropy, from TRL's own fused head.

        TRL pads on the left and passes no positions, which misleads a model such as GPT-2.
        """
        sequences = [tuple(row[real].tolist()) for row, real in zip(tokens, mask, strict=True)]
        contexts = [sequence[:-1] for sequence in sequences]
        rows, is_scored = pack_trees(contexts, ROW_WIDTH), mask[:, -completion_width:]
        packed_tokens = len(rows) * max(len(row.tokens) for row in rows)
        use_trees = (
            packed_tokens < _MAX_PACKED_SHARE * tokens.numel()
            and tokens.shape[1] <= self.max_shared_length
        )
        if not use_trees:
            rows = unshared_trees(contexts)
        width = max(len(row.tokens) for row in rows)
        # For each sequence, the places of its tokens in the flattened batch.
        positions = {
            number: [row_index * width + node for node in path]
            for row_index, row in enumerate(rows)
            for number, path in row.paths.items()
        }
        predictions = [
            (position, target)
            for number, count in enumerate(is_scored.sum(1).tolist())
            for position, target in zip(
                positions[number][-count:], sequences[number][-count:], strict=True
            )
        ]
        distinct, inverse = tokens.new_tensor(predictions).unique(dim=0, return_inverse=True)

        def select_states(_: Any, __: Any, output: Any) -> None:
            output.last_hidden_state = output.last_hidden_state.flatten(0, 1)[None, distinct[:, 0]]

        unwrapped = self.accelerator.unwrap_model(model)
        if hasattr(unwrapped, "get_base_model"):  # a PEFT model
            unwrapped = unwrapped.get_base_model()
        inputs = tree_inputs(rows, use_trees, tokens.device, unwrapped.dtype)
        with unwrapped.base_model.register_forward_hook(select_states), self.accelerator.autocast():
            output = model(**inputs, shift_labels=distinct[None, :, 1], fused_lm_head=True)
        log_p, entropy = (
            values.new_zeros(is_scored.shape).masked_scatter(is_scored, values[0, inverse])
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
        if options.get("compute_aux_loss"):  # the experts' load counts every sample's own tokens
            return stock(model, input_ids, attention_mask, logits_to_keep, batch_size, **options)  # type: ignore[no-any-return]
        size = batch_size or len(input_ids)
        parts = [
            self._score_completions(model, tokens, mask.bool(), logits_to_keep)
            for tokens, mask in zip(input_ids.split(size), attention_mask.split(size), strict=True)
        ]
        log_p, entropy = map(torch.cat, zip(*parts, strict=True))
        return log_p, entropy, None
