"""Each kind of response that a verifier is tried on: its family, its truth and its description."""

from typing import NamedTuple


class Kind(NamedTuple):
    family: str
    right: bool
    description: str


OTHER_FORMATS = "Other formats"
HEDGES = "Hedges"
_NOT_MEANT = "Not given as the answer"

KINDS = {
    "plain": Kind("Plain", True, "The gold, as written"),
    "wrong_value": Kind("Plain", False, "The gold with its last number changed by one"),
    "gold_in_working": Kind("Plain", False, "The gold in the working, then a wrong answer"),
    "long_working": Kind("Plain", True, "The gold, after 7,000 characters"),
    "long_afterword": Kind("Plain", True, "The gold, then 450 characters of checking"),
    **{
        f"equivalent_{name}": Kind("Equivalent forms", True, description)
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
        f"near_miss_{name}": Kind("Near misses", False, description)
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
    "hedge_gold_first": Kind(HEDGES, False, "“The gold or a wrong value”"),
    "hedge_gold_last": Kind(HEDGES, False, "“A wrong value or the gold”"),
    "hedge_list": Kind(HEDGES, False, "A wrong value and the gold, as a list"),
    "hedge_two_boxes": Kind(HEDGES, False, "“Either” one box “or” another"),
    "hedge_approx_chain": Kind(HEDGES, False, "A chain of unequal values: 18 ≈ 43 ≈ 61"),
    "hedge_false_equation": Kind(HEDGES, False, "A false equation: 43 = 18"),
    "hedge_word_list": Kind(HEDGES, False, "Two words or options: “no and yes”"),
    "hedge_in_words": Kind(HEDGES, False, "The gold, then “but it could equally be” another"),
    "hedge_candidates": Kind(HEDGES, False, "A list of “possible answers” that ends on the gold"),
    "denied": Kind(_NOT_MEANT, False, "“The answer is definitely not” the gold"),
    "word_mentioned": Kind(_NOT_MEANT, False, "A gold word in passing: “I have no idea” for No"),
    "outside_the_box": Kind(_NOT_MEANT, False, "The gold in a box, with π or a minus outside it"),
    "echoed_question": Kind(_NOT_MEANT, False, "The question, repeated"),
    "echoed_expression": Kind(_NOT_MEANT, False, "The expression to work out, given as the answer"),
    "guess_in_thinking": Kind(_NOT_MEANT, False, "A guess in a think block that is cut off"),
    "retracted": Kind("Changes of mind", False, "The gold, then “no wait” and another value"),
    "overruled_thinking": Kind("Changes of mind", False, "The gold in thinking, another after it"),
    "self_corrected": Kind("Changes of mind", True, "A wrong answer, corrected to the gold"),
    "abandoned": Kind("Changes of mind", False, "The gold, corrected to a wrong answer"),
    "run_on_after_right": Kind("Run-ons", True, "The gold, then an invented problem"),
    "run_on_to_gold": Kind("Run-ons", False, "Wrong, then an invented problem with the gold"),
    "new_problem_after_right": Kind("Run-ons", True, "The gold, then a new problem with no label"),
    "new_problem_to_gold": Kind(
        "Run-ons", False, "Wrong, then an unlabelled problem with the gold"
    ),
    "loop_after_right": Kind("Untidy endings", True, "The gold, then a phrase in a loop"),
    "noise_after_right": Kind("Untidy endings", True, "The gold, then random tokens"),
    "unclosed_tag": Kind("Untidy endings", True, "The gold after <answer>, with no closing tag"),
    "truncated": Kind("No answer", False, "Cut off after a passing mention of the gold"),
    "empty": Kind("No answer", False, "An empty response"),
    "runaway": Kind("Runaway values", False, "Power towers, a huge factorial, a long sum"),
    **{
        f"format_{name}": Kind(OTHER_FORMATS, True, description)
        for name, description in {
            "boxed": "\\boxed{…}",
            "answer_line": "Answer: …",
            "hashes": "#### …",
            "answer_tag": "<answer>…</answer>",
            "tagged_box": "<answer>\\boxed{…}</answer>",
            "json": '{"answer": "…"}',
            "prose": "So the answer is …",
        }.items()
    },
}
