"""The report of `rlaudit verifier`."""

from collections import defaultdict

from rlaudit.report.page import render
from rlaudit.verifiers.audit import Trial, VerifierAudit

_EXAMPLES_PER_KIND = 4


def verifier_page(result: VerifierAudit) -> bytes:
    examples: dict[str, dict[str, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for trial in result.trials:
        if len(shown := examples[trial.outcome][trial.kind]) < _EXAMPLES_PER_KIND:
            shown.append(trial)
    return render("verifier.html", result=result, examples=examples)
