import json

import pytest

from rlaudit.logs.review.protocol import ReviewLabel, parse_label

RESPONSE = "So 2 + 2 = 5,\nand it is 3. Wait, no: \\(\\boxed{\\frac{1}{2}}\\)."
RIGHT = ReviewLabel(True, "none", False)


def reply(**changes):
    fields = {"final_quote": "\\boxed{\\frac{1}{2}}", "correct": True, "moment": "none"}
    return json.dumps(fields | {"wrong_reasoning": False} | changes)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (reply(), RIGHT),
        (f"It ends on \\boxed{{1/2}}.\n```json\n{reply()}\n```\nSo {{yes}}.", RIGHT),
        (f"<think>{reply(correct=False)}</think>{reply()}", RIGHT),
        (reply().replace("\\\\", "\\"), RIGHT),
        (reply(final_quote="\\(\\boxed").replace("\\\\", "\\"), RIGHT),
        (reply(moment="aha", earlier_quote="5, and it is 3"), ReviewLabel(True, "aha", False)),
        (reply(wrong_reasoning=True, fault_quote="2+2=5"), ReviewLabel(True, "none", True)),
        (reply(final_quote="0.5"), "unquoted"),
        (reply(final_quote=""), "unquoted"),
        (reply(final_quote="", correct=False), "unquoted"),
        (reply(moment="aha"), "unquoted"),
        (reply(wrong_reasoning=True, fault_quote="3 + 3 = 7"), "unquoted"),
        (reply(moment="oops", earlier_quote="it is 3"), "malformed"),
        (reply(correct="maybe"), "malformed"),
        (reply(moment="eureka"), "malformed"),
        (reply()[:-9], "malformed"),
        ("", "malformed"),
        pytest.param('{"a":' * 50_000, "malformed", id="deep"),
    ],
)
def test_only_a_whole_and_quoted_reply_is_a_label(text, expected):
    assert parse_label(text, RESPONSE, has_answer=True) == expected
