"""Learn whether an RLVR result can be trusted."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rlaudit.audit.run import audit
    from rlaudit.calibrate.run import calibrate
    from rlaudit.circuit.run import circuit
    from rlaudit.contamination.run import model
    from rlaudit.core.errors import AuditError, InputError
    from rlaudit.export.run import export, steered
    from rlaudit.formats.run import formats
    from rlaudit.grading.grade import Grade, grade
    from rlaudit.grading.verdicts import Verdict
    from rlaudit.logs.run import logs
    from rlaudit.overlap.run import overlap
    from rlaudit.plant.run import plant
    from rlaudit.probe.run import probe
    from rlaudit.studies.run import study
    from rlaudit.train.run import train
    from rlaudit.verifier.run import verifier

__version__ = "0.1.0"
__all__ = [
    "AuditError",
    "Grade",
    "InputError",
    "Verdict",
    "audit",
    "calibrate",
    "circuit",
    "export",
    "formats",
    "grade",
    "logs",
    "model",
    "overlap",
    "plant",
    "probe",
    "steered",
    "study",
    "train",
    "verifier",
]

# Loaded on first use, so that a reward worker imports the grader and nothing else.
_HOMES = {
    "grade": "grading.grade",
    "Grade": "grading.grade",
    "Verdict": "grading.grade",
    "logs": "logs.run",
    "verifier": "verifier.run",
    "model": "contamination.run",
    "plant": "plant.run",
    "formats": "formats.run",
    "circuit": "circuit.run",
    "export": "export.run",
    "steered": "export.run",
    "train": "train.run",
    "probe": "probe.run",
    "study": "studies.run",
    "overlap": "overlap.run",
    "calibrate": "calibrate.run",
    "audit": "audit.run",
    "AuditError": "core.errors",
    "InputError": "core.errors",
}
_NEED_MODELS = ("model", "plant", "formats", "circuit", "export", "steered")
_NEED_TRAINING = ("train", "probe", "study", "calibrate")


def __getattr__(name: str) -> Any:
    if name == "rewards":
        return import_module("rlaudit.rewards")
    if name not in _HOMES:
        raise AttributeError(f"module 'rlaudit' has no attribute {name!r}")
    if name in _NEED_MODELS + _NEED_TRAINING:
        from rlaudit.core.errors import require, require_trl

        extra = "train" if name in _NEED_TRAINING else "models"
        if extra == "train":
            require_trl(f"rlaudit {name}")
        for module in ("torch", "transformers", "sklearn", "accelerate", "torchdiffeq"):
            require(module, extra, f"rlaudit {name}")
    globals()[name] = getattr(import_module(f"rlaudit.{_HOMES[name]}"), name)
    return globals()[name]


class _Package(ModuleType):
    """Keeps `rlaudit.logs` the function, where Python would bind the subpackage of that name."""

    def __setattr__(self, name: str, value: object) -> None:
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
