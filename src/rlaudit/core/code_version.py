"""The code behind a piece of work: the modules that it imports, directly or not."""

import ast
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^ *(?:from|import) (rlaudit[\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)
# These carry work about or word it, and cannot change what it comes to.
_PLUMBING = re.compile(
    r"rlaudit(\.core\.(code_version|config|errors|findings|options|output|parallel|result"
    r"|secrets.*|store))?"
)


@cache
def _source(module: str) -> str | None:
    file = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return file.read_text("utf-8") if file.is_file() else None


@cache
def _imported_by(module: str) -> list[str]:
    found = []
    for package, names in _IMPORT.findall(_source(module) or ""):
        found.append(package)
        if _source(package) is None:  # what is imported from a package may be a module
            found += [f"{package}.{name}" for name in re.findall(r"\w+", names)]
    return found


def sources_behind(modules: Iterable[str]) -> dict[str, str]:
    """The source of these modules and of all of rlaudit that they import, by name."""
    found: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in found and not _PLUMBING.fullmatch(module) and (text := _source(module)):
            found[module] = text
            waiting += _imported_by(module)
    return found


def _is_message(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or (
        isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value
    )


def _without_prose(source: str) -> str:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                statement
                for statement in node.body
                if not (
                    isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
                )
            ]
        elif isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
            node.exc.args = [argument for argument in node.exc.args if not _is_message(argument)]
    return ast.dump(tree)


def is_same_code(before: dict[str, str], now: dict[str, str]) -> bool:
    """Comments, docstrings, layout and the wording of errors may differ."""
    try:
        return before.keys() == now.keys() and all(
            before[name] == text or _without_prose(before[name]) == _without_prose(text)
            for name, text in now.items()
        )
    except SyntaxError:  # written for a newer Python
        return False
