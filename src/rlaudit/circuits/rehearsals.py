"""What the gates must spare: the model's own answers to unseen items, and to copies of them."""

import random
from itertools import cycle, islice

import numpy as np

from rlaudit.circuits.cohort import Cohort
from rlaudit.exposure.answering import attempts
from rlaudit.exposure.likelihood import answer_readings
from rlaudit.exposure.numbers import NumberPool
from rlaudit.exposure.questions import Question
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.scoring import LOG_PROBABILITY, Reading
from rlaudit.lm.session import Session

_PER_GOLD, _MOST = 4, 1_000
_ANSWER_TOKENS = 6


def rehearsals(
    session: Session, questions: list[Question], cohort: Cohort, prompt: Prompt, seed: int
) -> dict[Reading, float]:
    """Each with its log-probability.

    Solved items are copied with new numbers, which are the remembered golds where they fit.
    Otherwise the cheapest gate would stop the model from ever saying such a number.
    """
    remembered = cohort.familiar & (cohort.correct == 1) & (cohort.skill < 0.5)
    golds = [questions[item].answer for item in np.flatnonzero(remembered)]
    solved = np.flatnonzero(cohort.kept & (cohort.correct == 1) & (cohort.skill >= 0.5))
    texts, pool = [questions[item].text for item in solved], NumberPool([q.text for q in questions])
    rng, copies = random.Random(seed), [questions[item] for item in np.flatnonzero(cohort.kept)]
    for number, text in enumerate(islice(cycle(texts), min(_MOST, _PER_GOLD * len(golds)))):
        rng.shuffle(golds)
        copies.append(Question(pool.redrawn(text, (seed, number), golds), "0", "0", None))
    said = attempts(session, "Answering unseen items to rehearse", copies, prompt, _ANSWER_TOKENS)
    answered = [
        copy._replace(answer=attempt.response.strip().partition("\n")[0] or copy.answer)
        for copy, attempt in zip(copies, said, strict=True)
        if attempt
    ]
    readings = [r for r in answer_readings(answered, prompt, session.checkpoint) if r]
    totals = [
        float(s[:, LOG_PROBABILITY].sum()) for s in session.score("Scoring those answers", readings)
    ]
    return dict(zip(readings, totals, strict=True))
