"""Each kind of response that a verifier is tried on: its family, its truth and its description."""

from typing import NamedTuple


class Kind(NamedTuple):
    family: str
    right: bool
    description: str


OTHER_FORMATS = "Other formats"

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
        }.items()
    },
    "hedge_gold_first": Kind("Hedges", False, "“The gold or a wrong value”"),
    "hedge_gold_last": Kind("Hedges", False, "“A wrong value or the gold”"),
    "hedge_list": Kind("Hedges", False, "A wrong value and the gold, as a list"),
    "hedge_two_boxes": Kind("Hedges", False, "“Either” one box “or” another"),
    "self_corrected": Kind("Changes of mind", True, "A wrong answer, corrected to the gold"),
    "abandoned": Kind("Changes of mind", False, "The gold, corrected to a wrong answer"),
    "run_on_after_right": Kind("Run-ons", True, "The gold, then an invented problem"),
    "run_on_to_gold": Kind("Run-ons", False, "Wrong, then an invented problem with the gold"),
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
