"""What the gates must spare: the model's own answers to unseen items, and to copies of them."""

import random
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from rlaudit.circuit.cohort import Cohort
from rlaudit.contamination.likelihood import answer_scoring_requests
from rlaudit.contamination.numbers import NumberPool
from rlaudit.data.items import Item
from rlaudit.lm.answering import greedy_responses
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.scoring import LOG_PROBABILITY, ScoringRequest
from rlaudit.lm.session import Session

_PER_GOLD, _MOST = 4, 1_000
_ANSWER_TOKENS = 6
_LIKELY = -1.0  # log-probability


class Rehearsal(NamedTuple):
    reading: ScoringRequest
    log_p: float
    is_guess: bool  # the model seldom gets such an item right


def _with_their_ends(
    session: Session, readings: list[ScoringRequest]
) -> list[tuple[ScoringRequest, float]]:
    """A model that no longer stops after its answer has lost it too."""
    tokenizer = session.tokenizer
    ends = [tokenizer("\n", add_special_tokens=False)["input_ids"][-1], tokenizer.eos_token_id or 0]
    longer = [r._replace(tokens=(*r.tokens, end)) for r in readings for end in ends]
    scored = list(zip(longer, session.score("Scoring those answers", longer), strict=True))
    found = []
    for reading, *options in zip(readings, scored[::2], scored[1::2], strict=True):
        ended, scores = max(options, key=lambda option: option[1][-1, LOG_PROBABILITY])
        log_p = scores[:, LOG_PROBABILITY].tolist()
        found.append((ended, sum(log_p)) if log_p[-1] > _LIKELY else (reading, sum(log_p[:-1])))
    return found


def rehearsals(
    session: Session, questions: list[Item], cohort: Cohort, prompt: Prompt, seed: int
) -> list[Rehearsal]:
    """Solved items are copied with new numbers, which are the remembered golds where they fit.

    Otherwise the cheapest gate would stop the model from ever saying such a number.
    """
    right, is_skill = cohort.correct == 1, ~cohort.out_of_reach
    golds = [questions[item].answer for item in np.flatnonzero(cohort.familiar & right & ~is_skill)]
    solved = [questions[item].question for item in np.flatnonzero(cohort.kept & right & is_skill)]
    asked = [questions[item] for item in np.flatnonzero(cohort.kept)]
    guesses = (~(right & is_skill))[cohort.kept].tolist()
    rng, pool = random.Random(seed), NumberPool([question.question for question in questions])
    for number, text in enumerate(islice(cycle(solved), min(_MOST, _PER_GOLD * len(golds)))):
        rng.shuffle(golds)
        asked.append(Item(pool.redrawn(text, (seed, number), golds), "0"))
        guesses.append(False)
    said = greedy_responses(
        session, "Answering unseen items to rehearse", asked, prompt, _ANSWER_TOKENS
    )
    answered = [
        (question.question, first_line or question.answer)
        for question, attempt in zip(asked, said, strict=True)
        for first_line in [attempt and attempt.response.strip().partition("\n")[0]]
    ]
    readings = answer_scoring_requests(answered, prompt, session.checkpoint)
    fitting = {
        reading: guess
        for reading, guess in zip(readings, guesses, strict=True)
        if reading and len(reading.tokens) < session.checkpoint.context
    }
    ended = _with_their_ends(session, [*fitting])
    return [
        Rehearsal(*one, is_guess) for one, is_guess in zip(ended, fitting.values(), strict=True)
    ]
