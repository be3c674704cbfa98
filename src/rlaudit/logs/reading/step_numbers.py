"""Steps in names that do not plainly say so: `_s3`, `epoch_2`, `200steps`, `results_500`."""

import re
from collections import defaultdict
from math import gcd

_NUMBER = re.compile(r"(?<![\d.])\d{1,7}(?!\.?\d)")
_WORD_BEFORE = re.compile(r"([a-z]*)[_=-]?$", re.I)
_STEPS_AFTER = re.compile(r"[_-]?(?:steps?|iters?|epochs?|updates?)(?![a-z])", re.I)
_COUNTERS = set("epoch ep it itr gs update upd round ck cp chk chkpt stp".split())
# After these a number may also be a seed or a size, and so must be one of an even series.
_NEUTRAL = set("s e t model policy actor grpo rl ppo sft eval evals val test result".split())
_NEUTRAL |= set("results outputs output predictions preds responses records samples".split())
_NEUTRAL |= set("generations completions rollouts".split())
_FEWEST_IN_A_SERIES = 3

Span = tuple[int, int, int]  # which of a path's names, and where in it


def _is_even_series(numbers: set[int]) -> bool:
    """As checkpoints are, and seeds (1, 2, 3) and budgets (256, 512, 1024) are not."""
    stride = gcd(*numbers)
    doubles = all(number.bit_count() == 1 for number in numbers)
    is_dense = max(numbers) <= stride * len(numbers) ** 2
    return len(numbers) >= _FEWEST_IN_A_SERIES and stride > 1 and is_dense and not doubles


def guessed_steps(paths: list[list[str]]) -> dict[int, Span]:
    """By position in `paths`, where a number lies that alone differs between some of them."""
    families: dict[tuple[object, ...], list[tuple[int, Span, int]]] = defaultdict(list)
    for i, names in enumerate(paths):
        for depth, name in enumerate(reversed(names), 1):
            for match in _NUMBER.finditer(name):
                before, after = name[: match.start()], name[match.end() :]
                word = next(_WORD_BEFORE.finditer(before))[1].lower()
                is_counter = word in _COUNTERS or bool(_STEPS_AFTER.match(after))
                if is_counter or (word in _NEUTRAL and not after[:1].isalpha()):
                    rest = (*names[:-depth], before, after, *names[len(names) - depth + 1 :])
                    families[is_counter, *rest].append((i, (depth, *match.span()), int(match[0])))
    found: dict[int, Span] = {}
    for (counts, *_), members in sorted(families.items(), key=lambda item: not item[0][0]):
        numbers = {number for _, _, number in members}
        if len(numbers) > 1 and (counts or _is_even_series(numbers)):
            for i, span, _ in members:
                found.setdefault(i, span)
    return found
