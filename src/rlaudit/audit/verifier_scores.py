"""The user's verifier, as the judge of the headline."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rlaudit.audit.parts import EVERY_ITEM
from rlaudit.core.errors import InputError
from rlaudit.data.items import read_items
from rlaudit.verifier.cases import sample_problems
from rlaudit.verifier.config import VerifierConfig
from rlaudit.verifier.conventions import VerifierCall
from rlaudit.verifier.interface import detect_interface
from rlaudit.verifier.isolation import Verifier
from rlaudit.verifier.result import VerifierResult

# Whether a response is accepted, given its gold and its question; None if it gets no score.
Accepts = Callable[[str, str, str], bool | None]


def no_scores(response: str, gold: str, question: str) -> None:
    """Stands for a verifier that could not be run, so that the headline is withheld."""


def _acceptance(
    verifier: Verifier, config: VerifierConfig, audited: VerifierResult | None
) -> Accepts:
    problems = sample_problems(read_items(config.bench).items, EVERY_ITEM, config.seed)
    if audited:
        interface = audited.interface
    else:
        interface = detect_interface(verifier, problems, config.accept_above)
    golds = {}
    if interface.gold_as_written:
        golds = {problem.question: problem.gold_as_written for problem in problems}

    def accepts(response: str, gold: str, question: str) -> bool | None:
        score = verifier.score(VerifierCall(response, golds.get(question, gold), question)).score
        return None if score is None else interface.rule.accepts(score)

    return accepts


@contextmanager
def open_verifier(config: VerifierConfig, audited: VerifierResult | None) -> Iterator[Accepts]:
    """Uses the interface that the verifier part found. If that was skipped, it is found here."""
    with ExitStack() as stack:
        try:
            verifier = stack.enter_context(Verifier(config.function, config.timeout))
            accepts = _acceptance(verifier, config, audited)
        except InputError:
            accepts = no_scores
        yield accepts
