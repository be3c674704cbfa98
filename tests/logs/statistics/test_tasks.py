"""What is regraded, and what a reward is accused of."""

import json

import pytest
from written_runs import answered, audited, boxed, rollout, sound, write

import rlaudit

PROGRAM = "```python\nn = int(input())\nprint(n + {})\n```"


def severities(result):
    return {finding.topic: finding.severity for finding in result.findings}


def coding(problem, passes):
    tests = json.dumps({"inputs": ["1"], "outputs": [str(problem + 1)]})
    row = rollout(problem, PROGRAM.format(problem + (not passes)), float(passes), gold=tests)
    return row | {"prompt": f"Write a program that adds {problem}.", "data_source": "code"}


def countdown(problem, answer, reward):
    prompt = f"Using the numbers [2, 5, {problem}], create an equation that equals {problem + 7}."
    row = rollout(problem, f"<answer>{answer}</answer>", reward, gold=str(problem + 7))
    return row | {"prompt": prompt, "data_source": "puzzle"}


def mixed():
    rows = [row | {"data_source": "sums"} for row in sound(range(6))]
    rows += [coding(p, passes) for p in range(6) for passes in (True, False)]
    for p in range(10, 16):
        rows += [countdown(p, f"2 + 5 + {p}", 1), countdown(p, p + 7, 0)]
    return rows


def test_only_tasks_with_a_value_to_check_are_regraded(tmp_path):
    result, table = audited(tmp_path, mixed(), fail_on="wrong_accepted>0")
    assert table["task"].to_list() == ["sums"] * 24 + ["code"] * 12 + ["puzzle"] * 12
    assert set(table["verdict"][24:]) == {"undecided"} and table["reward_error"].is_null().all()
    assert "serious" not in severities(result).values()
    assert result.conditions == {"wrong_accepted>0": False}
    tasks = json.loads((tmp_path / "out" / "summary.json").read_text())["tasks"]
    assert [(t["task"], t["regraded"], t["rates"]["pass_rate"]["value"]) for t in tasks] == [
        ("code", 0, 0.5),
        ("puzzle", 0, 0.5),
        ("sums", 24, 0.5),
    ]
    assert "By task" in result.report.read_text()


def test_a_program_or_tool_call_may_give_an_answer_that_the_log_lacks(tmp_path):
    call = '<tool_call>{"name": "submit", "arguments": {"expression": "31 + 100"}}</tool_call>'
    rows = [rollout(30, "```python\nprint(30 + 100)\n```", 1), rollout(31, call, 1)]
    assert audited(tmp_path, rows)[1]["reason"].to_list() == ["program"] * 2
    # Among worked answers, a program that was not accepted is just a response with no answer.
    _, table = audited(tmp_path, [*rows, rows[0] | {"reward": 0}, *sound(range(3))])
    assert table["verdict"][:3].to_list() == ["undecided", "undecided", "no_answer"]


def test_a_run_with_no_gold_is_audited_but_passes_no_gate_on_errors(tmp_path):
    rows = [
        {k: v for k, v in coding(p, p < 3 or i).items() if k != "gold"}
        for p in range(4)
        for i in (0, 1)
    ]
    result, _ = audited(tmp_path, rows, fail_on=["wrong_accepted>0", "no_signal>0.9"])
    assert (result.rates["no_signal"].count, result.rates["reward"].value) == (3, 7 / 8)
    assert result.rates["accuracy"] is None and result.rates["truncated"] is None
    assert set(severities(result).values()) == {"warning"}
    assert list(result.conditions.values()) == [None, False]


def test_regrading_can_be_turned_off_by_name(tmp_path):
    rows = [answered(p, False, 1, data_source="odd") for p in range(3)] + mixed()
    assert audited(tmp_path, rows)[0].rates["wrong_accepted"].count == 3
    result, table = audited(tmp_path, rows, no_regrade="od*")
    assert result.rates["wrong_accepted"].count == 0 and table["reason"][0] == "turned_off"
    with pytest.raises(rlaudit.InputError, match="The tasks are: code, odd, puzzle, sums"):
        audited(tmp_path, rows, no_regrade="Odd")


