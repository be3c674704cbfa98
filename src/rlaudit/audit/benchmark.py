"""The ladder of a model on its benchmark. Every rung is worked out item by item."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rlaudit.audit.ladder import TITLES, Ladder, Reported, Rung
from rlaudit.contamination.clean_score import imputation_donors
from rlaudit.contamination.detection import MOST_UNMATCHED
from rlaudit.contamination.neighbours import NeighbourIndex
from rlaudit.contamination.scores import mean_over_items, with_truncation_bounds
from rlaudit.core.arrays import Mask, Values
from rlaudit.core.stats import Estimate, Sums, change
from rlaudit.formats.selecting import under_best_prompt

_MOST_UNSCORED = 0.01  # of the items, which are then left out for both models
_FEWEST_UNSEEN, _NEIGHBOURS, _PEERS = 10, 15, 4
_RIGHT = pl.col("correct").fill_null(False)
_UNDECIDED = pl.col("correct").is_null() & ~pl.col("unfinished")


class _Marks(NamedTuple):
    """Each item's score or gain, and how far its unfinished responses could move that."""

    values: Values
    down: Values
    up: Values

    def less(self, base: "_Marks") -> "_Marks":
        return _Marks(self.values - base.values, base.up, self.up)

    def of(self, items: Mask) -> "_Marks":
        return _Marks(*(column[items] for column in self))


class _Items:
    """The benchmark's items that every model answered, and the responses to them."""

    def __init__(self, audit: Any) -> None:
        self.is_gain = bool(audit.has_base and not audit.setting.incomparable)
        self.samples = audit.samples
        self.table = audit.table.filter(pl.col("set") == "bench")
        self.responses = {
            role: audit.responses.filter(set="bench", role=role)
            for role in ("model", "base")[: 1 + self.is_gain]
        }
        for rows in self.responses.values():
            self.table = self.table.join(rows, "item", "semi", maintain_order="left")

    def means(self, rows: pl.DataFrame, value: pl.Expr) -> Values:
        """Over each item's rows; NaN where it has none."""
        means = rows.group_by("item").agg(mean=value.cast(float).mean())
        joined = self.table.select("item").join(means, "item", "left", maintain_order="left")
        return np.asarray(joined["mean"].to_numpy())

    def marks(self, rows: pl.DataFrame, right: pl.Expr = _RIGHT) -> _Marks:
        open_ended = self.means(rows, pl.col("unfinished") & ~right)
        return _Marks(self.means(rows, right), np.zeros(len(self.table)), open_ended)

    def estimate(self, values: Values, weights: Values | None = None) -> Estimate | None:
        if not self.is_gain and weights is None:
            return mean_over_items(values, self.samples)
        w = np.ones(len(values)) if weights is None else weights
        found = change(Sums.of_totals(zip((w * values).tolist(), w.tolist(), strict=True)))
        return found if self.is_gain else found and replace(found, low=max(0, found.low or 0))

    def rung(self, marks: _Marks, basis: str, weights: Values | None = None) -> Rung:
        cases = marks.values, marks.values - marks.down, marks.values + marks.up
        # As the clean score is, a figure from fewer items is withheld only with that from all.
        may_withhold = weights is None or not self.rung(marks, basis).estimate
        found, least, most = (self.estimate(values, weights) for values in cases)
        estimate, bounds = with_truncation_bounds(found, least, most, may_withhold)
        if bounds:
            basis = f"{basis} {bounds.told(False)}" if estimate else bounds.told(True)
        return Rung(estimate, basis, (bounds.low, bounds.high) if bounds else None)


def _net(sides: list[_Marks]) -> _Marks:
    return sides[0].less(sides[1]) if len(sides) > 1 else sides[0]


def _as_reported(items: _Items, passes: Reported, basis: str) -> tuple[Rung, float]:
    """The headline, and the part of it that comes of answers on which we disagree."""
    sides, misgraded = [], 0.0
    for rows, sign in zip(items.responses.values(), (1, -1), strict=False):
        rows = rows.join(items.table.select("item", "gold", "question"), "item")
        passed = [passes(*row) for row in rows.select("response", "gold", "question").rows()]
        rows = rows.with_columns(passed=pl.Series(passed, dtype=pl.Boolean))
        sides.append(items.marks(rows, pl.col("passed")))
        errors = pl.col("passed").cast(float) - pl.col("correct").cast(float)
        misgraded += sign * float(items.means(rows, errors.fill_null(0)).mean())
    unscored = np.isnan((marks := _net(sides)).values)
    if unscored.mean() > _MOST_UNSCORED:
        return Rung(None, f"The verifier gave no verdict on {unscored.sum():,} items."), misgraded
    return items.rung(marks.of(~unscored), basis), misgraded


