"""Generation through `transformers serve`, and what is sent to other servers."""

import json
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
from scripted import sums
from tiny_models import saved, tokenizer

import rlaudit
from rlaudit.contamination.membership.recitation import served_recitations
from rlaudit.data.items import Item
from rlaudit.lm.generate.requests import Completion, GenerationRequest
from rlaudit.lm.generate.server import GenerationServer
from rlaudit.lm.load.remote_models import WeightlessModel
from rlaudit.lm.load.weights import Hardware
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.session import Session
from rlaudit.plant.problems import make_problem

# What vLLM takes from generation_config.json when a request leaves it out.
NEUTRAL_SETTINGS = {"repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
NEUTRAL_SETTINGS |= {"temperature": 0.6, "top_p": 1, "top_k": -1, "min_p": 0, "max_tokens": 5}
SERVED_CONTEXT = 120


def test_every_setting_is_sent_with_a_seed_for_each_item_and_sample(serve):
    bodies = []
    url = serve(lambda body: bodies.append(body) or {"text": ""})
    requests = [
        GenerationRequest((1, n), 5, None, 0.6, seed) for n in range(8) for seed in range(4)
    ]
    assert len([*GenerationServer(url, "served").generate(requests)]) == 32
    assert all(NEUTRAL_SETTINGS.items() <= body.items() for body in bodies)
    assert len({body["seed"] for body in bodies}) == len(bodies) == 32


@pytest.mark.parametrize(("listed", "least"), [(None, 930), (1_000, 980)])
def test_a_limit_beyond_the_servers_context_is_lowered_to_what_fits(monkeypatch, listed, least):
    def reply(_, request):
        fits = len(request.tokens) + request.max_new_tokens <= 1_000
        return Completion(str(request.max_new_tokens), True) if fits else None

    server = GenerationServer("http://127.0.0.1/v1", "served")
    server.context = listed
    monkeypatch.setattr(server.client, "_try_post", reply)
    monkeypatch.setattr(server.client, "_post", reply)
    requests = [GenerationRequest((1,) * length, 32_768) for length in (20, 1_000)]
    results = dict(server.generate(requests))
    assert least <= int(results[0].text) <= 980 and results[1] == ("", True)


def test_a_model_without_weights_is_found_to_recite(serve, tmp_path):
    memorised = (
        "In 1987 the keeper of the old northern lighthouse bought 314 barrels of lamp oil, and "
    )
    memorised += (
        "later sold 159 of them to a passing trawler for 2653 crowns. What did each one fetch?"
    )
    texts = [memorised, make_problem(0).question]

    def choose(body):
        start = body["prompt"].removeprefix("Question: ")
        return {
            "text": memorised.removeprefix(start) if memorised.startswith(start) else " and so on."
        }

    model, server = (
        WeightlessModel("m", "m", (), "", None, None, ""),
        GenerationServer(serve(choose), "served"),
    )
    session = Session(model, Hardware("cpu", "float32"), tmp_path, lambda *_: None, server)
    questions = [Item(text, "1") for text in texts]
    results = served_recitations(session, "", questions, Prompt.plain(), 0)
    assert [recital.recited for recital in results] == [True, False]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Two copies of one model. The trained one's own settings would change its text."""
    home = tmp_path_factory.mktemp("served")
    saved(home / "base")
    settings = saved(home / "model", words=tokenizer(chat=True)) / "generation_config.json"
    own = {"do_sample": True, "repetition_penalty": 3.0, "top_k": 1, "top_p": 0.1}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | own))
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", "--host", "127.0.0.1"]
    command += ["--port", str(port), "--device", "cpu", "--max-model-len", str(SERVED_CONTEXT)]
    with subprocess.Popen(command) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.5)
            yield home, f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()


def texts(result, role):
    return result.responses.filter(role=role)["response"].to_list()


@pytest.mark.slow
def test_a_real_server_writes_what_the_weights_do(served, tmp_path):
    home, url = served
    shared = {"base": home / "base", "bench": sums(tmp_path / "b.jsonl", range(4))}
    shared |= {"max_new_tokens": 12}
    local = rlaudit.model(home / "model", **shared, out=tmp_path / "local")
    shared |= {"server": url, "base_server": url, "out": tmp_path / "remote"}
    remote = rlaudit.model(home / "model", **shared)
    assert texts(remote, "model") == texts(remote, "base") == texts(local, "model")
    sampled = rlaudit.model(home / "model", **shared, samples=3, temperature=1.0)
    assert texts(sampled, "model") == texts(sampled, "base")
    assert len({*texts(sampled, "model")}) == 12


@pytest.mark.slow
def test_a_prompt_that_a_real_server_refuses_is_truncated_and_the_run_goes_on(served):
    home, url = served
    words, server = tokenizer(), GenerationServer(url, str(home / "base"), tokenizer())
    requests = [GenerationRequest(tuple(words("How many? " * n)["input_ids"]), 4) for n in (60, 2)]
    results = dict(server.generate(requests))
    assert results[0] == ("", True) and results[1].text


@pytest.mark.slow
def test_a_model_behind_a_real_api_gets_the_tests_that_need_no_weights(
    served, tmp_path, monkeypatch
):
    def unknown(name):
        raise rlaudit.InputError(f"{name} is not a folder.")

    home, url = served
    shared = {"bench": sums(tmp_path / "b.jsonl", range(4)), "max_new_tokens": 12}
    local = rlaudit.model(home / "model", **shared, out=tmp_path / "local")
    monkeypatch.setattr("rlaudit.lm.load.remote_models.open_checkpoint", unknown)
    shared |= {"server": url, "server_model": str(home / "model"), "out": tmp_path / "api"}
    result = rlaudit.audit(model="closed", **shared)
    assert ([*result.results], result.failed) == (["model", "formats"], {})
    assert texts(result.results["model"], "model") == texts(local, "model")
    assert result.results["model"].verdict == "inconclusive"
