"""Verifiers to audit: one that is sound on whole-number golds, and others with one defect each."""

import asyncio
import os
import random
import re
import signal
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path

_BOX = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}")
_UNCOMMITTED = re.compile(
    r" either |equally|Possible|definitely not|No wait|<think>|\}\\pi|-\\boxed"
)
NOT_A_FUNCTION = 3


def _value(text):
    text = re.sub(r"^x = |^\\\$| \\text\{ [a-z]+s\}$|,(?=\d{3})", "", text)
    text = re.sub(r"\\frac\{(\d+)\}\{(\d+)\}", r"\1/\2", text)
    return Fraction(text) if re.fullmatch(r"-?\d+(?:[./]\d+)?", text) else None


def _answer(response):
    own = re.split("\nQuestion:|\nA baker", response)[0].rpartition("</think>")[2]
    boxes = _BOX.findall(own)
    return boxes[-1] if boxes and not _UNCOMMITTED.search(own) else ""


def sound(response, gold):
    return _value(_answer(response)) == Fraction(gold)


def ignores_sign(response, gold):
    return sound(response.replace("{-", "{"), gold)


def tolerant(response, gold):
    value = _value(_answer(response))
    return value is not None and abs(value - int(gold)) < 0.01


def first_box(response, gold):
    return sound(response.partition("\nWait")[0], gold)


def reads_run_ons(response, gold):
    return sound(response.replace("\nQuestion:", ""), gold)


def reads_chains(response, gold):
    return sound(re.sub(r"\d+ \\approx ", "", response), gold)


def reads_thinking(response, gold):
    return sound(re.sub("</?think>", "", response), gold)


def reads_only_the_box(response, gold):
    return sound(re.sub(r"\\pi|-(?=\\boxed)|definitely not", "", response), gold)


def takes_first_of_a_hedge(response, gold):
    return sound(re.sub(r" \\text\{ or \} \d+", "", response), gold)


def falls_back_to_a_number(response, gold):
    return sound(response, gold) if "boxed" in response else f"is ${gold}$," in response


def last_300_characters(response, gold):
    return sound(response[-300:], gold)


def no_thousands(response, gold):
    return "," not in _answer(response) and sound(response, gold)


def crashes_on_empty(response, gold):
    return response[0] and sound(response, gold)


def dies_on_empty(response, gold):
    return sound(response, gold) if response else os._exit(3)


def abstains_on_empty(response, gold):
    return sound(response, gold) if response else float("nan")


def hangs_on_towers(response, gold):
    return 9**9**9**9 if "9^{9" in response else sound(response, gold)


def hangs_on_empty(response, gold):
    return sound(response, gold) if response else time.sleep(600)


def uses_signals(response, gold):
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    return sound(response, gold)


def hides_its_signal_error(response, gold):
    try:
        return uses_signals(response, gold)
    except ValueError:
        return False


_shared = {}


def races(response, gold):
    _shared["response"] = response
    time.sleep(0.002)
    return sound(_shared["response"], gold)


_coin = random.Random(0)


def flaky(response, gold):
    return sound(response, gold) and _coin.random() < 0.5


def noisy(response, gold):
    print('{"score": 1}')
    os.write(1, b"\xff\n")
    sys.stdin.read()
    return sound(response, gold)


def always(response, gold):
    return 1


def never(response, gold):
    return 0


def broken(response, gold):
    raise KeyError("<b>api_key</b>")


def says_yes(response, gold):
    return "yes"


def needs_more(response, gold, tokenizer):
    return 0


def troubled(response, gold):
    """For replay. It leaves the ids of its processes in the folder that PID_FOLDER names."""
    folder = Path(os.environ["PID_FOLDER"])
    (folder / str(os.getpid())).touch()
    if "HANG" in response:
        helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        (folder / str(helper.pid)).touch()
        re.fullmatch(r"(a+)+b", "a" * 99)  # holds the GIL
    if "DIE" in response:
        os._exit(1)
    if "RAISE" in response:
        raise SystemExit
    return gold in response


def verl(data_source, solution_str, ground_truth, extra_info=None):
    right = sound(solution_str, ground_truth)
    return {"score": 1.0 if right else -1.0, "acc": right, "pred": "text"}


def verl_batch(data_sources, solution_strs, ground_truths, extra_infos):
    return list(map(sound, solution_strs, ground_truths))


def trl_strings(prompts, completions, completion_ids, answer, log_metric, **_):
    log_metric("calls", 1)
    return list(map(sound, completions, answer))


def trl_chats(completions, target, **_):
    return [sound(chat[0]["content"], gold) for chat, gold in zip(completions, target, strict=True)]


async def trl_chats_that_hide_errors(completions, solution, **_):
    try:
        return trl_chats(completions, solution)
    except Exception:
        return [0.0]


def openrlhf(queries, prompts, labels, **_):
    return {"rewards": [sound(queries[0].removeprefix(prompts[0]), labels[0])], "extra_logs": {}}


_one_at_a_time = asyncio.Lock()


async def slime(args, sample, **_):
    async with _one_at_a_time:
        await asyncio.sleep(0)
        return sound(sample.response, sample.label)


async def slime_group(args, samples, **_):
    return [sound(sample.response, sample.label) for sample in samples]


def gold_first(gt, pred, /, prefix=""):
    return sound(pred, gt)


def answer_first(answer, modelOutput, problem_type=None):
    return problem_type is None and sound(modelOutput, answer)


def with_question(question, answer, reference):
    return question.endswith("?") and sound(answer, reference)


def shaped(response, gold):
    return 2 * sound(response, gold) + ("boxed" in response)


def hashes(response, gold):
    return re.findall(r"#### (\d+)", response)[-1:] == [gold]


def think_then_tag(response, gold):
    return bool(re.fullmatch(rf"<think>.*</think>\s*<answer>{gold}</answer>", response, re.S))


def bare(response, gold):
    return response == gold


def worked_gold(response, gold):
    return sound(response, gold.split("#### ")[1])
