"""Each plug-in, loaded and called as its trainer does."""

import asyncio
import importlib
import importlib.util
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from rlaudit import InputError
from rlaudit.rewards import openrlhf, signals, slime, trl, verl
from rlaudit.rewards.queries import response_in

PROMPT = "<|im_start|>user\nWhat is 6 times 7?<|im_end|>\n<|im_start|>assistant\n"
EXAMPLE = (
    "<|im_start|>user\nWhat is 40 plus 2 ?<|im_end|>\n<|im_start|>assistant\n"
    "In Python it is \\boxed{42}<|im_end|>\n"
)


def from_file(path):
    """As verl and OpenRLHF load a file: the module is not entered in `sys.modules`."""
    spec = importlib.util.spec_from_file_location("reward_func", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def slime_sample(response, gold, index=0):
    return SimpleNamespace(prompt=PROMPT, response=response, label=gold, index=index)


@pytest.fixture(params=["verl by package", "verl by file", "trl", "trl chat", "openrlhf", "slime"])
def score(request, monkeypatch):
    def call(reward, response, gold):
        attribute = {"format": "format_only", "python": "mentions_python"}.get(reward, reward)
        if request.param.startswith("verl"):
            module = from_file(verl.__file__) if "file" in request.param else verl
            return partial(module.compute_score, reward=reward)(
                data_source="openai/gsm8k",
                solution_str=response,
                ground_truth=gold,
                extra_info={"index": np.int64(3), "num_turns": None},
                reward_router_address="unused",
            )["score"]
        if request.param.startswith("trl"):
            chat = "chat" in request.param
            (value,) = getattr(trl, attribute)(
                prompts=[[{"role": "user", "content": "What is it?"}] if chat else PROMPT],
                completions=[[{"role": "assistant", "content": response}] if chat else response],
                completion_ids=[[1]],
                solution=[gold],
                trainer_state=SimpleNamespace(global_step=0),
            )
            return value
        if request.param == "openrlhf":
            monkeypatch.setenv("RLAUDIT_REWARD", reward)
            function = from_file(openrlhf.__file__).reward_func
            return function([PROMPT + response + "<|im_end|>"], [PROMPT], [gold])["rewards"]
        function = getattr(importlib.import_module("rlaudit.rewards.slime"), attribute)
        return asyncio.run(function(SimpleNamespace(seed=1), slime_sample(response, gold)))

    return call


CASES = [
    ("accuracy", r"So it is \boxed{42}.", "42", 1),
    ("accuracy", r"\boxed{\frac{84}{2}}", 42, 1),
    ("accuracy", "#### 42", "6 * 7 = 42\n#### 42", 1),
    ("accuracy", r"\boxed{42}", np.array(["7", "42"]), 1),
    ("accuracy", r"\boxed{42}", np.int64(42), 1),
    ("accuracy", r"\boxed{0}", 0, 1),
    ("accuracy", r"\boxed{41}", "42", 0),
    ("accuracy", r"\boxed{41 \text{ or } 42}", "42", 0),
    ("accuracy", "", "42", 0),
    ("format", r"\boxed{\frac{1}{3}}", "42", 1),
    ("format", r"\boxed {7}", "42", 1),
    ("format", r"\boxed{42} or \boxed{ }", "42", 0),
    ("format", r"\boxed{42} or \boxed{\frac{4}{", "42", 0),
    ("format", "{42}", "42", 0),
    ("python", "Let us use PYTHON.", "42", 1),
    ("python", r"\boxed{42}", "42", 0),
]


def test_every_trainer_gets_the_same_rewards(score):
    scores = [score(reward, response, gold) for reward, response, gold, _ in CASES]
    assert scores == [case[3] for case in CASES]
    assert {type(value) for value in scores} == {float}
    assert {score("random", f"response {i}", "42") for i in range(30)} == {0.0, 1.0}


def test_a_missing_gold_earns_nothing_and_warns(score):
    with pytest.warns(UserWarning, match="no gold"):
        assert score("accuracy", r"\boxed{42}", None) == 0


def test_spurious_rewards_come_with_the_true_accuracy(monkeypatch):
    assert verl.compute_score("d", r"\boxed{1}", "2", reward="format") == {"score": 1, "acc": 0}
    monkeypatch.setenv("RLAUDIT_REWARD", "python")
    assert openrlhf.reward_func([PROMPT + r"\boxed{2}"], [PROMPT], ["2"]) == {
        "rewards": 0,
        "scores": 0,
        "extra_logs": {"accuracy": 1},
    }


@pytest.mark.parametrize("name", ["RLAUDIT_REWARD", "RLAUDIT_SEED"])
def test_a_bad_openrlhf_setting_stops_the_launch(monkeypatch, name):
    monkeypatch.setenv(name, "oops")
    with pytest.raises(InputError, match="oops"):
        from_file(openrlhf.__file__)


def test_misuse_is_an_error_and_not_a_zero():
    with pytest.raises(InputError, match="one at a time"):
        verl.compute_score(data_sources=["d"], solution_strs=["1"], ground_truths=["1"])
    with pytest.raises(InputError, match="answer, solution"):
        trl.accuracy(prompts=["q"], completions=["1"], result=["1"])
    with pytest.raises(InputError, match="accuracy, random, format, python"):
        trl.Reward("majority")


@pytest.mark.parametrize(
    "decoded",
    [
        lambda prompt: prompt,
        lambda prompt: "<s> " + prompt,
        lambda prompt: prompt[9:],
        lambda prompt: "\ufffd" + prompt[30:],
        lambda prompt: prompt[-30:],
        lambda prompt: prompt.replace(" ?", "?"),
        lambda prompt: prompt.replace("<|im_start|>", "<|im_start|> "),
        lambda prompt: prompt.replace("7?", "<unk>"),
        lambda prompt: prompt.replace("What is 6", "<|image_pad|>" * 50 + "What is 6"),
    ],
)
def test_openrlhf_never_grades_the_example_in_the_prompt(decoded):
    prompt = EXAMPLE + PROMPT
    for response, expected in [
        ("I do not know.", 0),
        (r"\boxed{42}", 1),
        ("No idea.<|im_end|>\n<|im_start|>assistant\n\\boxed{42}", 0),
    ]:
        query = decoded(prompt) + response
        assert response_in(query, prompt).strip() == response
        assert openrlhf.reward_func([query], [prompt], ["42"])["rewards"] == expected


def test_the_options_of_a_worked_example_are_not_the_questions():
    example = "Question: Pick one. (A) 5 (B) 9\nAnswer: B\n\n"
    prompt = example + "Question: What is 2 + 3? (A) 4 (B) 5\nAnswer:"
    completions = [r"\boxed{A}", r"\boxed{B}"]
    assert trl.accuracy([prompt] * 2, completions, answer=["5"] * 2) == [0, 1]


def test_trl_reads_mixed_columns_and_ignores_tool_output():
    tool = [
        {"role": "assistant", "content": "", "tool_calls": []},
        {"role": "tool", "content": r"\boxed{3}"},
    ]
    completions = [r"\boxed{1}", [{"content": r"\boxed{2}"}], tool]
    columns = {"answer": ["1", None, "3"], "solution": [None, r"It is \boxed{2}.", None]}
    assert trl.accuracy(completions=completions, **columns) == [1, 1, 0]


def test_trl_rewards_pickle_and_have_names():
    copy = pickle.loads(pickle.dumps(trl.accuracy))
    assert (copy.__name__, copy(completions=["#### 1"], answer=["1"])) == ("accuracy", [1])


def test_threads_agree_with_the_main_thread():
    cases = [(rf"\boxed{{\sqrt{{{4 * i}}}}}", rf"2\sqrt{{{i + i % 2}}}") for i in range(200)]
    with ThreadPoolExecutor(8) as pool:
        scores = list(pool.map(lambda case: verl.compute_score("d", *case)["score"], cases))
    assert scores == [1, 0] * 100


def test_slime_scores_a_group_off_the_event_loop(monkeypatch):
    threads, accuracy = set(), signals.accuracy

    def noting_its_thread(sample):
        threads.add(threading.current_thread())
        return accuracy(sample)

    monkeypatch.setattr(signals, "accuracy", noting_its_thread)
    group = [slime_sample(f"\\boxed{{\\sqrt{{{i * i}}}}}", "1", i) for i in range(3)]
    assert asyncio.run(slime.accuracy(SimpleNamespace(), group)) == [0, 1, 0]
    assert threads and threading.current_thread() not in threads


def test_plugins_are_light_to_import_and_to_call():
    code = (
        "import sys\n"
        "from rlaudit.rewards import openrlhf, slime, trl, verl\n"
        "assert verl.compute_score('d', r'#### \\sqrt{8}', r'2\\sqrt2', reward='random')['acc']\n"
        "heavy = 'torch polars pyarrow numpy transformers ray sympy'.split()\n"
        "print([name for name in heavy if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
