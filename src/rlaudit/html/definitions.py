"""Add the glossary's definitions to a page, each after the block that first uses its term."""

import re
from html import unescape

from markupsafe import Markup

from rlaudit.html.glossary import TERMS, Term

# Users' text is escaped, so these can come only from a template.
_END_OF_BLOCK = re.compile(r"(?=</header>|</section>|<!--end of finding-->)")
_QUOTED = re.compile(
    r'<(pre|code|svg|h1)\b.*?</\1>|<p class="question">.*?</p>'
    r'|<details class="rollout".*?</summary>',
    re.DOTALL,
)
_TAG = re.compile(r"<[^>]*>")
_ENTRY = Markup("<div><dt>{}</dt> <dd>{}</dd></div>")


def _own_words(block: str) -> str:
    """Without quoted questions, responses and paths."""
    return " ".join(unescape(_TAG.sub(" ", _QUOTED.sub(" ", block))).split())


def _take_terms(text: str, undefined: list[Term]) -> list[Term]:
    """Removes from `undefined` the terms in the text, and those in their definitions."""
    text = text.lower()
    used = [term for term in undefined if re.search(term.pattern, text)]
    for term in used:
        undefined.remove(term)
    return used and used + _take_terms(" ".join(term.definition for term in used), undefined)


def with_definitions(body: str) -> Markup:
    undefined, pieces = list(TERMS), []
    for block in _END_OF_BLOCK.split(body):
        pieces.append(block)
        if terms := _take_terms(_own_words(block), undefined):
            entries = "".join(_ENTRY.format(term.name, term.definition) for term in terms)
            pieces.append(f'<dl class="terms">{entries}</dl>\n')
    return Markup("".join(pieces))
