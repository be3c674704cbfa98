"""Run a user's verifier in a process of its own, so that its hangs and crashes can be counted."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import weakref
from contextlib import suppress
from typing import IO, Any, NamedTuple, Self

from rlaudit.core.errors import InputError
from rlaudit.verifier.conventions import VerifierCall

DEFAULT_TIMEOUT = 10.0  # twice what Math-Verify allows itself
_LOAD_SECONDS = 180  # a round number, far more than slow imports take
_POLL_SECONDS = 0.2


class VerifierOutcome(NamedTuple):
    score: float | None = None
    error: str | None = None
    hung: bool = False


def _relay(stream: IO[str], lines: "queue.SimpleQueue[str]") -> None:
    with stream:
        for line in stream:
            lines.put(line)
    lines.put("")


class _ChildProcess:
    """A verifier's process. It and its own children are killed when this process ends."""

    def __init__(self, spec: str) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "rlaudit.verifier.child", spec, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )
        self.processes = [self.process]
        if os.name == "posix":
            # If we are killed, this pipe closes. A thread in the child could not act on that,
            # since a verifier that is stuck in arithmetic or a regular expression holds the GIL.
            watchdog = [
                "/bin/sh",
                "-c",
                f"read -r line; kill -KILL -{self.process.pid} 2>/dev/null",
            ]
            self.processes.append(
                subprocess.Popen(watchdog, stdin=subprocess.PIPE, text=True, start_new_session=True)
            )
        self.lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=_relay, args=(self.process.stdout, self.lines), daemon=True).start()
        self.stop = weakref.finalize(self, self._kill, self.processes)

    @staticmethod
    def _kill(processes: "list[subprocess.Popen[str]]") -> None:
        with suppress(OSError, AttributeError):  # it has ended, or there are no process groups
            os.killpg(processes[0].pid, signal.SIGKILL)
        for process in processes:
            process.kill()
            process.wait()
            with suppress(OSError):
                assert process.stdin
                process.stdin.close()

    def send(self, request: str, content: object) -> None:
        with suppress(OSError):  # `reply` reports a dead process
            print(json.dumps([request, content], default=str), file=self.process.stdin, flush=True)

    def reply(self, seconds: float) -> dict[str, Any]:
        """The next reply. If there is none, the process is stopped and the reply says why."""
        deadline, line = time.monotonic() + seconds, None
        while line is None:
            ended = self.process.poll() is not None  # its own children may hold the pipe open
            try:
                line = self.lines.get(timeout=min(_POLL_SECONDS, seconds))
            except queue.Empty:
                if not ended and time.monotonic() >= deadline:
                    self.stop()
                    return {"error": f"no reply in {seconds:.3g} s", "hung": True}
                line = "" if ended else None
        if line.endswith("\n"):
            reply: dict[str, Any] = json.loads(line)
            return reply
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        self.stop()
        return {"error": f"its process died with exit code {self.process.returncode}"}


def _default_timeout() -> float:
    text = os.environ.get("RLAUDIT_VERIFIER_TIMEOUT", str(DEFAULT_TIMEOUT))
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise InputError(f"RLAUDIT_VERIFIER_TIMEOUT must be a number of seconds, not {text!r}.")


class Verifier:
    """Starts on first use, and again after a hang or a death."""

    def __init__(self, spec: str, timeout: float | None = None) -> None:
        if not isinstance(spec, str) or not all(spec.rpartition(":")):
            raise InputError(
                f"Name the verifier as module:function or file.py:function, not {spec!r}."
            )
        self.spec, self.timeout = spec, timeout or _default_timeout()
        self._child: _ChildProcess | None = None

    def __enter__(self) -> Self:
        self._ensure_started()
        return self

    def __exit__(self, *_: object) -> None:
        if self._child:
            self._child.stop()

    def _ensure_started(self) -> _ChildProcess:
        if self._child is None or not self._child.stop.alive:
            self._child = _ChildProcess(self.spec)
            try:
                if error := self._child.reply(_LOAD_SECONDS).get("error"):
                    raise InputError(f"Cannot load the verifier {self.spec}: {error}")
            except BaseException:
                self._child.stop()
                raise
        return self._child

    def _request(self, request: str, content: object, seconds: float) -> dict[str, Any]:
        child = self._ensure_started()
        try:
            child.send(request, content)
            return child.reply(seconds)
        except BaseException:  # after Ctrl-C, a late reply would be mistaken for the next call's
            child.stop()
            raise

    def score(self, call: VerifierCall) -> VerifierOutcome:
        return VerifierOutcome(**self._request("score", call, self.timeout))

    def score_in_threads(self, calls: list[VerifierCall], seconds: float) -> list[VerifierOutcome]:
        """The calls all at once, each in a thread. If the process hangs or dies, they all do."""
        reply = self._request("threads", calls, seconds)
        replies = reply.get("replies") or [reply] * len(calls)
        return [VerifierOutcome(**fields) for fields in replies]

    def convention(self) -> str:
        """How it is called, in words."""
        return str(self._request("convention", None, self.timeout).get("text", "unknown"))

    def digest(self) -> str:
        return str(self._request("digest", None, _LOAD_SECONDS).get("text", ""))


def fingerprint(spec: str) -> str:
    """Changes when the verifier's code or timeout does. Fails early if it cannot be loaded."""
    with Verifier(spec) as verifier:
        return f"{spec} {verifier.timeout} {verifier.digest()}"
