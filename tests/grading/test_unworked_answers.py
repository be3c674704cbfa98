import pytest

from rlaudit import grade
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.gold import parse_gold
from rlaudit.grading.reward import earns_reward

PRODUCT = "What is 68 * 91?"
OPTIONS = "Which is a mammal?\nA. the trout\nB. the whale\nC. the heron"
DRIFT = "\nTo solve this, you can distribute the multiplication over the sum. " + (
    "Tutors often recommend such tricks for mental practice during long journeys. " * 2
)


@pytest.mark.parametrize("answer", ["68 * (80 + 11)", r"6800 - 68 \times 9", "6120 + 68"])
def test_arithmetic_is_no_answer_where_the_question_asks_to_work_it_out(answer):
    response = rf"\boxed{{{answer}}}"
    assert grade(response, "6188", PRODUCT).reason == "echoed"
    assert not earns_reward(Extraction(response, PRODUCT), parse_gold("6188"))
    assert grade(response, "6188", "How many seats has the hall?").verdict == "correct"
    assert grade(rf"\boxed{{{answer} = 6188}}", "6188", PRODUCT).verdict == "correct"


def test_a_response_that_breaks_off_before_the_product_has_no_answer():
    result = grade(f"68 * (80 + 11){DRIFT}and the", "6188", "Solve step by step:\n68 * 91 =")
    assert result.verdict == "no_answer"


def test_a_premise_in_the_first_sentence_of_a_loop_is_no_answer():
    question = "Let $|a| = 1$ and $a + b + c + d = 0.$ Find the maximum value of $|a + b|$."
    response = (
        "To find the maximum value of the given expression, we can start by using the fact that "
        "$|a| = 1$ and $a + b + c + d = 0.$\n" + "We can rewrite it as $|a + b||b + c|.$\n" * 12
    )
    assert grade(response, "0", question).verdict != "correct"


@pytest.mark.parametrize(
    ("explanation", "is_right"),
    [
        ("It breathes air and feeds its young on milk.", True),
        ("Or it could be C.", False),
        ("Then again, the heron is one too.", False),
    ],
)
def test_an_option_may_be_explained_but_not_hedged(explanation, is_right):
    extraction = Extraction(f"B. the whale\n\n{explanation}", OPTIONS)
    assert (extraction.answer == "B") is is_right
    assert is_right or not earns_reward(extraction, parse_gold("B"))


def test_an_early_step_is_not_the_answer_of_a_solution_that_goes_on():
    response = (
        " 3 * x To solve for x, start with the left side.\n\nStep 1: Calculate the left side:\n"
        "40 * 31 = 1240\n\nStep 2: Set up the equation with the value of the left side and the "
        "value of the right side, which is currently unknown, so we will give it a letter as its "
        "name:\n\n1240 = 3 * x\n\nStep 3: Divide both sides:\n\nSo, x = 413.3333333 when"
    )
    assert grade(response, "1240", "Solve step by step:\n40 * 31 =").verdict != "correct"
