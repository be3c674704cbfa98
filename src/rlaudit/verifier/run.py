"""`rlaudit verifier`."""

import math
import os
from dataclasses import fields
from functools import partial
from pathlib import Path

import polars as pl
import pyarrow as pa

from rlaudit.core.config import DEFAULT_OUT, OneOrMore, OnProgress, as_list, silently
from rlaudit.core.errors import InputError
from rlaudit.core.findings import FailCondition
from rlaudit.core.output import open_output, provenance
from rlaudit.data.items import read_items
from rlaudit.verifier.cases import problems_from
from rlaudit.verifier.config import DEFAULT_TIMEOUT
from rlaudit.verifier.findings import findings_of
from rlaudit.verifier.interface import detect_interface
from rlaudit.verifier.isolation import Verifier
from rlaudit.verifier.kinds import KINDS
from rlaudit.verifier.page import verifier_page
from rlaudit.verifier.result import RATES, VerifierResult, kinds_of, not_run, rates_of
from rlaudit.verifier.trials import run_trials

_CASES = pa.schema(
    [("item", pa.int64()), ("kind", pa.string()), ("right", pa.bool_())]
    + [(name, pa.string()) for name in ("question", "gold", "response")]
    + [("score", pa.float64()), ("outcome", pa.string()), ("error", pa.string())]
)


def _summary(result: VerifierResult) -> dict[str, object]:
    names = [
        f.name
        for f in fields(result)
        if f.name not in ("out", "trials", "conditions", "provenance", "why_unchecked")
    ]
    return {name: getattr(result, name) for name in names} | {"fail_on": result.conditions}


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
) -> VerifierResult:
    """Audits the verifier named `module:function`, writes the results into `out`, and returns them.

    The options are those of `rlaudit verifier --help`. Raises `InputError` for bad input.
    """
    if limit < 1 or not 0 < timeout < math.inf:
        raise InputError("--limit and --timeout must be positive numbers.")
    if accept_above is not None and not math.isfinite(accept_above):
        raise InputError("--accept-above must be a number.")
    benches, gates = as_list(bench), as_list(fail_on)
    conditions = [FailCondition.parse(text, (*RATES, *KINDS)) for text in gates]
    options = {"function": function, "bench": benches, "limit": limit, "timeout": timeout}
    options |= {"accept_above": accept_above, "fail_on": gates}
    running = Verifier(function, timeout)
    items = read_items(benches)
    problems = problems_from(items.items, limit, seed)
    with running, open_output(Path(out)) as output:
        code = {"verifier_sha256": running.digest()}
        setup = detect_interface(running, problems, accept_above)
        called_as = running.convention()
        trials = run_trials(running, problems, setup, partial(on_progress, "Testing"))
        rates, kinds = rates_of(trials), kinds_of(trials)
        gated = dict.fromkeys(KINDS) | {kind.kind: kind.misjudged for kind in kinds} | rates
        result = VerifierResult(
            out=Path(out),
            verifier=function,
            called_as=called_as,
            items=len(problems),
            native_format=setup.style.format,
            opening=setup.style.opening,
            gold_as_written=setup.gold_as_written,
            accept_above=setup.accept_above,
            findings=findings_of(trials, rates, called_as),
            rates=rates,
            kinds=kinds,
            not_run=not_run(trials),
            trials=trials,
            conditions={condition.text: condition.is_met(gated) for condition in conditions},
        )
        summary = provenance(options, seed, items.digests) | code | _summary(result)
        cases = pl.DataFrame(pa.Table.from_pylist(list(map(vars, trials)), _CASES))
        output.publish(summary, {"cases": cases}, verifier_page(result))
    return result
