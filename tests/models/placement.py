"""A pretend GPU: the arithmetic is the CPU's, and CUDA's rules of placement are enforced."""

from contextlib import contextmanager

import pytest
import torch
from torch.overrides import TorchFunctionMode

from rlaudit.lm import session
from rlaudit.lm.load import weights

GPU = torch.device("cuda", 0)
_ACROSS_DEVICES = {"copy_", "expand_as", "view_as", "reshape_as", "backward", "grad"}
_ACROSS_DEVICES |= {"_has_compatible_shallow_copy_type"}
_HOST_ONLY = {"numpy", "__array__", "to_mkldnn", "_linear_pointwise", "_reorder_linear_weight"}
_FREE = 8 << 30


class Misplaced(BaseException):
    """No `except RuntimeError` that tries another way is to hide it."""


def _tensors(value):
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)


def _on_gpu(tensor):
    """The mark is on the storage, so views and parameters share it."""
    return not tensor.is_mkldnn and hasattr(tensor.untyped_storage(), "is_on_gpu")


def _marked(value):
    for tensor in _tensors(value):
        tensor.untyped_storage().is_on_gpu = True
    return value


def _is_gpu(device):
    return isinstance(device, int) or str(device).startswith("cuda")


def _moved(tensor, to_gpu, dtype=None):
    copy = tensor.to(dtype or tensor.dtype, copy=to_gpu != _on_gpu(tensor))
    return _marked(copy) if to_gpu else copy


def _to(tensor, *targets, device=None, dtype=None, **_):
    to_gpu = _on_gpu(tensor) if device is None else _is_gpu(device)
    for target in targets:
        if isinstance(target, torch.Tensor):
            to_gpu, dtype = _on_gpu(target), target.dtype
        elif isinstance(target, torch.dtype):
            dtype = target
        elif target is not None and not isinstance(target, bool):
            to_gpu = _is_gpu(target)
    return _moved(tensor, to_gpu, dtype)


def _check_indexing(tensor, index, value=None):
    indices = [tensor_index for tensor_index in _tensors(index) if tensor_index.ndim]
    if not _on_gpu(tensor) and any(map(_on_gpu, indices)):
        raise Misplaced("A CPU tensor is indexed from the GPU.")
    # A slice is copied into, from anywhere. Scattering needs its values on the device.
    scatters = indices or isinstance(index, list)
    if scatters and any(x.ndim and _on_gpu(x) != _on_gpu(tensor) for x in _tensors(value)):
        raise Misplaced("Values are scattered from another device.")


class PlacementRules(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls_on_gpu, self.is_paused = 0, False

    def _attribute(self, function, tensor):
        name, result = function.__self__.__name__, function(tensor)
        if name in ("device", "is_cuda", "is_cpu", "grad") and _on_gpu(tensor):
            return {"device": GPU, "is_cuda": True, "is_cpu": False}.get(name, _marked(result))
        return result

    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = getattr(function, "__name__", ""), options or {}
        if self.is_paused or name in ("__set__", "_parse_to"):
            return function(*arguments, **options)
        if name == "__get__":
            return self._attribute(function, *arguments)
        if name in ("to", "type_as"):
            return _to(*arguments, **options)
        if name in ("cpu", "cuda"):
            return _moved(arguments[0], name == "cuda")
        inputs = list(_tensors([arguments, options]))
        on_gpu = any(map(_on_gpu, inputs))
        if options.get("device") is not None:
            on_gpu = _is_gpu(options["device"])
            options = options | {"device": "cpu"} if on_gpu else options
            if name == "as_tensor" and inputs:
                return _moved(inputs[0], on_gpu, options.get("dtype"))
        elif name in ("__getitem__", "__setitem__"):
            _check_indexing(*arguments)
            on_gpu = _on_gpu(arguments[0])
        elif on_gpu and name not in _ACROSS_DEVICES:
            is_in_place = name.endswith("_") and not name.endswith("__") and len(inputs) > 1
            if any(not _on_gpu(x) and (x.ndim or (is_in_place and x is inputs[0])) for x in inputs):
                raise Misplaced(f"{name} is given tensors on the CPU and on the GPU.")
        if on_gpu and (name in _HOST_ONLY or options.get("generator") is not None):
            raise Misplaced(f"{name} needs the CPU, and is given the GPU.")
        result = function(*arguments, **options)
        self.calls_on_gpu += on_gpu
        if name == "grad":  # each lies where its input does
            _marked(
                [x for x, at in zip(result, _tensors(arguments[1]), strict=True) if _on_gpu(at)]
            )
        return _marked(result) if on_gpu and name not in _ACROSS_DEVICES else result


@contextmanager
def pretend_gpu():
    """Inside, a command that is given device="cuda" runs under the rules."""
    rules = PlacementRules()

    def load(checkpoint, hardware):
        with pytest.MonkeyPatch.context() as patch:  # the loader would want a real GPU
            patch.setattr(rules, "is_paused", True)
            model = weights.load_weights(checkpoint, weights.Hardware("cpu", hardware.dtype))
            for tensor in (*model.parameters(), *model.buffers()):
                tensor.data = _moved(tensor.data, hardware.device != "cpu")
        return model

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(session, "load_weights", load)
        patch.setattr(torch.cuda, "mem_get_info", lambda _: (_FREE, _FREE))
        patch.setattr(torch.cuda, "memory_reserved", lambda _: 0)
        patch.setattr(torch.cuda, "memory_allocated", lambda _: 0)
        patch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
        with rules:
            yield rules
