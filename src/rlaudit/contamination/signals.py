"""Per-item signals of exposure. Higher means more likely seen; NaN, not measurable."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rlaudit.contamination.likelihood import Likelihoods, Scored
from rlaudit.contamination.neighbours import NeighbourIndex
from rlaudit.core.arrays import Mask, Values
from rlaudit.data.items import Item
from rlaudit.lm.scoring import STANDARDIZED

Signals = dict[str, Values]

TITLES = {
    "loss": "Mean log-probability",
    "zlib": "Log-probability per compressed byte",
    "min_k": "Min-K%",
    "min_k_plus": "Min-K%++",
    "wording": "Log-probability of the words alone",
    "number_swap": "Number swap",
    "codec": "CoDeC",
    "answer": "Log-probability of the gold",
    "solution": "Mean log-probability of the solution",
    "reference": "Log-probability above the base's",
}
_LOWEST_SHARE = 0.2
_NEIGHBOURS = 40


def _lowest(values: NDArray[np.float32]) -> float:
    return float(np.sort(values)[: max(1, round(_LOWEST_SHARE * len(values)))].mean())


def _is_word(text: str, scored: Scored) -> NDArray[np.bool_]:
    return np.array([not any(map(str.isdigit, text[a:b])) for a, b in scored.offsets])


def _of_one(text: str, seen: Likelihoods) -> dict[str, float]:
    if (question := seen.question) is None:
        return {}
    log_p, words = question.log_p, _is_word(text, question)
    signals = {
        "loss": log_p.mean(),
        "zlib": log_p.sum() / len(zlib.compress(text.encode())),
        "min_k": _lowest(log_p),
        "min_k_plus": _lowest(question.scores[:, STANDARDIZED]),
    }
    if words.any():
        signals["wording"] = log_p[words].mean()
    if seen.swaps:
        signals["number_swap"] = log_p.sum() - np.mean([swap.log_p.sum() for swap in seen.swaps])
    if seen.in_context:
        signals["codec"] = log_p.mean() - seen.in_context.log_p.mean()
    if seen.answer:
        signals["answer"] = seen.answer.log_p.sum()
    if seen.solution:
        signals["solution"] = seen.solution.log_p.mean()
    return {name: float(value) for name, value in signals.items()}


def signals_of(questions: Sequence[Item], passes: Sequence[Likelihoods]) -> Signals:
    rows = [
        _of_one(question.question, seen) for question, seen in zip(questions, passes, strict=True)
    ]
    return {name: np.array([row.get(name, np.nan) for row in rows]) for name in TITLES}


def evened(
    signals: Signals, passes: Sequence[Likelihoods], kinds: NeighbourIndex, bench: Mask
) -> Signals:
    """On scales where a few extreme items do not drown the differences between the rest."""
    totals = [[swap.log_p.sum() for swap in seen.swaps] for seen in passes]
    variances = np.array([np.var(one, ddof=1) if len(one) > 1 else np.nan for one in totals], float)
    # An unseen question differs from its copies as they do from each other, whatever its numbers.
    spread = np.ones(len(bench))
    for part in (bench, ~bench):
        if (known := part & ~np.isnan(variances)).sum() > 1:
            pooled = kinds.nearest(known, _NEIGHBOURS).mean(np.nan_to_num(variances))
            spread[part] = np.sqrt(pooled[part] + 1e-6)
    answer = signals["answer"].clip(max=0)
    return signals | {
        "number_swap": signals["number_swap"] / spread,
        "min_k_plus": np.arcsinh(signals["min_k_plus"]),
        "answer": answer - np.log(1e-4 - np.expm1(answer)),  # log-odds
    }


def number_shares(questions: Sequence[Item], passes: Sequence[Likelihoods]) -> Values:
    """The part of each question's loss that falls on its numbers."""
    shares = np.zeros(len(questions))
    for item, (question, seen) in enumerate(zip(questions, passes, strict=True)):
        if seen.question:
            log_p = seen.question.log_p
            shares[item] = log_p[~_is_word(question.question, seen.question)].sum() / (
                log_p.sum() - 1e-9
            )
    return shares.clip(0, 1)


def text_features(questions: Sequence[Item], passes: Sequence[Likelihoods]) -> Values:
    """What makes a question likely or unlikely for any model: length, repeats and rare words."""
    rows = np.zeros((len(questions), 5))
    for row, question, seen in zip(rows, questions, passes, strict=True):
        if seen.question:
            tokens, count = seen.question.tokens, len(seen.question.tokens)
            distinct = np.array(list({*tokens}))
            compressed = len(zlib.compress(question.question.encode()))
            digits = 1 - _is_word(question.question, seen.question).mean()
            rarity = np.log1p(distinct).sum()  # a tokenizer numbers the common tokens first
            row[:] = (
                np.log(count),
                len(distinct) / count,
                rarity / count,
                compressed / count,
                digits,
            )
    return rows
