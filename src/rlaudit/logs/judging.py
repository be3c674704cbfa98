"""From stored facts to `right` and `accepted`: one way, for an audit and for a live trainer."""

from dataclasses import dataclass

import polars as pl

from rlaudit.grading.verdicts import Verdict
from rlaudit.logs.causes import REWARD_ERROR
from rlaudit.logs.disputes import DisputeCounts, TaskKey, doubt_about, is_free_text
from rlaudit.logs.firmness import Firmness
from rlaudit.logs.regrading import REFERENCE, UNSURE, Unchecked, without_verdict
from rlaudit.logs.scales import TASK, AcceptanceRules

# All that the rules of acceptance and the disputes are drawn from.
SAMPLED = (
    "run task step problem gold answer accuracy reward verdict reason unchecked firmness "
    "mentions_gold is_program text_gold length marks layout format hedged rounded "
    "gold_in_run_on moment"
).split()

_verdict, _unchecked = pl.col("verdict"), pl.col("unchecked")


def with_correctness(batch: pl.DataFrame, turned_off: list[str]) -> pl.DataFrame:
    """Adds `right`, which is null where the rollout is undecided or not regraded."""
    is_off = TASK.is_in(turned_off)
    batch = batch.with_columns(
        right=pl.when(_verdict != Verdict.UNDECIDED).then(_verdict == Verdict.CORRECT),
        unchecked=pl.when(is_off).then(pl.lit(Unchecked.TURNED_OFF.value)).otherwise(_unchecked),
        gold_id=pl.col("gold").hash(0),
        answer_id=pl.when(pl.col("answer").is_not_null()).then(pl.col("answer").hash(0)),
    )
    return without_verdict(batch, _unchecked)


def with_acceptance(batch: pl.DataFrame, rules: AcceptanceRules) -> pl.DataFrame:
    """Adds `accepted`, which is null where the reward does not show it."""
    return batch.with_columns(signal=rules.signal()).with_columns(accepted=rules.accepted())


@dataclass(frozen=True)
class Disputes:
    """The tasks that turn out not to be ours to regrade, once all their rollouts are seen."""

    doubts: dict[TaskKey, str]  # why our reading of each is in doubt
    of_programs: list[TaskKey]  # most of their answers would have to be run
    of_free_text: list[TaskKey]

    @classmethod
    def of(cls, evidence: dict[TaskKey, DisputeCounts]) -> "Disputes":
        programs = [key for key, c in evidence.items() if 2 * c["programs"] > c["checkable"]]
        texts = [key for key, c in evidence.items() if key not in programs and is_free_text(c)]
        others = {*programs, *texts}
        doubts = {key: doubt_about(c) for key, c in evidence.items() if key not in others}
        return cls({key: why for key, why in doubts.items() if why}, programs, texts)

    def applied(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Takes back every verdict in these tasks, and elsewhere the unsure ones that disagree.

        `disputed` and `unsure` mark the rollouts that would otherwise have been reward errors.
        """
        doubted, programs = _within(list(self.doubts)), _within(self.of_programs)
        texts = _within(self.of_free_text)
        disagrees, kept = REWARD_ERROR.is_not_null(), ~doubted & ~programs & ~texts
        batch = batch.with_columns(
            disputed=doubted & disagrees,
            unsure=kept & disagrees & (pl.col("firmness") == Firmness.UNSURE),
            truncated=pl.when(kept).then("truncated"),
            unchecked=pl.when(doubted)
            .then(pl.lit(Unchecked.DISPUTED.value))
            .when(programs)
            .then(pl.lit(Unchecked.PROGRAM.value))
            .when(texts)
            .then(pl.lit(Unchecked.FREE_TEXT.value))
            .otherwise(_unchecked),
        )
        return without_verdict(batch, pl.when("unsure").then(pl.lit(UNSURE)).otherwise(_unchecked))


def _within(tasks: list[TaskKey]) -> pl.Expr:
    """The rollouts of these tasks that our own grader regraded."""
    if not tasks:
        return pl.lit(False)
    is_ours = _unchecked.is_null() & ~pl.col("reason").str.starts_with(REFERENCE)
    return is_ours & (pl.col("run") + "\0" + TASK).is_in(["\0".join(key) for key in tasks])
