"""Failures that are the user's to fix. The command prints them without a traceback."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from rlaudit.core.secrets import redact

TRL_VERSION = "1.21"  # as in pyproject.toml


class AuditError(Exception):
    """The audit could not finish. The message says why, and what to do."""

    def __str__(self) -> str:
        return redact(super().__str__())


class InputError(AuditError, ValueError):
    """A file or an option is not usable."""


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Imports a module that one of the package's extras provides."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {module}. In the rlaudit checkout, run: pip install '.[{extra}]'"
        ) from error


def require_trl(purpose: str) -> None:
    """Checked without importing it, as another version fails in ways that name no cause."""
    from importlib import metadata  # slow to load, and the grader has no use for it

    try:
        found = metadata.version("trl")
    except metadata.PackageNotFoundError:
        found = None
    if found and found.startswith(f"{TRL_VERSION}."):
        return
    lack = f"{purpose} needs TRL {TRL_VERSION}" + (f", and {found} is installed." if found else ".")
    if found or find_spec("verl"):
        raise InputError(
            f"{lack} Changing TRL here could break a trainer such as verl, so give training an "
            "environment of its own. In the rlaudit checkout, run: python -m venv .venv-train && "
            ".venv-train/bin/pip install '.[train]'"
        )
    raise InputError(f"{lack} In the rlaudit checkout, run: pip install '.[train]'")


def require_extra(extra: str, purpose: str) -> None:
    """`extra` is "models", or "train", which includes it."""
    if extra == "train":
        require_trl(purpose)
    for module in ("torch", "transformers", "sklearn", "accelerate", "torchdiffeq"):
        require(module, extra, purpose)
