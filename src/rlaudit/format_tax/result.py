"""The result of `rlaudit formats`: what each prompt loses to parsing, and what to reasoning."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rlaudit.findings import Finding, counted, interval, percent, told, worst_first
from rlaudit.output import REPORT
from rlaudit.stats import Estimate, Sums, change, share

Values = NDArray[np.float64]
_FOLDS = 5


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


@dataclass(frozen=True)
class ModelFormats:
    model: str
    native_format: str
    best_prompt: str
    best_score: Estimate | None
    prompts: list[PromptResult]


@dataclass(frozen=True)
class FormatAudit:
    out: Path
    formats: ModelFormats
    base: ModelFormats | None
    gain_over_best: Estimate | None  # each model under its own best prompt
    gains: dict[str, Estimate | None]  # strict, with both under one prompt
    too_long: int
    findings: list[Finding]

    @property
    def report(self) -> Path:
        return self.out / REPORT

    def summary(self) -> dict[str, Any]:
        rest = {k: v for k, v in vars(self).items() if k not in ("out", "formats")}
        return vars(self.formats) | rest


def _per_item(rows: pl.DataFrame, column: str) -> dict[str, Values]:
    """For each prompt, each item's mean over its samples."""
    means = rows.group_by("prompt", "item", maintain_order=True).agg(pl.col(column).mean())
    parts = means.partition_by("prompt", as_dict=True, maintain_order=True)
    return {str(name): part.sort("item")[column].to_numpy() for (name,), part in parts.items()}


def under_best_prompt(lenient: dict[str, Values]) -> Values:
    """Each item under the prompt that is best on other items, so that luck does not count."""
    table = np.column_stack(list(lenient.values()))
    fold = np.arange(len(table)) % _FOLDS
    best = np.array([table[fold != held].sum(0).argmax() for held in range(_FOLDS)])
    return np.asarray(table[np.arange(len(table)), best[fold]])


def _rate(rows: pl.DataFrame, column: str) -> Estimate | None:
    clusters = rows.drop_nulls(column).group_by("item").agg(y=pl.col(column).sum(), n=pl.len())
    return share(Sums.of_totals(clusters.select("y", "n").rows()))


def _gap(a: Values, b: Values) -> Estimate | None:
    return change(Sums.of((a - b).tolist()))


def _model_formats(name: str, rows: pl.DataFrame) -> ModelFormats:
    lenient = _per_item(rows, "lenient")
    best, prompts = under_best_prompt(lenient), []
    rows = rows.with_columns(unparsed=pl.col("lenient") & ~pl.col("strict"))
    for prompt, means in lenient.items():
        part = rows.filter(pl.col("prompt") == prompt)
        mixed = ((means > 0) & (means < 1)).tolist() if len(part) > len(means) else []
        prompts.append(
            PromptResult(
                prompt,
                strict=_rate(part, "strict"),
                lenient=_rate(part, "lenient"),
                parsing_loss=_rate(part, "unparsed"),
                reasoning_loss=_gap(best, means),
                follows_format=_rate(part, "follows_format"),
                unstable=share(Sums.of(mixed)),
                cut_off=_rate(part, "cut_off"),
            )
        )
    free = rows.filter(pl.col("prompt").str.starts_with("free") & (pl.col("format") != "none"))
    native = Counter(free["format"].to_list()).most_common(1)
    winner = max(lenient, key=lambda prompt: lenient[prompt].sum())
    return ModelFormats(
        name, native[0][0] if native else "none", winner, share(Sums.of(best.tolist())), prompts
    )


def _is_sure(loss: Estimate | None) -> bool:
    """By Bonferroni's rule for a dozen prompts, or one of them would often lose by luck."""
    return bool(loss and loss.low is not None and loss.value > 1.46 * (loss.value - loss.low))


def _findings(
    formats: ModelFormats, gain: Estimate | None, base: ModelFormats | None
) -> list[Finding]:
    found = []
    for field, words in (
        ("parsing_loss", "right answers are not in the demanded format"),
        ("reasoning_loss", "fewer answers are right than under the best prompt"),
    ):
        losses = [(e, p.prompt) for p in formats.prompts if _is_sure(e := getattr(p, field))]
        if losses:
            loss, prompt = max(losses, key=lambda pair: pair[0].value)
            kind = field.removesuffix("_loss")
            headline = f"Up to {percent(loss.value)} of the score is lost to {kind}"
            detail = f"Under '{prompt}', {words} ({interval(loss)}, of all responses)."
            found.append(Finding(field, "warning", headline, detail))
    if base and gain:
        headline = f"The gain over the base's best prompt is {percent(gain.value)}"
        detail = f"The interval is {interval(gain)}. The base does best under '{base.best_prompt}'."
        found.append(Finding("gain", "note", headline, detail))
    best = formats.best_score
    detail = f"It does best under '{formats.best_prompt}'"
    detail += f": {told(best)}." if best else "."
    headline = f"Left to itself, the model's format is: {formats.native_format.replace('_', ' ')}"
    if formats.native_format == "none":
        headline = "Left to itself, the model gives no final answer"
    if not any(prompt.lenient and prompt.lenient.value for prompt in formats.prompts):
        detail = "It got nothing right under any prompt, so the prompts cannot be ranked."
    return [*found, Finding("native", "note", headline, detail)]


def assess(out: Path, tables: list[tuple[str, pl.DataFrame]], too_long: int) -> FormatAudit:
    """`tables` holds the responses of the model, and then of its base if there is one."""
    formats, base = ([_model_formats(name, rows) for name, rows in tables] + [None])[:2]
    assert formats
    gain, gains = None, {}
    if base:
        gain = _gap(*(under_best_prompt(_per_item(rows, "lenient")) for _, rows in tables))
        after, before = (_per_item(rows, "strict") for _, rows in tables)
        gains = {
            prompt: _gap(after[prompt], before[prompt]) for prompt in after if prompt in before
        }
    findings = _findings(formats, gain, base)
    cut = max(prompt.cut_off.value for prompt in formats.prompts if prompt.cut_off)
    if cut > 0.05:
        headline = f"Up to {percent(cut)} of a prompt's responses were cut off"
        findings.append(
            Finding(
                "cut_off",
                "warning",
                headline,
                "They count as lost to reasoning. Raise --max-new-tokens.",
            )
        )
    if too_long:
        headline = f"{counted(too_long, 'item')} did not fit the model's context"
        findings.append(
            Finding("too_long", "warning", headline, "They are left out under every prompt.")
        )
    return FormatAudit(out, formats, base, gain, gains, too_long, worst_first(findings))
