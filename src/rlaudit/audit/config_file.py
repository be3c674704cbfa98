"""An audit's options from a TOML file. The keys and their types are those of the configs."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import attrs
import msgspec

from rlaudit.audit.parts import part_named
from rlaudit.core.config import PYTHON_ONLY, Config, Metavar, as_list, marks_of
from rlaudit.core.errors import InputError

_NOT_IN_A_FILE = ("config", "dry_run")


def normalise_keys(table: dict[str, Any]) -> dict[str, Any]:
    """A key may be in any letter case, and have dashes as on the command line."""
    return {key.lower().replace("-", "_"): value for key, value in table.items()}


def _accepted_type(option: "attrs.Attribute[Any]") -> Any:
    declared = get_args(option.type)[0] if get_origin(option.type) is Annotated else option.type
    if declared is Path:
        return str
    converter: object = option.converter
    if converter is as_list:
        return str | list[str]
    if list[str] in (declared, *get_args(declared)):  # of NAME=VALUE, which a table can also give
        return str | list[str] | dict[str, str]
    return declared


def check_type(option: "attrs.Attribute[Any]", value: Any, where: str) -> Any:
    """`where` names the option in the error."""
    try:
        return msgspec.convert(value, _accepted_type(option))
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: {error}.") from None


def _resolve_path(folder: Path, value: Any, *, is_output: bool) -> Any:
    """A path starts from the file's folder. A Hub id, a benchmark's name or a URL is kept."""
    if isinstance(value, list):
        return [_resolve_path(folder, entry, is_output=is_output) for entry in value]
    if "://" in value or not value.strip():
        return value
    path = folder / Path(value).expanduser()
    is_relative_glob = "*" in value and not Path(value).is_absolute()
    return str(path) if is_output or is_relative_glob or path.exists() else value


def _check_part_tables(tables: dict[str, dict[str, Any]], path: Path) -> None:
    for name, table in normalise_keys(tables).items():
        for key, value in normalise_keys(table).items():
            try:
                option = part_named(name).own_option(key)
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
            check_type(option, value, f"{path}, key options.{name}.{key}")


def read_config_file(path: Path, config_type: type[Config]) -> dict[str, Any]:
    """The file's options, as keywords for `config_type`."""
    try:
        table = normalise_keys(tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as TOML: {error}") from None
    options, keywords = attrs.fields_dict(config_type), {}
    for key, value in table.items():
        option = options.get(key)
        if option is None or key in _NOT_IN_A_FILE or PYTHON_ONLY in marks_of(option):
            raise InputError(f"{path}: An audit has no option {key!r} that a file can give.")
        keywords[key] = check_type(option, value, f"{path}, key {key}")
        if any(isinstance(mark, Metavar) and mark.is_path for mark in marks_of(option)):
            keywords[key] = _resolve_path(path.parent, value, is_output=key == "out")
    _check_part_tables(keywords.get("options", {}), path)
    return keywords
