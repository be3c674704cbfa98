"""Runs and tasks, by what a harness or the words in a path say of them."""

import pytest
from reading_support import write_lines

A, B = range(6), range(10, 16)
FIRST, SECOND, THIRD = (f"2030-01-0{day}T10-00-00.123456" for day in (1, 2, 3))


def rows(numbers, path=""):
    working = "Adding the two numbers, with much care and a look at each of their digits, "
    return [
        {"question": f"What is {n} + 10?", "gold": n + 10, "response": f"{working}{path} {n + 10}"}
        for n in numbers
    ]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (  # lighteval: a launch for each task, and one task launched twice
            {
                f"org/m/{FIRST}/details_sums_{FIRST}": A,
                f"org/m/{SECOND}/details_sums_{SECOND}": A,
                f"org/n/{FIRST}/details_sums_{FIRST}": A,
                f"org/n/{THIRD}/details_riddles_{THIRD}": B,
            },
            "m/2030-01-01T10-00-00:sums m/2030-01-02T10-00-00:sums n:sums n:riddles",
        ),
        (  # lm-eval, with one model under the user's two folders
            {f"{s}/org__m/samples_sums_{t}": A for s, t in (("cold", FIRST), ("hot", SECOND))},
            "cold:sums hot:sums",
        ),
        (
            {f"base/org__m/samples_sums_{FIRST}": A, f"rl/out__final/samples_sums_{SECOND}": A},
            "base:sums rl:sums",
        ),
        (
            {f"out__checkpoint-{n}/samples_sums_{t}": A for n, t in ((5, FIRST), (10, SECOND))},
            "run:sums",
        ),
        (
            {f"{m}/reviews/{m}/{t}": p for m in "mn" for t, p in (("x_default", A), ("y_hard", B))},
            "m:x m:y_hard n:x n:y_hard",
        ),
        (
            {"sums--m/0a1b2c3d/results": A, "sums--n/1a1b2c3d/results": A}
            | {"riddles--m/2a1b2c3d/results": B},
            "m:sums n:sums m:riddles",
        ),
        (
            {f"20300101_100000/predictions/m/sums_{i}": p for i, p in enumerate((A, B))},
            "run:sums",
        ),
        ({"gsm8k_base": A, "gsm8k_grpo": B}, "base:gsm8k grpo:gsm8k"),  # each drew its own problems
        ({"qwen-1b/out": A, "qwen-7b/out": B}, "qwen-1b:None qwen-7b:None"),
        ({"gsm8k_qwen_0_6": A, "gsm8k_qwen_10_16": B}, "run:gsm8k"),
        ({"gsm8k_5shot": A, "math500_4shot": B}, "run:gsm8k run:math500"),
        ({"gsm8k_plain": A, "gsm8k_hint": B}, "plain:gsm8k hint:gsm8k"),
        ({"m_gsm8k": A, "other": A}, "m_gsm8k:gsm8k other:gsm8k"),
        ({f"p{n}/r{i}.full": [n] for n in (1, 2) for i in (0, 1)}, "run:None"),
        ({"gsm8k_correct": A, "gsm8k_wrong": B}, "run:gsm8k"),
        ({"mmlu_anatomy": A, "mmlu_virology": B}, "run:mmlu"),
        (  # only the model that was evaluated twice needs its dates
            {"sums_m_20300101": A, "sums_m_20300102": A, "sums_n_20300103": A}
            | {"riddles_m_20300104": B, "riddles_n_20300105": B},
            "m_20300101:sums m_20300102:sums n:sums m:riddles n:riddles",
        ),
    ],
)
def test_runs_and_tasks(tmp_path, audit, files, expected):
    for name, numbers in files.items():
        write_lines(tmp_path / f"run/{name}.jsonl", rows(numbers, name))
    read = {f"{run}:{task}" for run, task in audit(tmp_path / "run", "run task")}
    assert read == set(expected.split())


def test_lm_eval_s_results_name_the_model(tmp_path, audit):
    for time, adapter in ((FIRST, ""), (SECOND, ",peft=tuned")):
        settings = {"model_name": "org/m", "config": {"model_args": f"pretrained=org/m{adapter}"}}
        write_lines(tmp_path / f"run/results_{time}.json", [settings])
        for task, numbers in (("sums", A), ("riddles", B)):
            write_lines(tmp_path / f"run/samples_{task}_{time}.jsonl", rows(numbers))
    assert sorted(audit(tmp_path / "run", "run")) == [("m",)] * 12 + [("m+tuned",)] * 12


@pytest.mark.parametrize(
    ("names", "count"),
    [
        ((f"samples_sums_{FIRST}", f"samples_sums_{SECOND}"), 12),
        (("out_20300101_100000", "out_20300102_100000"), 12),
        ((f"samples_sums_{FIRST}", f"backup/samples_sums_{FIRST}"), 6),
        (("out_20300101_100000", "out_latest"), 6),
    ],
)
def test_only_a_copy_of_one_evaluation_counts_once(tmp_path, audit, names, count):
    for name in names:
        write_lines(tmp_path / f"run/{name}.jsonl", rows(A))
    assert len(audit(tmp_path / "run")) == count
    assert bool(audit.result.reading.identical_files) == (count == 12)


def test_a_file_that_is_named_for_both_of_its_sections(tmp_path, audit):
    records = [row | {"variant": name} for name in ("ours", "grpo") for row in rows(A, name)]
    write_lines(tmp_path / "run/ours_vs_grpo.jsonl", records)
    assert set(audit(tmp_path / "run", "run")) == {("ours",), ("grpo",)}
