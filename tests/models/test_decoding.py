"""The KV cache and its scheduler, against Transformers' own `generate`."""

import copy
import random
from collections import Counter
from itertools import chain

import accelerate
import numpy as np
import pytest
import torch
import transformers
from tiny_models import FAMILIES, build, tokenizer

from rlaudit.core.errors import AuditError
from rlaudit.lm import batching
from rlaudit.lm.generate import scheduler as scheduling
from rlaudit.lm.generate import stopping
from rlaudit.lm.generate.attention_backend import measure_cache_layout
from rlaudit.lm.generate.engine import TextGeneration
from rlaudit.lm.generate.model_runner import ModelRunner
from rlaudit.lm.generate.progress import WorkForecast
from rlaudit.lm.generate.requests import GenerationRequest
from rlaudit.lm.generate.rollouts import sample_rollouts
from rlaudit.lm.generate.sampler import TokenSampler
from rlaudit.lm.generate.scheduler import BatchLimits
from rlaudit.lm.generate.sequence import SequenceState
from rlaudit.lm.intervene.steering import Neurons, scale_neurons
from rlaudit.lm.kernels import reordered_weights
from rlaudit.lm.precision import run_mlps_in_bfloat16

EOS_TOKENS = list(range(0, 900, 25))  # so that texts end at many lengths
STEM = tuple(random.Random(0).choices(range(1, 900), k=14))
PROMPTS = [STEM[:2], STEM, (*STEM, 7, 8, 9), (*STEM[:9], 5), STEM[::-1] * 2, (3,)]
WINDOWS = {"sliding_window": 6, "use_sliding_window": True, "max_window_layers": 1}
LONG_ROPE = {"rope_type": "longrope", "rope_theta": 1e4, "original_max_position_embeddings": 20}
LONG_ROPE |= {"short_factor": [1.0] * 4, "long_factor": [3.0] * 4, "factor": 4.0}


class Numbers:
    def decode(self, tokens, **_):
        return "".join(f"{token} " for token in tokens)


def model_of(family="llama", eos=EOS_TOKENS, **changes):
    if family in FAMILIES:
        model = build(family, **changes)
    else:
        sizes = FAMILIES["qwen3"] | {"vocab_size": 900, "pad_token_id": None} | changes
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(family, **sizes)
        model = transformers.AutoModelForCausalLM.from_config(config).eval()
    model.generation_config = transformers.GenerationConfig(eos_token_id=eos, pad_token_id=0)
    return model


def runner_for(model):
    return ModelRunner(model, measure_cache_layout(model), reordered_weights(model))


def never_stop(*_):
    return False


def texts(model, requests, runner=None):
    batches = TextGeneration(runner or runner_for(model), Numbers(), requests)
    completions = dict(chain(*batches))
    return [completions[index].text for index in range(len(requests))]


def plain(model, prompt, limit):
    tokens = torch.tensor([prompt])
    output = model.generate(tokens, attention_mask=torch.ones_like(tokens), max_new_tokens=limit)
    eos = model.generation_config.eos_token_id or ()
    return Numbers().decode(x for x in output[0, len(prompt) :].tolist() if x not in eos)


@pytest.mark.parametrize(
    ("family", "changes", "is_cached"),
    [
        *((family, {}, True) for family in ("qwen3", "llama", "olmo2", "gpt_neox", "gpt2")),
        ("qwen2", WINDOWS, True),
        ("mistral", {"sliding_window": 6}, True),
        ("gemma3_text", {"sliding_window": 6}, True),
        ("gemma2", {}, False),
        ("bloom", {}, False),
    ],
)
def test_greedy_text_is_that_of_generate(family, changes, is_cached):
    model = model_of(family, **changes)
    assert bool(measure_cache_layout(model)) == is_cached
    expected = [plain(model, prompt, 14) for prompt in PROMPTS]
    assert texts(model, [GenerationRequest(prompt, 14) for prompt in PROMPTS]) == expected


def test_a_long_text_does_not_switch_the_rotations_of_a_short_one():
    model = model_of(rope_parameters=LONG_ROPE)
    requests = [GenerationRequest(prompt, 10) for prompt in PROMPTS]
    assert texts(model, requests) == [texts(model, [request])[0] for request in requests]


def mixed_requests():
    return [
        GenerationRequest(prompt, 9 + 7 * seed, None, seed and 0.8, seed, top_p=1 - seed % 2 / 5)
        for prompt in PROMPTS
        for seed in range(4)
    ]


@pytest.mark.parametrize(
    ("limits", "memory"),
    [(BatchLimits(5, 2, 20, 1), 1 << 30), (BatchLimits(64, 8, 64, 8), 1 << 30), (None, 260_000)],
)
def test_text_does_not_depend_on_batches_or_memory(limits, memory, monkeypatch):
    model, requests = model_of(), mixed_requests()
    expected = texts(model, requests, ModelRunner(model, layout=None))
    monkeypatch.setattr(scheduling, "_CPU_LIMITS", limits or scheduling._CPU_LIMITS)
    monkeypatch.setattr(scheduling, "_MIN_GROWTH", 8)
    monkeypatch.setattr(scheduling, "usable_memory", lambda device: memory)
    assert texts(model, requests) == expected


