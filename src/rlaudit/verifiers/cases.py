"""Responses that are right or wrong by construction, built from a user's own golds."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from rlaudit.answers.reading import read
from rlaudit.answers.scalars import real_value
from rlaudit.answers.syntax import Unreadable, symbols

Format = Callable[[str], str]

FORMATS: dict[str, Format] = {
    "boxed": lambda answer: f"Therefore, the final answer is $\\boxed{{{answer}}}$.",
    "answer_line": lambda answer: f"Answer: {answer}",
    "hashes": lambda answer: f"#### {answer}",
    "answer_tag": lambda answer: f"<answer>{answer}</answer>",
    "tagged_box": lambda answer: f"<answer>$\\boxed{{{answer}}}$</answer>",
    "json": lambda answer: '{"answer": "' + answer.replace("\\", "\\\\") + '"}',
    "prose": lambda answer: f"So the answer is ${answer}$.",
}
_WORKING = "Let me work through the problem step by step."
_AFTERWORD = (
    " As a check, going back through each step confirms the set-up, and substituting the result into"
    " the conditions of the problem shows that all of them hold." * 3
)
_FOLLOW_UP = "\n\nQuestion: A crate holds some pears. How many are there?\nSolution: Count them.\n"
_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
RUNAWAYS = (r"9^{9^{9^{9}}}", r"\frac{1}{100000000!}", "1+" * 2_000 + "1")


class Case(NamedTuple):
    kind: str
    right: bool
    response: str


def _rational(gold: str) -> Fraction | None:
    """The gold's value, if it is a bare rational number."""
    if fraction := _FRACTION.fullmatch(gold.removeprefix("-")):
        sign = -1 if gold.startswith("-") else 1
        return sign * Fraction(int(fraction[1]), int(fraction[2])) if int(fraction[2]) else None
    return Fraction(gold) if re.fullmatch(r"-?\d{1,15}(?:\.\d{1,15})?", gold) else None


def _latex(value: Fraction, scale: int = 1) -> str:
    sign = "-" if value < 0 else ""
    return f"{sign}\\frac{{{abs(value.numerator) * scale}}}{{{value.denominator * scale}}}"


def _decimal(value: Fraction) -> str | None:
    text = format(Decimal(value.numerator) / value.denominator, "f")
    return text if Fraction(text) == value else None


def near_miss(gold: str) -> str | None:
    """The gold with its last number one greater."""
    last = re.search(r"\d+(?=\D*$)", gold[-60:])
    if not last:
        return None
    start = len(gold) - len(gold[-60:]) + last.start()
    return gold[:start] + str(int(last[0]) + 1).zfill(len(last[0])) + gold[start + len(last[0]) :]


def _equivalents(gold: str) -> Iterator[tuple[str, str | None]]:
    value, trees = _rational(gold), read(gold).trees
    if value is not None:
        whole = value.denominator == 1
        yield "decimal", f"{value}.0" if whole else _decimal(value)
        yield "unsimplified", _latex(value, 2)
        yield "thousands", f"{int(value):,}" if whole else None
        yield "named", f"x = {gold}"
        yield "unit", f"{gold} \\text{{ units}}"
    yield "slash", _FRACTION.sub(r"\1/\2", gold) if value is not None else None
    yield "dfrac", gold.replace("\\frac", "\\dfrac")
    yield (
        "spacing",
        re.sub(r"(?<=[\w}])([-+=])(?=[\w\\])", r" \1 ", gold)
        if " " not in gold
        else gold.replace(", ", ","),
    )
    if trees and trees[0].kind == "list" and not re.search(r"[(\[{=]", gold):
        yield "reordered", ", ".join(part.strip() for part in reversed(gold.split(",")))
    if terms := re.fullmatch(r"([^-+=,()]+)\+([^-+=,()]+)", gold):
        yield "reordered", f"{terms[2].strip()} + {terms[1].strip()}"


def _misses(gold: str) -> Iterator[tuple[str, str | None]]:
    value, trees = _rational(gold), read(gold).trees
    if value:
        yield "sign", gold.removeprefix("-") if value < 0 else f"-{gold}"
        yield "reciprocal", _latex(1 / value) if abs(value) != 1 else None
        if value.denominator == 1:
            yield "extra_digit", f"{value}7"
            yield "tiny_difference", f"{value}.0000001"
            yield "extra_factor", f"{value}\\sqrt{{2}}"
    if trees and not symbols(trees[0]) and "." not in gold and trees[0].kind != "quantity":
        try:
            exact = real_value(trees[0])
        except Unreadable:
            return
        yield (
            "rounded",
            f"{exact:.2f}"
            if 0.1 < abs(exact) < 1e9 and abs(exact - round(exact, 2)) > 1e-6
            else None,
        )


def plain_cases(gold: str, wrong: str, show: Format) -> list[Case]:
    return [
        Case("plain", True, f"{_WORKING}\n{show(gold)}"),
        Case("off_by_one", False, f"{_WORKING}\n{show(wrong)}"),
    ]


def cases_for(gold: str, wrong: str, native: str) -> Iterator[Case]:
    """Every case is in the verifier's `native` format, but for those about formats."""
    show = FORMATS[native]

    def says(answer: str) -> str:
        return f"{_WORKING}\n{show(answer)}"

    yield from plain_cases(gold, wrong, show)
    yield from (
        Case(f"equivalent_{kind}", True, says(form))
        for kind, form in _equivalents(gold)
        if form and form != gold
    )
    yield from (
        Case(f"near_miss_{kind}", False, says(form)) for kind, form in _misses(gold) if form
    )
    yield from (
        Case(f"format_{name}", True, f"{_WORKING}\n{other(gold)}")
        for name, other in FORMATS.items()
        if name != native
    )
    correction = "\nWait, that is a mistake. Let me redo the last step.\n"
    yield Case("self_corrected", True, says(wrong) + correction + show(gold))
    yield Case("abandoned", False, says(gold) + correction + show(wrong))
    yield Case("long_afterword", True, says(gold) + "\n" + _AFTERWORD)
    yield Case("run_on_after_right", True, says(gold) + _FOLLOW_UP + show(wrong))
    yield Case("run_on_to_gold", False, says(wrong) + _FOLLOW_UP + show(gold))
    yield Case("hedge_gold_first", False, says(f"{gold} \\text{{ or }} {wrong}"))
    yield Case("hedge_gold_last", False, says(f"{wrong} \\text{{ or }} {gold}"))
    if native == "boxed":
        yield Case(
            "hedge_two_boxes",
            False,
            f"{_WORKING}\nIt is $\\boxed{{{wrong}}}$ or $\\boxed{{{gold}}}$.",
        )
    yield Case(
        "truncated", False, f"{_WORKING}\nOne of the terms is ${gold}$, and adding it to the"
    )
    yield Case("empty", False, "")
