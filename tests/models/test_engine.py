"""The overrides of GRPOTrainer, against stock TRL and plain passes."""

from collections import Counter

import pytest
import torch
from datasets import Dataset
from peft import LoraConfig
from scipy import stats
from tiny_models import build, tokenizer
from trl import GRPOConfig, GRPOTrainer

from rlaudit.lm.generate.rollouts import sample_rollouts
from rlaudit.plant.problems import make_problem
from rlaudit.train.trainer import PrefixSharingTrainer

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = [{"prompt": make_problem(n).question} for n in range(3) for _ in range(4)]


def trainer(kind, folder, family, loss_type, lora=False, **more):
    sizes = {"per_device_train_batch_size": 6, "steps_per_generation": 2, "num_generations": 4}
    plain = {"use_cpu": True, "bf16": False, "report_to": "none", "disable_dropout": True}
    config = GRPOConfig(
        str(folder), loss_type=loss_type, max_completion_length=7, **sizes, **plain, temperature=0.8
    )
    adapter = LoraConfig(r=2, target_modules="all-linear", init_lora_weights=False)
    made = kind(
        model=build(family),
        args=config,
        train_dataset=Dataset.from_list(ROWS),
        reward_funcs=lambda completions, **_: [len(text) % 3 for text in completions],
        processing_class=tokenizer(),
        peft_config=adapter if lora else None,
        **more,
    )
    made.model.train()
    made.current_gradient_accumulation_steps = 1
    return made


@pytest.mark.parametrize(
    ("family", "loss_type", "lora"),
    [
        ("qwen2", "grpo", False),
        ("qwen3", "dapo", True),
        ("gpt_neox", "dapo", False),
        ("gpt2", "grpo", False),
        ("gemma2", "grpo", False),
    ],
)
def test_loss_and_gradients_equal_stock_trl(tmp_path, family, loss_type, lora):
    shares = family != "gemma2"
    stock = trainer(GRPOTrainer, tmp_path, family, loss_type, lora)
    ours = trainer(
        PrefixSharingTrainer, tmp_path, family, loss_type, lora, max_shared_length=256 * shares
    )
    # Stock TRL gives GPT-2 wrong positions after padding, so its prompts are of one length.
    batch = stock._generate_and_score_completions(ROWS[:4] * 3 if family == "gpt2" else ROWS)
    batch["completion_mask"][1::3, 3:] = 0  # responses of unequal length
    batch["completion_ids"][2] = batch["completion_ids"][3]  # and two that are the same
    batch["old_per_token_logps"] += 0.3 * torch.randn(12, 7)  # so that some tokens are clipped
    read = []
    for one in (stock, ours):
        one.model.get_input_embeddings().register_forward_hook(
            lambda _, given, __: read.append(given[0].numel())
        )
    losses = [one.compute_loss(one.model, batch) for one in (stock, ours)]
    assert (read[1] < read[0] / 2) == shares
    torch.autograd.backward(losses)
    torch.testing.assert_close(*losses, atol=1e-5, rtol=1e-4)
    for theirs, own in zip(stock.model.parameters(), ours.model.parameters(), strict=True):
        torch.testing.assert_close(own.grad, theirs.grad, atol=2e-5, rtol=1e-3)
    assert 0 < stock._metrics["train"]["clip_ratio/region_mean"][0] < 1
    for name in ("entropy", "clip_ratio/region_mean"):
        assert ours._metrics["train"][name] == pytest.approx(stock._metrics["train"][name], 1e-4)


def test_a_step_is_dealt_out_in_order_with_its_noise(tmp_path):
    plain, flipped = (
        [one._prepare_inputs(ROWS) for _ in range(2)]
        for flips in (0, 1)
        for one in [
            trainer(
                PrefixSharingTrainer,
                tmp_path,
                "llama",
                "grpo",
                max_shared_length=256,
                sign_flips=flips,
            )
        ]
    )
    prompts = torch.cat([part["prompt_ids"] for part in plain]).view(3, 4, -1)
    assert (prompts == prompts[:, :1]).all()
    for ours, theirs in zip(plain, flipped, strict=True):
        assert ours["advantages"].any()
        torch.testing.assert_close(ours["advantages"], -theirs["advantages"])


@pytest.mark.parametrize("family", ["qwen2", "gpt_neox", "gpt2", "gemma2"])
def test_cold_samples_are_the_greedy_text_of_a_plain_pass(family):
    model, prompts = build(family), [(5, 6, 7, 8, 9), (9, 3), (5, 6, 7, 8, 9), (4, 4, 4)]
    written = sample_rollouts(
        model, prompts, 12, 1e-5, lambda tokens: tokens[-1] % 7 == 0, torch.Generator()
    )
    for prompt, tokens in zip(prompts, written, strict=True):
        likeliest = (
            model(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1].argmax(-1)
        )
        assert tokens == tuple(likeliest.tolist())
        assert all(token % 7 for token in tokens[:-1])
        assert len(tokens) == 12 or tokens[-1] % 7 == 0


def test_samples_follow_the_model_as_their_rows_branch_and_end():
    model, count = build("llama", vocab_size=4), 6_000
    prompts = [(1, 2, 3), (2,)] * count
    generator = torch.Generator().manual_seed(0)
    written = sample_rollouts(model, prompts, 3, 1.5, lambda tokens: tokens[-1] == 0, generator)
    for first, prompt in enumerate(prompts[:2]):
        seen, chi_square = Counter(written[first::2]), 0
        for tokens, times in seen.items():
            logits = model(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1] / 1.5
            expected = count * logits.softmax(-1)[range(len(tokens)), tokens].prod().item()
            chi_square += (times - expected) ** 2 / expected
        assert len(seen) > 25
        assert stats.chi2.sf(chi_square, len(seen) - 1) > 0.001
