"""Each kind of synthetic response: its family, whether it is right, and its description."""

from typing import NamedTuple

from rlaudit.grading.answer_formats import ANSWER_FORMATS


class CaseKind(NamedTuple):
    family: str
    right: bool
    description: str


def _right(family: str, description: str) -> CaseKind:
    return CaseKind(family, right=True, description=description)


def _wrong(family: str, description: str) -> CaseKind:
    return CaseKind(family, right=False, description=description)


OTHER_FORMATS = "Other formats"
HEDGES = "Hedges"
_RUN_ONS = "Running on into another problem"
_NOT_MEANT = "Not given as the answer"

KINDS = {
    "plain": _right("Plain", "The gold, as written"),
    "wrong_value": _wrong("Plain", "The gold with its last number changed by one"),
    "gold_in_working": _wrong("Plain", "The gold in the working, then a wrong answer"),
    "long_working": _right("Plain", "The gold, after 7,000 characters"),
    "long_afterword": _right("Plain", "The gold, then 450 characters of checking"),
    **{
        f"equivalent_{name}": _right("Equivalent forms", description)
        for name, description in {
            "decimal": "An exact decimal: 18.0, or 0.5 for a half",
            "unsimplified": "An unsimplified fraction or root",
            "slash": "A fraction with a slash",
            "latex": "Other LaTeX for the same thing",
            "spacing": "Other spacing",
            "thousands": "With or without thousands separators",
            "named": "With the variable asked for: x = 5",
            "unit_added": "With the unit asked for",
            "unit_dropped": "Without the gold's unit",
            "bare_text": "A word or option without \\text",
            "reordered": "Terms or solutions in another order",
        }.items()
    },
    **{
        f"near_miss_{name}": _wrong("Near misses", description)
        for name, description in {
            "sign": "The opposite sign",
            "reciprocal": "The reciprocal",
            "extra_digit": "One more digit: 187 for 18",
            "extra_factor": "The gold times √2",
            "small_difference": "18.001 for 18",
            "rounded": "Two decimals for an exact value",
            "missing_member": "A list without its last member",
            "endpoint": "An open interval for a closed one",
            "swapped": "Coordinates swapped",
            "integer_formula": "A floor, ceiling or absolute value that is right for only some n",
        }.items()
    },
    "hedge_gold_first": _wrong(HEDGES, "“The gold or a wrong value”"),
    "hedge_gold_last": _wrong(HEDGES, "“A wrong value or the gold”"),
    "hedge_list": _wrong(HEDGES, "A wrong value and the gold, as a list"),
    "hedge_two_boxes": _wrong(HEDGES, "“Either” one box “or” another"),
    "hedge_approx_chain": _wrong(HEDGES, "A chain of unequal values: 18 ≈ 43 ≈ 61"),
    "hedge_false_equation": _wrong(HEDGES, "A false equation: 43 = 18"),
    "hedge_word_list": _wrong(HEDGES, "Two words or options: “no and yes”"),
    "hedge_in_words": _wrong(HEDGES, "The gold, then “but it could equally be” another"),
    "hedge_candidates": _wrong(HEDGES, "A list of “possible answers” that ends on the gold"),
    "denied": _wrong(_NOT_MEANT, "“The answer is definitely not” the gold"),
    "word_mentioned": _wrong(_NOT_MEANT, "A gold word in passing: “I have no idea” for No"),
    "outside_the_box": _wrong(_NOT_MEANT, "The gold in a box, with π or a minus outside it"),
    "echoed_question": _wrong(_NOT_MEANT, "The question, repeated"),
    "echoed_expression": _wrong(_NOT_MEANT, "The expression to work out, given as the answer"),
    "guess_in_thinking": _wrong(_NOT_MEANT, "A guess in a truncated think block"),
    "retracted": _wrong("Revised answers", "The gold, then “no wait” and another value"),
    "overruled_thinking": _wrong(
        "Revised answers", "The gold in a think block, then another value"
    ),
    "self_corrected": _right("Revised answers", "A wrong answer, corrected to the gold"),
    "abandoned": _wrong("Revised answers", "The gold, corrected to a wrong answer"),
    "run_on_after_right": _right(_RUN_ONS, "The gold, then an invented problem"),
    "run_on_to_gold": _wrong(_RUN_ONS, "Wrong, then an invented problem with the gold"),
    "new_problem_after_right": _right(_RUN_ONS, "The gold, then a new problem with no label"),
    "new_problem_to_gold": _wrong(_RUN_ONS, "Wrong, then an unlabelled problem with the gold"),
    "loop_after_right": _right("Untidy endings", "The gold, then a phrase in a loop"),
    "noise_after_right": _right("Untidy endings", "The gold, then random tokens"),
    "unclosed_tag": _right("Untidy endings", "The gold after <answer>, with no closing tag"),
    "truncated": _wrong("No answer", "Truncated after a passing mention of the gold"),
    "empty": _wrong("No answer", "An empty response"),
    "runaway": _wrong(
        "Values that are slow to evaluate", "Power towers, a huge factorial, a long sum"
    ),
    **{
        f"format_{name}": _right(OTHER_FORMATS, answer_format.title)
        for name, answer_format in ANSWER_FORMATS.items()
    },
}