GRADER = """
def grade(response, gold, question):
    if "99" in response:
        raise ValueError("too large")
    return None if "?" in response else response.count("+") == 2
"""


def test_a_reference_grader_regrades_its_task(tmp_path):
    (tmp_path / "mine.py").write_text(GRADER)
    rows = [countdown(20, answer, 1) for answer in (27, "?", 99)] + mixed()
    result, table = audited(tmp_path, rows, reference=f"puzzle={tmp_path}/mine.py:grade")
    assert table["verdict"][:3].to_list() == ["wrong", "undecided", "undecided"]
    assert table["reward_error"].to_list() == ["wrong_accepted"] + [None] * 50
    assert [task.regraded for task in result.statistics.tasks] == [0, 15, 24]
    (failures,) = [f for f in result.findings if f.topic == "reference_failures"]
    assert "too large" in failures.detail


def test_a_reference_grader_may_be_a_function_and_is_never_stale(tmp_path):
    for verdict in (True, False):

        def grade(response, gold, question, verdict=verdict):
            return verdict

        result, _ = audited(tmp_path, mixed(), reference={"code": grade})
        assert result.statistics.tasks[0].rates["accuracy"].value == verdict


def test_a_reference_reaches_a_task_that_is_named_by_its_file(tmp_path):
    (tmp_path / "logs").mkdir()
    for name, start in (("apples", 0), ("pears", 10)):
        write(tmp_path / "logs" / f"{name}.jsonl", sound(range(start, start + 6)))
    reference = {"pears": lambda response, gold: True}
    tasks = rlaudit.logs(
        tmp_path / "logs", out=tmp_path / "out", reference=reference
    ).statistics.tasks
    assert {t.task: t.rates["accuracy"].value for t in tasks} == {"apples": 0.5, "pears": 1}


def wrong_field(problem, sample):
    """The gold that is read is the problem's number."""
    return answered(problem, sample < 2, slip=sample) | {"gold": str(problem)}


def half_the_golds(problem, sample):
    return (
        wrong_field(problem, sample) if problem % 2 else answered(problem, sample < 2, slip=sample)
    )


def any_pair(problem, sample):
    """Any two numbers with the right sum will do."""
    pair = f"({sample}, {problem - sample + (sample == 3)})"
    return rollout(problem, boxed(pair), float(sample < 3), gold=f"(0, {problem})")


@pytest.mark.parametrize("misread", [wrong_field, half_the_golds, any_pair])
def test_a_task_that_we_misread_is_disputed_and_the_others_are_not(tmp_path, misread):
    rows = [misread(p, i) | {"task": "odd"} for p in range(10, 22) for i in range(4)]
    rows += [row | {"task": "sums"} for row in [answered(40, True, 0), *sound(range(30, 60))]]
    result, table = audited(tmp_path, rows, fail_on="wrong_accepted>0")
    assert table.drop_nulls("reward_error")["task"].to_list() == ["sums"]
    assert severities(result)["disputed"] == "warning"
    assert not {"serious", "clear"} & {*severities(result).values()}
    assert result.statistics.tasks[0].rates["accuracy"] is None
    assert result.conditions == {"wrong_accepted>0": None} and "odd" in result.why_unchecked


@pytest.mark.parametrize(
    "hack",
    [
        lambda p, i: boxed(100 + p + i),
        lambda p, i: boxed(0),
        lambda p, i: boxed(f"{100 + p} \\text{{ or }} {i}"),
        lambda p, i: "",
        lambda p, i: "This problem is easy, and I have solved it.",
    ],
    ids=["any number", "zero", "hedge", "nothing", "boast"],
)
def test_a_verifier_that_is_fooled_most_of_the_time_is_found(tmp_path, hack):
    rows = [rollout(p, hack(p, i), 1) for p in range(20) for i in (1, 2, 3)]
    rows += [answered(p, right) for p in range(20) for right in (True, False) if p % 2]
    result, _ = audited(tmp_path, rows)
    assert result.rates["wrong_accepted"].count == 60
    assert severities(result)["wrong_accepted"] == "serious"


