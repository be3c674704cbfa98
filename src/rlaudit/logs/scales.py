"""A rule of acceptance for each reward scale among the tasks of one series of files."""

from dataclasses import dataclass

import polars as pl

from rlaudit.core.findings import listed
from rlaudit.verifier.acceptance import NO_REWARD, AcceptanceRule, infer_rule

_SAME_SCALE = 0.25  # of the step from wrong to right: shaping moves a task's levels by less
_MAX_LEVELS = 8  # rewards with more are taken to be continuous
_MAX_DESCRIBED = 4

TASK = pl.col("task").fill_null("")
# A log may mix maths with code and name neither, so what is not regraded is a kind of its own.
_KIND = pl.when(pl.col("unchecked").is_null()).then(TASK).otherwise(TASK + " (not regraded)")


@dataclass
class _Scale:
    kinds: list[str]
    top: float  # what a right answer earns at best
    credit: float  # how much more than a usual wrong one; 0 where the rewards do not show it
    levels: set[float]  # the least and greatest, and the others if they are few
    is_continuous: bool

    def takes(self, other: "_Scale") -> bool:
        if other.credit:
            gap = self.top - other.top
            gaps = (abs(gap), abs(gap - self.credit + other.credit))
            return max(gaps) <= _SAME_SCALE * min(self.credit, other.credit)
        if self.is_continuous and self.credit:
            return min(self.levels) <= min(other.levels) and max(other.levels) <= max(self.levels)
        return other.levels <= self.levels and self.is_continuous == other.is_continuous


def _scales(sample: pl.DataFrame) -> list[_Scale]:
    """Tasks that pay alike are read together, as are those too small to show their own scale."""
    signal, right = pl.col("signal"), pl.col("right")
    best = signal.filter(right).max()
    kinds = sample.group_by(kind=_KIND).agg(
        top=best.fill_null(0),
        credit=(best - signal.filter(~right).quantile(0.5, "lower")).clip(0).fill_null(0),
        levels=signal.unique().sort(),
        size=pl.len(),
    )
    own = []
    for kind, top, credit, levels, _ in kinds.sort(-pl.col("size").cast(int), "kind").rows():
        many = len(levels) > _MAX_LEVELS
        own.append(
            _Scale([kind], top, credit, {levels[0], levels[-1]} if many else {*levels}, many)
        )
    scales: list[_Scale] = []
    for one in sorted(own, key=lambda one: (not one.credit, not one.credit and -len(one.levels))):
        homes = [scale for scale in scales if scale.takes(one)]
        if home := min(homes, key=lambda home: max(home.levels) - min(home.levels), default=None):
            home.kinds += one.kinds
            home.levels |= one.levels
            home.is_continuous |= one.is_continuous
        else:
            scales.append(one)
    return scales


@dataclass(frozen=True)
class AcceptanceRules:
    by_scale: list[
        tuple[list[str], AcceptanceRule]
    ]  # the kinds of rollout on each scale, and their rule
    with_own_field: list[str]  # the tasks for which the verifier's own verdict is logged
    preface: str = ""

    @classmethod
    def of(cls, sample: pl.DataFrame, accept_above: float | None) -> "AcceptanceRules":
        with_own_field = sample.drop_nulls("accuracy").select(TASK.unique())["task"].to_list()
        sample = sample.with_columns(signal=cls([], with_own_field).signal()).drop_nulls("signal")
        if accept_above is not None or sample.is_empty():
            return cls([([], infer_rule(sample, accept_above))], with_own_field)
        by_scale = [
            (scale.kinds, infer_rule(sample.filter(_KIND.is_in(scale.kinds))))
            for scale in _scales(sample)
        ]
        return cls(by_scale, with_own_field)

    def signal(self) -> pl.Expr:
        """A missing verdict stays missing: the total reward is on another scale."""
        return pl.when(TASK.is_in(self.with_own_field)).then("accuracy").otherwise("reward")

    def accepted(self) -> pl.Expr:
        if len(self.by_scale) == 1:
            return self.by_scale[0][1].accepted()
        return pl.coalesce(
            pl.when(_KIND.is_in(kinds)).then(rule.accepted()) for kinds, rule in self.by_scale
        )

    @property
    def description(self) -> str:
        first = self.by_scale[0][1]
        if len(self.by_scale) == 1:
            return first.description if first is NO_REWARD else self.preface + first.description
        parts = [
            f"{listed([kind.strip() or '(regraded)' for kind in kinds])}: {rule.description}"
            for kinds, rule in self.by_scale[:_MAX_DESCRIBED]
        ]
        if more := len(self.by_scale[_MAX_DESCRIBED:]):
            parts.append(f"And {more} more scales.")
        return self.preface + " ".join(parts)
