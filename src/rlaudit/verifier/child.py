"""The process in which a user's verifier runs: one JSON request a line in, one reply a line out."""

import asyncio
import inspect
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TextIO

from rlaudit.core.errors import InputError
from rlaudit.core.secrets.text import redact_exception
from rlaudit.verifier.conventions import Convention, VerifierCall, conventions_of, score_in
from rlaudit.verifier.loading import load, loaded_code_digest

ChildReply = dict[str, Any]

_MAX_ERROR_CHARS = 400  # a round number that keeps a finding readable
_RACE_SWITCH_SECONDS = 1e-5  # threads take turns this often, so that a race shows in few calls
# Right in every common format. The convention under which this scores best is used.
_PROBE = VerifierCall(
    "<think>\nAdd.\n</think>\n<answer>\\boxed{2}</answer>\nAnswer: 2\n#### 2", "2", "1+1?"
)


def _error_reply(error: BaseException) -> ChildReply:
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    # Redacted in this process: only it knows the keys that the verifier loaded from a .env file.
    text = " ".join(redact_exception(text).split()).encode(errors="replace").decode()
    return {"error": text if len(text) <= _MAX_ERROR_CHARS else text[:_MAX_ERROR_CHARS] + "…"}


class _Caller:
    """Any exception from the verifier counts as its crash, `SystemExit` included."""

    def __init__(self, conventions: list[Convention]) -> None:
        self.conventions = conventions
        self.loop = asyncio.new_event_loop()  # one for all calls: locks and sessions bind to it

    def convention(self) -> Convention:
        if len(self.conventions) > 1:
            self.conventions = [max(self.conventions, key=self._probe)]
        return self.conventions[0]

    def _probe(self, convention: Convention) -> tuple[bool, float]:
        reply = self.score(_PROBE, convention)
        return "error" not in reply, reply.get("score") or 0

    @staticmethod
    def _start(call: VerifierCall, convention: Convention) -> Any:
        """The reply, or what must be awaited for it."""
        try:
            result = convention.invoke(call)
            return result if inspect.isawaitable(result) else {"score": score_in(result)}
        except BaseException as error:
            return _error_reply(error)

    def _finish(self, started: list[Any]) -> list[ChildReply]:
        async def reply(result: Any) -> ChildReply:
            try:
                return result if isinstance(result, dict) else {"score": score_in(await result)}
            except BaseException as error:
                return _error_reply(error)

        async def replies() -> list[ChildReply]:
            return await asyncio.gather(*map(reply, started))

        if all(isinstance(result, dict) for result in started):
            return started
        return self.loop.run_until_complete(replies())

    def score(self, call: VerifierCall, convention: Convention | None = None) -> ChildReply:
        return self._finish([self._start(call, convention or self.convention())])[0]

    def score_in_threads(self, calls: list[VerifierCall]) -> list[ChildReply]:
        """All at once: functions in a pool, and coroutines on a loop off the main thread."""
        convention, barrier = self.convention(), threading.Barrier(len(calls))

        def start(call: VerifierCall) -> Any:
            barrier.wait()
            return self._start(call, convention)

        default_interval = sys.getswitchinterval()
        sys.setswitchinterval(_RACE_SWITCH_SECONDS)
        try:
            with ThreadPoolExecutor(len(calls)) as pool:
                return pool.submit(self._finish, list(pool.map(start, calls))).result()
        finally:
            sys.setswitchinterval(default_interval)

    def handle(self, request: str, content: Any) -> ChildReply:
        if request == "score":
            return self.score(VerifierCall(*content))
        if request == "threads":
            return {"replies": self.score_in_threads([VerifierCall(*call) for call in content])}
        if request == "convention":
            return {"text": self.convention().description}
        return {"text": loaded_code_digest()}


def _reserve_stream(descriptor: int, mode: str) -> TextIO:
    """Reserves a standard stream for the protocol. The verifier's own I/O goes to /dev/null."""
    stream: Any = os.fdopen(os.dup(descriptor), mode)
    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    return stream  # type: ignore[no-any-return]


def serve(spec: str, search_path: list[str]) -> None:
    requests, replies = _reserve_stream(0, "r"), _reserve_stream(1, "w")
    sys.path += [folder for folder in search_path if folder not in sys.path]
    sys.argv = [spec]
    try:
        caller = _Caller(conventions_of(load(spec)))
    except BaseException as error:
        print(json.dumps(_error_reply(error)), file=replies, flush=True)
        return
    print("{}", file=replies, flush=True)
    for line in requests:
        print(json.dumps(caller.handle(*json.loads(line))), file=replies, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2:])
