"""A parser for the arithmetic in a worked solution, which has units and words among its terms."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rlaudit.perturb.numerals import DIGITS, Value, divide, exact, parse_value

OPERATIONS: dict[str, Callable[[Value, Value], Value]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": divide,
}
_SIGNS = {"×": "*", "·": "*", "∗": "*", "÷": "/", "–": "-", "−": "-", "—": "-", "[": "(", "]": ")"}
_SIGNS |= {"\\times": "*", "\\cdot": "*", "\\div": "/"}
_SIGNS |= {"plus": "+", "minus": "-", "divided by": "/", "multiplied by": "*"}
_TOKEN = re.compile(
    rf"(?P<number>{DIGITS})"
    r"|(?P<unit>(?:(?<=[A-Za-z.])\s?|(?<=\d))/\s?(?=[A-Za-z]{2})|(?<=\w)-(?=[A-Za-z]{2}))"
    r"|(?P<times>(?<![A-Za-z])(?:[xX]|times)(?=\s*[$£€(]*\s*\.?\d))"
    r"|(?P<word>divided by|multiplied by|\\?[A-Za-z][A-Za-z'’]*)"
    r"|(?P<sign>[-+*/()\[\]×·∗÷–−—%^:;,<>!?√²³½¼¾⅓⅔]|\.(?=\s+[A-Z]))"
)
_MAX_TOKENS = 80  # far more than a step has; it bounds the recursion

ArithmeticToken = str | Value  # a sign, a variable or a number


class Operation(NamedTuple):
    sign: str
    left: "Expression"
    right: "Expression"


class Unit(NamedTuple):
    """A factor that the notation supplies, such as the 100 of a percent sign."""

    value: Value


Expression = Operation | Unit | Value | str  # a str is a variable


def tokenize(text: str, variables: str = "") -> list[ArithmeticToken]:
    """Without words, and without the slash of "miles/hour" or the hyphen of "5-mile"."""
    tokens: list[ArithmeticToken] = []
    for match in _TOKEN.finditer(text.replace("//", "/")):
        token = match[0]
        if match.lastgroup == "number":
            if tokens[-1:] == [")"] and tokens[-3:-2] == ["/"]:  # (1/2) 30
                tokens.append("*")
            tokens.append(parse_value(token))
        elif len(token) == 1 and token in variables:
            tokens.append(token)
        elif match.lastgroup == "times":
            tokens.append("*")
        elif token == "of" and (tokens[-1:] == ["%"] or tokens[-2:-1] == ["/"]):
            if re.match(r"\s*\$?\d", match.string[match.end() :]):
                tokens.append("*")
        elif match.lastgroup == "sign" or token in _SIGNS:
            if token == ")" and tokens[-1:] == ["("]:  # it held only words
                tokens.pop()
            else:
                tokens.append(_SIGNS.get(token, token))
    return tokens


def is_variable(token: object) -> bool:
    return isinstance(token, str) and token.isalpha()


class _ExpressionParser:
    def __init__(self, tokens: Sequence[ArithmeticToken]) -> None:
        self.remaining = list(reversed(tokens))

    def peek(self) -> ArithmeticToken | None:
        return self.remaining[-1] if self.remaining else None

    def sum(self) -> Expression:
        expression = self.product()
        while self.peek() in ("+", "-"):
            expression = Operation(str(self.remaining.pop()), expression, self.product())
        return expression

    def product(self) -> Expression:
        expression = self.factor()
        while self.peek() in ("*", "/", "(") or is_variable(self.peek()):
            sign = str(self.remaining.pop()) if self.peek() in ("*", "/") else "*"
            expression = Operation(sign, expression, self.factor())
        return expression

    def factor(self) -> Expression:
        token = self.remaining.pop()
        if token == "(":
            inner = self.sum()
            if self.remaining.pop() != ")":
                raise ValueError
            return inner
        if isinstance(token, str) and not is_variable(token):
            raise ValueError
        if self.peek() == "%":
            self.remaining.pop()
            return Operation("/", token, Unit(100))
        return token


def parse(tokens: Sequence[ArithmeticToken]) -> Expression | None:
    if len(tokens) > _MAX_TOKENS:
        return None
    parser = _ExpressionParser(tokens)
    try:
        expression = parser.sum()
    except (ValueError, IndexError):
        return None
    return None if parser.remaining else expression


def evaluate(expression: Expression) -> Value | None:
    """None if it has a variable, or divides by zero."""
    if isinstance(expression, Operation):
        left, right = evaluate(expression.left), evaluate(expression.right)
        if left is None or right is None or (expression.sign == "/" and right == 0):
            return None
        return exact(OPERATIONS[expression.sign](left, right))
    if isinstance(expression, Unit):
        return expression.value
    return None if isinstance(expression, str) else expression


def linear_form(expression: Expression) -> tuple[Value, Value] | None:
    """The a and b of a*x + b. None if it is not linear."""
    if isinstance(expression, str):
        return 1, 0
    if not isinstance(expression, Operation):
        return 0, expression.value if isinstance(expression, Unit) else expression
    left, right = linear_form(expression.left), linear_form(expression.right)
    if left is None or right is None:
        return None
    operation = OPERATIONS[expression.sign]
    if expression.sign in "+-":
        return operation(left[0], right[0]), operation(left[1], right[1])
    if any(map(is_variable, flatten(expression.right))):
        if expression.sign == "/" or any(map(is_variable, flatten(expression.left))):
            return None
        left, right = right, left
    return (operation(left[0], right[1]), operation(left[1], right[1])) if right[1] else None


def flatten(expression: Expression) -> list[ArithmeticToken | Unit]:
    """Its operands and the signs between them, as they are written but without brackets."""
    if isinstance(expression, Operation):
        return [*flatten(expression.left), expression.sign, *flatten(expression.right)]
    return [expression]


def chain(expression: Expression, sign: str) -> list[Expression]:
    """The terms of a sum, or the factors of a product."""
    if isinstance(expression, Operation) and expression.sign == sign:
        return [*chain(expression.left, sign), *chain(expression.right, sign)]
    return [expression]


def most_terms(expression: Expression) -> int:
    """The length of the longest sum in it."""
    if not isinstance(expression, Operation):
        return 1
    inner = max(most_terms(expression.left), most_terms(expression.right))
    return max(inner, len(chain(expression, "+")))
