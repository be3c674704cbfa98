"""How a run is carried out: its processes, and a micro-batch that fits their memory."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from attrs import evolve

from rlaudit.core.errors import InputError
from rlaudit.lm.load.checkpoints import Checkpoint
from rlaudit.lm.load.memory_estimates import FLOAT32, ModelShape, grpo_bytes
from rlaudit.lm.load.memory_limits import available_memory, not_enough_memory
from rlaudit.lm.load.weights import Hardware
from rlaudit.train.config import RuntimeOptions, TrainingOptions
from rlaudit.train.dataset import TrainingSet

# Round numbers: the tokens in the KV cache while sampling, and in one training pass.
CPU_SAMPLING_TOKENS, GPU_SAMPLING_TOKENS = 1 << 15, 1 << 18
CPU_TRAINING_TOKENS, GPU_TRAINING_TOKENS = 4_096, 16_384
_FALLBACK_LORA_RANK = 16  # a common rank, for where full fine-tuning does not fit
_VLLM_MEMORY_SHARE = 0.3  # of a GPU: TRL's default
_MIN_ADVISED_TOKENS = 128  # a round number; no shorter --max-new-tokens is suggested
_SHARDING_VARIABLES = ("ACCELERATE_USE_FSDP", "ACCELERATE_USE_DEEPSPEED")  # of `accelerate launch`


def init_distributed(hardware: Hardware) -> PartialState:
    """The processes of `accelerate launch`, or this one alone."""
    if hardware.device not in ("auto", "cpu", "cuda", "cuda:0", "mps"):
        raise InputError("Training takes the first GPU. Choose it with CUDA_VISIBLE_DEVICES.")
    return PartialState(cpu=hardware.device == "cpu")


@dataclass(frozen=True)
class MemoryPlan:
    """Whether a run fits one process's memory, and which options would make it fit."""

    model_name: str
    shape: ModelShape
    longest_prompt: int
    options: TrainingOptions
    runtime: RuntimeOptions
    hardware: Hardware
    processes: int
    device: str
    free_bytes: int

    @classmethod
    def of(
        cls,
        checkpoint: Checkpoint,
        dataset: TrainingSet,
        options: TrainingOptions,
        runtime: RuntimeOptions,
        hardware: Hardware,
    ) -> Self:
        """Every process calls this. All use the least free memory, so that they choose alike."""
        world = init_distributed(hardware)
        device = str(world.device)
        sharers = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if device.startswith("cpu") else 1
        free_bytes = min(gather_object([available_memory(device) // sharers]))
        if runtime.vllm and world.device.type == "cuda":
            free_bytes -= int(_VLLM_MEMORY_SHARE * torch.cuda.mem_get_info(world.device)[1])
        return cls(
            model_name=checkpoint.name,
            shape=ModelShape.of(checkpoint.config),
            longest_prompt=max(len(example.prompt_tokens) for example in dataset.examples),
            options=options,
            runtime=runtime,
            hardware=hardware,
            processes=world.num_processes,
            device=device,
            free_bytes=free_bytes,
        )

    @property
    def _on_cpu(self) -> bool:
        return self.hardware.device == "cpu"

    @property
    def _sequence_length(self) -> int:
        return self.longest_prompt + self.options.max_new_tokens

    def peak_bytes(self, micro_batch: int) -> int:
        options, length = self.options, self._sequence_length
        is_sharded = any(os.environ.get(name, "").lower() == "true" for name in _SHARDING_VARIABLES)
        # On a GPU, sampling backs off when memory runs out, so one rollout is all that must fit.
        sampled_at_once = 1
        if self._on_cpu:
            rollouts = options.rollouts_per_process(self.processes)
            sampled_at_once = max(1, min(rollouts, CPU_SAMPLING_TOKENS // length))
        peak = grpo_bytes(
            self.shape,
            self.hardware.dtype,
            lora=options.lora,
            freeze_embeddings=options.freeze_embeddings,
            tokens=micro_batch * length,
            sampled=sampled_at_once * length,
            recomputes=not self._on_cpu,
            shards=self.processes if is_sharded else 1,
        )
        if self.processes > 1 and not is_sharded and not options.lora:
            peak += self.shape.weights * FLOAT32  # DDP's copy of the gradients
        return peak

    @cached_property
    def micro_batch(self) -> int | None:
        """The largest that divides an update and fits, if any does."""
        rollouts = self.options.rollouts_per_update(self.processes)
        tokens = CPU_TRAINING_TOKENS if self._on_cpu else GPU_TRAINING_TOKENS
        largest = min(self.runtime.micro_batch or tokens // self._sequence_length, rollouts)
        divisors = (size for size in range(1, max(1, largest) + 1) if not rollouts % size)
        fitting = (size for size in divisors if self.peak_bytes(size) <= self.free_bytes)
        return max(fitting, default=None)

    def with_lora(self) -> Self:
        rank = self.options.lora or _FALLBACK_LORA_RANK
        return replace(self, options=evolve(self.options, lora=rank))

    def in_bfloat16(self) -> Self:
        return replace(self, hardware=replace(self.hardware, dtype="bfloat16"))

    def _alternatives(self) -> Iterator[tuple[str, Self]]:
        """Cheaper plans with the flags that give them, from the least change to the experiment."""
        flags, plan = [], self
        if not self.options.lora:
            flags.append(f"--lora {_FALLBACK_LORA_RANK}")
            plan = plan.with_lora()
            yield " ".join(flags), plan
        if self.hardware.dtype == "float32":
            flags.append("--dtype bfloat16")
            plan = plan.in_bfloat16()
            yield " ".join(flags), plan
        while (limit := plan.options.max_new_tokens // 2) >= _MIN_ADVISED_TOKENS:
            shorter = evolve(plan.options, max_new_tokens=limit, overlong_buffer=0)
            plan = replace(plan, options=shorter)
            yield " ".join([*flags, f"--max-new-tokens {limit}"]), plan

    def require_fit(self) -> RuntimeOptions:
        """The runtime options with a micro-batch that fits. Raises `InputError` if none does."""
        job = f"Training {self.model_name}"
        bytes_per_weight = FLOAT32
        if self.options.lora:
            job += " with LoRA"
            bytes_per_weight = self.shape.size(self.hardware.dtype)
        if not self.micro_batch:
            remedies = [flags for flags, plan in self._alternatives() if plan.micro_batch][:1]
            raise not_enough_memory(job, self.peak_bytes(1), self.free_bytes, self.device, remedies)
        if not self._on_cpu:
            needed, free = self.shape.weights * bytes_per_weight, available_memory("cpu")
            if needed > free:
                job += " loads it on the CPU first, which"
                raise not_enough_memory(job, needed, free, "cpu", [])
        return evolve(self.runtime, micro_batch=self.micro_batch)
