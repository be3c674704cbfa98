"""The key-value cache and its scheduling, against Transformers' own `generate`."""

import random
from collections import Counter

import accelerate
import numpy as np
import pytest
import torch
import transformers
from tiny_models import FAMILIES, build, tokenizer

from rlaudit.core.errors import AuditError
from rlaudit.lm import batching, scheduling
from rlaudit.lm import requests as drafting
from rlaudit.lm.choosing import Chooser
from rlaudit.lm.decoding import Decoder
from rlaudit.lm.forecast import Forecast
from rlaudit.lm.generation import Request, generate
from rlaudit.lm.kernels import reordered_weights
from rlaudit.lm.requests import Draft
from rlaudit.lm.scheduling import Pace
from rlaudit.lm.steering import Neurons, scaling

ENDS = list(range(0, 900, 25))  # so that texts end at many lengths
STEM = tuple(random.Random(0).choices(range(1, 900), k=14))
PROMPTS = [STEM[:2], STEM, (*STEM, 7, 8, 9), (*STEM[:9], 5), STEM[::-1] * 2, (3,)]
WINDOWS = {"sliding_window": 6, "use_sliding_window": True, "max_window_layers": 1}
LONG_ROPE = {"rope_type": "longrope", "rope_theta": 1e4, "original_max_position_embeddings": 20}
LONG_ROPE |= {"short_factor": [1.0] * 4, "long_factor": [3.0] * 4, "factor": 4.0}


class Numbers:
    def decode(self, tokens, **_):
        return "".join(f"{token} " for token in tokens)


def model_of(family="llama", ends=ENDS, **changes):
    if family in FAMILIES:
        model = build(family, **changes)
    else:
        sizes = FAMILIES["qwen3"] | {"vocab_size": 900, "pad_token_id": None} | changes
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(family, **sizes)
        model = transformers.AutoModelForCausalLM.from_config(config).eval()
    model.generation_config = transformers.GenerationConfig(eos_token_id=ends, pad_token_id=0)
    return model


def texts(model, requests, decoder=None):
    decoder = decoder or Decoder(model, reordered_weights(model))
    found = dict(x for part in generate(decoder, Numbers(), requests) for x in part)
    return [found[number].text for number in range(len(requests))]


def plain(model, prompt, limit):
    tokens = torch.tensor([prompt])
    output = model.generate(tokens, attention_mask=torch.ones_like(tokens), max_new_tokens=limit)
    ends = model.generation_config.eos_token_id or ()
    return Numbers().decode(x for x in output[0, len(prompt) :].tolist() if x not in ends)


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
    assert Decoder(model).is_usable == is_cached
    expected = [plain(model, prompt, 14) for prompt in PROMPTS]
    assert texts(model, [Request(prompt, 14) for prompt in PROMPTS]) == expected


def test_a_long_text_does_not_switch_the_rotations_of_a_short_one():
    model = model_of(rope_parameters=LONG_ROPE)
    requests = [Request(prompt, 10) for prompt in PROMPTS]
    assert texts(model, requests) == [texts(model, [request])[0] for request in requests]


def mixed_requests():
    return [
        Request(prompt, 9 + 7 * seed, None, seed and 0.8, seed, top_p=1 - seed % 2 / 5)
        for prompt in PROMPTS
        for seed in range(4)
    ]


@pytest.mark.parametrize(
    ("pace", "memory"),
    [(Pace(5, 2, 20, 1, 1), 1 << 30), (Pace(64, 8, 64, 8, 1), 1 << 30), (None, 260_000)],
)
def test_text_does_not_depend_on_batches_or_memory(pace, memory, monkeypatch):
    model, requests = model_of(), mixed_requests()
    decoder = Decoder(model)
    decoder.is_usable = False
    expected = texts(model, requests, decoder)
    monkeypatch.setattr(scheduling, "_ON_CPU", pace or scheduling._ON_CPU)
    monkeypatch.setattr(scheduling, "_LEAST_GROWTH", 8)
    monkeypatch.setattr(scheduling, "usable_memory", lambda device: memory)
    assert texts(model, requests) == expected


def test_the_cache_stays_within_memory_and_follows_the_text(monkeypatch):
    model = model_of(ends=None)
    decoder, requests = Decoder(model), [Request(p, 90, None, 1.0) for p in PROMPTS]
    assert sum(decoder.token_bytes.values()) == 2 * 2 * 2 * 8 * 4
    monkeypatch.setattr(scheduling, "_LEAST_GROWTH", 8)
    drafts = [Draft(*numbered) for numbered in enumerate(requests)]
    scheduler = scheduling.Scheduler(decoder, drafts, lambda d, x: d.extend(x, Numbers(), ()))
    scheduler.capacity, rows, gave_way = 340, [], False
    for _ in scheduler:
        stored = sum(x.nbytes for block in scheduler.blocks for x in block.stored.values())
        assert stored <= 340 * 256
        rows.append(len(scheduler.running))
        gave_way |= any(draft.written for draft in scheduler.waiting)
    assert max(rows) > 340 // 90 and gave_way
    assert [draft.completion.text for draft in drafts] == texts(model, requests)


