import polars as pl
import pytest

import rlaudit


@pytest.fixture
def audit(tmp_path):
    """The whole command: gives the named columns of rollouts.parquet, and the result."""

    def run(path, columns="step gold verdict reward", **options):
        run.result = rlaudit.logs(path, out=tmp_path / "out", workers=1, **options)
        return pl.read_parquet(tmp_path / "out/rollouts.parquet").select(columns.split()).rows()

    return run
