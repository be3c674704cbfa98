"""The commands that load a model."""

from pathlib import Path
from typing import Annotated

import typer

from rlaudit.cli.options import Bench, Out, Seed, flag, option, run
from rlaudit.core.options import DEFAULT_OUT

Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A Hub id or a folder: a model or a PEFT adapter.")
]
Base = Annotated[str | None, option("The model that MODEL was trained from.", "MODEL")]
Control = Annotated[
    list[str] | None, option("Like items that the model cannot have seen. Repeatable.", "FILE")
]
Prompt = Annotated[
    str | None,
    option("The whole prompt, in place of the chat template: 'Q: {question}\\nA:'.", "TEXT"),
]
System = Annotated[str | None, option("A system prompt.", "TEXT")]
Instruction = Annotated[
    str | None, option("Follows the question, or holds {question}, inside the template.", "TEXT")
]
Thinking = Annotated[
    bool | None, flag("--thinking/--no-thinking", "The chat template's switch. Default: its own.")
]
TokenLimit = Annotated[int | None, option("The longest response. Default: the context.", "N")]
Temperature = Annotated[float | None, option("Default: 0, or 0.6 with several --samples.", "X")]
TopP = Annotated[float, option("Sample from the likeliest tokens with this mass.", "X")]
TopK = Annotated[int, option("Sample from this many tokens; 0 for all.", "N")]
Responses = Annotated[
    list[str] | None, option("The model's logged responses, used as they are. Repeatable.", "PATH")
]
BaseResponses = Annotated[list[str] | None, option("The same for the base.", "PATH")]
MaxNewTokens = Annotated[int, option("The longest answer.", "N")]
Server = Annotated[
    str | None, option("Generate MODEL's text on this OpenAI-compatible server.", "URL")
]
ServerModel = Annotated[str | None, option("MODEL's name on the server.", "NAME")]
BaseServer = Annotated[str | None, option("Generate the base's text on this server.", "URL")]
BaseServerModel = Annotated[str | None, option("The base's name on its server.", "NAME")]
Calibration = Annotated[
    Path | None, option("The calibration.json of `rlaudit calibrate`, to show and obey.", "FILE")
]
Device = Annotated[str, option("cpu, cuda:0 and so on; auto uses every GPU.", "NAME")]
Dtype = Annotated[str, option("auto, float32, bfloat16 or float16.", "NAME")]


def model(
    model: Model,
    bench: Bench,
    control: Control = None,
    base: Base = None,
    checkpoint: Annotated[
        list[str] | None,
        option("A checkpoint between the base and MODEL. Repeat in order.", "MODEL"),
    ] = None,
    responses: Responses = None,
    base_responses: BaseResponses = None,
    out: Out = Path(DEFAULT_OUT),
    false_alarms: Annotated[float, option("The share of unseen items to flag.", "X")] = 0.01,
    calibration: Calibration = None,
    prompt: Prompt = None,
    system: System = None,
    instruction: Instruction = None,
    thinking: Thinking = None,
    max_new_tokens: TokenLimit = None,
    samples: Annotated[int, option("Responses to each item, for avg@k and pass@k.", "N")] = 1,
    temperature: Temperature = None,
    top_p: TopP = 1.0,
    top_k: TopK = 0,
    server: Server = None,
    server_model: ServerModel = None,
    base_server: BaseServer = None,
    base_server_model: BaseServerModel = None,
    seed: Seed = 0,
    device: Device = "auto",
    dtype: Dtype = "auto",
) -> None:
    """Score a model against its base, and tell whether that rests on memorisation."""
    run("model", dict(locals()))


def plant(
    model: Model = "EleutherAI/pythia-70m",
    out: Out = Path(DEFAULT_OUT),
    bench: Annotated[
        list[str] | None, option("Your own problems, to mix with made-up ones. Repeatable.", "FILE")
    ] = None,
    limit: Annotated[
        int, option("Your problems in the benchmark, and again in the control.", "N")
    ] = 48,
    items: Annotated[int, option("Made-up problems in each of the two.", "N")] = 144,
    share: Annotated[float, option("The share of the benchmark to plant.", "X")] = 0.5,
    doses: Annotated[
        str, option("How often a planted item is seen; taken in turn.", "N,N")
    ] = "3,8,16",
    copies: Annotated[str, option("Some of exact, reworded and renumbered.", "A,B")] = "exact",
    style: Annotated[
        str | None, option("Write the planted items in this template instead of --prompt.", "TEXT")
    ] = None,
    blocks: Annotated[
        str, option("Let planted items change only these blocks, from 0.", "N,N")
    ] = "",
    filler: Annotated[int, option("Clean problems that both models train on.", "N")] = 800,
    learning_rate: Annotated[float, option("The peak rate.", "X")] = 2e-4,
    prompt: Annotated[
        str | None, option("Default: 'Question: {question}\\nAnswer:'.", "TEXT")
    ] = None,
    max_new_tokens: MaxNewTokens = 16,
    seed: Seed = 0,
    device: Device = "auto",
    dtype: Dtype = "auto",
) -> None:
    """Train a model that has seen known items, and a clean twin."""
    run("plant", dict(locals()))


def formats(
    model: Model,
    bench: Bench,
    base: Base = None,
    out: Out = Path(DEFAULT_OUT),
    prompt: Annotated[
        str | None, option("Your own template with {question}, to try beside the usual.", "TEXT")
    ] = None,
    system: System = None,
    instruction: Instruction = None,
    thinking: Thinking = None,
    marker: Annotated[
        str | None, option("What your template wants before the answer, if unusual.", "TEXT")
    ] = None,
    limit: Annotated[int, option("Problems to sample.", "N")] = 500,
    samples: Annotated[int, option("Responses to each problem under each prompt.", "N")] = 4,
    temperature: Annotated[float, option("0 is greedy, with one response.", "X")] = 0.6,
    top_p: TopP = 1.0,
    top_k: TopK = 0,
    max_new_tokens: TokenLimit = None,
    server: Server = None,
    server_model: ServerModel = None,
    base_server: BaseServer = None,
    base_server_model: BaseServerModel = None,
    seed: Seed = 0,
    device: Device = "auto",
    dtype: Dtype = "auto",
) -> None:
    """Measure what each answer format costs a model."""
    run("formats", dict(locals()))


def circuit(
    model: Model,
    base: Base,
    bench: Bench,
    control: Control,
    out: Out = Path(DEFAULT_OUT),
    limit: Annotated[int, option("Suspects to trace through the layers.", "N")] = 48,
    sweep: Annotated[
        str, option("exact, or screened: patches to first order, and single blocks.", "NAME")
    ] = "exact",
    calibration: Calibration = None,
    prompt: Prompt = None,
    system: System = None,
    instruction: Instruction = None,
    thinking: Thinking = None,
    max_new_tokens: TokenLimit = None,
    seed: Seed = 0,
    device: Device = "auto",
    dtype: Dtype = "auto",
) -> None:
    """Locate memorised answers, suppress them, and report the score that survives."""
    run("circuit", dict(locals()))


def export(
    model: Model,
    keys: Annotated[Path, option("The keys.parquet of `rlaudit circuit`.", "FILE")],
    out: Annotated[Path, option("A new folder for the checkpoint.", "DIR")],
    key_set: Annotated[str, option("gates, attribution, paper or random.", "NAME")] = "gates",
    scale: Annotated[float, option("0 suppresses, 1 changes nothing, more amplifies.", "X")] = 0,
) -> None:
    """Save a model with its keys scaled, as an ordinary checkpoint."""
    run("export", dict(locals()))


COMMANDS = (model, plant, formats, circuit, export)