def test_a_prompt_is_run_once_and_so_is_each_new_token(monkeypatch):
    monkeypatch.setattr(scheduling, "_ON_CPU", Pace(8, 8, 2 * (len(STEM) + 1), 1, 1))
    model, seen = model_of(), []
    decoder = Decoder(model)
    model.get_input_embeddings().register_forward_hook(lambda _, x, y: seen.append(x[0].numel()))
    requests = [Request((*STEM, n), 1 << 20, None, 1.0, s) for n in (1, 2) for s in range(3)]
    written = sum(len(text.split()) for text in texts(model, requests, decoder))
    assert sum(seen) == len(STEM) + 2 + written


def test_running_out_of_memory_changes_no_text():
    model, requests = model_of(), mixed_requests()[:12]
    expected, decoder, most, calls = texts(model, requests), Decoder(model), 45, Counter()

    def failing(_, arguments):
        calls[0] += 1
        if len(arguments[0]) > most or calls[0] in (3, 9):
            raise torch.OutOfMemoryError

    model.model.layers[1].mlp.register_forward_pre_hook(failing)
    assert texts(model, requests, decoder) == expected
    most = 5
    with pytest.raises(AuditError, match="no memory for one text of"):
        texts(model, requests, decoder)


def test_each_text_is_steered_by_its_own_keys():
    model = model_of()
    keys = [
        None,
        *(Neurons.of((torch.rand(2, 64) < 0.4) * torch.eye(2)[b, :, None]) for b in (0, 1)),
    ]
    expected = []
    for one in keys:
        with scaling(model, one.factors(model) if one else {}):
            expected.append(plain(model, STEM, 8))
    assert texts(model, [Request(STEM, 8, keys=one) for one in keys]) == expected
    assert len({*expected}) == 3


def test_a_model_that_is_offloaded_or_in_bfloat16_uses_the_cache(tmp_path):
    places = dict.fromkeys(("model.embed_tokens", "model.layers.0", "model.rotary_emb"), "cpu")
    places |= dict.fromkeys(("model.layers.1", "model.norm", "lm_head"), "disk")
    spread = accelerate.dispatch_model(model_of(), places, offload_dir=tmp_path)
    assert Decoder(spread).is_usable and Decoder(model_of().bfloat16()).is_usable
    assert texts(spread, [Request(STEM, 6)]) == [plain(model_of(), STEM, 6)]


@pytest.mark.parametrize(("top_p", "top_k"), [(1, 0), (0.5, 0), (0.97, 0), (1, 3), (0.6, 9)])
def test_samples_follow_the_distribution_that_transformers_leaves(top_p, top_k):
    logits = 1.5 * torch.randn(1, 700, generator=torch.Generator().manual_seed(0))
    left = logits / 0.8
    if top_k:
        left = transformers.TopKLogitsWarper(top_k)(None, left)
    chances = transformers.TopPLogitsWarper(top_p)(None, left).softmax(1)[0]
    request = Request(STEM, 9, None, 0.8, top_p=top_p, top_k=top_k)
    choose = Chooser([Draft(0, request._replace(seed=n)) for n in range(500)], logits.device)
    drawn = torch.cat([choose(logits.expand(500, -1)) for _ in range(6)])
    shares = drawn.bincount(minlength=700) / len(drawn)
    order = chances.argsort()
    assert not shares[chances == 0].any()
    assert (shares - chances)[order].cumsum(0).abs().max() < 0.035


def test_a_text_ends_at_a_stop_at_its_own_ends_or_in_a_greedy_loop():
    words = tokenizer()

    def ending(text, **options):
        draft = Draft(0, Request((1,), 9_999, **options))
        draft.extend(words(text)["input_ids"], words, ())
        return draft

    assert ending("It is 个.\n个: 7 more", stop="\n个:").completion == ("It is 个.", False)
    assert ending("It is 4<end> more", ends=(0,)).completion == ("It is 4", False)
    looping = ending("So we try again. " * 200)
    assert looping.completion.cut_off and len(looping.written) == drafting._FIRST_LOOP_CHECK
    assert not ending("So we try again. " * 200, temperature=0.6).completion


@pytest.mark.parametrize(
    ("median", "limit", "count"),
    [(130, 256, 64), (900, 256, 64), (2_500, 32_768, 64)],
)
def test_the_work_left_is_known_within_a_factor_of_two_after_a_tenth(median, limit, count):
    lengths = np.random.default_rng(0).gamma(4, median / 4, count).astype(int).clip(2, limit)
    drafts = [Draft(n, Request((n,) * 70, limit)) for n in range(count)]
    forecast, told = Forecast(drafts, Pace(1_000, 1, 1, 1, 16)), []
    for forecast.passes in np.linspace(1, lengths.max(), 40).astype(int):
        for draft, length in zip(drafts, lengths, strict=True):
            draft.written = range(min(length, forecast.passes))
            draft.completion = length <= forecast.passes
        told.append(forecast.work())
    whole = told[-1][0]
    ratios = [(total - done) / (whole - done) for done, total in told if 0.1 < done / whole < 0.9]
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
