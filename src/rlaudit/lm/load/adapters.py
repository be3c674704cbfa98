"""PEFT adapters, and how one is applied to a model without its update being rounded away."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from rlaudit.core.errors import InputError, require
from rlaudit.lm.load.model_files import ADAPTER_WEIGHTS, LazyTensors, find_file, open_tensors

ADAPTER_CONFIG = "adapter_config.json"


@dataclass(frozen=True)
class Adapter:
    source: str  # a folder or a Hub id
    subfolder: str
    config: dict[str, Any]

    @classmethod
    def find(cls, source: str, subfolder: str = "") -> "Adapter | None":
        file = find_file(source, Path(subfolder, ADAPTER_CONFIG).as_posix())
        if not file:
            return None
        config = json.loads(file.read_bytes())
        if config.get("lora_alpha") == 0:
            raise InputError(
                f"{Path(source, subfolder, ADAPTER_CONFIG)} has lora_alpha 0, which switches the "
                "adapter off. verl's merger writes that when it does not know the value. Set it "
                "to the run's actor_rollout_ref.model.lora_alpha."
            )
        if "num_virtual_tokens" in config or config.get("alora_invocation_tokens"):
            raise InputError(
                f"{source} is an adapter that cannot be merged into a model's weights."
            )
        return cls(source, subfolder, config)

    @cached_property
    def tensors(self) -> LazyTensors:
        files = tuple(Path(self.subfolder, file).as_posix() for file in ADAPTER_WEIGHTS)
        return open_tensors(self.source, files)

    @property
    def is_plain_lora(self) -> bool:
        """Whether it only adds low-rank products to linear layers, which `LoraLinear` can run."""
        variants = ("use_dora", "fan_in_fan_out", "target_parameters")
        return not any(map(self.config.get, variants)) and all(
            name.endswith(("lora_A.weight", "lora_B.weight"))
            and "lm_head" not in name  # `Unembedding` uses its matrix directly
            for name in self.tensors
        )

    @property
    def is_identity(self) -> bool:
        """An untrained LoRA changes nothing, since its B matrices start at zero."""
        up_matrices = (load for name, load in self.tensors.items() if "lora_B" in name)
        return self.is_plain_lora and not any(load().any() for load in up_matrices)


class LoraLinear(torch.nn.Linear):  # type: ignore[misc]
    """A half-precision linear layer with its LoRA update beside it.

    An RL update is smaller than the spacing of bfloat16, so rounding takes most of it away, both
    from merged weights and from a rounded output. `addmm` adds it before the output is rounded.
    """

    down: torch.Tensor
    up: torch.Tensor

    def __init__(self, base: torch.nn.Linear, down: torch.Tensor, up: torch.Tensor) -> None:
        super().__init__(base.in_features, base.out_features, device="meta")
        self.weight, self.bias = base.weight, base.bias
        down, up = down.to(base.weight), up.to(base.weight)
        if isinstance(base, LoraLinear):
            down, up = torch.cat([base.down, down]), torch.cat([base.up, up], 1)
        self.down, self.up = torch.nn.Parameter(down), torch.nn.Parameter(up)

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        rows = states.flatten(0, -2)
        output = torch.addmm(rows @ self.down.T @ self.up.T, rows, self.weight.T)
        output = output if self.bias is None else output + self.bias
        return output.unflatten(0, states.shape[:-1])

    def merged_weight(self) -> torch.Tensor:
        return torch.addmm(self.weight, self.up, self.down)


def apply_adapter(model: Any, adapter: Adapter) -> Any:
    """It is merged into a float32 model. A half-precision model needs a plain LoRA."""
    peft = require("peft", "models", f"The adapter {adapter.source}")
    config = peft.PeftConfig.from_pretrained(adapter.source, subfolder=adapter.subfolder or None)
    wrapped = peft.PeftModel(model, config)
    tensors = {name: load() for name, load in adapter.tensors.items()}
    expected = peft.get_peft_model_state_dict(wrapped, save_embedding_layers=False)
    unused = peft.set_peft_model_state_dict(wrapped, dict(tensors)).unexpected_keys
    # verl's merger names layers by their last part, which an untrained vision tower shares.
    missing = [name for name in expected.keys() - tensors.keys() if "vis" not in name]
    if unmatched := sorted([*unused, *missing]):  # PEFT only warns
        raise InputError(
            f"The adapter {adapter.source} does not match its base: {len(unmatched):,} weights "
            f"have no counterpart, such as {unmatched[0]}."
        )
    if model.dtype == torch.float32:
        return wrapped.merge_and_unload()
    for layer in [m for m in model.modules() if isinstance(m, peft.tuners.lora.LoraLayer)]:
        down, up = (part["default"].weight.detach() for part in (layer.lora_A, layer.lora_B))
        layer.base_layer = LoraLinear(layer.base_layer, down, up * layer.scaling["default"])
    return wrapped.unload()
