"""A user's own grader, which takes the place of ours for some tasks or for all."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Protocol

from rlaudit.core.errors import InputError
from rlaudit.grading.verdicts import Verdict
from rlaudit.logs.firmness import Firmness
from rlaudit.logs.regrading import REFERENCE, REFERENCE_FAILED
from rlaudit.verifier.conventions import VerifierCall, conventions_of, score_in
from rlaudit.verifier.isolation import Verifier, VerifierOutcome, fingerprint

EVERY_TASK = "*"
_VERDICTS = {1.0: Verdict.CORRECT, 0.0: Verdict.WRONG, None: Verdict.UNDECIDED}


class ReferenceGrader(Protocol):
    def __call__(self, response: str, gold: Any, question: str) -> bool | None:
        """Whether the response is right, or None if that cannot be told. `gold` is as logged."""


Grader = str | ReferenceGrader  # MODULE:FUNCTION, or the function
References = Grader | list[str] | Mapping[str, Grader] | None


def names_task(pattern: str, task: str | None) -> bool:
    return pattern == task or fnmatchcase(task or "", pattern)


@lru_cache(maxsize=16)
def running(spec: str, version: str | None) -> Verifier:
    """Kept between shards, since loading one can take seconds."""
    return Verifier(spec)


@dataclass(frozen=True)
class Reference:
    task: str  # a name, or a pattern with *
    grader: Grader
    version: str  # stored verdicts are reused while this stays the same

    @property
    def name(self) -> str:
        grader = self.grader
        name = grader if isinstance(grader, str) else getattr(grader, "__name__", "function")
        return name if self.task == EVERY_TASK else f"{self.task}={name}"

    def _outcome(self, call: VerifierCall) -> VerifierOutcome:
        if isinstance(self.grader, str):
            return running(self.grader, self.version).score(call)
        convention = conventions_of(self.grader)[0]
        try:
            return VerifierOutcome(score_in(convention.invoke(call)))
        except Exception as error:  # as a crash in a process of its own would be
            return VerifierOutcome(error=f"{type(error).__name__}: {error}"[:400])

    def facts(self, call: VerifierCall) -> dict[str, Any]:
        """Its verdict, in place of ours and of all that we drew from ours."""
        score, error, _ = self._outcome(call)
        if score not in _VERDICTS:
            score, error = None, f"it returned {score:g}, not True, False or None"
        verdict = _VERDICTS[score]
        return {
            "verdict": verdict,
            "first_verdict": verdict,
            "reason": REFERENCE_FAILED if error else REFERENCE,
            "reference_error": error,
            "unchecked": None,
            "firmness": Firmness.FIRM,
            "is_program": False,
            "text_gold": False,
            "moment": "none",
            "stated": [],
            **dict.fromkeys(("cue", "reasoning_fault", "after_settled")),
            **dict.fromkeys(("reasoning_checked", "hedged", "rounded", "gold_in_run_on"), False),
        }


def references_of(given: References) -> tuple[Reference, ...]:
    """From `[TASK=]MODULE:FUNCTION`s, a function, or a mapping by task. The closest comes first."""
    graders: dict[str, Grader] = {}
    if isinstance(given, Mapping):
        graders = dict(given)
    elif callable(given):
        graders = {EVERY_TASK: given}
    else:
        for text in [given] if isinstance(given, str) else given or []:
            task, spec = text.split("=", 1) if "=" in text else (EVERY_TASK, text)
            if graders.setdefault(task.strip(), spec.strip()) != spec.strip():
                raise InputError(f"--reference names two graders for {task!r}.")
    found = [
        # A function's code cannot be hashed with all that it calls, so nothing of it is reused.
        Reference(task, grader, uuid.uuid4().hex if callable(grader) else fingerprint(grader))
        for task, grader in graders.items()
    ]
    return tuple(sorted(found, key=lambda one: ("*" in one.task, one.task == EVERY_TASK)))
