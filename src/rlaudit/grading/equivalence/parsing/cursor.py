"""A parser's position in its tokens."""

from rlaudit.grading.equivalence.parsing.tokens import Token
from rlaudit.grading.equivalence.syntax import Undecidable

END = Token("nothing")
_MAX_LOOKAHEAD = 8  # the parser looks ahead at most over the seven tokens of \frac{1}{2}


class Cursor:
    """`kind` is that of the next token."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens: list[Token] = []
        self.currencies: dict[int, str] = {}  # a sign may stand anywhere in its amount
        for token in tokens:
            if token.kind == "currency":
                self.currencies[len(self.tokens)] = token.value
            else:
                self.tokens.append(token)
        self.tokens += [END] * _MAX_LOOKAHEAD
        self.at = 0
        self.kind = self.tokens[0].kind

    def skip(self, count: int) -> None:
        self.at += count
        self.kind = self.tokens[self.at].kind

    def take(self) -> Token:
        token = self.tokens[self.at]
        if token is END:
            raise Undecidable("it stops short")
        self.at += 1
        self.kind = self.tokens[self.at].kind
        return token

    def accept(self, kind: str) -> bool:
        if self.kind != kind:
            return False
        self.skip(1)
        return True

    def expect(self, kind: str) -> None:
        if not self.accept(kind):
            raise Undecidable(f"unexpected {self.kind!r}")

    def ahead(self, *kinds: str) -> bool:
        return self.kind == kinds[0] and all(
            self.tokens[self.at + i].kind == kind for i, kind in enumerate(kinds)
        )
