import json

import pytest
from written_runs import answered, write

import rlaudit


def compared(folder, **runs):
    paths = [f"{name}={write(folder / f'{name}.jsonl', rows)}" for name, rows in runs.items()]
    return rlaudit.logs(paths, out=folder / "out").statistics.comparisons


def run(problems, solves, size=2):
    return [answered(p, solves(p)) for p in problems for _ in range(size)]


def test_runs_are_compared_only_with_those_that_ask_the_same_problems(tmp_path):
    def better(p):
        return p % 2 or p % 10 == 0

    same, apart, later = compared(
        tmp_path,
        before=run(range(100), lambda p: p % 2),
        same=run(range(100), better, size=3),
        apart=run(range(100, 200), better),
        later=run(range(100, 200), lambda p: True),
    )
    assert (same.run, same.baseline) == ("same", "before")
    assert [(c.paired, c.shared_problems) for c in (same, apart)] == [(True, 100), (False, 0)]
    paired = same.differences["accuracy"]
    assert paired.value == pytest.approx(0.1) and paired.low > 0
    assert not any(apart.differences.values())
    assert (later.baseline, later.differences["accuracy"].value) == ("apart", pytest.approx(0.4))
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["comparisons"][0]["differences"]["accuracy"]["low"] == paired.low


def test_only_shared_problems_count_when_paired(tmp_path):
    (found,) = compared(
        tmp_path, a=run(range(40), lambda p: p >= 20), b=run(range(20, 60), lambda p: p < 40)
    )
    gap = found.differences["accuracy"]
    assert (found.shared_problems, gap.value) == (20, 0) and gap.low < 0 < gap.high


def test_a_sliver_of_shared_problems_does_not_speak_for_the_runs(tmp_path):
    (found,) = compared(
        tmp_path, a=run(range(100), lambda p: p >= 88), b=run(range(88, 188), lambda p: True)
    )
    assert (found.paired, found.shared_problems) == (False, 12)
    assert found.differences["accuracy"] is None


def test_a_few_problems_are_paired_if_they_are_all_that_there_is(tmp_path):
    (found,) = compared(tmp_path, a=run(range(4), lambda p: False), b=run(range(4), lambda p: True))
    gap = found.differences["accuracy"]
    assert found.paired and gap.value == 1 and gap.low < 0.5


def test_a_measure_that_one_run_lacks_is_withheld(tmp_path):
    unscored = [{k: v for k, v in row.items() if k != "reward"} for row in run(range(12), bool)]
    (found,) = compared(tmp_path, a=run(range(12), bool), b=unscored)
    assert found.differences["accepted"] is None and found.differences["accuracy"].value == 0
