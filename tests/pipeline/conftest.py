import pytest
from runs import results, write_run

import rlaudit


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run")


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """One file of a dozen shards, and the results of auditing it in one process."""
    folder = tmp_path_factory.mktemp("large")
    run = write_run(folder / "run", steps=[1], problems=2_500, padding=150)
    rlaudit.logs(run, out=folder / "out", workers=1)
    return run, results(folder / "out")
