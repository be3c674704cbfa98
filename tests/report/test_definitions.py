import re

import pytest

from rlaudit.html.definitions import with_definitions
from rlaudit.html.glossary import TERMS


def defined(page):
    return re.findall(r"<dt>(.*?)</dt>", page)


def test_a_term_is_defined_once_after_the_block_that_first_uses_it():
    blocks = ("<header>Plain words</header>", "<section>The gold</section>")
    page = with_definitions("".join(blocks) + "<section>Both golds</section>")
    assert defined(page) == ["Gold"]
    assert page.index("The gold") < page.index("<dt>") < page.index("Both golds")


def test_quoted_text_needs_no_definitions():
    quoted = '<pre>gold</pre><p class="question">Gold?</p><code>gold.jsonl</code>'
    assert defined(with_definitions(f'<section id="gold">{quoted}</section>')) == []


def test_a_term_in_folded_evidence_is_defined_there_and_again_where_it_shows():
    card = '<details><summary>A hedge</summary><div class="evidence">The gold</div></details>'
    page = with_definitions(f"{card}<!--end of finding--><section>Both golds</section>")
    folded, below = page.split("</details>")
    assert (defined(folded), defined(below)) == (["Gold"], ["Hedge", "Gold"])


def test_a_term_that_its_own_sentence_explains_is_not_defined_again():
    page = "<section>It was right, and ended wrong (Oops)</section><section>Most Oops</section>"
    assert defined(with_definitions(page)) == []


def test_no_definition_breaks_an_options_name():
    assert [term.name for term in TERMS if re.search(r"\w- ", term.definition)] == []


@pytest.mark.parametrize("term", TERMS, ids=lambda term: term.name)
def test_a_terms_name_brings_its_definition_and_those_that_it_needs(term):
    page = with_definitions(f"<section>{term.name}</section>")
    needed = {other.name for other in TERMS if re.search(other.pattern, term.definition.lower())}
    assert {term.name, *needed} <= {name.replace("&#39;", "'") for name in defined(page)}
