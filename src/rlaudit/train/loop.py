"""Build the trainer, and run it from wherever it last stopped."""

import shutil
import warnings
from contextlib import ExitStack
from dataclasses import dataclass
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
from rlaudit.lm.load.checkpoints import Checkpoint
from rlaudit.lm.load.weights import Hardware, load_weights
from rlaudit.lm.precision import has_large_logits, run_mlps_in_bfloat16
from rlaudit.lm.score.scorer import TokenScorer
from rlaudit.train.checkpoints import (
    FINAL_MODEL,
    CheckpointCallback,
    latest_checkpoint,
    read_metrics,
    save_final_model,
)
from rlaudit.train.config import REWARDS, RuntimeOptions, TrainingOptions
from rlaudit.train.dataset import TrainingSet
from rlaudit.train.metrics import StepMetrics
from rlaudit.train.reward_function import TrainingReward
from rlaudit.train.rollout_log import RolloutLogCallback
from rlaudit.train.rollouts import RolloutGenerator, precomputed_reward
from rlaudit.train.runtime import CPU_TRAINING_TOKENS, init_distributed
from rlaudit.train.trainer import PrefixSharingTrainer
from rlaudit.verifier.isolation import Verifier

# The run's work folder. It is not a `Store`, since a run must resume after any change of code.
TRAINING = "training"
_ADAM_BETA2 = 0.95  # as in Shao et al. (arXiv 2506.10947)


@dataclass(frozen=True)
class TrainingJob:
    checkpoint: Checkpoint
    dataset: TrainingSet
    options: TrainingOptions  # with its defaults filled in
    runtime: RuntimeOptions  # with a micro-batch that fits; no `save_every` keeps no checkpoints
    hardware: Hardware


def labels_path(output: Output) -> Path:
    return output.work / TRAINING / "labels.json"


def _grpo_config(job: TrainingJob, folder: Path, compute_dtype: str) -> GRPOConfig:
    """TRL's steps are our optimizer updates."""
    options, runtime, on_cpu = job.options, job.runtime, job.hardware.device == "cpu"
    assert options.updates and runtime.micro_batch
    per_update = options.rollouts_per_update(PartialState().num_processes)
    micro_batches = per_update // runtime.micro_batch
    config = GRPOConfig(
        str(folder),
        max_steps=options.steps * options.updates,
        num_generations=options.samples,
        per_device_train_batch_size=runtime.micro_batch,
        gradient_accumulation_steps=micro_batches,
        steps_per_generation=options.updates * micro_batches,
        max_completion_length=options.max_new_tokens,
        temperature=options.temperature,
        loss_type=options.algorithm,
        epsilon=options.clip,
        epsilon_high=options.clip_high,
        beta=0.0,
        learning_rate=options.learning_rate,
        lr_scheduler_type="constant",
        adam_beta2=_ADAM_BETA2,
        disable_dropout=True,
        seed=options.seed,
        use_cpu=on_cpu,
        bf16=compute_dtype == "bfloat16",
        fp16=compute_dtype == "float16",
        gradient_checkpointing=not on_cpu,
        use_vllm=runtime.vllm,
        vllm_mode="colocate",
        logging_steps=options.updates,
        save_steps=(runtime.save_every or options.steps) * options.updates,
        save_only_model=not runtime.save_every,
        report_to="none",
        disable_tqdm=True,
    )
    config._n_gpu = min(1, config.n_gpu)  # TRL refuses several GPUs in one process
    return config


def _max_shared_length(model: Any) -> int:
    scorer = TokenScorer(model, TokenBudget(CPU_TRAINING_TOKENS))
    return scorer.window if scorer.can_share_prefixes else 0


def _build_trainer(
    job: TrainingJob, sampler: RolloutGenerator, folder: Path
) -> PrefixSharingTrainer:
    checkpoint, options, compute_dtype = job.checkpoint, job.options, job.hardware.dtype
    # In half precision an update of 1e-6 would round away, so trained weights are in float32.
    weight_dtype = compute_dtype if options.lora else "float32"
    model = load_weights(checkpoint, Hardware("cpu", weight_dtype), may_mix=False)
    max_shared_length = _max_shared_length(model)
    if compute_dtype != "float32" and has_large_logits(model):
        run_mlps_in_bfloat16(model)
        compute_dtype = "float32"
    model.requires_grad_(True)
    for embedding in (model.get_input_embeddings(), model.get_output_embeddings()):
        embedding.requires_grad_(not options.freeze_embeddings)
    # A saved adapter records this as its base, and must load from any working directory.
    local = Path(checkpoint.name)
    model.name_or_path = str(local.resolve()) if local.exists() else checkpoint.name
    lora = LoraConfig(
        r=options.lora,
        lora_alpha=2 * options.lora,
        target_modules="all-linear",
        task_type="CAUSAL_LM",
    )
    # TRL only counts its steps on these. The sampler chooses the problems.
    placeholders = Dataset.from_dict({"prompt": [""] * (options.steps * options.prompts)})
    return PrefixSharingTrainer(
        model=model,
        args=_grpo_config(job, folder, compute_dtype),
        train_dataset=placeholders,
        rollout_func=sampler,
        reward_funcs=precomputed_reward,
        processing_class=checkpoint.tokenizer,
        peft_config=lora if options.lora else None,
        max_shared_length=max_shared_length,
        advantage_noise=options.advantage_noise,
        sign_flips=options.sign_flips,
    )


def _train(
    job: TrainingJob, output: Output, scratch: Path, resume_from: Path | None, progress: OnProgress
) -> None:
    with ExitStack() as stack, explain_out_of_memory(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*`(rollout_func|gradient_checkpointing)`")
        warnings.filterwarnings("ignore", "Could not find a config file")  # of an adapter
        verifier = None
        if job.options.reward not in REWARDS:
            verifier = stack.enter_context(Verifier(job.options.reward))
        reward = TrainingReward(job.options, verifier)
        sampler = RolloutGenerator(job.dataset, job.options, reward, labels_path(output), progress)
        trainer = _build_trainer(job, sampler, scratch)
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(RolloutLogCallback(output.folder, trainer, sampler))
        trainer.add_callback(CheckpointCallback(output.folder, trainer))
        trainer.train(resume_from_checkpoint=str(resume_from) if resume_from else None)
        trainer.accelerator.free_memory()
        del trainer
        torch.cuda.empty_cache()


def run_training(job: TrainingJob, output: Output, progress: OnProgress) -> list[StepMetrics]:
    """Every process calls this. `output` must hold no other run's files."""
    if job.runtime.vllm and not find_spec("vllm"):
        raise InputError("--vllm needs vLLM. Run: pip install 'trl[vllm]'")
    world, out, steps = init_distributed(job.hardware), output.folder, job.options.steps
    scratch, final_model = output.cache(TRAINING) / "trl", out / FINAL_MODEL
    resume_from = latest_checkpoint(out)
    done = len(read_metrics(resume_from or final_model))
    can_resume = resume_from and job.runtime.save_every
    if done > steps or (0 < done < steps and not can_resume):
        raise InputError(f"{out} holds this run at step {done}. Choose another --out.")
    if done < steps:
        _train(job, output, scratch, resume_from, progress)
    world.wait_for_everyone()
    last = latest_checkpoint(out)
    if world.is_main_process:
        shutil.rmtree(scratch, ignore_errors=True)
        if last and len(read_metrics(final_model)) != steps:
            save_final_model(last, output.work, out)
    return read_metrics(last or final_model)
