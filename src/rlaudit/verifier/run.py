"""`rlaudit verifier`: estimate a verifier's error rates on responses of known correctness.

The responses are synthetic and aim at known weak points, so the rates are not those in training.
"""

from dataclasses import replace
from functools import partial

from rlaudit.core.config import command
from rlaudit.core.findings import FailCondition
from rlaudit.core.output import open_output
from rlaudit.core.result import Provenance
from rlaudit.data.items import read_items
from rlaudit.verifier.cases import BenchProblem, sample_problems
from rlaudit.verifier.config import VerifierConfig
from rlaudit.verifier.interface import detect_interface
from rlaudit.verifier.isolation import Verifier
from rlaudit.verifier.page import verifier_page
from rlaudit.verifier.rates import overall_rates, rates_by_kind
from rlaudit.verifier.result import MEASURES, VerifierResult
from rlaudit.verifier.trials import run_trials


def _measure(
    config: VerifierConfig, process: Verifier, problems: list[BenchProblem]
) -> VerifierResult:
    digest = process.digest()  # before any call, which may import more
    interface = detect_interface(process, problems, config.accept_above)
    called_as = process.convention()
    trials = run_trials(process, problems, interface, partial(config.on_progress, "Testing"))
    return VerifierResult(
        out=config.out,
        verifier=config.function,
        verifier_sha256=digest,
        called_as=called_as,
        interface=interface,
        items=len(problems),
        rates=overall_rates(trials),
        kinds=rates_by_kind(trials),
        trials=trials,
    )


@command(VerifierConfig)
def verifier(config: VerifierConfig) -> VerifierResult:
    """Audits the verifier named `module:function`, writes the results into `out`, and returns them.

    The options are those of `rlaudit verifier --help`. Raises `InputError` for bad input.
    """
    conditions = [FailCondition.parse(text, MEASURES) for text in config.fail_on]
    process = Verifier(config.function, config.timeout)
    bench = read_items(config.bench)
    problems = sample_problems(bench.items, config.limit, config.seed)
    with process, open_output(config.out) as output:
        result = _measure(config, process, problems)
        result = replace(
            result,
            provenance=Provenance.of(config, bench.digests),
            conditions={condition.text: result.is_met(condition) for condition in conditions},
        )
        output.publish(result, {"cases": result.cases}, verifier_page(result))
    return result
