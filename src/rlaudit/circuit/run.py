"""`rlaudit circuit`."""

from dataclasses import replace

from rlaudit.circuit.cohort import FEWEST_SUSPECTS
from rlaudit.circuit.config import CircuitConfig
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
from rlaudit.core.config import command
from rlaudit.core.errors import InputError
from rlaudit.core.output import open_output
from rlaudit.core.result import Provenance
from rlaudit.data.item_sets import read_sets
from rlaudit.lm.checkpoints import open_checkpoint, require_one_tokenizer
from rlaudit.lm.footprint import tracing_bytes
from rlaudit.lm.protocol import EvalProtocol
from rlaudit.lm.session import Session
from rlaudit.lm.tracing import require_traceable
from rlaudit.lm.weights import Hardware, MemoryNeed

_FALSE_ALARMS = 0.01


@command(CircuitConfig)
def circuit(config: CircuitConfig) -> CircuitResult:
    """Locates and suppresses memorised answers, writes the results into `out`, and returns them.

    The options are those of `rlaudit circuit --help`. Raises `InputError` for bad input.
    """
    protocol = config.select(EvalProtocol)
    if config.sweep not in WIDEST_WINDOW:
        raise InputError(f"--sweep is {' or '.join(WIDEST_WINDOW)}.")
    if config.limit < FEWEST_SUSPECTS:
        raise InputError(f"--limit must be {FEWEST_SUSPECTS} or more.")
    sets = read_sets(config.bench, config.control)
    if min(len(sets.bench), len(sets.control)) < FEWEST_SUSPECTS:
        raise InputError(f"--bench and --control each need {FEWEST_SUSPECTS} items or more.")
    rates = read_calibration(config.calibration)
    pair, questions = (
        [open_checkpoint(config.base), open_checkpoint(config.model)],
        sets.bench + sets.control,
    )
    require_one_tokenizer(pair, [question.question for question in questions])
    require_traceable(pair)
    hardware = Hardware.choose(
        pair,
        config.device,
        config.dtype,
        MemoryNeed("Tracing two models the size of", tracing_bytes),
    )
    asking = protocol.settle(pair)
    read = protocol.scoring_prompt(asking.tokenizer)

    with (
        open_output(config.out) as output,
        Session(pair[0], hardware, output.passes, config.on_progress) as before,
        Session(pair[1], hardware, output.passes, config.on_progress) as after,
    ):
        seen = run_model(after, sets, read, config.seed, asking, completing=False)
        audit = assess(config.out, sets, [seen], _FALSE_ALARMS, rates)
        if audit.verdict != "contaminated":  # RL can hide what its base plainly shows
            in_base = run_model(before, sets, read, config.seed, completing=False)
            audit = assess(config.out, sets, [in_base, seen], _FALSE_ALARMS, rates)
        rig = ModelPair(after, before, gold_scoring_requests(questions, read, pair[1]))
        result = run_experiments(
            config.out,
            rig,
            questions,
            seen,
            audit,
            read,
            asking,
            config.limit,
            config.sweep,
            config.seed,
        )
        result = result.under(rates, seen.family) if rates else result
        result = replace(result, protocol=asking.described())
        result = replace(
            result,
            provenance=Provenance.of(
                config,
                sets.digests,
                {one.name: one.revision for one in pair},
                model=pair[1].name,
                base=pair[0].name,
                **vars(hardware),
            ),
        )
        tables = by_set(result.table, sets) | {"keys": result.keys}
        output.publish(result, tables, circuit_page(result, pair[1].name))
    return result
