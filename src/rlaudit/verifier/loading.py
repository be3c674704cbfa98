"""Find the function that a `module:function` or `file.py:function` spec names."""

import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from rlaudit.core.errors import InputError

_MAX_LISTED = 12


def math_verify(response: str, gold: str) -> bool:
    """Math-Verify with its defaults. Its `verify` takes parsed answers, not text."""
    library = importlib.import_module("math_verify")
    return bool(library.verify(library.parse(f"\\boxed{{{gold}}}"), library.parse(response)))


def _import_file(file: Path) -> ModuleType:
    if not file.is_file():
        raise InputError(f"there is no file {file}.")
    sys.path.insert(0, str(file.parent))
    # Under its own name if that is free, so that the verifier's own process pools can import it.
    name = "user_verifier" if file.stem in sys.modules else file.stem
    module_spec = importlib.util.spec_from_file_location(name, file)
    assert module_spec and module_spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(module_spec)
    module_spec.loader.exec_module(module)
    return module


def load(spec: str) -> Callable[..., Any]:
    location, _, name = spec.rpartition(":")
    sys.path.insert(0, str(Path.cwd()))
    target: Any
    if location.endswith(".py"):
        target = _import_file(Path(location).expanduser().absolute())
    else:
        target = importlib.import_module(location)
    if spec == "math_verify:verify":
        return math_verify
    for attribute in name.split("."):
        if not hasattr(target, attribute):
            public = [
                key for key in dir(target) if key[0] != "_" and callable(getattr(target, key))
            ]
            listed = ", ".join(public[:_MAX_LISTED]) or "none"
            raise InputError(f"{location} has no {attribute!r}. Its functions are: {listed}.")
        target = getattr(target, attribute)
    if not callable(target) or isinstance(target, type):
        raise InputError(f"{name} is not a function.")
    function: Callable[..., Any] = target
    return function


def loaded_code_digest() -> str:
    """Covers the helpers and libraries that a verifier has imported, as well as its own file."""
    digest = hashlib.sha256()
    for name, module in sorted(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        is_stdlib = name.partition(".")[0] in sys.stdlib_module_names
        if (
            isinstance(file, str)
            and not is_stdlib
            and file.endswith(".py")
            and Path(file).is_file()
        ):
            digest.update(Path(file).read_bytes())
    return digest.hexdigest()
