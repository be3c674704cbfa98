"""A slip in a new layout or a new usual name would silently never match."""

import pytest

from rlaudit.data import fields
from rlaudit.data.usual_names import OPTION_NAMES, USUAL_NAMES, all_names
from rlaudit.logs.reading.layouts import LAYOUTS, ROLES


def test_every_role_has_usual_names():
    assert USUAL_NAMES.keys() == ROLES.keys()


@pytest.mark.parametrize("ranks", [OPTION_NAMES, *USUAL_NAMES.values()])
def test_usual_names_are_written_as_they_are_compared(ranks):
    assert [name for name in all_names(ranks) if name != fields.simple_name(name)] == []


def test_the_json_readers_section_is_a_usual_name():
    assert fields.simple_name(fields.SECTION) in all_names(USUAL_NAMES["section"])


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.name)
def test_a_layout_names_only_known_roles(layout):
    assert layout.roles.keys() <= ROLES.keys()