def test_the_cache_stays_within_memory_and_follows_the_text(monkeypatch):
    model = model_of(eos=None)
    runner, requests = runner_for(model), [GenerationRequest(p, 90, None, 1.0) for p in PROMPTS]
    assert sum(runner.layout.bytes_per_token.values()) == 2 * 2 * 2 * 8 * 4
    monkeypatch.setattr(scheduling, "_MIN_GROWTH", 8)
    sequences = [SequenceState(0, request, never_stop) for request in requests]
    scheduler = scheduling.Scheduler(runner, runner.layout, sequences)
    scheduler.capacity, rows, preempted = 340, [], False
    for _ in scheduler:
        allocated = sum(x.nbytes for block in scheduler.blocks for x in block.tensors.values())
        assert allocated <= 340 * 256
        rows.append(len(scheduler.running))
        preempted |= any(sequence.generated for sequence in scheduler.waiting)
    assert max(rows) > 340 // 90 and preempted
    assert [Numbers().decode(s.generated) for s in sequences] == texts(model, requests)


def test_samples_share_their_prompt_and_their_tokens_until_they_diverge(monkeypatch):
    monkeypatch.setattr(scheduling, "_CPU_LIMITS", BatchLimits(24, 24, 2 * (len(STEM) + 1), 1))
    model, tokens_run = model_of(), []
    requests = [
        GenerationRequest((*STEM, n), 1 << 20, None, 0.2, s) for n in (1, 2) for s in range(12)
    ]
    expected, runner = texts(model, requests, ModelRunner(model, layout=None)), runner_for(model)
    model.get_input_embeddings().register_forward_hook(
        lambda _, inputs, __: tokens_run.append(inputs[0].numel())
    )
    assert texts(model, requests, runner) == expected
    prefixes = [
        (request.tokens, *text.split()[:end])
        for request, text in zip(requests, expected, strict=True)
        for end in range(1, len(text.split()) + 1)
    ]
    assert len(set(expected)) > 12 and len(set(prefixes)) < len(prefixes) - 24
    assert sum(tokens_run) == len(STEM) + 2 + len(set(prefixes))


@pytest.mark.parametrize("family", ["llama", "gemma2"])  # the second cannot use the cache
def test_rollouts_follow_their_seed_their_stop_rule_and_the_live_weights(family):
    model = model_of(family)

    def rollouts(seed=0):
        generator = torch.Generator().manual_seed(seed)
        return sample_rollouts(
            model, [STEM] * 8, 12, 1.0, lambda tokens: tokens[-1] % 9 == 1, generator
        )

    before = rollouts()
    assert len(set(before)) == 8 and before == rollouts() != rollouts(seed=1)
    assert all(len(tokens) == 12 or tokens[-1] % 9 == 1 for tokens in before)
    model(torch.tensor([STEM]), labels=torch.tensor([STEM])).loss.backward()
    torch.optim.SGD(model.parameters(), lr=10).step()
    after = rollouts()
    model = copy.deepcopy(model)
    assert before != after == rollouts()


def test_rollouts_pass_an_eos_token_unless_their_rule_stops_there():
    with_eos, without = (
        sample_rollouts(model_of("gemma2", eos), PROMPTS, 8, 1.0, never_stop, torch.Generator())
        for eos in (list(range(0, 900, 5)), None)
    )
    assert with_eos == without and any(tokens[0] % 5 == 0 for tokens in with_eos)


def test_a_model_in_mixed_precision_uses_the_cache():
    model = model_of()
    with torch.autocast("cpu", torch.bfloat16):
        assert sum(measure_cache_layout(model).bytes_per_token.values()) == 2 * 2 * 2 * 8 * 2
    with run_mlps_in_bfloat16(model):
        assert measure_cache_layout(model)


def test_running_out_of_memory_changes_no_text():
    model, requests = model_of(), mixed_requests()[:12]
    expected, runner, most, calls = texts(model, requests), runner_for(model), 45, Counter()

    def failing(_, arguments):
        calls[0] += 1
        if len(arguments[0]) > most or calls[0] in (3, 9):
            raise torch.OutOfMemoryError

    model.model.layers[1].mlp.register_forward_pre_hook(failing)
    assert texts(model, requests, runner) == expected
    most = 5
    with pytest.raises(AuditError, match="no memory for one text of"):
        texts(model, requests, runner)


