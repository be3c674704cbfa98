import pytest

import rlaudit


def test_a_users_table_that_joins_the_results_is_not_removed(tmp_path):
    (tmp_path / "run.jsonl").write_text('{"question": "1 + 1?", "response": "2", "gold": "2"}\n')
    rlaudit.logs(tmp_path / "run.jsonl", out=tmp_path / "out", workers=1)
    (tmp_path / "out/items.parquet").write_text("mine")
    with pytest.raises(rlaudit.InputError, match="was not written by rlaudit"):
        rlaudit.logs(tmp_path / "run.jsonl", out=tmp_path / "out", workers=1)
    assert (tmp_path / "out/items.parquet").read_text() == "mine"