def _regraded(items: _Items, marks: _Marks) -> Rung:
    """The interval holds whatever the answers that could not be graded would have been."""
    rung = items.rung(marks, "By rlaudit's grader, in any format.")
    own, *base = (items.means(rows, _UNDECIDED) for rows in items.responses.values())
    least = items.estimate(marks.values - marks.down - sum(base))
    most = items.estimate(marks.values + marks.up + own)
    undecided = sum(rows.filter(_UNDECIDED).height for rows in items.responses.values())
    if not (rung.estimate and least and most and undecided):
        return rung
    note = f" Undecided answers ({undecided:,}) count as not right, and widen the interval."
    wider = replace(rung.estimate, low=least.low, high=most.high)
    return rung._replace(estimate=wider, basis=rung.basis + note)


def _best_of_base(items: _Items, own: _Marks, responses: pl.DataFrame) -> _Marks:
    """The audit's own prompt competes too, and stands in where an item was not asked otherwise."""
    found, hoped = {"": own.values}, {"": own.values + own.up}
    right = pl.col("lenient")
    for (prompt,), rows in responses.partition_by("prompt", as_dict=True).items():
        for marks, value in ((found, right), (hoped, right | pl.col("cut_off"))):
            means = items.means(rows, value)
            marks[str(prompt)] = np.where(np.isnan(means), marks[""], means)
    best = under_best_prompt(found)
    return _Marks(best, own.down, (under_best_prompt(hoped) - best).clip(0))


def _unmemorised(items: _Items, marks: _Marks, verdict: str, in_corpus: Mask) -> Rung:
    """Each familiar item counts as the unseen items of its kind do, for the base as well."""
    unseen, table = ~in_corpus, items.table
    if verdict == "contaminated":
        familiarity = table["familiarity"].to_numpy()
        unseen &= imputation_donors(marks.values, familiarity, table["recited"].to_numpy(), unseen)
    limit = " The weights are inconclusive, so only what the corpus holds is removed."
    limit *= verdict == "inconclusive"
    if unseen.all():
        return items.rung(marks, f"No item is known to have been seen.{limit}")
    kinds = NeighbourIndex(table["question"].to_list())
    lonely = ~unseen & ~kinds.have_peers(unseen, ~unseen, rank=_PEERS)
    if unseen.sum() < _FEWEST_UNSEEN or lonely.mean() > MOST_UNMATCHED:
        return Rung(None, "Too few items are unseen to stand for the rest.")
    weights = kinds.nearest(unseen, _NEIGHBOURS).standing_in(unseen, ~unseen)
    basis = f"{unseen.sum():,} items that pass for unseen stand for all {len(table):,}."
    return items.rung(marks, basis + limit, weights)


def ladder_on(
    audit: Any,
    reported: tuple[Reported, str] | None,
    base_responses: pl.DataFrame | None,
    matches: pl.DataFrame | None,
    has_corpus: bool,
) -> Ladder:
    """`audit` is the result of `rlaudit model`. An answer that cannot be graded is not right."""
    items = _Items(audit)
    subject = "Gain over the base" if audit.has_base else "Score"
    subject += f" (avg@{items.samples})" * (items.samples > 1)
    subject += f" on {len(items.table):,} benchmark items"
    if audit.setting.incomparable or items.table.is_empty():
        reason = audit.setting.incomparable or "No item has a response from every model."
        return Ladder(subject, dict.fromkeys(TITLES, Rung(None, reason)), 0.0)
    sides = [items.marks(rows) for rows in items.responses.values()]
    marks, misgraded = _net(sides), 0.0
    headline = items.rung(marks, "No verifier was given, so rlaudit's grader scored it.")
    if reported:
        headline, misgraded = _as_reported(items, *reported)
    rungs = {
        "headline": headline,
        "regraded": _regraded(items, marks),
        "best_prompt": Rung(None, "It needs --base, and the formats part."),
    }
    if items.is_gain and base_responses is not None:
        marks = sides[0].less(_best_of_base(items, sides[1], base_responses))
        basis = "The base's prompt is chosen on other items than it is scored on."
        rungs["best_prompt"] = items.rung(marks, basis)
    held = (
        [] if matches is None else matches.filter(pl.col("match") != "none")["question"].to_list()
    )
    if audit.verdict == "inconclusive" and (matches is None or not has_corpus):
        rungs["unmemorised"] = Rung(None, audit.reason)
    else:
        in_corpus = items.table["question"].is_in(held).to_numpy()
        rungs["unmemorised"] = _unmemorised(items, marks, audit.verdict, in_corpus)
    return Ladder(subject, rungs, misgraded)
