"""Sessions: generation from loaded weights or a server, and the store of finished passes."""

import random
from collections import Counter

import numpy as np
import pytest
import torch
from tiny_models import FAMILIES, saved

from rlaudit.core import code_version
from rlaudit.core.errors import AuditError
from rlaudit.core.findings import Finding
from rlaudit.grading.extract.loops import is_looping
from rlaudit.grading.grade import grade_extraction
from rlaudit.lm import session as sessions
from rlaudit.lm.generate.progress import with_progress
from rlaudit.lm.generate.requests import GenerationRequest
from rlaudit.lm.generate.sampler import TokenSampler
from rlaudit.lm.generate.server import GenerationServer
from rlaudit.lm.generate.server_client import CompletionClient
from rlaudit.lm.load.checkpoints import open_checkpoint
from rlaudit.lm.load.weights import Hardware, load_weights
from rlaudit.lm.options import SamplingOptions
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.score import scorer as scoring
from rlaudit.lm.score.scorer import ScoringRequest
from rlaudit.lm.session import Session

PROMPTS = [tuple(random.Random(n).choices(range(1, 900), k=n)) for n in (2, 5, 11, 30)]


def session_of(folder, store, progress=lambda *_: None, server=None):
    store.mkdir(exist_ok=True)
    return Session(open_checkpoint(folder), Hardware("cpu", "float32"), store, progress, server)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("llama"))


@pytest.mark.parametrize("family", list(FAMILIES)[:6])
def test_greedy_text_equals_one_plain_step_at_a_time(family, tmp_path):
    folder = saved(tmp_path / "model", family)
    (folder / "generation_config.json").write_text('{"repetition_penalty": 5.0, "do_sample": true}')
    session = session_of(folder, tmp_path)
    completions = session.generate("", [GenerationRequest(prompt, 20) for prompt in PROMPTS])
    for prompt, completion in zip(PROMPTS, completions, strict=True):
        tokens = list(prompt)
        while len(tokens) < len(prompt) + 20:
            with torch.no_grad():
                if not (token := int(session.model(torch.tensor([tokens])).logits[0, -1].argmax())):
                    break
            tokens.append(token)
        text = session.tokenizer.decode(tokens[len(prompt) :], clean_up_tokenization_spaces=False)
        assert completion == (text, len(tokens) == len(prompt) + 20)


def test_samples_depend_on_their_seed_and_not_on_their_batch(folder, tmp_path):
    requests = [
        GenerationRequest(prompt, 20, None, 1.0, seed) for prompt in PROMPTS for seed in (0, 1)
    ]
    together = session_of(folder, tmp_path / "a").generate("", requests)
    alone = session_of(folder, tmp_path / "b")
    assert [alone.generate("", [request])[0] for request in requests] == together
    assert len({*together}) == len(requests)


def test_samples_follow_the_models_distribution(folder, tmp_path):
    session = session_of(folder, tmp_path)
    drawn = session.generate(
        "", [GenerationRequest(PROMPTS[1], 1, None, 0.4, seed) for seed in range(1_500)]
    )
    with torch.no_grad():
        likeliest = (
            (session.model(torch.tensor([PROMPTS[1]])).logits[0, -1] / 0.4).softmax(0).topk(3)
        )
    counts = Counter(completion.text for completion in drawn)
    for probability, token in zip(*likeliest, strict=True):
        assert counts[session.tokenizer.decode([token])] / 1_500 == pytest.approx(
            float(probability), abs=0.03
        )


def test_text_ends_at_its_stop_and_at_the_context(folder, tmp_path):
    session = session_of(folder, tmp_path)
    text = session.generate("", [GenerationRequest(PROMPTS[0], 12)])[0].text
    stop = text[-8:-3]
    stopped, squeezed = session.generate(
        "", [GenerationRequest(PROMPTS[0], 99, stop), GenerationRequest((7,) * 253, 99)]
    )
    assert stopped == (text.partition(stop)[0], False)
    assert squeezed.truncated


