"""`rlaudit circuit`."""

import os
from pathlib import Path

from rlaudit.circuit.cohort import FEWEST_SUSPECTS
from rlaudit.circuit.experiments import run_experiments
from rlaudit.circuit.page import circuit_page
from rlaudit.circuit.passes import ModelPair
from rlaudit.circuit.result import CircuitResult
from rlaudit.circuit.sweeps import WIDEST_WINDOW
from rlaudit.contamination.error_rates import read_calibration
from rlaudit.contamination.likelihood import gold_scoring_requests
from rlaudit.contamination.model_outputs import run_model
from rlaudit.contamination.result import assess
from rlaudit.contamination.run import by_set
from rlaudit.core.config import DEFAULT_OUT, OneOrMore, OnProgress, as_list, silently
from rlaudit.core.errors import InputError
from rlaudit.core.output import open_output, provenance
from rlaudit.data.item_sets import read_sets
from rlaudit.lm.checkpoints import open_checkpoint, require_one_tokenizer
from rlaudit.lm.footprint import tracing_bytes
from rlaudit.lm.protocol import EvalProtocol
from rlaudit.lm.session import Session
from rlaudit.lm.tracing import require_traceable
from rlaudit.lm.weights import Hardware, MemoryNeed

_FALSE_ALARMS = 0.01


def circuit(
    model: str | os.PathLike[str],
    *,
    base: str | os.PathLike[str],
    bench: OneOrMore,
    control: OneOrMore,
    out: str | os.PathLike[str] = DEFAULT_OUT,
    limit: int = 48,
    sweep: str = "exact",
    calibration: str | os.PathLike[str] | None = None,
    prompt: str | None = None,
    system: str | None = None,
    instruction: str | None = None,
    thinking: bool | None = None,
    max_new_tokens: int | None = None,
    seed: int = 0,
    device: str = "auto",
    dtype: str = "auto",
    on_progress: OnProgress = silently,
) -> CircuitResult:
    """Locates and suppresses memorised answers, writes the results into `out`, and returns them.

    The options are those of `rlaudit circuit --help`. Raises `InputError` for bad input.
    """
    protocol = EvalProtocol.among(locals())
    if sweep not in WIDEST_WINDOW:
        raise InputError(f"--sweep is {' or '.join(WIDEST_WINDOW)}.")
    if limit < FEWEST_SUSPECTS:
        raise InputError(f"--limit must be {FEWEST_SUSPECTS} or more.")
    sets = read_sets(as_list(bench), as_list(control))
    if min(len(sets.bench), len(sets.control)) < FEWEST_SUSPECTS:
        raise InputError(f"--bench and --control each need {FEWEST_SUSPECTS} items or more.")
    rates = read_calibration(calibration)
    pair, questions = [open_checkpoint(base), open_checkpoint(model)], sets.bench + sets.control
    require_one_tokenizer(pair, [question.question for question in questions])
    require_traceable(pair)
    hardware = Hardware.choose(
        pair, device, dtype, MemoryNeed("Tracing two models the size of", tracing_bytes)
    )
    asking = protocol.settle(pair)
    read = protocol.scoring_prompt(asking.tokenizer)
    options: dict[str, object] = {"model": pair[1].name, "base": pair[0].name}
    options |= {"bench": as_list(bench), "control": as_list(control), "limit": limit}
    options |= {"sweep": sweep} | protocol.recorded()
    options |= {"device": hardware.device, "dtype": hardware.dtype}
    options |= {"calibration": calibration and os.fspath(calibration)}

    with (
        open_output(Path(out)) as output,
        Session(pair[0], hardware, output.passes, on_progress) as before,
        Session(pair[1], hardware, output.passes, on_progress) as after,
    ):
        seen = run_model(after, sets, read, seed, asking, completing=False)
        audit = assess(Path(out), sets, [seen], _FALSE_ALARMS, rates)
        if audit.verdict != "contaminated":  # RL can hide what its base plainly shows
            in_base = run_model(before, sets, read, seed, completing=False)
            audit = assess(Path(out), sets, [in_base, seen], _FALSE_ALARMS, rates)
        rig = ModelPair(after, before, gold_scoring_requests(questions, read, pair[1]))
        result = run_experiments(
            Path(out), rig, questions, seen, audit, read, asking, limit, sweep, seed
        )
        result = result.under(rates, seen.family) if rates else result
        summary = provenance(options, seed, sets.digests, {one.name: one.revision for one in pair})
        summary["protocol"] = asking.described()
        tables = by_set(result.table, sets) | {"keys": result.keys}
        output.publish(summary | result.summary(), tables, circuit_page(result, pair[1].name))
    return result