def test_each_text_is_steered_by_its_own_neurons():
    model = model_of()
    neuron_sets = [
        None,
        *(Neurons.of((torch.rand(2, 64) < 0.4) * torch.eye(2)[b, :, None]) for b in (0, 1)),
    ]
    expected = []
    for neurons in neuron_sets:
        with scale_neurons(model, neurons.factors(model) if neurons else {}):
            expected.append(plain(model, STEM, 8))
    assert (
        texts(model, [GenerationRequest(STEM, 8, neurons=neurons) for neurons in neuron_sets])
        == expected
    )
    assert len({*expected}) == 3


def test_a_model_that_is_offloaded_or_in_bfloat16_uses_the_cache(tmp_path):
    places = dict.fromkeys(("model.embed_tokens", "model.layers.0", "model.rotary_emb"), "cpu")
    places |= dict.fromkeys(("model.layers.1", "model.norm", "lm_head"), "disk")
    spread = accelerate.dispatch_model(model_of(), places, offload_dir=tmp_path)
    assert measure_cache_layout(spread) and measure_cache_layout(model_of().bfloat16())
    assert texts(spread, [GenerationRequest(STEM, 6)]) == [plain(model_of(), STEM, 6)]


@pytest.mark.parametrize(("top_p", "top_k"), [(1, 0), (0.5, 0), (0.97, 0), (1, 3), (0.6, 9)])
def test_samples_follow_the_distribution_that_transformers_leaves(top_p, top_k):
    logits = 1.5 * torch.randn(1, 700, generator=torch.Generator().manual_seed(0))
    warped = logits / 0.8
    if top_k:
        warped = transformers.TopKLogitsWarper(top_k)(None, warped)
    probabilities = transformers.TopPLogitsWarper(top_p)(None, warped).softmax(1)[0]
    request = GenerationRequest(STEM, 9, None, 0.8, top_p=top_p, top_k=top_k)
    sequences = [SequenceState(0, request._replace(seed=n), never_stop) for n in range(500)]
    sampler = TokenSampler(sequences, logits.device)
    drawn = torch.cat([sampler(logits.expand(500, -1)) for _ in range(6)])
    shares = drawn.bincount(minlength=700) / len(drawn)
    order = probabilities.argsort()
    assert not shares[probabilities == 0].any()
    assert (shares - probabilities)[order].cumsum(0).abs().max() < 0.035


def test_a_text_ends_at_a_stop_string_at_its_stop_tokens_or_in_a_greedy_loop():
    rule = stopping.TextStopRule(tokenizer(), eos_token_ids=())

    def fed(text, **options):
        sequence = SequenceState(0, GenerationRequest((1,), 9_999, **options), rule)
        sequence.extend(rule.tokenizer(text)["input_ids"])
        return sequence

    def completion(sequence):
        assert sequence.is_finished
        return rule.completion(sequence.request, sequence.generated)

    assert completion(fed("It is 个.\n个: 7 more", stop="\n个:")) == ("It is 个.", False)
    assert completion(fed("It is 4<end> more", stop_token_ids=(0,))) == ("It is 4", False)
    looping = fed("So we try again. " * 200)
    assert completion(looping).truncated and len(looping.generated) == stopping._FIRST_LOOP_CHECK
    assert not fed("So we try again. " * 200, temperature=0.6).is_finished


@pytest.mark.parametrize(
    ("median", "limit", "count"),
    [(130, 256, 64), (900, 256, 64), (2_500, 32_768, 64)],
)
def test_the_work_left_is_known_within_a_factor_of_two_after_a_tenth(median, limit, count):
    lengths = np.random.default_rng(0).gamma(4, median / 4, count).astype(int).clip(2, limit)
    sequences = [
        SequenceState(n, GenerationRequest((n,) * 70, limit), never_stop) for n in range(count)
    ]
    forecast, reports = WorkForecast(sequences, max_rows=1_000, pass_cost=16), []
    for passes in np.linspace(1, lengths.max(), 40).astype(int):
        for sequence, length in zip(sequences, lengths, strict=True):
            sequence.generated = range(min(length, passes))
            sequence.is_finished = length <= passes
        reports.append(forecast.done_and_total(passes))
    whole = reports[-1][0]
    ratios = [
        (total - done) / (whole - done) for done, total in reports if 0.1 < done / whole < 0.9
    ]
    # How far a last, lone text will run cannot be known, unless a limit is near.
    assert np.mean([0.5 < ratio < 2 for ratio in ratios]) >= (1 if limit == 256 else 0.85)


def test_free_memory_ends_at_the_limit_of_a_job(tmp_path, monkeypatch):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "own").write_text("1:cpu:/other\n0::/job/step\n")
    for folder, limit in (("job", "5000"), ("job/step", "max")):
        (tmp_path / folder / "memory.max").write_text(limit)
        (tmp_path / folder / "memory.stat").write_text("anon 1000\nfile 3000\n")
    monkeypatch.setattr(batching, "_CGROUPS", tmp_path)
    monkeypatch.setattr(batching, "_OWN_CGROUPS", tmp_path / "own")
    assert batching.free_memory(torch.device("cpu")) == 4_000
