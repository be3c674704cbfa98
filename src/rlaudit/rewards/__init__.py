"""Rewards for verl, TRL, OpenRLHF and slime, each in that trainer's calling convention."""

from importlib import import_module
from types import ModuleType

__all__ = ["openrlhf", "slime", "trl", "verl"]


def __getattr__(name: str) -> ModuleType:
    """Each plug-in is imported on first use, so that a trainer loads only its own."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
