"""Problems whose gold may be wrong, judged by how their rollouts agree and are rewarded.

Each expression needs all the rollouts of a problem in one table.
"""

import polars as pl

from rlaudit.logs.reward_analysis.columns import (
    ACCEPTED,
    CLEARLY_RIGHT,
    CLEARLY_WRONG,
    PROBLEM,
    RIGHT,
)

# A consensus is this many rollouts with one wrong answer, and this share of the problem's. Both
# are round numbers, set by hand.
_CONSENSUS_SIZE, _CONSENSUS_SHARE = 4, 0.75
# The size needed if the reward rejects that answer too. A few samples of one model often share an
# error, so fewer are needed where several runs agree.
_REJECTED_CONSENSUS_SIZE, _REJECTED_CONSENSUS_SIZE_ACROSS_RUNS = 16, 8
# Of the other problems, solved at least once. A weaker model repeats its own errors.
_CAPABLE_SOLVE_RATE = 0.75

_PROBLEM_IN_RUN = ("run", *PROBLEM)  # each run may have its own verifier
_IS_WRONG = pl.col("verdict") == "wrong"
_HAS_GROUP = pl.col("group").is_not_null()


def consensus() -> pl.Expr:
    """Nearly all rollouts of a problem give one answer that is not its gold, and none the gold."""
    graded = RIGHT.is_not_null().sum().over(PROBLEM)
    agreeing = _IS_WRONG.sum().over(*PROBLEM, "answer_id")
    is_majority = (agreeing >= _CONSENSUS_SIZE) & (agreeing >= _CONSENSUS_SHARE * graded)
    return is_majority & ~RIGHT.any().over(PROBLEM) & _HAS_GROUP


def suspect_gold() -> pl.Expr:
    """A consensus counts against the gold if it is accepted, or is large and the model capable."""
    task = ("run", "task")
    is_first_graded = (
        RIGHT.is_not_null() & pl.struct(*task, "problem", RIGHT.is_null()).is_first_distinct()
    )
    solved = (is_first_graded & pl.col("solved")).sum().over(task)
    other_problems = is_first_graded.sum().over(task) - 1
    is_capable = (solved > 0) & (solved >= _CAPABLE_SOLVE_RATE * other_problems)
    answer = (*PROBLEM, "answer_id")
    needed = (
        pl.when(pl.col("run").n_unique().over(answer) > 1)
        .then(_REJECTED_CONSENSUS_SIZE_ACROSS_RUNS)
        .otherwise(_REJECTED_CONSENSUS_SIZE)
    )
    is_large = _IS_WRONG.sum().over(answer) >= needed
    return pl.col("consensus") & ((is_capable & is_large) | ACCEPTED.fill_null(False))


def verifier_has_another_gold() -> pl.Expr:
    """The verifier rewards this problem as if its gold differed from ours."""
    gold_rejections = (CLEARLY_RIGHT & ~ACCEPTED).sum()
    wrong_answers_accepted = pl.col("answer_id").filter(CLEARLY_WRONG & ACCEPTED).n_unique()
    prefers_one_wrong_answer = (
        ~(RIGHT & ACCEPTED).any() & (gold_rejections > 0) & (wrong_answers_accepted == 1)
    ).over(_PROBLEM_IN_RUN)
    accepts_nothing = (~ACCEPTED.any() & (gold_rejections >= _CONSENSUS_SIZE)).over(_PROBLEM_IN_RUN)
    accepts_consensus = pl.col("consensus") & ACCEPTED.all().over(*_PROBLEM_IN_RUN, "answer_id")
    # A verifier that accepts everything, or nothing, says nothing about any one gold.
    mostly_accepts_right = (ACCEPTED.filter(CLEARLY_RIGHT).mean() >= 0.5).over("run")
    mostly_rejects_wrong = (ACCEPTED.filter(~RIGHT & ~pl.col("consensus")).mean() < 0.5).over("run")
    return _HAS_GROUP & (
        prefers_one_wrong_answer
        | (accepts_nothing & mostly_accepts_right)
        | (accepts_consensus & mostly_rejects_wrong.fill_null(True))
    )
