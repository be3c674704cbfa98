"""Failures to choose a log's fields."""

from rlaudit.core.errors import InputError
from rlaudit.logs.reading.omissions import Omission, OmissionCause


class FieldError(InputError):
    def __init__(self, path: str, cause: OmissionCause, details: str) -> None:
        self.omission = Omission(cause, details)
        super().__init__(self.omission.message(path))


class NoRollouts(FieldError):
    """The file holds something other than rollouts. Inside a folder that is no error."""
