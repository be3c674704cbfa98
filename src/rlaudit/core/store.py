"""The one store of finished work, so that a rerun does only what is missing.

Work is kept under a key made from its inputs and options. It goes stale when the code that made it
changes, and only then.
"""

import errno
import hashlib
import shutil
import sqlite3
import time
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from rlaudit.core.code_version import is_same_code, sources_behind
from rlaudit.core.secrets.files import redacted

Value = TypeVar("Value")

_DATABASE = "store.sqlite"
_MAKER = "made by"  # no digest has a space
_COMMIT_SECONDS = 2.0  # a crash loses no more work than this, and the disk is seldom waited for
_FASTEST_COMPRESSION = 1


def digest_of(*pieces: object) -> str:
    """A key, from values whose `repr` says all about them."""
    return hashlib.sha256(repr(pieces).encode()).hexdigest()[:32]


class Store:
    """A folder of one kind of work. Use it as a context manager, from one thread.

    `made_by` are the functions or classes that compute the work. It is discarded if their modules,
    anything of rlaudit's that those import, or the version of one of the `libraries` has changed.
    """

    def __init__(
        self, folder: Path, *made_by: Callable[..., Any], libraries: Collection[str] = ()
    ) -> None:
        self.folder = folder
        self._unsaved: dict[str, bytes] = {}
        self._saved_at = 0.0
        sources = sources_behind(maker.__module__ for maker in made_by)
        versions = {name: metadata.version(name) for name in libraries}
        with self._disk_errors():
            stored_sources, stored_versions = self._maker()
            if stored_versions != versions or not is_same_code(stored_sources, sources):
                shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(folder / _DATABASE)
            self._database.execute("CREATE TABLE IF NOT EXISTS work (key TEXT PRIMARY KEY, value)")
        if (stored_sources, stored_versions) != (sources, versions):
            maker = msgspec.msgpack.encode((sources, versions))
            self.put(_MAKER, zlib.compress(maker, _FASTEST_COMPRESSION))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with closing(self._database):
            self.commit()

    @contextmanager
    def _disk_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            is_full = error.sqlite_errorcode == sqlite3.SQLITE_FULL
            raise OSError(
                errno.ENOSPC if is_full else errno.EIO, f"{self.folder}: {error}"
            ) from error

    def _maker(self) -> tuple[dict[str, str], dict[str, str] | None]:
        """The sources and library versions behind the stored work. None, if there is no store."""
        if not (file := self.folder / _DATABASE).exists():
            return {}, None
        try:
            with closing(sqlite3.connect(file)) as database:
                row = database.execute("SELECT value FROM work WHERE key = ?", (_MAKER,)).fetchone()
        except sqlite3.Error as error:
            is_damaged = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            if error.sqlite_errorcode not in is_damaged:
                raise  # a lock or a failing disk is no reason to discard work
            return {}, None
        sources, versions = msgspec.msgpack.decode(zlib.decompress(row[0])) if row else ({}, None)
        return sources, versions

    def get(self, key: str) -> bytes | None:
        if key in self._unsaved:
            return self._unsaved[key]
        with self._disk_errors():
            row = self._database.execute("SELECT value FROM work WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def put(self, key: str, value: bytes) -> None:
        self._unsaved[key] = value
        if time.monotonic() > self._saved_at + _COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        """`put` does this every few seconds. Call it before a long wait."""
        with self._disk_errors(), self._database:
            self._database.executemany("REPLACE INTO work VALUES (?, ?)", self._unsaved.items())
        self._unsaved, self._saved_at = {}, time.monotonic()

    def load(self, key: str, kind: type[Value]) -> Value | None:
        stored = self.get(key)
        return None if stored is None else msgspec.json.decode(stored, type=kind)

    def save(self, key: str, value: object) -> None:
        """Like all that rlaudit writes, the value loses any secrets in it."""
        self.put(key, redacted(Path("value.json"), msgspec.json.encode(value)))

    def path(self, key: str, suffix: str = "") -> Path:
        """For work that is a file or a folder of its own. It goes stale with the rest."""
        return self.folder / f"{key}{suffix}"

    def keep_only(self, keys: Collection[str]) -> None:
        """Frees the space of work that the inputs no longer call for."""
        self.commit()
        kept = {*keys, _MAKER}
        with self._disk_errors(), self._database:
            stored = self._database.execute("SELECT key FROM work").fetchall()
            unwanted = [row for row in stored if row[0] not in kept]
            self._database.executemany("DELETE FROM work WHERE key = ?", unwanted)
        for file in self.folder.iterdir():
            if file.is_file() and file.name != _DATABASE and file.stem not in kept:
                file.unlink()
