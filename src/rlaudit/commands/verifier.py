"""`rlaudit verifier`."""

import os
from dataclasses import asdict
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from rlaudit.commands.options import DEFAULT_OUT, OneOrMore, OnProgress, as_list, silently
from rlaudit.data.items import read_items
from rlaudit.errors import InputError
from rlaudit.findings import Condition
from rlaudit.output import REPORT, SUMMARY, open_output, provenance, to_json
from rlaudit.report.verifier_page import verifier_page
from rlaudit.verifiers import audit
from rlaudit.verifiers.isolation import DEFAULT_TIMEOUT, Verifier

_SUMMARISED = ("verifier", "items", "native_format", "accept_above", "findings", "rates", "kinds")


def verifier(
    function: str,
    *,
    bench: OneOrMore,
    out: str | os.PathLike[str] = DEFAULT_OUT,
    limit: int = 200,
    timeout: float = DEFAULT_TIMEOUT,
    accept_above: float | None = None,
    fail_on: str | list[str] | None = None,
    seed: int = 0,
    on_progress: OnProgress = silently,
) -> audit.VerifierAudit:
    """Audits the verifier named `module:function`, writes the results into `out`, and returns them.

    The options are those of `rlaudit verifier --help`. Raises `InputError` for bad input.
    """
    if limit < 1 or timeout <= 0:
        raise InputError("--limit and --timeout must be positive.")
    conditions = [Condition.parse(text, audit.RATES) for text in as_list(fail_on)]
    items = read_items(as_list(bench))
    problems = audit.problems_from(items.items, limit, seed)
    options = {"function": function, "bench": as_list(bench), "limit": limit, "timeout": timeout}
    options |= {"accept_above": accept_above, "fail_on": as_list(fail_on)}
    with Verifier(function, timeout) as running, open_output(Path(out)) as output:
        native, threshold = audit.calibrate(running, problems)
        threshold = threshold if accept_above is None else accept_above
        trials = list(
            audit.run_trials(running, problems, native, threshold, partial(on_progress, "Testing"))
        )
        rates = audit.rates_of(trials)
        result = audit.VerifierAudit(
            Path(out),
            function,
            len(problems),
            native,
            threshold,
            rates,
            audit.kinds_of(trials),
            audit.findings_of(trials, rates),
            trials,
            {condition.text: condition.is_met(rates) for condition in conditions},
        )
        summary = {name: getattr(result, name) for name in _SUMMARISED} | {
            "fail_on": result.conditions
        }
        with output.publishing() as folder:
            pq.write_table(
                pa.Table.from_pylist([asdict(t) for t in trials]), folder / "cases.parquet"
            )
            (folder / SUMMARY).write_bytes(
                to_json(provenance(options, seed, items.digests) | summary)
            )
            (folder / REPORT).write_bytes(verifier_page(result))
    return result
