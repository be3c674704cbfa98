"""The likelihood detectors. Each gives one signal per item; higher means more likely seen.

To add one, write its function and give it a row in `DETECTORS`. Its columns in items.parquet, its
row in the report, its weight in the exposure score and its calibration all follow from that row.

Loss, zlib and reference (Carlini et al., 2021), Min-K% (Shi et al., 2024) and Min-K%++ (Zhang et
al., 2025) score the question alone, without the prompt's tokens. CoDeC (Zawalski et al., 2025) is
published as the share of a set that loses likelihood; here each item's own loss is a signal too.
`wording` and `number_swap` are ours.
"""

import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlaudit.contamination.membership.likelihood import ItemLikelihoods, ScoredSpan
from rlaudit.core.arrays import Values
from rlaudit.data.items import Item
from rlaudit.lm.score.scorer import STANDARDIZED

Signals = dict[str, Values]  # by detector; NaN where it cannot score an item

_MIN_K_SHARE = 0.2  # the K of Min-K% and Min-K%++, as in their papers
_ODDS_FLOOR = 1e-4  # keeps the log-odds of a certain answer finite


class DetectorInput(NamedTuple):
    """One item whose question fits the model's context."""

    text: str  # of the question
    question: ScoredSpan
    likelihoods: ItemLikelihoods
    base_question: ScoredSpan | None  # the question under the base, if there is one


class Detector(NamedTuple):
    title: str
    description: str  # one sentence, for the report
    function: Callable[[DetectorInput], float | None]  # None where it cannot score the item
    # Applied before standardising, so that a few extreme items do not dominate the rest.
    rescale: Callable[[Values], Values] | None = None
    # Such a signal also rises for easy items, so it may not select those behind the clean score.
    uses_answer: bool = False


def _mean_of_lowest(values: NDArray[np.float32]) -> float:
    count = max(1, round(_MIN_K_SHARE * len(values)))
    return float(np.sort(values)[:count].mean())


def _loss(item: DetectorInput) -> float:
    return float(item.question.log_p.mean())


def _zlib(item: DetectorInput) -> float:
    return float(item.question.log_p.sum() / len(zlib.compress(item.text.encode())))


def _min_k(item: DetectorInput) -> float:
    return _mean_of_lowest(item.question.log_p)


def _min_k_plus(item: DetectorInput) -> float:
    return _mean_of_lowest(item.question.scores[:, STANDARDIZED])


def _wording(item: DetectorInput) -> float | None:
    is_word = item.question.word_tokens(item.text)
    return float(item.question.log_p[is_word].mean()) if is_word.any() else None


def _number_swap(item: DetectorInput) -> float | None:
    totals = [copy.log_p.sum() for copy in item.likelihoods.swaps]
    return float(item.question.log_p.sum() - np.mean(totals)) if totals else None


def _codec(item: DetectorInput) -> float | None:
    in_context = item.likelihoods.in_context
    return float(item.question.log_p.mean() - in_context.log_p.mean()) if in_context else None


def _answer(item: DetectorInput) -> float | None:
    answer = item.likelihoods.answer
    return float(answer.log_p.sum()) if answer else None


def _solution(item: DetectorInput) -> float | None:
    solution = item.likelihoods.solution
    return float(solution.log_p.mean()) if solution else None


def _reference(item: DetectorInput) -> float | None:
    base = item.base_question
    return _loss(item) - float(base.log_p.mean()) if base else None


def _log_odds(log_p: Values) -> Values:
    log_p = log_p.clip(max=0)
    return np.asarray(log_p - np.log(_ODDS_FLOOR - np.expm1(log_p)))


# By the name of its column, which is stored.
DETECTORS = {
    "loss": Detector("Mean log-probability", "Of the question's tokens.", _loss),
    "zlib": Detector(
        "Log-probability per compressed byte",
        "The question's total, divided by its length under zlib.",
        _zlib,
    ),
    "min_k": Detector(
        "Min-K%", "The mean log-probability of the question's least likely 20% of tokens.", _min_k
    ),
    "min_k_plus": Detector(
        "Min-K%++",
        "Min-K%, with each token standardised by the model's own next-token distribution.",
        _min_k_plus,
        rescale=np.arcsinh,
    ),
    "wording": Detector(
        "Log-probability of the words alone",
        "The mean over the question's tokens that hold no digit.",
        _wording,
    ),
    "number_swap": Detector(
        "Number swap",
        "The question's log-probability, minus that of copies with other numbers.",
        _number_swap,
    ),
    "codec": Detector(
        "CoDeC",
        "The log-probability that the question loses when another item is put before it.",
        _codec,
    ),
    "answer": Detector(
        "Log-probability of the gold",
        "Directly after the question.",
        _answer,
        rescale=_log_odds,
        uses_answer=True,
    ),
    "solution": Detector(
        "Mean log-probability of the solution",
        "Of the dataset's worked solution, where it has one.",
        _solution,
        uses_answer=True,
    ),
    "reference": Detector(
        "Log-probability above the base's",
        "The question's mean, minus the same under the base.",
        _reference,
    ),
}


def run_detectors(
    items: Sequence[Item],
    likelihoods: Sequence[ItemLikelihoods],
    base_likelihoods: Sequence[ItemLikelihoods] | None = None,
) -> Signals:
    signals = {name: np.full(len(items), np.nan) for name in DETECTORS}
    for row, (item, scored) in enumerate(zip(items, likelihoods, strict=True)):
        if scored.question is None:
            continue
        base_question = base_likelihoods[row].question if base_likelihoods else None
        detector_input = DetectorInput(item.question, scored.question, scored, base_question)
        for name, detector in DETECTORS.items():
            if (signal := detector.function(detector_input)) is not None:
                signals[name][row] = signal
    return signals
