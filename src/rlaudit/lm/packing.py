"""Pack token sequences into rows, as prefix trees in which a shared prefix is stored once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

Tokens = tuple[int, ...]

# A row may outgrow its width, up to so many times the prefix that the next would compute again.
_WIDTH_PER_SHARED_TOKEN = 4


@dataclass
class Row:
    """A prefix tree, with a token and a position for each node."""

    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    paths: dict[int, list[int]] = field(default_factory=dict)  # each sequence's nodes, by its index


def shared_prefix_length(a: Tokens, b: Tokens) -> int:
    differences = (index for index, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differences, min(len(a), len(b)))


def pack(sequences: Sequence[Tokens], width: int) -> list[Row]:
    """Rows of about `width` nodes. In sorted order, a sequence shares most with the one before."""
    rows = [Row()]
    previous: Tokens = ()
    path: list[int] = []
    for index in sorted(range(len(sequences)), key=sequences.__getitem__):
        tokens, row = sequences[index], rows[-1]
        shared = shared_prefix_length(tokens, previous)
        max_width = max(width, _WIDTH_PER_SHARED_TOKEN * shared)
        if row.tokens and len(row.tokens) + len(tokens) - shared > max_width:
            row, shared = Row(), 0
            rows.append(row)
        path = [*path[:shared], *range(len(row.tokens), len(row.tokens) + len(tokens) - shared)]
        row.tokens += tokens[shared:]
        row.positions += range(shared, len(tokens))
        row.paths[index], previous = path, tokens
    return rows


def unpacked(sequences: Sequence[Tokens]) -> list[Row]:
    """A row for each sequence, with nothing shared."""
    return [
        Row(list(tokens), list(range(len(tokens))), {index: list(range(len(tokens)))})
        for index, tokens in enumerate(sequences)
    ]
