"""Pack token sequences into prefix trees, which store a shared prefix once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

Tokens = tuple[int, ...]

# A tree may outgrow its width, up to so many times the prefix that the next would compute again.
_WIDTH_PER_SHARED_TOKEN = 4


@dataclass
class PrefixTree:
    """One row of a batch, with a token and a position for each node."""

    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    paths: dict[int, list[int]] = field(default_factory=dict)  # each sequence's nodes, by its index


def shared_prefix_length(a: Tokens, b: Tokens) -> int:
    differences = (index for index, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differences, min(len(a), len(b)))


def pack_trees(sequences: Sequence[Tokens], width: int) -> list[PrefixTree]:
    """Trees of about `width` nodes. In sorted order, a sequence shares most with the one before."""
    trees = [PrefixTree()]
    previous: Tokens = ()
    path: list[int] = []
    for index in sorted(range(len(sequences)), key=sequences.__getitem__):
        tokens, tree = sequences[index], trees[-1]
        shared = shared_prefix_length(tokens, previous)
        max_width = max(width, _WIDTH_PER_SHARED_TOKEN * shared)
        if tree.tokens and len(tree.tokens) + len(tokens) - shared > max_width:
            tree, shared = PrefixTree(), 0
            trees.append(tree)
        path = [*path[:shared], *range(len(tree.tokens), len(tree.tokens) + len(tokens) - shared)]
        tree.tokens += tokens[shared:]
        tree.positions += range(shared, len(tokens))
        tree.paths[index], previous = path, tokens
    return trees


def unshared_trees(sequences: Sequence[Tokens]) -> list[PrefixTree]:
    """A tree for each sequence, with nothing shared."""
    return [
        PrefixTree(list(tokens), list(range(len(tokens))), {index: list(range(len(tokens)))})
        for index, tokens in enumerate(sequences)
    ]
