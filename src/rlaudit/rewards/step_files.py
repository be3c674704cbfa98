"""A folder of rollouts, one file per step and process, in which nothing is ever overwritten."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlaudit.core.output import write_lines

SUPERSEDED = ".superseded"  # hidden, so that `rlaudit logs` skips it
_STEP_FILE = re.compile(r"(?:eval_(?:.*_)?)?step_(\d+)(?:_rank\d+)?(?:_part\d+)?\.jsonl")


def _unused_path(folder: Path, stem: str) -> Path:
    path, part = folder / f"{stem}.jsonl", 1
    while path.exists():
        part += 1
        path = folder / f"{stem}_part{part}.jsonl"
    return path


def write_step(folder: Path, stem: str, records: list[dict[str, Any]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_lines(_unused_path(folder, stem), records)


def supersede(folder: Path, from_step: int) -> None:
    """Moves aside the files of steps that are about to be run again."""
    for path in sorted(folder.glob("*.jsonl")):
        name = _STEP_FILE.fullmatch(path.name)
        if name and int(name[1]) >= from_step:
            (folder / SUPERSEDED).mkdir(exist_ok=True)
            with suppress(FileNotFoundError):  # another machine that shares the folder was first
                path.rename(_unused_path(folder / SUPERSEDED, path.stem))
