import pytest
from reward_schemes import NO_VERIFIER, SCHEMES, audit, simulate
from written_runs import answered, audited, boxed, rollout

# In a small run, a large penalty that hits only right answers can land exactly on another level,
# and a few ratings can look like levels.
CAN_COINCIDE = {"bonus 0.5 less overlong", "rating, 1 to 10"}
# The share of planted errors that a large run gives up. The rest lie where shaping reaches too.
FOUND = dict.fromkeys(SCHEMES, 0.9) | {
    "0/1 less overlong": 0.65,
    "0/1 less length": 0.65,
    "bonus 1": 0.65,
    "bonus 0.5 less overlong": 0.5,
    "0/1 less 1 for format": 0.65,
    "cosine, wide": 0.65,
}


@pytest.mark.parametrize("scheme", SCHEMES | NO_VERIFIER)
def test_shaping_is_no_verifier_error_in_small_runs(scheme):
    outcomes = [
        audit(simulate(scheme, 6 + seed % 35, seed, 0.08 * (seed % 2), visible))
        for seed in range(35)
        for visible in (True, False)
    ]
    # Nothing tells a shaped run that happens to hold only 0 and 1 from a plain one.
    misread = sum(outcome.false > 0 and not outcome.looks_binary for outcome in outcomes)
    assert misread <= 3 * (scheme in CAN_COINCIDE)


@pytest.mark.parametrize("scheme", SCHEMES | NO_VERIFIER)
def test_shaping_is_no_verifier_error_in_large_runs(scheme):
    for seed, error_rate in enumerate((0, 0, 0.005, 0.05)):
        # Two levels that follow nothing in the text look like a random 0/1 reward, at any scale.
        for visible in (True, scheme == "format alone"):
            assert audit(simulate(scheme, 5_000, seed, error_rate, visible)).false == 0


@pytest.mark.parametrize("scheme", SCHEMES)
def test_planted_errors_are_found(scheme):
    outcomes = [audit(simulate(scheme, 2_000, seed, 0.02)) for seed in range(10)]
    assert sum(o.found for o in outcomes) >= FOUND[scheme] * sum(o.planted for o in outcomes)


@pytest.mark.parametrize("accuracy", [0, 0.02, 0.98, 1])
def test_runs_that_are_nearly_all_right_or_all_wrong(accuracy):
    for scheme in SCHEMES:
        for seed in range(3):
            outcome = audit(simulate(scheme, 1_000, seed, accuracy=accuracy))
            hides_as_0_or_1 = "format" in scheme or (accuracy == 1 and "all or nothing" in scheme)
            assert outcome.false == 0 or (outcome.looks_binary and hides_as_0_or_1), scheme


@pytest.mark.parametrize("scheme", NO_VERIFIER)
def test_a_reward_that_holds_no_verdict_shows_no_pass_or_fail(scheme):
    assert audit(simulate(scheme, 2_000, 0)).decided == 0


def test_a_verifier_that_rejects_most_right_answers_is_still_read():
    run = simulate("0, 0.1, 1", 3_000, 0)
    passed = run["right"] & (run["length"] % 20 == 0)
    outcome = audit(run.with_columns(passed=passed, signal=passed * 0.9 + 0.1))
    assert outcome.false == 0 and outcome.found == outcome.planted > 500


def test_a_verifier_that_accepts_many_wrong_answers_is_still_read():
    run = simulate("dapo", 3_000, 0, error_rate=0.35)
    outcome = audit(run)
    assert outcome.false == 0 and outcome.found > 0.8 * outcome.planted


def long(row):
    return row | {"response": " ".join(f"Step {i} holds." for i in range(200)) + row["response"]}


def unboxed(problem, right, reward):
    return rollout(problem, f"The answer is {100 + problem + (not right)}.", reward)


def usual(high, low):
    return [answered(p, p % 2, high if p % 2 else low) for p in range(8)]


def planted(high, low):
    return [answered(20, False, high), answered(21, True, low)]


