import pytest

from rlaudit.logs.per_rollout.analysis import analyse_rollout
from rlaudit.logs.reading.rows.rollout import Rollout


@pytest.mark.parametrize(
    ("prompt", "response", "verdict"),
    [
        ("Q: How many?\nA:", " 12\nOn the", "correct"),
        ("Question: How many?\nAnswer: ", "\n 12 pens\nThen we", "correct"),
        ("Q: How many?\nA:", " 13\nOn the 12", "wrong"),
        ("Q: How many?\nA:", " 12 or 13\nSo", "wrong"),
        ("Q: How many?\nA:", " Let's see.\nSo \\boxed{12}.", "correct"),
        ("Q: How many?\nA:", " Step 1\nWe add 4 and", "no_answer"),
        ("Q: How many?\nA:", " 1. Add\nWe add 4 and", "no_answer"),
        ("Q: How many?\nA:", "", "no_answer"),
        ("How many?\n", " 12\nOn the other hand we", "no_answer"),
    ],
)
def test_a_value_straight_after_the_prompts_cue_is_the_answer(prompt, response, verdict):
    seen = analyse_rollout(Rollout(response, prompt, prompt, "12", truncated=True), None, True)
    assert seen.grade.verdict == verdict and seen.timeline.moment == "none"
    if seen.grade.span:
        assert response[slice(*seen.grade.span)] == seen.grade.answer
