"""What an audit is given, from options and a TOML file, and the parts that this allows."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from rlaudit.core.errors import InputError

_PATHS = (
    "logs",
    "bench",
    "control",
    "corpus",
    "data",
    "dataset",
    "model",
    "base",
    "calibration",
    "out",
    "checkpoint",
    "responses",
    "base_responses",
)


class Inputs(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    logs: list[str] = []
    model: str | None = None
    base: str | None = None
    bench: list[str] = []
    control: list[str] = []
    checkpoint: list[str] = []
    responses: list[str] = []
    base_responses: list[str] = []
    generate: bool = False
    corpus: list[str] = []
    data: list[str] = []
    dataset: list[str] = []  # golds for the logs; unlike `data`, not taken for training text
    verifier: str | None = None
    no_regrade: list[str] = []
    reference: list[str] = []
    calibration: str | None = None
    out: str | None = None
    skip: list[str] = []
    prompt: str | None = None
    system: str | None = None
    instruction: str | None = None
    thinking: bool | None = None
    max_new_tokens: int | None = None
    samples: int = 1
    temperature: float | None = None
    top_p: float = 1.0
    top_k: int = 0
    server: str | None = None
    server_model: str | None = None
    base_server: str | None = None
    base_server_model: str | None = None
    seed: int = 0
    device: str = "auto"
    dtype: str = "auto"
    options: dict[str, dict[str, Any]] = {}  # further options, by part


class Part(NamedTuple):
    needs: tuple[str, ...]
    tells: str


PARTS = {
    "logs": Part(("logs",), "what the reward got wrong in training"),
    "verifier": Part(("verifier", "bench"), "which responses fool your verifier"),
    "overlap": Part(("corpus", "bench"), "which items the training text provably holds"),
    "model": Part(("model", "bench"), "the score, and whether it rests on memorisation"),
    "formats": Part(("model", "bench"), "what each answer format costs"),
    "circuit": Part(("model", "base", "bench", "control"), "where memories lie, and what survives"),
    "probe": Part(("model", "bench", "control", "data"), "how a spurious reward moves the score"),
}
GENERATING = ("formats", "circuit", "probe")  # they cannot work from logged responses
_ALSO = {
    "base": "the gain, and the gain over the base's best prompt",
    "control": "a verdict on memorisation, and the gain without it",
    "verifier": "the gain as your own verifier scores it",
}


class AuditPlan(NamedTuple):
    runs: dict[str, str]  # each part, and what it tells
    missing: dict[str, str]  # options, and what they would add


def plan_of(inputs: Inputs) -> AuditPlan:
    plan, given = AuditPlan({}, {}), msgspec.structs.asdict(inputs)
    given["corpus"] = inputs.corpus + inputs.data
    for name, (needs, tells) in PARTS.items():
        lacking = " ".join(f"--{need}" for need in needs if not given[need])
        if not lacking and name in GENERATING and inputs.responses and not inputs.generate:
            lacking = "--generate"
        if lacking:
            plan.missing[lacking] = "; ".join(filter(None, (plan.missing.get(lacking), tells)))
        elif name not in inputs.skip:
            plan.runs[name] = tells
    for need, adds in _ALSO.items():
        if "model" in plan.runs and not given[need]:
            plan.missing[f"--{need}"] = "; ".join(
                filter(None, (adds, plan.missing.get(f"--{need}")))
            )
    return plan


def _beside(folder: Path, name: str, value: Any) -> Any:
    """A path in the file starts from the file's folder. A Hub id or a URL stays as it is."""
    if isinstance(value, list):
        return [_beside(folder, name, one) for one in value]
    if not isinstance(value, str) or "://" in value or not value.strip():
        return value
    path = folder / Path(value).expanduser()
    is_there = name == "out" or path.exists() or ("*" in value and not Path(value).is_absolute())
    return str(path) if is_there else value


def _spelt(table: dict[str, Any]) -> dict[str, Any]:
    return {name.lower().replace("-", "_"): value for name, value in table.items()}


def _from_file(path: Path) -> dict[str, Any]:
    try:
        found = _spelt(tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as TOML: {error}") from None
    return {n: _beside(path.parent, n, x) if n in _PATHS else x for n, x in found.items()}


def inputs_of(given: dict[str, Any], config: Path | None) -> Inputs:
    """What is `given` wins over the file."""
    merged = (_from_file(config) if config else {}) | given
    for field in msgspec.structs.fields(Inputs):
        if field.type == list[str] and isinstance(merged.get(field.name), str):
            merged[field.name] = [merged[field.name]]
    try:
        inputs = msgspec.convert(merged, Inputs)
    except msgspec.ValidationError as error:
        raise InputError(f"{config or 'The options'}: {error}.") from None
    if unknown := {*inputs.skip, *inputs.options} - PARTS.keys():
        raise InputError(f"{min(unknown)!r} is none of the parts: {', '.join(PARTS)}.")
    if (inputs.responses or inputs.base_responses) and not (inputs.model and inputs.bench):
        raise InputError("--responses needs --bench, and --model: its weights, or just a name.")
    options = {part: _spelt(table) for part, table in inputs.options.items()}
    return msgspec.structs.replace(inputs, options=options)
