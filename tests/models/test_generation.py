import random
from collections import Counter

import numpy as np
import pytest
import torch
from tiny_models import FAMILIES, saved

from rlaudit.core.errors import AuditError
from rlaudit.lm import scoring
from rlaudit.lm import session as sessions
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.generation import Request
from rlaudit.lm.scoring import ScoringRequest
from rlaudit.lm.server import GenerationServer
from rlaudit.lm.session import Session
from rlaudit.lm.weights import Hardware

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
    found = session.generate("", [Request(prompt, 20) for prompt in PROMPTS])
    for prompt, completion in zip(PROMPTS, found, strict=True):
        tokens = list(prompt)
        while len(tokens) < len(prompt) + 20:
            with torch.no_grad():
                if not (token := int(session.model(torch.tensor([tokens])).logits[0, -1].argmax())):
                    break
            tokens.append(token)
        text = session.tokenizer.decode(tokens[len(prompt) :], clean_up_tokenization_spaces=False)
        assert completion == (text, len(tokens) == len(prompt) + 20)


def test_samples_depend_on_their_seed_and_not_on_their_batch(folder, tmp_path):
    requests = [Request(prompt, 20, None, 1.0, seed) for prompt in PROMPTS for seed in (0, 1)]
    together = session_of(folder, tmp_path / "a").generate("", requests)
    alone = session_of(folder, tmp_path / "b")
    assert [alone.generate("", [request])[0] for request in requests] == together
    assert len({*together}) == len(requests)


def test_samples_follow_the_models_distribution(folder, tmp_path):
    session = session_of(folder, tmp_path)
    drawn = session.generate("", [Request(PROMPTS[1], 1, None, 0.4, seed) for seed in range(1_500)])
    with torch.no_grad():
        likeliest = (
            (session.model(torch.tensor([PROMPTS[1]])).logits[0, -1] / 0.4).softmax(0).topk(3)
        )
    counts = Counter(completion.text for completion in drawn)
    for chance, token in zip(*likeliest, strict=True):
        assert counts[session.tokenizer.decode([token])] / 1_500 == pytest.approx(
            float(chance), abs=0.03
        )


def test_text_ends_at_its_stop_and_at_the_context(folder, tmp_path):
    session = session_of(folder, tmp_path)
    text = session.generate("", [Request(PROMPTS[0], 12)])[0].text
    stop = text[-8:-3]
    stopped, squeezed = session.generate(
        "", [Request(PROMPTS[0], 99, stop), Request((7,) * 253, 99)]
    )
    assert stopped == (text.partition(stop)[0], False)
    assert squeezed.cut_off


def test_finished_passes_are_kept_and_need_no_weights(folder, tmp_path, monkeypatch):
    def interrupt(stage, done, total):
        if done == 30 + 11 + 5:
            raise KeyboardInterrupt

    readings, totals = [ScoringRequest(prompt, 1) for prompt in PROMPTS], []
    monkeypatch.setattr(scoring, "ROW_WIDTH", 1)
    monkeypatch.setitem(sessions._CPU_TOKENS, "score", 1)
    with pytest.raises(KeyboardInterrupt):
        session_of(folder, tmp_path, interrupt).score("", readings)
    first = session_of(folder, tmp_path, lambda s, d, total: totals.append(total)).score(
        "", readings
    )
    assert totals[-1] == len(PROMPTS[0])
    monkeypatch.setattr(sessions, "load_weights", None)
    assert all(map(np.array_equal, session_of(folder, tmp_path).score("", readings), first))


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
        lambda asked: {"text": f"{len(asked['prompt'])} tokens", "finish_reason": "length"}
    )
    monkeypatch.setattr(sessions, "load_weights", None)
    monkeypatch.setenv("RLAUDIT_SERVER_API_KEY", "secret")
    requests = [Request(prompt, 5) for prompt in PROMPTS]
    found = session_of(folder, tmp_path, server=GenerationServer(server, "served")).generate(
        "", requests
    )
    assert found == [(f"{len(prompt)} tokens", True) for prompt in PROMPTS]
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