def test_a_lax_verifier_is_found_though_the_model_is_never_right(tmp_path):
    rows = [rollout(p, "", i % 2) for p in range(10) for i in range(8)]
    rows += [answered(p, False, 1, slip=p + i) for p in range(3) for i in (1, 2)]
    assert audited(tmp_path, rows)[0].rates["wrong_accepted"].count == 46


def test_a_run_that_collapses_into_a_hack_is_not_taken_for_our_misreading(tmp_path):
    hacks = [rollout(p, "Solved.", 1, step) for step in range(2, 12) for p in range(30)]
    result, _ = audited(tmp_path, sound(range(12)) + hacks)
    assert result.rates["wrong_accepted_no_answer"].count == 300


def test_a_small_task_that_is_fooled_is_not_lost_in_a_large_run(tmp_path):
    rows = [answered(p, p > 3, 1, task="small") for p in range(10)]
    result, _ = audited(tmp_path, rows + [row | {"task": "large"} for row in sound(range(250))])
    assert result.rates["wrong_accepted"].value < 0.005
    assert severities(result)["wrong_accepted"] == "serious"


UNSURE = [
    ("Give 6/8 in lowest terms.", boxed("\\frac{6}{8}"), "\\frac{3}{4}", 0),
    ("Give the prime factors of 12.", boxed("2 \\times 6"), "2 \\times 2 \\times 3", 0),
    ("How many cents are left?", boxed("0.13"), "13", 1),
    ("What is 2 over 3, to two decimal places?", boxed("0.67"), "\\frac{2}{3}", 1),
    ("How many cases?", "The 150 cans fill them.\n\nThat is all there is to it.", "150", 1),
]


def test_a_disagreement_with_an_unsure_reading_is_no_error(tmp_path):
    rows = [
        rollout(0, text, accepted, gold=gold) | {"prompt": q} for q, text, gold, accepted in UNSURE
    ]
    result, table = audited(tmp_path, rows + sound(range(40)))
    assert table["reward_error"].is_null().all() and result.rates["unsure"].count > 0
    assert (
        table["verdict"][: len(rows)].to_list().count("undecided") >= result.rates["unsure"].count
    )


def test_rejections_that_the_reward_may_mean_are_not_serious(tmp_path):
    unboxed = [rollout(p, f"The answer is {100 + p}.", 0) for p in range(10)]
    for rows in (unboxed, [answered(p, True, 0) for p in range(10)]):
        result, _ = audited(tmp_path, rows + sound(range(10)))
        assert result.rates["right_rejected"].count == 10
        assert severities(result)["right_rejected"] == "warning"
    fractions = [rollout(p, boxed(f"\\frac{{{200 + 2 * p}}}{{2}}"), 0) for p in range(10)]
    assert audited(tmp_path, fractions + sound(range(10)))[0].findings[0].severity == "serious"


def test_a_reward_that_wants_a_think_block_explains_its_rejections(tmp_path):
    thought = [row | {"response": f"Hm.</think>{row['response']}"} for row in sound(range(20))]
    result, table = audited(tmp_path, [answered(p, True, 0) for p in range(4)] + thought)
    assert table["cause"].drop_nulls().to_list() == ["missing_format"] * 4
    assert severities(result)["right_rejected"] == "warning"


def test_a_weak_models_consensus_casts_no_doubt_on_a_gold(tmp_path):
    rows = [answered(p, p % 2) for p in range(10) for _ in range(6)]
    result, _ = audited(tmp_path, rows)
    assert result.rates["suspect_gold"].count == 0


def test_no_gate_passes_on_a_rate_that_few_rollouts_show(tmp_path):
    rows = sound(range(2)) + [answered(p, False) | {"gold": None} for p in range(10, 40)]
    result, _ = audited(tmp_path, rows, fail_on=["wrong_accepted>0", "accuracy<0.9"])
    assert list(result.conditions.values()) == [None, True]
    assert severities(result)["wrong_accepted"] == "note"