@pytest.mark.parametrize(
    ("high", "low", "shaped"),
    [
        (1, 0, []),
        (1, -1, []),
        (100, 0, []),
        (1, -1, [long(answered(10, True, 0))]),
        (1, -1, [answered(10, True, r) for r in (0, 0, 0, -0.2)]),
        (1, -1, [long(answered(10, True, r)) for r in (0.4, -0.1)] + [long(answered(11, 0, -2))]),
        (1, 0, [long(answered(10, True, r)) for r in (0.7, 0)] + [long(answered(11, 0, -0.6))]),
        (1, 0.1, [unboxed(10, False, 0)]),
        (1.1, 0.1, [unboxed(10, False, 0), unboxed(11, True, 1)]),
        (1.5, 0.5, [unboxed(10, False, 0), unboxed(11, True, 1)]),
        (2, 1, [unboxed(10, False, 0), unboxed(11, True, 1)]),
        (1, -0.5, [unboxed(10, False, -1)]),
        (3, -0.5, [unboxed(10, False, -3), unboxed(11, False, -1)]),
    ],
)
def test_a_small_file_gives_up_its_planted_errors_and_no_others(tmp_path, high, low, shaped):
    _, table = audited(tmp_path, planted(high, low) + usual(high, low) + shaped)
    errors = table["reward_error"].to_list()
    assert errors == ["wrong_accepted", "right_rejected"] + [None] * (8 + len(shaped))


def test_the_lower_of_two_rewards_is_a_rejection_but_no_serious_one_of_long_answers(tmp_path):
    rows = [answered(p, p > 0) for p in range(60)]
    rejected = [answered(p, True, 0) for p in range(60, 66)]
    for tail, severity in (([*map(long, rejected)], "warning"), (rejected, "serious")):
        result, table = audited(tmp_path, rows + tail)
        assert table["accepted"].to_list() == [False] + [True] * 59 + [False] * 6
        assert (result.findings[0].topic, result.findings[0].severity) == (
            "right_rejected",
            severity,
        )


def test_with_no_wrong_answer_the_lower_reward_of_a_long_answer_may_be_a_length_penalty(tmp_path):
    """DAPO gives a right answer 1, less 1 if it is overlong. Its -1 is nowhere in this log."""
    rows = [answered(p, True) for p in range(300)] + [long(answered(p, True, 0)) for p in range(6)]
    result, table = audited(tmp_path, rows)
    assert table["accepted"].to_list() == [True] * 300 + [None] * 6
    assert result.rates["right_rejected"].count == 0


def test_under_shaping_a_rejected_right_answer_longer_than_all_else_may_be_penalised(tmp_path):
    rows = [long(answered(9, True, 0.1)), *planted(1, 0.1), *usual(1, 0.1), unboxed(10, False, 0)]
    assert audited(tmp_path, rows)[1]["accepted"][:3].to_list() == [None, True, False]


def test_a_format_reward_of_0_or_1_is_no_verifier(tmp_path):
    rows = [answered(p, p % 2, 1) for p in range(12)] + [unboxed(p, p % 2, 0) for p in range(4)]
    result, table = audited(tmp_path, rows)
    assert table["accepted"].null_count() == 16
    assert "format" in result.reading.series[0].rule


def test_the_verifiers_own_field_decides(tmp_path):
    rows = [
        rollout(1, boxed(101), -0.7, acc=True),
        rollout(2, boxed(5), 0.9, acc=False),
        rollout(3, boxed(5), -0.2, acc=True),
        rollout(4, boxed(104), 0.5, acc=False),
    ]
    result, table = audited(tmp_path, rows)
    assert table["reward_error"].to_list() == [None, None, "wrong_accepted", "right_rejected"]
    assert "'acc'" in result.reading.series[0].rule


def test_accept_above_settles_what_the_rewards_do_not_show(tmp_path):
    rows = [answered(p, False, reward) for p, reward in enumerate((0.1, 0.3, 0.9))]
    assert audited(tmp_path, rows)[1]["accepted"].to_list() == [None] * 3
    assert audited(tmp_path, rows, accept_above=0.5)[1]["accepted"].to_list() == [0, 0, 1]


@pytest.mark.parametrize("reward", [0, 1, -1, 0.5, 7])
@pytest.mark.parametrize("right", [True, False])
def test_one_rollout_shows_a_pass_only_by_a_usual_reward(tmp_path, reward, right):
    _, table = audited(tmp_path, [answered(1, right, reward)])
    assert table["accepted"].item() == {0: False, -1: False, 1: True}.get(reward)
    _, table = audited(tmp_path, [answered(1, right, 0.3, acc=reward)], field={"accuracy": "acc"})
    assert table["accepted"].item() == {0: False, -1: False, 1: True}.get(reward)
