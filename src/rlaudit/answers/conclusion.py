"""The answer of a response that only concludes in prose."""

import re

from rlaudit.answers.cues import CONCLUDES, CONFIRMS, GIVES_UP, SUPPOSES
from rlaudit.answers.markers import Form
from rlaudit.answers.sentences import sentence_start, sentences
from rlaudit.answers.statements import Statement
from rlaudit.answers.values import Span, Wanted, best_mention

_TAIL_CHARS = 1_500
_MAX_SENTENCES = 12
_NOTE = re.compile(r"\n[*#( ]*(?:Note|Check|Verification|Explanation)\b")
_STILL_WORKING = re.compile(
    r"[-*#\s]*(?:(?:so|now|then|therefore|thus),? )?(?:let\b|let's|next|first|to (?:find|solve|get)"
    r"|we (?:need|must|want|should|will|can use|have to)|i (?:need|will|can't|cannot)|please"
    r"|i don't(?! think| see)|try|step|consider|find|calculate|compute|substitut|remember|print"
    r"|return)",
    re.I,
)
_AFFIRMS = re.compile(
    r"\b(?:that|this)(?:'s| is| should be) (?:the|my|our) (?:\w+ )?answer|I'm confident", re.I
)
_SIGN_OFF = re.compile(
    r"\W*(?:(?:I )?[Hh]ope|Let me know|Feel free|If you (?:have|need)|Thank|Done\b|\|?end_of)"
)
_INFERS = re.compile(
    r"[,;] (?:so|thus|therefore|hence|giving|which (?:is|gives|means))\b|，(?:所以|因此)"
)


def _closing_sentences(text: str, start: int) -> list[Span]:
    if len(text) - start > _TAIL_CHARS:
        start = max(start, sentence_start(text, len(text) - _TAIL_CHARS))
    closing = [span for span in sentences(text, start) if any(map(str.isalnum, text[slice(*span)]))]
    while closing and _SIGN_OFF.match(text, closing[-1][0]):
        closing.pop()
    return closing[: -_MAX_SENTENCES - 1 : -1]


def concludes(text: str, start: int, end: int) -> bool:
    return bool(CONCLUDES.match(text, start) or _INFERS.search(text, start, end))


def conclusion(text: str, start: int, wanted: Wanted, firm: bool = False) -> Statement | None:
    """The last sentence after `start` that presents a result. If `firm`, it must say so."""
    notes = [note.start() for note in _NOTE.finditer(text, max(start, len(text) - 600))]
    if notes and (before := conclusion(text[: notes[0]], start, wanted, firm=True)):
        return before
    found: Statement | None = None
    passed_values, affirmed = 0, False
    for i, (low, high) in enumerate(_closing_sentences(text, start)):
        sentence = text[low:high]
        if GIVES_UP.search(sentence):
            break
        if text[high : high + 1] in ("?", "？") or _STILL_WORKING.match(sentence):
            if found or i == 0:
                break
            continue
        affirmed |= i < 2 and bool(_AFFIRMS.search(sentence))
        marked = (
            affirmed or concludes(text, low, high) or "**" in sentence.lstrip("-*# ").rstrip("*: ")
        )
        if wanted.words:
            return Statement(low, high, Form.PROSE, low) if marked or not (i or firm) else None
        clause = max((m.end() for m in _INFERS.finditer(text, low, high)), default=low)
        best = best_mention(text, clause, high, wanted) or best_mention(text, low, high, wanted)
        if best is None:
            continue
        score, span, rivals = best
        if found:  # an unmarked last sentence may be a remark on the conclusion before it
            if marked and score > 0:
                return found._replace(rivals=(*found.rivals, span))
            continue
        if SUPPOSES.match(sentence) and ", then" in sentence and not marked:
            continue
        checking = CONFIRMS.search(sentence)
        if (
            score > (-3 if marked else 0)
            and (marked or not (i or firm))
            and not (checking and firm)
        ):
            found = Statement(*span, Form.PROSE, low, rivals)
            if marked and score > 0 and not checking:
                break
        elif (passed_values := passed_values + 1) > 2:
            break
    return found
