"""What is particular to each benchmark item, and what is only boilerplate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from rlaudit.overlap.boilerplate import Boilerplate, holders_of, sibling_limit
from rlaudit.overlap.questions import Asked, Cut, Sentences, without_answers
from rlaudit.overlap.spelling import symbols_in
from rlaudit.overlap.words import STEM, Words, evidence, is_content, is_number, plain_numbers, words

_LEAST_EVIDENCE = 5.0  # a question worth less stands in a large corpus by chance
_ROUGH_WORDS = 3
_WHOLE_TEMPLATE = 0.9  # a sentence in fewer of a template's items is one of its variable parts
_OWN_WORDING = 4  # words in the slots of a template, which no sibling has all of by chance
_LEAST_WORDING = 2  # telling words, without which a question is bare data


@dataclass(frozen=True)
class Target:
    whole: str  # the question
    cut: Cut  # without the instructions that items share
    core: Cut  # also without shared sentences that may be variable parts of a template
    tokens: list[str]  # of the cut
    own: list[bool]  # for each token: it is not boilerplate
    names: frozenset[int]  # the places of capitalised words
    stems: frozenset[str]  # of its own telling words
    numbers: Counter[str]
    answers: list[list[str]]
    is_templated: bool  # other items have its wording, so a passage with that wording is no copy
    is_distinct: bool  # its core has so many rare words and numbers that no sibling holds it
    has_own_wording: bool  # its words alone, without its numbers, tell it from its siblings
    has_variants: bool  # a few other items are the same problem with other numbers or names
    is_too_short: bool  # such a cut stands in a large corpus by chance

    @property
    def text(self) -> str:
        return self.cut.text

    @cached_property
    def rough(self) -> list[bytes]:
        """Its words, for a quick test. None in a script that the quick test cannot split."""
        found = [token.encode() for token in self.tokens if token.isalpha() and len(token) > 1]
        return found if len(found) >= _ROUGH_WORDS and all(map(str.isascii, self.tokens)) else []

    @cached_property
    def name_stems(self) -> set[str]:
        return {self.tokens[place][:STEM] for place in self.names}

    @cached_property
    def rough_numbers(self) -> set[bytes]:
        """The short whole ones, which have one spelling."""
        return {n.encode() for n in self.numbers if n.isdecimal() and len(n) < 4}

    @cached_property
    def is_telling_with_answer(self) -> bool:
        worth = evidence(words(self.core.text).tokens)
        return any(worth + evidence(answer) >= _LEAST_EVIDENCE for answer in self.answers)

    @cached_property
    def is_generic(self) -> bool:
        """Too little of it is its own for a changed copy to be told from another question."""
        marked = zip(self.tokens, self.own, strict=True)
        return evidence(token for token, own in marked if own or is_number(token)) < _LEAST_EVIDENCE


def is_bare(tokens: list[str]) -> bool:
    return sum(map(is_content, tokens)) < _LEAST_WORDING


def _target(
    boilerplate: Boilerplate,
    holders: Counter[str],
    item: Asked,
    question: Sentences,
    core: Cut,
    read: Words,
) -> Target:
    (tokens, spans), cut, whole = read, core, "".join(question.parts)
    size = boilerplate.template_size(tokens)
    is_distinct = boilerplate.is_distinct(tokens, size or boilerplate.count)
    is_slight = evidence(tokens) < _LEAST_EVIDENCE or is_bare(tokens)
    is_templated = bool(size) or (is_slight and core.text != whole)
    if is_templated and not is_distinct:
        # What looked like an instruction may be all that tells the item from a sibling.
        most = size or max(holders[sentence] for sentence in question.each)
        limit = max(boilerplate.siblings, _WHOLE_TEMPLATE * most)
        if (cut := question.without_instructions(holders, limit)) != core:
            tokens, spans = words(cut.text)
    is_data = is_templated and not is_distinct and is_bare(tokens)
    own, symbols = boilerplate.own(tokens), symbols_in(cut.text) if is_templated else 0
    telling = {t for t, is_own in zip(tokens, own, strict=True) if is_own and is_content(t)}
    return Target(
        whole,
        cut,
        core,
        tokens,
        own,
        frozenset(i for i, (start, _) in enumerate(spans) if cut.text[start].isupper()),
        frozenset(token[:STEM] for token in telling),
        Counter(filter(is_number, tokens)),
        [plain_numbers(said) for answer in item.answers if (said := words(answer).tokens)],
        is_templated=is_templated,
        is_distinct=is_distinct,
        has_own_wording=is_templated and len(telling & boilerplate.slots(tokens)) >= _OWN_WORDING,
        has_variants=not is_templated and boilerplate.has_variants(tokens),
        is_too_short=is_data or evidence(tokens) + symbols / 2 < _LEAST_EVIDENCE,
    )


def _core(question: Sentences, holders: Counter[str], limit: int) -> Cut:
    """A question that is asked under many prompts is shared too, but less than they are."""
    if (fewest := min(holders[sentence] for sentence in question.each)) >= limit:
        rarest = question.without_instructions(holders, fewest + 1)
        if sum(map(is_content, words(rarest.text).tokens)) >= _LEAST_EVIDENCE:
            return rarest
    return question.without_instructions(holders, limit)


def targets(items: Sequence[Asked]) -> list[Target]:
    questions = [Sentences(question) for question in without_answers(items)]
    holders, limit = holders_of(one.each for one in questions), sibling_limit(len(items))
    cores = [_core(question, holders, limit) for question in questions]
    read = [words(core.text) for core in cores]
    target = partial(_target, Boilerplate([tokens for tokens, _ in read]), holders)
    return list(map(target, items, questions, cores, read))
