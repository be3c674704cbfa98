"""Run a user's verifier in a process of its own, so that its hangs and crashes can be counted."""

import hashlib
import importlib.machinery
import json
import queue
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from rlaudit.errors import InputError
from rlaudit.verifiers.conventions import Call

DEFAULT_TIMEOUT = 10.0
_LOAD_SECONDS = 180
_HUNG = "hung"


class Outcome(NamedTuple):
    score: float | None = None
    error: str | None = None

    @property
    def hung(self) -> bool:
        return self.error == _HUNG


def _source_of(home: str) -> Path | None:
    if home.endswith(".py"):
        return Path(home)
    search: list[str] | None = [str(Path.cwd()), *sys.path]
    spec = None
    for name in home.split("."):  # found without importing, which would run it
        spec = importlib.machinery.PathFinder.find_spec(name, search) if search else None
        search = spec and spec.submodule_search_locations
    return Path(spec.origin) if spec and spec.origin else None


def fingerprint(spec: str) -> str:
    """Changes when the verifier's file does. Fails early if the verifier cannot be loaded."""
    with Verifier(spec):
        source = _source_of(spec.rpartition(":")[0])
    return spec + (hashlib.sha256(source.read_bytes()).hexdigest() if source else "")


def _relay(lines: Iterable[str], replies: "queue.SimpleQueue[str]") -> None:
    for line in lines:
        replies.put(line)
    replies.put(json.dumps({"error": "its process died"}))


class Verifier:
    def __init__(self, spec: str, timeout: float = DEFAULT_TIMEOUT) -> None:
        if not all(spec.rpartition(":")):
            raise InputError(
                f"Name the verifier as module:function or file.py:function, not {spec!r}."
            )
        self.spec, self.timeout = spec, timeout
        self.process: subprocess.Popen[str] | None = None

    def __enter__(self) -> Self:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "rlaudit.verifiers.child", self.spec],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.replies: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(
            target=_relay, args=(self.process.stdout, self.replies), daemon=True
        ).start()
        if error := self._reply(_LOAD_SECONDS).error:
            self.__exit__()
            raise InputError(f"Cannot load the verifier {self.spec}: {error}")
        return self

    def __exit__(self, *_: object) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            with suppress(OSError):
                assert self.process.stdin
                self.process.stdin.close()
        self.process = None

    def _reply(self, seconds: float) -> Outcome:
        try:
            outcome = Outcome(**json.loads(self.replies.get(timeout=seconds)))
        except queue.Empty:
            outcome = Outcome(error=_HUNG)
        if outcome.hung or outcome.error == "its process died":
            self.__exit__()
        return outcome

    def score(self, call: Call, in_thread: bool = False) -> Outcome:
        if self.process is None:
            self.__enter__()
        assert self.process and self.process.stdin
        with suppress(BrokenPipeError):  # the relay reports a dead process
            print(json.dumps([*call, in_thread]), file=self.process.stdin, flush=True)
        return self._reply(self.timeout)
