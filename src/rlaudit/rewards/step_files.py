"""A folder of rollouts, one file per step and process, in which nothing is ever overwritten."""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from rlaudit.core.output import write_lines

SUPERSEDED = ".superseded"  # hidden, so that `rlaudit logs` passes over it
_NAME = re.compile(r"(?:eval_(?:.*_)?)?step_(\d+)(?:_rank\d+)?(?:_part\d+)?\.jsonl")


def _unused(folder: Path, stem: str) -> Path:
    names = (f"{stem}_part{part}.jsonl" if part > 1 else f"{stem}.jsonl" for part in count(1))
    return next(folder / name for name in names if not (folder / name).exists())


def write_step(folder: Path, stem: str, records: list[dict[str, Any]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_lines(_unused(folder, stem), records)


def supersede(folder: Path, from_step: int) -> None:
    """Moves aside the files of steps that are about to be run again."""
    for path in sorted(folder.glob("*.jsonl")):
        name = _NAME.fullmatch(path.name)
        if name and int(name[1]) >= from_step:
            (folder / SUPERSEDED).mkdir(exist_ok=True)
            with suppress(FileNotFoundError):  # another machine that shares the folder was first
                path.rename(_unused(folder / SUPERSEDED, path.stem))
