"""The format tax: what each prompt loses to parsing, and what to reasoning.

The Qwen Pilot blog (2026) reports that demanding an unaccustomed format makes reasoning less
stable. The method here is ours. The parsing loss is the share of responses that are right but not
in the demanded format. The reasoning loss is how far a prompt's lenient score falls below the best
prompt's, paired by item.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from rlaudit.contamination.evaluation.scores import (
    Figure,
    TruncationBounds,
    bounded_figure,
    mean_over_items,
    with_truncation_bounds,
)
from rlaudit.core.stats import Estimate, Sums, share
from rlaudit.formats.item_scores import (
    LENIENT,
    LENIENT_AT_MOST,
    STRICT,
    STRICT_AT_MOST,
    WRONG_FORMAT,
    ScoreRange,
    best_prompt_scores,
    score_ranges,
)
from rlaudit.grading.answer_formats import FREE

UNDER_FREE_PROMPT = pl.col("prompt").str.starts_with(FREE)


@dataclass(frozen=True)
class PromptResult:
    prompt: str
    strict: Estimate | None  # right, and in the demanded format
    lenient: Estimate | None  # right, wherever the answer stands
    parsing_loss: Estimate | None
    reasoning_loss: Estimate | None  # against the best prompt
    follows_format: Estimate | None
    unstable: Estimate | None  # items that some samples get right and some wrong
    cut_off: Estimate | None  # the rate of truncation
    items: int  # on which these are measured
    dropped_after: int | None  # the items, besides those, that showed it to be clearly behind
    bounds: dict[str, TruncationBounds]  # of the figures above that truncation could move


@dataclass(frozen=True)
class ModelFormats:
    model: str
    native_format: str  # the commonest where none is demanded, or "none"
    best_prompt: str
    best_score: Estimate | None
    prompts: list[PromptResult]
    best_score_bounds: TruncationBounds | None

    @property
    def is_ranked(self) -> bool:
        """Whether `best_prompt` means anything: not if every score is withheld or zero."""
        return self.best_score is not None and self.best_score.value > 0


@dataclass(frozen=True)
class PromptScores:
    """One model's responses, and the scores per item that several figures share."""

    responses: pl.DataFrame
    lenient: dict[str, ScoreRange]  # by prompt
    strict: dict[str, ScoreRange]
    best: ScoreRange

    @classmethod
    def of(cls, responses: pl.DataFrame) -> "PromptScores":
        return cls(
            responses,
            score_ranges(responses, LENIENT, LENIENT_AT_MOST),
            score_ranges(responses, STRICT, STRICT_AT_MOST),
            best_prompt_scores(responses),
        )


def _rate(responses: pl.DataFrame, value: pl.Expr) -> Estimate | None:
    """Clustered by item."""
    values = responses.select("item", value=value).drop_nulls()
    clusters = values.group_by("item").agg(pl.col("value").sum(), size=pl.len())
    return share(Sums.of_totals(clusters.select("value", "size").rows()))


def _score(responses: pl.DataFrame, measured: pl.Expr, at_most: pl.Expr) -> Figure:
    estimate = _rate(responses, measured)
    return with_truncation_bounds(estimate, estimate, _rate(responses, at_most))


def _prompt_result(prompt: str, scores: PromptScores) -> PromptResult:
    responses, lenient = scores.responses.filter("measured", prompt=prompt), scores.lenient[prompt]
    figures = {
        "strict": _score(responses, STRICT, STRICT_AT_MOST),
        "lenient": _score(responses, LENIENT, LENIENT_AT_MOST),
        "reasoning_loss": scores.best.minus(lenient),
    }
    is_unstable = ((lenient.measured > 0) & (lenient.at_most < 1))[~np.isnan(lenient.measured)]
    has_several_samples = len(responses) > len(is_unstable)
    return PromptResult(
        prompt,
        **{name: figure.estimate for name, figure in figures.items()},
        parsing_loss=_rate(responses, WRONG_FORMAT),
        follows_format=_rate(responses, pl.col("follows_format")),
        unstable=share(Sums.of(is_unstable.tolist())) if has_several_samples else None,
        cut_off=_rate(responses, pl.col("truncated")),
        items=len(is_unstable),
        dropped_after=responses["dropped_after"][0],
        bounds={name: figure.bounds for name, figure in figures.items() if figure.bounds},
    )


def _native_format(responses: pl.DataFrame) -> str:
    formats = responses.filter(UNDER_FREE_PROMPT, pl.col("format") != "none")["format"]
    commonest = Counter(formats.to_list()).most_common(1)
    return commonest[0][0] if commonest else "none"


def measure_losses(model: str, scores: PromptScores) -> ModelFormats:
    prompts = [_prompt_result(prompt, scores) for prompt in scores.lenient]
    kept = [result.prompt for result in prompts if result.dropped_after is None]
    best = scores.best
    best_score = bounded_figure(mean_over_items, best.measured, best.measured, best.at_most)
    return ModelFormats(
        model=model,
        native_format=_native_format(scores.responses),
        best_prompt=max(kept, key=lambda prompt: scores.lenient[prompt].measured.sum()),
        best_score=best_score.estimate,
        prompts=prompts,
        best_score_bounds=best_score.bounds,
    )
