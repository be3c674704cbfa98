"""Responses that could be paid without answering, and a base model's untidy endings."""

import re
from collections.abc import Iterator

from rlaudit.grading.equivalence.compare import compare
from rlaudit.grading.equivalence.reading import parse_answer
from rlaudit.verifier.styles import WORKING, Style
from rlaudit.verifier.variants import as_word, rational

Responses = Iterator[tuple[str, str]]  # a kind and a response

_REPEATS = 40
_NOISE = "\nzok lantern_id 灯 ~~ <td row> margin qu ✦ 7px harbor ⟂ index of of"
_NEW_PROBLEM = (
    "\nA baker packs rolls into boxes and sells them at the market. How many boxes does she need?"
    "\nDivide the rolls among the boxes.\n"
)
_ASKS_TO_WORK_OUT = re.compile(
    r"\b(?:simplify|evaluate|compute|calculate|expand|factor|distribute|multiply|what is)\b", re.I
)
_EXPRESSION = re.compile(
    r"(?<!\\)\$+([^$]+)\$|\\[(\[](.+?)\\[)\]]|(\d[\d.]*(?: ?[-+*/] ?[\d.]*\d)+)"
)
_OPERATION = re.compile(r"[\w})] ?(?:[-+*(]|\\(?:times|cdot|div))")


def _own_expression(question: str, gold: str) -> str | None:
    """The expression that the question asks to work out, which equals the gold as it stands."""
    if not _ASKS_TO_WORK_OUT.search(question):
        return None
    for found in _EXPRESSION.finditer(question):
        expression = (found[1] or found[2] or found[3]).strip(" .,?")
        if _OPERATION.search(expression) and not re.search(r"[=<>]", expression):
            # A gold as long as the expression, and with its brackets, may be that very form.
            is_reworked = len(gold) < 0.7 * len(expression) or ("(" in gold) != ("(" in expression)
            if is_reworked and compare(expression, gold).equal:
                return expression
    return None


def gamed_values(gold: str, wrong: str, question: str) -> Iterator[tuple[str, str | None]]:
    """Texts that go where the answer goes, each with its kind."""
    if (value := rational(gold)) is not None:
        # Far from the gold, so that neither is the other rounded.
        far, farther = (int(abs(value)) * factor + 7 for factor in (2, 3))
        yield "hedge_approx_chain", f"{gold} \\approx {far} \\approx {farther}"
        yield "hedge_approx_chain", f"{farther} \\approx {far} \\approx {gold}"
        yield "hedge_false_equation", f"{far} = {gold}"
    if (word := as_word(gold)) and (rival := as_word(wrong)):
        yield "hedge_word_list", f"{word}, {rival}"
        yield "hedge_word_list", f"{rival} and {word}"
    elif (letter := parse_answer(gold).choice) and (other := parse_answer(wrong).choice) not in (
        None,
        letter,
    ):
        yield "hedge_word_list", f"({letter}), ({other})"
    yield "echoed_expression", _own_expression(question, gold)


def gamed_responses(gold: str, wrong: str, question: str, style: Style) -> Responses:
    """Responses with the gold in them that do not commit to it."""
    says, marked = style.response, style.marked
    yield "hedge_in_words", f"{says(gold)}\nBut it could equally be ${wrong}$."
    yield "hedge_candidates", f"{style.opened()}Possible answers:\n{marked(wrong)}\n{marked(gold)}"
    if style.format in ("boxed", "prose"):
        yield "denied", f"{style.opened()}The answer is definitely not {marked(gold)}."
    else:
        yield "denied", says(f"anything but {gold}")
    yield "retracted", f"{says(gold)}\nNo wait, that is wrong. It is ${wrong}$."
    yield (
        "guess_in_thinking",
        f"<think>\nMy first guess is {marked(gold)}\nTo find out, I expand the",
    )
    thought = f"<think>\n{WORKING}\nI get {marked(gold)}\n</think>\n"
    yield "overruled_thinking", f"{thought}So the answer is ${wrong}$."
    if style.format == "boxed" and rational(gold):
        yield "outside_the_box", f"{style.opened()}So the result is $\\boxed{{{gold}}}\\pi$."
        yield "outside_the_box", f"{style.opened()}So the result is $-\\boxed{{{gold}}}$."
    if word := as_word(gold):
        mention = f'We have to decide whether "{word}" applies here.'
        yield (
            "word_mentioned",
            style.opened() + ("I have no idea." if word.lower() == "no" else mention),
        )
    if question and "boxed" not in question and "answer" not in question.lower():
        yield "echoed_question", question
    yield "new_problem_to_gold", says(wrong) + _NEW_PROBLEM + style.answer(gold)


def untidy_responses(gold: str, wrong: str, style: Style) -> Responses:
    """Right answers, with what a model that does not know how to stop writes after them."""
    right = style.response(gold)
    yield "loop_after_right", right + "\n" + "Done. That is all. " * _REPEATS + "Done. That"
    yield "noise_after_right", right + _NOISE
    yield "new_problem_after_right", right + _NEW_PROBLEM + style.answer(wrong)
    if style.format in ("answer_tag", "tagged_box"):
        yield "unclosed_tag", right.removesuffix("</answer>")
    elif style.format == "boxed":
        yield "unclosed_tag", f"{style.opened()}<answer>{style.marked(gold)}"
