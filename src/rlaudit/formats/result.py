"""The result of `rlaudit formats`: what each prompt loses to parsing, and what to reasoning."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rlaudit.contamination.scores import Bounds, Figure, with_truncation_bounds
from rlaudit.core.arrays import Values
from rlaudit.core.findings import Finding, counted, format_estimate, interval, percent, worst_first
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate, Sums, share
from rlaudit.formats.marks import (
    KEPT,
    LENIENT,
    LENIENT_AT_MOST,
    STRICT,
    STRICT_AT_MOST,
    per_item,
)
from rlaudit.formats.selecting import gap, is_sure, under_best_prompt

_MANY_CUT_OFF = 0.05  # of a prompt's responses; fewer move no figure by much


@dataclass(frozen=True)
class PromptResult:
    prompt: str
    strict: Estimate | None  # right, and in the demanded format
    lenient: Estimate | None  # right, wherever the answer stands
    parsing_loss: Estimate | None
    reasoning_loss: Estimate | None  # against the best prompt
    follows_format: Estimate | None
    unstable: Estimate | None  # items that some samples get right and some wrong
    cut_off: Estimate | None
    items: int  # on which these are measured
    dropped_after: int | None  # the items, besides those, that showed it to be clearly behind
    bounds: dict[str, Bounds]  # of the figures above that cut-offs could move


@dataclass(frozen=True)
class ModelFormats:
    model: str
    native_format: str
    best_prompt: str
    best_score: Estimate | None
    prompts: list[PromptResult]
    best_score_bounds: Bounds | None


@dataclass(frozen=True)
class FormatsResult(Result):
    formats: ModelFormats
    base: ModelFormats | None
    gain_over_best: Estimate | None  # each model under its own best prompt
    gains: dict[str, Estimate | None]  # strict, with both under one prompt
    too_long: int
    findings: list[Finding]
    gain_bounds: Bounds | None

    def summary(self) -> dict[str, Any]:
        rest = {k: v for k, v in vars(self).items() if k not in ("out", "formats")}
        return vars(self.formats) | rest


class _Marks(NamedTuple):
    """Each item's score, with its unfinished responses counted as wrong and as right."""

    found: Values
    at_most: Values

    def minus(self, other: "_Marks") -> Figure:
        least, most = gap(self.found, other.at_most), gap(self.at_most, other.found)
        return with_truncation_bounds(gap(self.found, other.found), least, most)


def _marks(rows: pl.DataFrame, found: pl.Expr, at_most: pl.Expr) -> dict[str, _Marks]:
    hoped = per_item(rows, at_most)
    return {prompt: _Marks(x, hoped[prompt]) for prompt, x in per_item(rows, found).items()}


def _best(rows: pl.DataFrame) -> _Marks:
    kept = rows.filter(KEPT)
    found, hoped = (under_best_prompt(per_item(kept, x)) for x in (LENIENT, LENIENT_AT_MOST))
    return _Marks(found, max(found, hoped, key=np.sum))


def _rate(rows: pl.DataFrame, value: pl.Expr) -> Estimate | None:
    known = rows.select("item", y=value).drop_nulls()
    clusters = known.group_by("item").agg(pl.col("y").sum(), n=pl.len())
    return share(Sums.of_totals(clusters.select("y", "n").rows()))


def _score(rows: pl.DataFrame, found: pl.Expr, at_most: pl.Expr) -> Figure:
    least = _rate(rows, found)
    return with_truncation_bounds(least, least, _rate(rows, at_most))


def _prompt_result(prompt: str, rows: pl.DataFrame, own: _Marks, best: _Marks) -> PromptResult:
    rows = rows.filter("measured", prompt=prompt)
    figures = {
        "strict": _score(rows, STRICT, STRICT_AT_MOST),
        "lenient": _score(rows, LENIENT, LENIENT_AT_MOST),
        "reasoning_loss": best.minus(own),
    }
    mixed = ((own.found > 0) & (own.at_most < 1))[~np.isnan(own.found)]
    return PromptResult(
        prompt,
        **{name: figure.estimate for name, figure in figures.items()},
        parsing_loss=_rate(rows, LENIENT & ~STRICT_AT_MOST),
        follows_format=_rate(rows, pl.col("follows_format")),
        unstable=share(Sums.of(mixed.tolist() if len(rows) > len(mixed) else [])),
        cut_off=_rate(rows, pl.col("truncated")),
        items=len(mixed),
        dropped_after=rows["dropped_after"][0],
        bounds={name: figure.bounds for name, figure in figures.items() if figure.bounds},
    )


