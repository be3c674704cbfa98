"""The report of `rlaudit verifier`."""

from collections import defaultdict

from rlaudit.html.page import render
from rlaudit.verifier.advice import ADVICE
from rlaudit.verifier.kinds import KINDS
from rlaudit.verifier.result import KindResult, VerifierResult, first_tries
from rlaudit.verifier.styles import Style
from rlaudit.verifier.trials import Trial

EXAMPLES_PER_KIND = 4


def verifier_page(result: VerifierResult) -> bytes:
    failures: dict[str, dict[str, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for trial in result.trials:
        failures[trial.outcome][trial.kind].append(trial)
    families: dict[str, list[KindResult]] = defaultdict(list)
    for kind in result.kinds:
        families[KINDS[kind.kind].family].append(kind)
    return render(
        "verifier/page.html",
        result=result,
        responses=len(first_tries(result.trials)),
        plain=Style(result.native_format, result.opening).response("18"),
        failures={
            outcome: sorted(kinds.items(), key=lambda pair: -len(pair[1]))
            for outcome, kinds in failures.items()
        },
        shown=EXAMPLES_PER_KIND,
        families=families,
        advice=ADVICE,
        descriptions={name: kind.description for name, kind in KINDS.items()},
    )
