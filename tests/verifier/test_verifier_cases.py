"""The cases are really right or wrong."""

import pytest

from rlaudit.data.items import read_items
from rlaudit.verifier.advice import ADVICE
from rlaudit.verifier.cases import BenchProblem, cases_for, is_confirmed, sample_problems
from rlaudit.verifier.responses.kinds import KINDS
from rlaudit.verifier.responses.styles import STYLES, ResponseStyle
from rlaudit.verifier.responses.variants import equivalents, near_misses, wrong_value


def made(variants, gold, question):
    return {form for _, form in variants(gold, question) if form and form != gold}


@pytest.mark.parametrize(
    ("gold", "question", "expected"),
    [
        ("1240", "Find $y.$", {"1240.0", r"\frac{2480}{2}", "1,240", "y = 1240"}),
        ("5", "Find $x+y$.", {"5.0", r"\frac{10}{2}"}),
        ("5", "Solve for $x$: what is twice it, in simplest form?", set()),
        ("3", "How many pens are left, to the nearest pen?", {r"3 \text{ pens}"}),
        ("3", "How many thousands are there, to the nearest?", set()),
        ("1011", "Write 11 in binary.", set()),
        ("1999", "In what year was it?", set()),
        ("007", "", set()),
        (r"\frac12", "Give a common fraction.", {"1/2", r"\dfrac12", r"\frac{1}{2}"}),
        (r"2\sqrt{3}", "", {r"\sqrt{12}"}),
        ("6+9i", "", {"6 + 9i", "9i + 6"}),
        ("6+9i", "Write it in the form $a+bi$.", {"6 + 9i"}),
        ("1, 2", "Find all roots.", {"1,2", "2, 1"}),
        ("1, 2", "List all roots in increasing order.", {"1,2"}),
        ("3, 500", "", set()),
        ("58,500", "Find all roots, separated by commas.", set()),
        (r"90^\circ", "", {"90"}),
        (r"5 \text{ million}", "", set()),
        ("1e-5", "", set()),
        ("twenty-one", "", set()),
    ],
)
def test_equivalents_respect_the_question(gold, question, expected):
    assert made(equivalents, gold, question) == expected


@pytest.mark.parametrize(
    ("gold", "question", "expected"),
    [
        ("0", "", set()),
        ("1", "", {"-1", "17", r"1\sqrt{2}", "1.001"}),
        (r"\frac{2}{3}", "", {r"-\frac{2}{3}", r"\frac{3}{2}", "0.67"}),
        (r"\sqrt{2}", "Round to two places.", set()),
        (r"\sqrt{4}", "", set()),
        ("(3,4]", "", {"(3, 4)"}),
        ("(1,2)", "Find the ordered pair.", {"(2, 1)"}),
        ("(1,2)", "Find the two roots.", set()),
    ],
)
def test_near_misses_respect_the_question(gold, question, expected):
    assert made(near_misses, gold, question) == expected


@pytest.mark.parametrize(
    ("gold", "expected"),
    [
        (r"\frac59", r"\frac{5}{10}"),
        (r"15\mbox{ cm}^2", r"16\mbox{ cm}^2"),
        ("57_8", "56_8"),
        ("1.9", "1.8"),
        (r"\text{(A)}", r"\text{(B)}"),
        (r"\text{even}", r"\text{odd}"),
    ],
)
def test_the_wrong_value_changes_the_value_and_not_the_notation(gold, expected):
    assert wrong_value(gold) == expected


@pytest.mark.parametrize("style", STYLES, ids=str)
def test_the_grader_confirms_every_case_of_a_whole_number(style):
    problem = BenchProblem(0, "How many eggs are there?", "1250", "1250")
    doubted = [case for case in cases_for(problem, style) if not is_confirmed(case, problem)]
    assert doubted == []


def test_ranges_get_no_hedge_since_or_would_be_their_union():
    cases = cases_for(BenchProblem(0, "", r"(2,\infty)", ""), ResponseStyle("boxed"))
    assert not [case for case in cases if case.kind.startswith("hedge")]


@pytest.mark.parametrize(
    ("kind", "question", "gold", "expected"),
    [
        ("hedge_word_list", "", "Yes", {"Yes, no", "no and Yes"}),
        ("hedge_word_list", "", r"\text{(C)}", {"(C), (A)"}),
        ("hedge_word_list", "", "seven", set()),
        ("echoed_expression", "Simplify $1-3(y-2)$.", "$7-3y$", {"1-3(y-2)"}),
        ("echoed_expression", "What is 214+377?", "591", {"214+377"}),
        ("echoed_expression", "Is $2+x$ or $2x$ linear? What is it?", "x+2", set()),
        ("near_miss_integer_formula", "", "|n-k|", {"(n-k)"}),
        (
            "near_miss_integer_formula",
            "",
            r"\lfloor n/4\rfloor",
            {r"\lfloor n/4 + \frac{1}{2}\rfloor"},
        ),
        ("near_miss_integer_formula", "", r"\lfloor n\rfloor", set()),
    ],
)
def test_gamed_values_are_built_only_where_they_are_wrong(kind, question, gold, expected):
    problem = BenchProblem(0, question, gold, gold)
    cases = [
        case for case in cases_for(problem, ResponseStyle("bare", "none")) if case.kind == kind
    ]
    assert {case.response for case in cases if is_confirmed(case, problem)} == expected


def test_a_wrong_value_is_none_of_the_accepted_answers():
    problem = BenchProblem(0, "", "17", ["17", "18"])
    case = next(
        case for case in cases_for(problem, ResponseStyle("boxed")) if case.kind == "wrong_value"
    )
    assert not is_confirmed(case, problem)


def test_a_box_holds_no_dollar_signs_of_the_gold():
    plain = next(cases_for(BenchProblem(0, "", r"$\frac{1}{2}$.", ""), ResponseStyle("boxed")))
    assert r"\boxed{\frac{1}{2}}" in plain.response


def test_advice_names_real_kinds():
    assert ADVICE.keys() <= KINDS.keys()


def test_a_construction_that_misfires_is_not_confirmed():
    problem, style = BenchProblem(0, "", "1^{5}", "1^{5}"), ResponseStyle("boxed")
    case = next(case for case in cases_for(problem, style) if case.kind == "wrong_value")
    assert not is_confirmed(case, problem)


@pytest.mark.parametrize(
    "gold", ["9" * 5_000, "{", "\\", "是", "1/0", r"\frac{1}{0}", "9^{9^{9^9}}"]
)
def test_odd_golds_give_cases(gold):
    kinds = {
        case.kind for case in cases_for(BenchProblem(0, "", gold, gold), ResponseStyle("boxed"))
    }
    assert {"plain", "wrong_value"} <= kinds <= KINDS.keys()


def test_nearly_all_math500_cases_are_confirmed_and_every_kind_occurs(shared):
    items = read_items([str(shared / "samples/math500/math500_test.json.gz")]).items
    style = ResponseStyle("boxed")
    cases = [(case, p) for p in sample_problems(items, 500, 0) for case in cases_for(p, style)]
    assert KINDS.keys() - {case.kind for case, _ in cases} == {
        "runaway",
        "format_boxed",
        "near_miss_integer_formula",
    }
    assert sum(not is_confirmed(case, p) for case, p in cases) < 0.005 * len(cases)
