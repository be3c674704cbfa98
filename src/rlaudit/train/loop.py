"""Set the engine up for a recipe, and run it from wherever it last stopped."""

import shutil
import warnings
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from datasets import Dataset
from peft import LoraConfig
from transformers import PrinterCallback
from trl import GRPOConfig

from rlaudit.core.config import OnProgress
from rlaudit.core.errors import InputError
from rlaudit.core.output import Output
from rlaudit.lm.batching import TokenBudget, explain_out_of_memory
from rlaudit.lm.checkpoints import Checkpoint
from rlaudit.lm.precision import has_coarse_logits, round_mlps
from rlaudit.lm.scoring import Scorer
from rlaudit.lm.weights import Hardware, load_weights
from rlaudit.train.engine import Engine
from rlaudit.train.keeping import MODEL, Keeper, latest_checkpoint, release, steps_in
from rlaudit.train.machinery import TOKENS_ON_CPU, Machinery, join_world
from rlaudit.train.paying import Payer
from rlaudit.train.recipe import REWARDS, Recipe
from rlaudit.train.result import TrainResult
from rlaudit.train.rollouts import Rollouts
from rlaudit.train.tasks import Course
from rlaudit.verifier.isolation import Verifier

LABELS = "training/labels.json"


def _config(recipe: Recipe, machinery: Machinery, folder: Path, dtype: str) -> GRPOConfig:
    assert recipe.updates and machinery.micro_batch
    on_cpu, size = machinery.hardware.device == "cpu", machinery.micro_batch
    rows = recipe.prompts * recipe.samples // (recipe.updates * PartialState().num_processes)
    config = GRPOConfig(
        str(folder),
        max_steps=recipe.steps * recipe.updates,
        num_generations=recipe.samples,
        per_device_train_batch_size=size,
        gradient_accumulation_steps=rows // size,
        steps_per_generation=recipe.updates * rows // size,
        max_completion_length=recipe.max_new_tokens,
        temperature=recipe.temperature,
        loss_type=recipe.algorithm,
        epsilon=recipe.clip,
        epsilon_high=recipe.clip_high,
        beta=0.0,
        learning_rate=recipe.learning_rate,
        lr_scheduler_type="constant",
        adam_beta2=0.95,
        disable_dropout=True,
        seed=recipe.seed,
        use_cpu=on_cpu,
        bf16=dtype == "bfloat16",
        fp16=dtype == "float16",
        gradient_checkpointing=not on_cpu,
        use_vllm=machinery.vllm,
        vllm_mode="colocate",
        logging_steps=recipe.updates,
        save_steps=(machinery.save_every or recipe.steps) * recipe.updates,
        save_only_model=not machinery.save_every,
        report_to="none",
        disable_tqdm=True,
    )
    config._n_gpu = min(1, config.n_gpu)  # TRL refuses several GPUs in one process
    return config


def payment(payment: list[float], **_: Any) -> list[float]:
    """`Rollouts` has paid already, since DAPO must know the rewards to choose its groups."""
    return payment


def _engine(
    checkpoint: Checkpoint, rollouts: Rollouts, machinery: Machinery, folder: Path
) -> Engine:
    recipe, dtype = rollouts.recipe, machinery.hardware.dtype
    # In half precision an update of 1e-6 would round away, so trained weights are in float32.
    held = dtype if recipe.lora else "float32"
    model = load_weights(checkpoint, Hardware("cpu", held), may_mix=False)
    scorer = Scorer(model, TokenBudget(TOKENS_ON_CPU))
    shared_up_to = scorer.window * scorer.can_share
    del scorer
    if dtype != "float32" and has_coarse_logits(model):
        round_mlps(model)
        dtype = "float32"
    model.requires_grad_(True)
    for embedding in (model.get_input_embeddings(), model.get_output_embeddings()):
        embedding.requires_grad_(not recipe.freeze_embeddings)
    folder_or_id = Path(checkpoint.name)  # an adapter names its base, and is read from anywhere
    model.name_or_path = str(folder_or_id.resolve()) if folder_or_id.exists() else checkpoint.name
    lora = LoraConfig(
        r=recipe.lora,
        lora_alpha=2 * recipe.lora,
        target_modules="all-linear",
        task_type="CAUSAL_LM",
    )
    return Engine(
        model=model,
        args=_config(recipe, machinery, folder, dtype),
        # TRL counts its steps on these. `rollouts` chooses the problems.
        train_dataset=Dataset.from_dict({"prompt": [""] * (recipe.steps * recipe.prompts)}),
        rollout_func=rollouts,
        reward_funcs=payment,
        processing_class=checkpoint.tokenizer,
        peft_config=lora if recipe.lora else None,
        shared_up_to=shared_up_to,
        noise=recipe.advantage_noise,
        flips=recipe.sign_flips,
    )


def run(
    checkpoint: Checkpoint,
    course: Course,
    recipe: Recipe,
    machinery: Machinery,
    output: Output,
    progress: OnProgress,
) -> TrainResult:
    """Every process calls this. `output` is claimed for this very run, and `machinery` settled."""
    if machinery.vllm and not find_spec("vllm"):
        raise InputError("--vllm needs vLLM. Run: pip install 'trl[vllm]'")
    world, out, scratch = (
        join_world(machinery.hardware),
        output.folder,
        output.cache("training") / "trl",
    )
    resumed = latest_checkpoint(out)
    done = len(steps_in(resumed or out / MODEL))
    if done > recipe.steps or (0 < done < recipe.steps and not (resumed and machinery.save_every)):
        raise InputError(f"{out} holds this run at step {done}. Choose another --out.")
    if done < recipe.steps:
        with ExitStack() as stack, explain_out_of_memory(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*`(rollout_func|gradient_checkpointing)`")
            warnings.filterwarnings("ignore", "Could not find a config file")  # of an adapter
            own = None if recipe.reward in REWARDS else stack.enter_context(Verifier(recipe.reward))
            rollouts = Rollouts(course, recipe, Payer(recipe, own), output.work / LABELS, progress)
            engine = _engine(checkpoint, rollouts, machinery, scratch)
            engine.remove_callback(PrinterCallback)
            engine.add_callback(Keeper(out, engine, rollouts))
            engine.train(resume_from_checkpoint=resumed and str(resumed))
            engine.accelerator.free_memory()
            del engine
            torch.cuda.empty_cache()
    world.wait_for_everyone()
    last = latest_checkpoint(out)
    if world.is_main_process:
        shutil.rmtree(scratch, ignore_errors=True)
        if last and len(steps_in(out / MODEL)) != recipe.steps:
            release(last, output.work, out)
    return TrainResult(
        out, recipe, steps_in(last or out / MODEL), len(course.tasks), course.too_long
    )
