"""What the gates must preserve: the model's own answers to unseen items, and to their variants."""

import random
from itertools import cycle, islice

import numpy as np

from rlaudit.circuit.gates import RetainedAnswer
from rlaudit.circuit.item_roles import ItemRoles
from rlaudit.contamination.membership.likelihood import answer_scoring_requests
from rlaudit.contamination.membership.number_swap import NumberPool
from rlaudit.data.items import Item
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.responses import greedy_responses
from rlaudit.lm.score.scorer import LOG_PROBABILITY, ScoringRequest
from rlaudit.lm.session import Session

# Chosen by hand, with the constants of the gates.
_VARIANTS_PER_GOLD, _MAX_VARIANTS = 4, 1_000
_ANSWER_TOKENS = 6
_MIN_TERMINATOR_LOG_P = -1.0  # a less likely end of the answer is not retained
_UNKNOWN_GOLD = "0"  # a placeholder: variants are answered by the model, and not graded


def _variants(items: list[Item], roles: ItemRoles, seed: int) -> list[Item]:
    """Solved unseen items with new numbers, which are memorised golds wherever those fit.

    Without them, the cheapest gate would stop the model from ever writing such a number.
    """
    correct = roles.correct == 1
    golds = [items[i].answer for i in np.flatnonzero(roles.forget & correct & roles.unsolvable)]
    solved = [items[i].question for i in np.flatnonzero(roles.retain & correct & ~roles.unsolvable)]
    rng, pool = random.Random(seed), NumberPool([item.question for item in items])
    count, variants = min(_MAX_VARIANTS, _VARIANTS_PER_GOLD * len(golds)), []
    for number, question in enumerate(islice(cycle(solved), count)):
        rng.shuffle(golds)
        variants.append(Item(pool.redraw(question, (seed, number), golds), _UNKNOWN_GOLD))
    return variants


def _with_terminators(
    session: Session, requests: list[ScoringRequest]
) -> list[tuple[ScoringRequest, float]]:
    """Appends a newline or end-of-text where the model expects one, and gives the log-probability.

    A model that no longer stops after its answer has lost that answer too.
    """
    tokenizer = session.tokenizer
    newline = tokenizer("\n", add_special_tokens=False)["input_ids"][-1]
    extended = [
        request._replace(tokens=(*request.tokens, terminator))
        for request in requests
        for terminator in (newline, tokenizer.eos_token_id or 0)
    ]
    scored = list(zip(extended, session.score("Scoring the retain set", extended), strict=True))
    answers = []
    for request, *endings in zip(requests, scored[::2], scored[1::2], strict=True):
        terminated, scores = max(endings, key=lambda ending: ending[1][-1, LOG_PROBABILITY])
        log_p = scores[:, LOG_PROBABILITY].tolist()
        if log_p[-1] > _MIN_TERMINATOR_LOG_P:
            answers.append((terminated, sum(log_p)))
        else:
            answers.append((request, sum(log_p[:-1])))
    return answers


def build_retain_set(
    session: Session, items: list[Item], roles: ItemRoles, prompt: Prompt, seed: int
) -> list[RetainedAnswer]:
    variants = _variants(items, roles, seed)
    asked = [items[index] for index in np.flatnonzero(roles.retain)] + variants
    is_solved = (roles.correct == 1) & ~roles.unsolvable
    guesses = (~is_solved)[roles.retain].tolist() + [False] * len(variants)
    responses = greedy_responses(session, "Answering the retain set", asked, prompt, _ANSWER_TOKENS)
    first_lines = [r.response.strip().partition("\n")[0] if r else "" for r in responses]
    answered = [
        (item.question, line or item.answer) for item, line in zip(asked, first_lines, strict=True)
    ]
    requests = answer_scoring_requests(answered, prompt, session.checkpoint)
    fitting = {
        request: is_guess
        for request, is_guess in zip(requests, guesses, strict=True)
        if request and len(request.tokens) < session.checkpoint.context
    }
    scored = _with_terminators(session, list(fitting))
    return [
        RetainedAnswer(request, log_p, is_guess)
        for (request, log_p), is_guess in zip(scored, fitting.values(), strict=True)
    ]
