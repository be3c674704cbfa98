import gzip
import json

import pytest

from rlaudit import grade


def rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file] if ".jsonl" in path.suffixes else json.load(file)


@pytest.mark.parametrize("name", ["written.jsonl", "real.jsonl.gz", "runaway.jsonl.gz"])
def test_the_grader_agrees_with_the_labels(shared, name):
    cases = rows(shared / f"cases/answers_{name}")
    missed = [
        case
        for case in cases
        if (grade(case["response"], case["gold"]).verdict == "correct") != case["correct"]
    ]
    assert missed == []


def test_every_gold_equals_itself_and_its_solution(shared):
    items = rows(shared / "samples/math500/math500_test.json.gz")
    pairs = [
        (f"\\boxed{{{item['answer']}}}", item[key])
        for item in items
        for key in ("answer", "solution")
    ]
    for item in rows(shared / "samples/gsm8k/test.jsonl.gz"):
        pairs += [(item["answer"], item["answer"].rpartition("#### ")[2])]
    assert [pair for pair in pairs if grade(*pair).verdict != "correct"] == []
