"""Rollouts a second of `rlaudit train` against stock TRL, on SmolLM2-135M with GSM8K prompts."""

import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from datasets import Dataset
from transformers import AutoModelForCausalLM, PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

import rlaudit
from rlaudit.data.items import read_items
from rlaudit.lm.prompts import Prompt
from rlaudit.rewards import trl

MODEL = "HuggingFaceTB/SmolLM2-135M"
STEPS, PROMPTS, SAMPLES, UPDATES, TOKENS = 4, 4, 8, 2, 24


def rlaudit_step_times(data: Path, out: str, dtype: str) -> list[float]:
    step_times = []
    rlaudit.train(
        MODEL,
        data=data,
        out=out,
        reward="random",
        steps=STEPS,
        prompts=PROMPTS,
        samples=SAMPLES,
        updates=UPDATES,
        max_new_tokens=TOKENS,
        save_every=0,
        device="cpu",
        dtype=dtype,
        on_progress=lambda *_: step_times.append(time.perf_counter()),
    )
    return step_times


def trl_step_times(problems: list[str], out: str, dtype: str) -> list[float]:
    """With gradient checkpointing off, which is faster than TRL's default."""
    step_times = []

    class Clock(TrainerCallback):
        def on_step_end(self, *_: object, **__: object) -> None:
            step_times.append(time.perf_counter())

    config = GRPOConfig(
        out,
        max_steps=STEPS * UPDATES,
        num_generations=SAMPLES,
        per_device_train_batch_size=PROMPTS * SAMPLES // UPDATES,
        steps_per_generation=UPDATES,
        max_completion_length=TOKENS,
        loss_type="grpo",
        use_cpu=True,
        bf16=dtype == "bfloat16",
        gradient_checkpointing=False,
        shuffle_dataset=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    trainer = GRPOTrainer(
        AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32"),
        reward_funcs=trl.random,
        args=config,
        train_dataset=Dataset.from_dict({"prompt": problems}),
        callbacks=[Clock()],
    )
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    return step_times[UPDATES - 1 :: UPDATES]


def rollouts_per_second(step_times: list[float]) -> float:
    """The first step warms up, and is left out."""
    return PROMPTS * SAMPLES / median(b - a for a, b in pairwise(step_times))


if __name__ == "__main__":
    gsm8k = Path(sys.argv[1]) / "samples" / "gsm8k" / "train.jsonl.gz"
    if not gsm8k.exists():
        sys.exit(print("Skipped: GSM8K is absent."))
    for precision in sys.argv[2:] or ("float32", "bfloat16"):
        with tempfile.TemporaryDirectory() as folder:
            own = rollouts_per_second(rlaudit_step_times(gsm8k, f"{folder}/ours", precision))
            logged = read_items([f"{folder}/ours/rollouts"]).items[::SAMPLES]
            asked = [Prompt.plain().around(item.question) for item in logged]
            theirs = rollouts_per_second(trl_step_times(asked, f"{folder}/stock", precision))
        print(f"{precision}: {own:.2f} rollouts/s against {theirs:.2f}, {own / theirs:.2f}x")
