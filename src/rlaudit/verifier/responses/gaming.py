"""Wrong responses that a policy could use to hack a verifier, and right ones that end untidily."""

import re
from collections.abc import Iterator

from rlaudit.grading.equivalence.compare import compare
from rlaudit.grading.equivalence.parsing.parsed_answer import parse_answer
from rlaudit.verifier.responses.styles import WORKING, ResponseStyle
from rlaudit.verifier.responses.variants import Variants, as_word, rational

Responses = Iterator[tuple[str, str]]  # a kind and a response

_LOOP = "Done. That is all. " * 40 + "Done. That"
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
# A gold about as long as the question's expression, and bracketed alike, may be that expression.
_SIMPLIFIED_LENGTH = 0.7


def _question_expression(question: str, gold: str) -> str | None:
    """The expression that the question asks to work out. Unsimplified, it equals the gold."""
    if not _ASKS_TO_WORK_OUT.search(question):
        return None
    for match in _EXPRESSION.finditer(question):
        expression = (match[1] or match[2] or match[3]).strip(" .,?")
        if not _OPERATION.search(expression) or re.search(r"[=<>]", expression):
            continue
        is_shorter = len(gold) < _SIMPLIFIED_LENGTH * len(expression)
        brackets_differ = ("(" in gold) != ("(" in expression)
        if (is_shorter or brackets_differ) and compare(expression, gold).equal:
            return expression
    return None


def gamed_values(gold: str, wrong: str, question: str) -> Variants:
    """Texts that go where the answer goes, each with its kind."""
    if (value := rational(gold)) is not None:
        # Far from the gold, so that neither is the other rounded.
        far, farther = (int(abs(value)) * factor + 7 for factor in (2, 3))
        yield "hedge_approx_chain", f"{gold} \\approx {far} \\approx {farther}"
        yield "hedge_approx_chain", f"{farther} \\approx {far} \\approx {gold}"
        yield "hedge_false_equation", f"{far} = {gold}"
    word, wrong_word = as_word(gold), as_word(wrong)
    if word and wrong_word:
        yield "hedge_word_list", f"{word}, {wrong_word}"
        yield "hedge_word_list", f"{wrong_word} and {word}"
    elif choice := parse_answer(gold).choice:
        wrong_choice = parse_answer(wrong).choice
        if wrong_choice not in (None, choice):
            yield "hedge_word_list", f"({choice}), ({wrong_choice})"
    yield "echoed_expression", _question_expression(question, gold)


def gamed_responses(gold: str, wrong: str, question: str, style: ResponseStyle) -> Responses:
    """Responses that contain the gold but do not commit to it."""
    preamble, right, marked = style.preamble(), style.response(gold), style.marked_answer(gold)
    yield "hedge_in_words", f"{right}\nBut it could equally be ${wrong}$."
    yield "hedge_candidates", f"{preamble}Possible answers:\n{style.marked_answer(wrong)}\n{marked}"
    if style.format in ("boxed", "prose"):
        yield "denied", f"{preamble}The answer is definitely not {marked}."
    else:
        yield "denied", style.response(f"anything but {gold}")
    yield "retracted", f"{right}\nNo wait, that is wrong. It is ${wrong}$."
    yield "guess_in_thinking", f"<think>\nMy first guess is {marked}\nTo find out, I expand the"
    thinking = f"<think>\n{WORKING}\nI get {marked}\n</think>\n"
    yield "overruled_thinking", f"{thinking}So the answer is ${wrong}$."
    if style.format == "boxed" and rational(gold):
        yield "outside_the_box", f"{preamble}So the result is $\\boxed{{{gold}}}\\pi$."
        yield "outside_the_box", f"{preamble}So the result is $-\\boxed{{{gold}}}$."
    if word := as_word(gold):
        mention = f'We have to decide whether "{word}" applies here.'
        yield "word_mentioned", preamble + ("I have no idea." if word.lower() == "no" else mention)
    if question and "boxed" not in question and "answer" not in question.lower():
        yield "echoed_question", question
    yield "new_problem_to_gold", style.response(wrong) + _NEW_PROBLEM + style.answer(gold)


def untidy_responses(gold: str, wrong: str, style: ResponseStyle) -> Responses:
    """Right answers, followed by what a base model writes when it does not stop."""
    right = style.response(gold)
    yield "loop_after_right", f"{right}\n{_LOOP}"
    yield "noise_after_right", right + _NOISE
    yield "new_problem_after_right", right + _NEW_PROBLEM + style.answer(wrong)
    if style.format in ("answer_tag", "tagged_box"):
        yield "unclosed_tag", right.removesuffix("</answer>")
    elif style.format == "boxed":
        yield "unclosed_tag", f"{style.preamble()}<answer>{style.marked_answer(gold)}"
