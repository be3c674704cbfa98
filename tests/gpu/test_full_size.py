"""Time and peak memory of each command on a random model, beside the estimate of its memory."""

import shutil

import peft
import pytest
import torch
from tiny_models import QWEN_7B, build, tokenizer

from rlaudit.core.output import write_lines
from rlaudit.plant.problems import make_problem

pytestmark = pytest.mark.gpu

SMALL = QWEN_7B | {"hidden_size": 512, "intermediate_size": 2_048, "num_hidden_layers": 4}
SMALL |= {"num_attention_heads": 8, "vocab_size": 16_384}
SETS = ("bench", "control", "data")
LONGEST_JOB = 100  # seconds on a GPU, so that four of them and the rest take under ten minutes
GRPO = {"reward": "random", "steps": 1, "prompts": 4, "samples": 4, "updates": 1, "save_every": 0}
JOBS = {
    "model": ("model", ("base", "bench", "control"), {}),
    "formats": ("formats", ("bench",), {"limit": 8, "samples": 2}),
    "circuit": ("circuit", ("base", "bench", "control"), {"limit": 16, "sweep": "screened"}),
    "train --lora 16": ("train", ("data",), GRPO | {"lora": 16}),
}
# Training every weight of a 7B model is beyond one usual GPU.
ON_CPU_ONLY = {
    "train": ("train", ("data",), GRPO),
    "plant": ("plant", (), {"items": 8, "doses": "1", "filler": 16}),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory, on_gpu):
    """The model is a LoRA adapter on its base, which spares the disk a second 15 GB."""
    home = tmp_path_factory.mktemp("full-size")
    with torch.device("cuda" if on_gpu else "cpu"):
        base = build("qwen2", **QWEN_7B | {"dtype": "bfloat16"} if on_gpu else SMALL)
    base.save_pretrained(home / "base", max_shard_size="4GB")
    tokenizer().save_pretrained(home / "base")
    base.name_or_path = str(home / "base")
    settings = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
    peft.get_peft_model(base, settings).save_pretrained(home / "model")
    base.to("meta")
    torch.cuda.empty_cache()
    for number, name in enumerate(SETS):
        problems = map(make_problem, range(100 * number, 100 * number + (64 if on_gpu else 20)))
        rows = [{"question": problem.question, "answer": problem.answer} for problem in problems]
        write_lines(home / f"{name}.jsonl", rows)
    yield {name: home / name for name in ("model", "base")} | {
        name: home / f"{name}.jsonl" for name in SETS
    }
    shutil.rmtree(home)


@pytest.mark.parametrize("name", JOBS | ON_CPU_ONLY)
def test_a_command_at_size(name, files, job, records, on_gpu, tmp_path):
    if on_gpu and name in ON_CPU_ONLY:
        pytest.skip("it is measured on the CPU only")
    command, inputs, options = (JOBS | ON_CPU_ONLY)[name]
    options = options | {option: files[option] for option in inputs} | {"out": tmp_path}
    options |= {"model": files["base" if command in ("train", "plant") else "model"]}
    if on_gpu:
        options |= {"device": "auto", "dtype": "bfloat16", "max_new_tokens": 64}
    else:
        options |= {"device": "cpu", "dtype": "float32", "max_new_tokens": 16}
    measured = job(command, timeout=LONGEST_JOB if on_gpu else None, **options)
    records.append({"name": name} | measured)
    if "refused" in measured:
        pytest.skip(measured["refused"])
    # On a GPU, batches grow into the free memory, so there the estimate is no ceiling.
    assert measured["peak"] > measured["estimate"] / 3
    assert on_gpu or measured["peak"] <= measured["estimate"]
