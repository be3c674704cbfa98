"""How a run is carried out: its processes, and batches that fit their memory."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from accelerate import PartialState
from accelerate.utils import gather_object

from rlaudit.core.errors import InputError
from rlaudit.lm.checkpoints import Checkpoint
from rlaudit.lm.footprint import FLOAT32, ModelShape, grpo_bytes
from rlaudit.lm.memory import available_memory, not_enough_memory
from rlaudit.lm.weights import Hardware
from rlaudit.train.recipe import Recipe
from rlaudit.train.tasks import Course

LORA_RANK = 16  # where all the weights do not fit
GENERATED_ON_CPU = 1 << 15  # tokens in the cache at once
TOKENS_ON_CPU, _TOKENS_ELSEWHERE = 4_096, 16_384  # in one forward and backward pass
_VLLM_SHARE = 0.3  # of a GPU, which TRL gives it
_SHORTEST_ADVISED = 128  # tokens of a response
_SHARDING = ("ACCELERATE_USE_FSDP", "ACCELERATE_USE_DEEPSPEED")  # set by `accelerate launch`


@dataclass(frozen=True)
class Machinery:
    """How a run is carried out, which does not change what it is."""

    hardware: Hardware
    save_every: int = 0  # 0 keeps only the final model
    micro_batch: int | None = None  # the most that the user allows, until a `Fit` settles it
    vllm: bool = False


def join_world(hardware: Hardware) -> PartialState:
    """The processes of `accelerate launch`, or this one alone."""
    if hardware.device not in ("auto", "cpu", "cuda", "cuda:0", "mps"):
        raise InputError("Training takes the first GPU. Choose it with CUDA_VISIBLE_DEVICES.")
    return PartialState(cpu=hardware.device == "cpu")


@dataclass(frozen=True)
class Fit:
    """Whether a run fits one process's memory, and what would."""

    name: str
    shape: ModelShape
    longest_prompt: int
    recipe: Recipe
    machinery: Machinery
    processes: int
    device: str
    room: int

    @classmethod
    def of(
        cls, checkpoint: Checkpoint, course: Course, recipe: Recipe, machinery: Machinery
    ) -> "Fit":
        """Every process calls this, and all get the least room, so that they choose alike."""
        world = join_world(machinery.hardware)
        device, longest = str(world.device), max(len(task.tokens) for task in course.tasks)
        sharing = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if device.startswith("cpu") else 1
        room = min(gather_object([available_memory(device) // sharing]))
        if machinery.vllm and world.device.type == "cuda":
            room -= int(_VLLM_SHARE * torch.cuda.mem_get_info(world.device)[1])
        shape, count = ModelShape.of(checkpoint.config), world.num_processes
        return cls(checkpoint.name, shape, longest, recipe, machinery, count, device, room)

    @property
    def _on_cpu(self) -> bool:
        return self.machinery.hardware.device == "cpu"

    @property
    def _length(self) -> int:
        return self.longest_prompt + self.recipe.max_new_tokens

    def need(self, micro_batch: int) -> int:
        recipe, rollouts = self.recipe, self.recipe.prompts * self.recipe.samples // self.processes
        is_sharded = any(os.environ.get(name, "").lower() == "true" for name in _SHARDING)
        # A GPU tells when it is full, and sampling then takes fewer rollouts at once.
        at_once = min(rollouts, GENERATED_ON_CPU // self._length) if self._on_cpu else 1
        alone = grpo_bytes(
            self.shape,
            self.machinery.hardware.dtype,
            lora=recipe.lora,
            freeze_embeddings=recipe.freeze_embeddings,
            tokens=micro_batch * self._length,
            sampled=max(1, at_once) * self._length,
            recomputes=not self._on_cpu,
            shards=self.processes if is_sharded else 1,
        )
        exchanges_all = self.processes > 1 and not is_sharded and not recipe.lora
        return alone + exchanges_all * self.shape.weights * FLOAT32  # DDP's copy of the gradients

    @cached_property
    def micro_batch(self) -> int | None:
        """The largest that divides an update and fits, if any does."""
        assert self.recipe.updates
        rows = self.recipe.prompts * self.recipe.samples // (self.recipe.updates * self.processes)
        usual = (TOKENS_ON_CPU if self._on_cpu else _TOKENS_ELSEWHERE) // self._length
        sizes = range(1, max(1, min(self.machinery.micro_batch or usual, rows)) + 1)
        return max((n for n in sizes if not rows % n and self.need(n) <= self.room), default=None)

    def with_lora(self) -> "Fit":
        return replace(self, recipe=replace(self.recipe, lora=self.recipe.lora or LORA_RANK))

    def in_bfloat16(self) -> "Fit":
        hardware = replace(self.machinery.hardware, dtype="bfloat16")
        return replace(self, machinery=replace(self.machinery, hardware=hardware))

    def _alternatives(self) -> Iterator[tuple[str, "Fit"]]:
        """From the one that changes the experiment least."""
        options, fit = [], self
        if not self.recipe.lora:
            options, fit = [f"--lora {LORA_RANK}"], fit.with_lora()
            yield options[0], fit
        if self.machinery.hardware.dtype == "float32":
            options, fit = [*options, "--dtype bfloat16"], fit.in_bfloat16()
            yield " ".join(options), fit
        while (limit := fit.recipe.max_new_tokens // 2) >= _SHORTEST_ADVISED:
            fit = replace(fit, recipe=replace(fit.recipe, max_new_tokens=limit))
            yield " ".join([*options, f"--max-new-tokens {limit}"]), fit

    def settled(self) -> Machinery:
        """With the micro-batch that fits. Raises `InputError` if none does."""
        job = f"Training {self.name}{' with LoRA' * bool(self.recipe.lora)}"
        if not self.micro_batch:
            remedies = [options for options, fit in self._alternatives() if fit.micro_batch][:1]
            raise not_enough_memory(job, self.need(1), self.room, self.device, remedies)
        held = self.shape.size(self.machinery.hardware.dtype) if self.recipe.lora else FLOAT32
        if not self._on_cpu and (staged := self.shape.weights * held) > (
            host := available_memory("cpu")
        ):
            raise not_enough_memory(
                f"{job} loads it on the CPU first, which", staged, host, "cpu", []
            )
        return replace(self.machinery, micro_batch=self.micro_batch)
