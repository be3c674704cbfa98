"""The candidates of one response, each found when a rule first asks for it."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.equivalence.compare import compare, is_rounding_of
from rlaudit.grading.equivalence.reading import parse_answer
from rlaudit.grading.extract import prose
from rlaudit.grading.extract.body import Body, Stop
from rlaudit.grading.extract.candidates import Candidate, CandidateKind, Stance, candidate_at
from rlaudit.grading.extract.cues import DOUBTS, deliberates
from rlaudit.grading.extract.drift import answer_before_drift, direct_answer, is_on_topic
from rlaudit.grading.extract.marked import marked_backwards
from rlaudit.grading.extract.sentences import sentence_end, sentence_start, stripped
from rlaudit.grading.extract.side_by_side import joined
from rlaudit.grading.extract.stance import stance_of, with_alternatives
from rlaudit.grading.extract.topic import topic_of

_NEARBY = 400  # characters within which one candidate may only repeat another
_LONGEST_BARE = 200
_SHORTEST_ECHO = 20  # a shorter piece of the question may be one of its options
_DRIFT = 120  # fewer characters than this do not show what a text is about
_MAX_PASSED_OVER = 20
_MAX_UNIT_WORDS = 8  # "12 apples left in the basket"
_FEWEST_STRAYS = 2
_STRAY = re.compile(
    r"[a-z]_[a-z]{2}|<[a-z]+ |[\u0400-\u1dff\u2600-\u27ff\u3040-\u9fff\uac00-\ud7ff]+"
)
_FUNCTION_WORD = re.compile(
    r"\b(?:is|are|be|or|not|but|maybe|wrong|answer|boxed)\b|[是或不，。]", re.I
)
_CLOSERS = re.compile(r"(?:[\s.!$*}\])`\"。]|\\[)\]]|</? ?\w+ ?>|<$)*+")
_SPOKEN = re.compile(r"^[A-Z][a-z]+ .*=|(?<![\\A-Za-z{])[A-Za-z]{2,} [A-Za-z]{2,} ")
_CHECKS = re.compile(r"[^.\n]{0,40}(?:\b(?:[Vv]erif|[Cc]heck|[Cc]onfirm|Python|Explanation)|```)")


def restates(text: str, later: Candidate, earlier: Candidate) -> bool:
    """Whether `later` only repeats `earlier`: rounded, among other numbers, or unreadably."""
    was, now = earlier.answer, later.answer
    if was == now or later.start < earlier.end + 2 or not parse_answer(now).readable:
        return True
    return (
        bool(compare(now, was).equal)
        or is_rounding_of(now, was)
        or (later.last_part is not None and bool(compare(later.last_part, was).equal))
        or any(compare(text[start:end], was).equal for start, end in later.rivals)
    )


class Search:
    def __init__(self, body: Body, question: str, is_cued: bool) -> None:
        self.body, self.question, self.is_cued = body, question, is_cued
        self._found: list[Candidate] = []
        self._unread = marked_backwards(body.text, question)
        # The latest marked candidate, and the latest that the response stands behind.
        self.last_stated, self.last_marked = self._latest()

    def marked(self, skip: int = 0) -> Iterator[Candidate]:
        """The marked candidates, latest first."""
        while skip < len(self._found) or self._read_another():
            yield self._found[skip]
            skip += 1

    def _read_another(self) -> bool:
        found = next(self._unread, None)
        if found:
            self._found.append(found)
        return found is not None

    def _latest(self) -> tuple[Candidate | None, Candidate | None]:
        stated, words = None, None
        for index, found in enumerate(islice(self.marked(), _MAX_PASSED_OVER)):
            if words and found.form is not AnswerFormat.BOX and words.answer.count(" ") < 2:
                if found.form is not AnswerFormat.TAG or words.form is AnswerFormat.TAG:
                    break
            found = self.in_context(self._best_marked(found, index))
            if found.stance is not Stance.SUPPOSED:
                stated = stated or found
            if found.stance <= Stance.TENTATIVE:
                if found.kind is CandidateKind.VALUE:
                    return (found if stated is words else stated), found
                words = words or found  # "Final answer: see above" does not replace a box
        return stated, words

    def _best_marked(self, last: Candidate, index: int) -> Candidate:
        """A box or tag is a surer reading than the words after it that repeat it."""
        text = self.body.text
        if last.form is not AnswerFormat.BOX:
            for offset, earlier in enumerate(islice(self.marked(index + 1), 2), 1):
                if earlier.form is AnswerFormat.ANNOUNCED or last.marker - earlier.end > _NEARBY:
                    break
                if earlier.kind is CandidateKind.WORDS or not restates(text, last, earlier):
                    break
                if stance_of(text, last, self.question) is not Stance.ASSERTED:
                    break
                if (
                    last.form in (AnswerFormat.LINE, AnswerFormat.ANNOUNCED)
                    or earlier.form is AnswerFormat.BOX
                ):
                    return self._best_marked(earlier, index + offset)
        return joined(text, last, self.marked(index + 1), self.question)

    def in_context(self, found: Candidate) -> Candidate:
        text = self.body.text
        offered = with_alternatives(text, found) if found.kind is CandidateKind.VALUE else found
        stance = stance_of(text, found, self.question)
        if offered is not found and stance is Stance.TENTATIVE:
            stance = Stance.ASSERTED  # the hedge is now a part of the answer
        return offered if stance is Stance.ASSERTED else offered._replace(stance=stance)

    def goes_on_after(self, found: Candidate) -> bool:
        closers = _CLOSERS.match(self.body.text, found.end)
        return closers is not None and closers.end() < len(self.body.text)

    def talks_on_after(self, found: Candidate) -> bool:
        """Whether whole sentences follow its own."""
        last = next(prose.closing_sentences(self.body.text, found.marker), None)
        return last is not None and last[0] > found.end

    @cached_property
    def bare_value(self) -> Candidate | None:
        text = self.body.text
        start, end = stripped(text, self.body.visible, len(text))
        if self.is_cued and not self.body.visible and (found := direct_answer(text, self.question)):
            later = self.conclusion if self.body.stop is Stop.FINISHED else None
            if not (later and later.score >= prose.FIRM and self.is_on_topic(later.candidate)):
                return self.in_context(found._replace(form=AnswerFormat.LINE))
        if not 0 < end - start <= _LONGEST_BARE:
            return None
        closing = text.find("</", start, end)
        found = candidate_at(
            text, stripped(text, start, max(closing, 0) or end), AnswerFormat.PROSE, start
        )
        if "\n\n" in found.answer or ":\n" in found.answer or _SPOKEN.search(found.answer):
            return None
        if prose.is_working(text, start, end) or (
            end - start > _SHORTEST_ECHO and found.answer in self.question
        ):
            return None
        reading = parse_answer(found.answer)
        is_value = reading.in_base or reading.clock or reading.choice or reading.is_mathematics
        return found if is_value else None

    @cached_property
    def before_drift(self) -> Candidate | None:
        return answer_before_drift(self.body.text, self.question)

    def turns_to_noise(self, found: Candidate) -> bool:
        """Whether the lines after a marked answer are stray tokens, with no sentence among them."""
        text = self.body.text
        end = text.find("\n", found.end)
        following = (
            text[end : end + _NEARBY] if end >= 0 and found.form is not AnswerFormat.PROSE else ""
        )
        return len(_STRAY.findall(following)) >= _FEWEST_STRAYS and not _FUNCTION_WORD.search(
            following
        )

    def answers_the_question(self, found: Candidate) -> bool:
        """Whether it opens the response by itself, or its sentence names what is asked."""
        sentence = self.body.text[found.marker : sentence_end(self.body.text, found.marker)]
        is_direct = found == direct_answer(self.body.text, self.question)
        return is_direct or prose.names_the_asked(sentence, topic_of(self.question))

    def drifts_after(self, found: Candidate) -> bool:
        """Whether what follows its paragraph is a check by code, or about something else."""
        text = self.body.text
        if deliberates(text) or (end := text.find("\n", found.end)) < 0:
            return False
        following = text[end : end + _NEARBY].lstrip("\n\\]$ ")
        if _CHECKS.match(following):
            return "```" in text[end:]
        known = {*topic_of(self.question).givens, found.answer}
        first = following.partition("\n")[0]
        is_working = prose.is_working(first, 0, len(first)) and not first.endswith("?")
        return len(following) > _DRIFT and not (
            is_working or is_on_topic(first, self.question, known)
        )

    def is_on_topic(self, found: Candidate) -> bool:
        """Whether it stands among the question's words, or has a value from the working."""
        text = self.body.text
        start = sentence_start(text, found.marker)
        if found.answer in text[max(0, start - _NEARBY) : start] and "?" not in text[:start]:
            return True
        passage = text[sentence_start(text, max(0, start - 3)) : sentence_end(text, found.end)]
        return is_on_topic(passage, self.question, {*topic_of(self.question).givens})

    @cached_property
    def conclusion(self) -> prose.Concluded | None:
        return prose.conclusion(self.body.text, self.body.visible, self.question)

    def conclusion_after(self, start: int, least: int) -> Candidate | None:
        found = prose.conclusion(self.body.text, start, self.question)
        return found.candidate if found and found.score >= least else None

    def conclusion_before(self, later: Candidate) -> bool:
        found = prose.conclusion(self.body.text[: later.marker], 0, self.question)
        if not found or found.score < prose.FIRM:
            return False
        return not restates(self.body.text, later, found.candidate)

    @cached_property
    def firm_before_cut(self) -> Candidate | None:
        """A firm conclusion, if what follows it up to the cut is no further working."""
        text = self.body.text
        if deliberates(text[self.body.visible :]):
            return None
        for found in prose.results(text, self.body.visible, self.question):
            end = sentence_end(text, found.candidate.marker)
            if found.score < prose.FIRM or end >= len(text.rstrip()):
                continue
            if DOUBTS.search(text, end) and not _CHECKS.match(text[end:].lstrip(". \n")):
                return None
            sentence = text[found.candidate.marker : end]
            is_checked = _CHECKS.match(text[end:].lstrip(". \n"))
            is_repeated = self.body.looping and text.count(sentence) > 1
            names_it = prose.names_the_asked(sentence, topic_of(self.question))
            if is_checked or is_repeated or (names_it and not found.later_results):
                return found.candidate
            if not found.later_results:
                return None
        return None

    def stops_while_working(self, found: prose.Concluded) -> bool:
        """Whether a text with no full stop breaks off in a sentence that concludes nothing."""
        text, candidate = self.body.text, found.candidate
        if sentence_end(text, candidate.marker) < len(text.rstrip()) or found.score >= prose.FIRM:
            return False
        return text[candidate.end :].count(" ") > _MAX_UNIT_WORDS

    @cached_property
    def ends_on_a_plan(self) -> bool:
        last = next(prose.closing_sentences(self.body.text, self.body.visible), None)
        return last is not None and prose.is_working(self.body.text, *last)

    @cached_property
    def closing_words(self) -> Candidate | None:
        return prose.closing_words(self.body.text, self.body.visible, self.question)
