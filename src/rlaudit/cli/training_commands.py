"""The commands that train a model by RL."""

from pathlib import Path
from typing import Annotated

import typer

from rlaudit.cli.model_commands import (
    Base,
    Calibration,
    Control,
    Device,
    Dtype,
    MaxNewTokens,
    Model,
    Prompt,
)
from rlaudit.cli.options import Bench, Out, Ray, Seed, Workers, flag, option, run
from rlaudit.core.options import DEFAULT_OUT

Data = Annotated[list[str], option("Problems to train on, with golds. Repeatable.", "FILE")]
Steps = Annotated[int, option("Rollout batches.", "N")]
Prompts = Annotated[int, option("Problems in a step.", "P")]
Samples = Annotated[int, option("Rollouts of each problem.", "G")]
Updates = Annotated[
    int | None, option("Optimizer updates in a step, each on 1/U of it. Default: about 4.", "U")
]
LearningRate = Annotated[float | None, option("Constant. Default: 1e-6; with LoRA, 1e-5.", "X")]


def train(
    model: Model,
    data: Data,
    out: Out = Path(DEFAULT_OUT),
    reward: Annotated[
        str,
        option(
            "accuracy (the ground truth), random, format, python, majority, incorrect, verifier, "
            "or your own MODULE:FUNCTION.",
            "NAME",
        ),
    ] = "accuracy",
    steps: Steps = 100,
    prompts: Prompts = 16,
    samples: Samples = 8,
    updates: Updates = None,
    algorithm: Annotated[str, option("grpo or dapo.", "NAME")] = "grpo",
    learning_rate: LearningRate = None,
    clip: Annotated[float, option("How far a token's ratio may fall; inf is no limit.", "X")] = 0.2,
    clip_high: Annotated[
        float | None, option("How far it may rise. Default: --clip; DAPO: 1.4 times that.", "X")
    ] = None,
    rounds: Annotated[
        int | None, option("Tries to fill a step with mixed groups. Default: 1; DAPO: 10.", "N")
    ] = None,
    overlong_buffer: Annotated[
        int | None, option("Last tokens that are penalised. Default: 0; DAPO: a fifth.", "N")
    ] = None,
    false_accept: Annotated[float, option("verifier: the chance of paying if wrong.", "X")] = 0.0,
    false_reject: Annotated[float, option("verifier: the chance of not, if right.", "X")] = 0.0,
    label_samples: Annotated[int, option("majority, incorrect: votes for a label.", "N")] = 64,
    advantage_noise: Annotated[
        float, option("Multiply each advantage by 1 + u, with u uniform within this.", "X")
    ] = 0.0,
    sign_flips: Annotated[float, option("The chance of negating an advantage.", "X")] = 0.0,
    answer_format: Annotated[
        str, option("Ask for and demand: free, boxed, answer_line, hashes or answer_tag.", "NAME")
    ] = "free",
    temperature: Annotated[float, option("Of the rollouts.", "X")] = 1.0,
    lora: Annotated[int, option("Train a LoRA adapter of this rank.", "N")] = 0,
    freeze_embeddings: Annotated[
        bool, flag("--freeze-embeddings", "Leave both embedding matrices as they are.")
    ] = False,
    save_every: Annotated[
        int | None, option("Steps between checkpoints; 0 is none. Default: a fifth.", "N")
    ] = None,
    micro_batch: Annotated[int | None, option("The most rollouts in one pass.", "N")] = None,
    vllm: Annotated[bool, flag("--vllm", "Generate with vLLM, on the training GPUs.")] = False,
    prompt: Prompt = None,
    max_new_tokens: MaxNewTokens = 1_024,
    seed: Seed = 0,
    device: Device = "auto",
    dtype: Dtype = "auto",
) -> None:
    """Train by GRPO or DAPO, with a true, spurious or noisy reward."""
    run("train", dict(locals()))


def probe(
    model: Model,
    bench: Bench,
    control: Control,
    data: Data,
    out: Out = Path(DEFAULT_OUT),
    reward: Annotated[
        str, option("random, incorrect, majority, format or python.", "NAME")
    ] = "random",
    seeds: Annotated[int, option("Training runs.", "N")] = 3,
    steps: Steps = 16,
    prompts: Prompts = 16,
    samples: Samples = 8,
    updates: Updates = None,
    learning_rate: Annotated[float | None, option("Default: scaled to the weights.", "X")] = None,
    lora: Annotated[
        int | None,
        option("The rank of a LoRA adapter; 0 trains all. Default: 0 if that fits, else 16.", "N"),
    ] = None,
    keys: Annotated[
        Path | None, option("Watch the anchor in this keys.parquet of `rlaudit circuit`.", "FILE")
    ] = None,
    calibration: Calibration = None,
    prompt: Prompt = None,
    max_new_tokens: MaxNewTokens = 1_024,
    seed: Seed = 0,
    device: Device = "auto",
    dtype: Dtype = "auto",
) -> None:
    """Train copies on a spurious reward, and see if the benchmark gains more than the control."""
    run("probe", dict(locals()))


def study(
    name: Annotated[
        str,
        typer.Argument(
            help="true-reward, spurious-rewards, advantage-noise, answer-format or blind-spot."
        ),
    ],
    model: Annotated[str, option("The model to start from.", "MODEL")] = "EleutherAI/pythia-70m",
    out: Out = Path(DEFAULT_OUT),
    seeds: Annotated[int | None, option("Runs of each setting. Default: 3 to 8.", "N")] = None,
    items: Annotated[int, option("Held-out problems.", "N")] = 160,
    steps: Steps = 16,
    seed: Seed = 0,
    device: Device = "auto",
    dtype: Dtype = "auto",
) -> None:
    """Test a published claim about RLVR on a small model."""
    run("study", dict(locals()))


def calibrate(
    model: Model = "EleutherAI/pythia-70m",
    corpus: Annotated[
        list[str] | None,
        option("What MODEL was trained on. Repeatable. Default: plant a corpus.", "PATH"),
    ] = None,
    bench: Annotated[
        list[str] | None, option("Items to look for in the corpus, or to plant too.", "FILE")
    ] = None,
    control: Control = None,
    base: Base = None,
    data: Annotated[
        list[str] | None, option("Problems for the probe. Default: made-up ones.", "FILE")
    ] = None,
    out: Out = Path(DEFAULT_OUT),
    items: Annotated[int, option("Made-up problems in a planted benchmark.", "N")] = 216,
    skip: Annotated[list[str] | None, option("Leave out circuit or probe.", "NAME")] = None,
    calibration: Annotated[
        Path | None, option("Another calibration, to see if its thresholds hold here.", "FILE")
    ] = None,
    workers: Workers = None,
    ray: Ray = None,
    prompt: Prompt = None,
    max_new_tokens: Annotated[int | None, option("Default: 1,024; if planted, 8.", "N")] = None,
    seed: Seed = 0,
    device: Device = "auto",
    dtype: Dtype = "auto",
) -> None:
    """Measure every detector's error rates where exposure is known."""
    run("calibrate", dict(locals()))


COMMANDS = (train, probe, study, calibrate)