def test_finished_passes_are_kept_and_need_no_weights(folder, tmp_path, monkeypatch):
    def interrupt(stage, done, total):
        if done == 30 + 11 + 5:
            raise KeyboardInterrupt

    requests, totals = [ScoringRequest(prompt, 1) for prompt in PROMPTS], []
    monkeypatch.setattr(scoring, "ROW_WIDTH", 1)
    monkeypatch.setitem(sessions._CPU_BATCH_TOKENS, "score", 1)
    with pytest.raises(KeyboardInterrupt):
        session_of(folder, tmp_path, interrupt).score("", requests)
    first = session_of(folder, tmp_path, lambda s, d, total: totals.append(total)).score(
        "", requests
    )
    assert totals[-1] == len(PROMPTS[0])
    monkeypatch.setattr(sessions, "load_weights", None)
    assert all(map(np.array_equal, session_of(folder, tmp_path).score("", requests), first))


@pytest.mark.parametrize(
    ("edited", "stale"),
    [
        (load_weights, {"likelihoods", "generations"}),
        (scoring.TokenScorer, {"likelihoods"}),
        (TokenSampler, {"generations"}),
        (is_looping, {"generations"}),
        (CompletionClient, {"server_generations"}),
        (GenerationRequest, {"generations", "server_generations"}),
        *((other, set()) for other in (grade_extraction, SamplingOptions, Prompt, Finding)),
        (with_progress, set()),
    ],
)
def test_each_kind_of_pass_depends_only_on_the_code_that_computes_it(edited, stale):
    assert stale == {
        kind
        for kind, makers in sessions._MADE_BY.items()
        if edited.__module__ in code_version.sources_behind(maker.__module__ for maker in makers)
    }


def test_an_edit_to_the_sampler_discards_generations_and_keeps_likelihoods(
    folder, tmp_path, monkeypatch
):
    def loads_weights():
        scorer, generator = session_of(folder, tmp_path), session_of(folder, tmp_path)
        scorer.score("", [ScoringRequest(PROMPTS[1], 1)])
        generator.generate("", [GenerationRequest(PROMPTS[1], 2)])
        return ["model" in vars(session) for session in (scorer, generator)]

    def edited_source(module, source=code_version._source):
        return (
            f"{source(module)}\nEDITED = 1" if module == TokenSampler.__module__ else source(module)
        )

    assert loads_weights() == [True, True]
    assert loads_weights() == [False, False]
    monkeypatch.setattr(code_version, "_source", edited_source)
    assert loads_weights() == [False, True]


def test_new_weights_in_the_same_folder_are_noticed(tmp_path):
    scores = [
        session_of(saved(tmp_path / "m", seed=seed), tmp_path).score(
            "", [ScoringRequest(PROMPTS[1], 1)]
        )[0]
        for seed in (0, 1)
    ]
    assert not np.allclose(*scores)


def test_a_server_generates_instead_of_the_weights(folder, tmp_path, serve, monkeypatch):
    server = serve(
        lambda body: {"text": f"{len(body['prompt'])} tokens", "finish_reason": "length"}
    )
    monkeypatch.setattr(sessions, "load_weights", None)
    monkeypatch.setenv("RLAUDIT_SERVER_API_KEY", "secret")
    requests = [GenerationRequest(prompt, 5) for prompt in PROMPTS]
    completions = session_of(folder, tmp_path, server=GenerationServer(server, "served")).generate(
        "", requests
    )
    assert completions == [(f"{len(prompt)} tokens", True) for prompt in PROMPTS]
    with pytest.raises(AuditError, match="'other' \\(404\\)") as failure:
        session_of(folder, tmp_path, server=GenerationServer(server, "other")).generate(
            "", requests
        )
    assert "secret" not in str(failure.value)


@pytest.mark.parametrize(
    "url", ["http://[x", "http://localhost:x/v1", "localhost", "http://a:b@localhost"]
)
def test_a_malformed_server_url_is_a_clear_error(url):
    with pytest.raises(AuditError, match="--server must be"):
        GenerationServer(url, "served")
