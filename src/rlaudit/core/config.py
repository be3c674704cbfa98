"""A command's config: one class that gives its CLI, Python keywords, TOML keys and provenance.

An option is one attrs field with a docstring. Its annotation is what the command sees, and its
converter says what else a Python caller may pass. Groups of options are composed by inheritance.
"""

import functools
import inspect
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, NamedTuple, ParamSpec, TypeVar

import attrs

from rlaudit.core.errors import InputError


class Metavar(NamedTuple):
    """What `--help` calls an option's value. A path in a TOML file starts from that file."""

    name: str
    is_path: bool = False


# Marks an option that says where or how fast work is done, and cannot change a result.
UNRECORDED = "unrecorded"
# Marks an option, such as a callback, that only a Python caller can give.
PYTHON_ONLY = "python only"

FILE, PATH, MODEL = (Metavar(name, is_path=True) for name in ("FILE", "PATH", "MODEL"))
NAME, URL, FUNCTION = Metavar("NAME"), Metavar("URL"), Metavar("MODULE:FUNCTION")

PathLike = str | os.PathLike[str]
OneOrMore = PathLike | Iterable[PathLike] | None
OnProgress = Callable[[str, int, int], None]  # the stage, how much of it is done, and of how much
Validator = Callable[[Any, "attrs.Attribute[Any]", Any], None]

Group = TypeVar("Group", bound="Options")
Keywords = ParamSpec("Keywords")
Returned = TypeVar("Returned")


def as_text(value: PathLike) -> str:
    return os.fspath(value)


def as_optional_text(value: PathLike | None) -> str | None:
    return os.fspath(value) if value else None


def as_path(value: PathLike) -> Path:
    return Path(value)


def as_list(value: OneOrMore) -> list[str]:
    if isinstance(value, str | os.PathLike):
        return [os.fspath(value)]
    return [os.fspath(item) for item in value or ()]


def silently(stage: str, done: int, total: int) -> None:
    """Reports no progress."""


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def must_be(demand: str, holds: Callable[[Any], bool]) -> Validator:
    """Refuses a value with "--option must be `demand`". None, for a default, passes."""

    def validate(_: object, option: "attrs.Attribute[Any]", value: Any) -> None:
        if value is not None and not holds(value):
            raise InputError(f"{flag(option.name)} must be {demand}.")

    return validate


def at_least(lowest: int) -> Validator:
    return must_be(f"at least {lowest}", lambda value: value >= lowest)


def one_of(choices: Iterable[str]) -> Validator:
    choices = tuple(choices)
    return must_be(f"one of: {', '.join(choices)}", choices.__contains__)


def marks_of(option: "attrs.Attribute[Any]") -> tuple[object, ...]:
    return getattr(option.type, "__metadata__", ())


@attrs.frozen(kw_only=True, slots=False)
class Options:
    """A group of options."""

    def __attrs_post_init__(self) -> None:
        """Checks that involve several options. An override calls this first."""

    def recorded(self) -> dict[str, Any]:
        """The options that bear on the result: for `summary.json`, and for keys of stored work."""
        return {
            option.name: getattr(self, option.name)
            for option in attrs.fields(type(self))
            if not {UNRECORDED, PYTHON_ONLY}.intersection(marks_of(option))
        }

    def select(self, group: type[Group], **changes: Any) -> Group:
        """A `group` with those of these options that it also has."""
        shared = attrs.fields_dict(group).keys() & attrs.fields_dict(type(self)).keys()
        return group(**{name: getattr(self, name) for name in shared} | changes)


@attrs.frozen(kw_only=True, slots=False)
class Config(Options):
    """Output"""

    out: Annotated[Path, Metavar("DIR", is_path=True), UNRECORDED] = attrs.field(
        default=Path("rlaudit-out"), converter=as_path
    )
    """Folder for the report, the summary and the tables."""
    on_progress: Annotated[OnProgress, PYTHON_ONLY] = silently
    """Called with the stage, how much of it is done, and of how much."""

    @classmethod
    def from_call(cls: type[Group], *arguments: Any, **keywords: Any) -> Group:
        """Several paths may be given in a row, as on the command line."""
        first = next((option for option in attrs.fields(cls) if not option.kw_only), None)
        if first and first.converter is as_list and len(arguments) > 1:
            arguments = ([path for argument in arguments for path in as_list(argument)],)
        return cls(*arguments, **keywords)


ConfigType = TypeVar("ConfigType", bound=Config)


def command(
    config_type: Callable[Keywords, ConfigType],
) -> Callable[[Callable[[ConfigType], Returned]], Callable[Keywords, Returned]]:
    """Turns `run(config)` into a function of the config's keywords, for editors and mypy too."""

    def decorate(run: Callable[[ConfigType], Returned]) -> Callable[Keywords, Returned]:
        @functools.wraps(run, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
        def call(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Returned:
            return run(config_type.from_call(*arguments, **keywords))  # type: ignore[attr-defined]

        returned = inspect.signature(run).return_annotation
        signature = inspect.signature(config_type).replace(return_annotation=returned)
        call.__signature__ = signature  # type: ignore[attr-defined]
        return call

    return decorate
