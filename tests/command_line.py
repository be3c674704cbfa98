"""Runs the `rlaudit` command in this process."""

import io
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from rlaudit.cli.main import main


class Finished(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr


def invoke(*words):
    exit_code = 0
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        try:
            main([str(word) for word in words])
        except SystemExit as stop:
            exit_code = stop.code or 0
    return Finished(exit_code, stdout.getvalue(), stderr.getvalue())
