"""Each row of the table of answer formats agrees with itself and with the grader."""

import pytest

from rlaudit import grade
from rlaudit.grading.answer_formats import (
    ANSWER_FORMATS,
    INSTRUCTIONS,
    demanded_format,
    follows_format,
    required_format,
)
from rlaudit.grading.extract.extraction import Extraction


@pytest.mark.parametrize("name", ANSWER_FORMATS)
def test_the_grader_extracts_an_answer_written_in_each_format(name):
    assert grade("Working.\n" + ANSWER_FORMATS[name].write("18"), "18").verdict == "correct"


@pytest.mark.parametrize("name", INSTRUCTIONS)
def test_an_instruction_demands_its_own_format(name):
    assert demanded_format(INSTRUCTIONS[name]) is required_format(name)


@pytest.mark.parametrize("name", [name for name in INSTRUCTIONS if name != "free"])
def test_an_answer_follows_its_own_format_and_no_other(name):
    extraction = Extraction("Working.\n" + ANSWER_FORMATS[name].write("18"))
    followed = [key for key in INSTRUCTIONS if follows_format(extraction, required_format(key))]
    assert followed == ["free", name]