def _model_formats(name: str, rows: pl.DataFrame) -> ModelFormats:
    lenient, best = _marks(rows, LENIENT, LENIENT_AT_MOST), _best(rows)
    prompts = [_prompt_result(prompt, rows, own, best) for prompt, own in lenient.items()]
    free = rows.filter(pl.col("prompt").str.starts_with("free") & (pl.col("format") != "none"))
    native = Counter(free["format"].to_list()).most_common(1)
    kept = [one.prompt for one in prompts if one.dropped_after is None]
    winner = max(kept, key=lambda prompt: lenient[prompt].found.sum())
    least, most = (share(Sums.of(values.tolist())) for values in best)
    score, bounds = with_truncation_bounds(least, least, most)
    return ModelFormats(name, native[0][0] if native else "none", winner, score, prompts, bounds)


def _losses(formats: ModelFormats, rows: pl.DataFrame) -> list[Finding]:
    """Only what is lost however the cut-off responses would have ended."""
    best, found = _best(rows).found, []
    parsing = {one.prompt: one.parsing_loss for one in formats.prompts}
    reasoning = {name: gap(best, x) for name, x in per_item(rows, LENIENT_AT_MOST).items()}
    for kind, by_prompt, words in (
        ("parsing", parsing, "right answers are not in the demanded format"),
        ("reasoning", reasoning, "fewer answers are right than under the best prompt"),
    ):
        if losses := [(e, prompt) for prompt, e in by_prompt.items() if e and is_sure(e)]:
            loss, prompt = max(losses, key=lambda pair: pair[0].value)
            headline = f"A prompt loses up to {100 * loss.value:.0f} points to {kind}"
            detail = f"Under '{prompt}', {words} ({interval(loss)}, of all responses)."
            found.append(Finding(f"{kind}_loss", "warning", headline, detail))
    return found


def _gain(gain: Figure, base: ModelFormats) -> Finding:
    estimate, bounds = gain
    headline = "The gain over the base's best prompt is "
    headline += percent(estimate.value) if estimate else "withheld"
    details = [f"The interval is {interval(estimate)}."] if estimate else []
    details += [bounds.told(not estimate)] if bounds else []
    if base.best_score and base.best_score.value:
        details.append(f"The base does best under '{base.best_prompt}'.")
    return Finding("gain", "note", headline, " ".join(details))


def _native(formats: ModelFormats, rows: pl.DataFrame) -> Finding:
    headline = f"Left to itself, the model's format is: {formats.native_format.replace('_', ' ')}"
    if formats.native_format == "none":
        headline = "Left to itself, the model gives no final answer"
        if rows.filter(pl.col("prompt").str.starts_with("free"))["cut_off"].any():
            headline += " before it is cut off"
    if not formats.best_score:
        detail = "Too many responses were cut off for the prompts to be ranked."
    elif not rows["lenient"].any():
        detail = "It got nothing right under any prompt, so the prompts cannot be ranked."
    else:
        detail = (
            f"It does best under '{formats.best_prompt}': {format_estimate(formats.best_score)}."
        )
    return Finding("native", "note", headline, detail)


def _left_out(formats: ModelFormats, whose: str) -> list[Finding]:
    found, prompts = [], formats.prompts
    cut, prompt = max((one.cut_off.value, one.prompt) for one in prompts if one.cut_off)
    if cut > _MANY_CUT_OFF:
        headline = f"{percent(cut)} of the {whose}'s responses under '{prompt}' were cut off"
        detail = "No prompt has more. Figures that they could move are widened or withheld. "
        detail += "Raise or leave out --max-new-tokens, unless the context is the limit."
        found.append(Finding("cut_off", "warning", headline, detail))
    if dropped := [f"'{p.prompt}' after {p.dropped_after}" for p in prompts if p.dropped_after]:
        headline = f"Clearly behind for the {whose}, and dropped: {counted(len(dropped), 'prompt')}"
        detail = f"{', '.join(dropped)} items. Each is then measured on a few other items."
        found.append(Finding("dropped", "note", headline, detail))
    return found


def assess(out: Path, tables: list[tuple[str, pl.DataFrame]], too_long: int) -> FormatsResult:
    """`tables` holds the responses of the model, and then of its base if there is one."""
    formats, base = ([_model_formats(name, rows) for name, rows in tables] + [None])[:2]
    assert formats
    rows, gain, gains = tables[0][1], Figure(None), {}
    findings = _losses(formats, rows) + _left_out(formats, "model")
    if base:
        gain = _best(rows).minus(_best(tables[1][1]))
        after, before = (_marks(table, STRICT, STRICT_AT_MOST) for _, table in tables)
        gains = {name: after[name].minus(before[name]).estimate for name in after if name in before}
        findings = [_gain(gain, base), *findings, *_left_out(base, "base")]
    findings.append(_native(formats, rows))
    if too_long:
        headline = f"{counted(too_long, 'item')} did not fit the model's context"
        findings.append(
            Finding("too_long", "warning", headline, "They are left out under every prompt.")
        )
    findings = worst_first(findings)
    return FormatsResult(out, formats, base, gain.estimate, gains, too_long, findings, gain.bounds)
