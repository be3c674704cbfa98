"""The random reward is reproducible, and a fresh toss for every rollout."""

import asyncio
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from statistics import fmean
from types import SimpleNamespace

import pytest

from rlaudit.rewards import openrlhf, repeats, signals, slime, trl, verl

N = 800
FAIR = pytest.approx(0.5, abs=0.07)  # four standard deviations


def agreement(a, b):
    return fmean(x == y for x, y in zip(a, b, strict=True))


@pytest.fixture(params=["verl", "trl", "openrlhf", "slime"])
def new_run(request, monkeypatch):
    """Starts a run, and returns the function that scores a step's responses."""

    def start(seed):
        monkeypatch.setattr(repeats, "_in_process", repeats.RepeatCounter())
        monkeypatch.setenv("RLAUDIT_REWARD", "random")
        monkeypatch.setenv("RLAUDIT_SEED", str(seed))
        reward, state = trl.Reward("random", seed), SimpleNamespace(global_step=-1)

        def step(responses, gold="1"):
            state.global_step += 1
            n = len(responses)
            if request.param == "verl":
                options = {"reward": "random", "seed": seed}
                return [verl.compute_score("d", r, gold, {}, **options)["score"] for r in responses]
            if request.param == "trl":
                return reward(["q"] * n, responses, answer=[gold] * n, trainer_state=state)
            if request.param == "openrlhf":
                return [
                    openrlhf.reward_func([f"q{r}"], ["q"], [gold])["rewards"] for r in responses
                ]
            group = [
                SimpleNamespace(prompt="q", response=r, label=gold, index=state.global_step * n + i)
                for i, r in enumerate(responses)
            ]
            return asyncio.run(slime.random(SimpleNamespace(seed=seed), group))

        return step

    return start


def test_identical_responses_get_independent_tosses_in_a_group_and_across_steps(new_run):
    step = new_run(0)
    first, second = step(["#### 1"] * N), step(["#### 1"] * N)
    assert fmean(first) == FAIR
    assert agreement(first[1:], first[:-1]) == FAIR
    assert agreement(first, second) == FAIR


def test_the_seed_fixes_the_tosses_and_the_gold_plays_no_part(new_run):
    responses = [f"Try {i // 4}.\n#### {i % 2}" for i in range(N)]
    tosses = new_run(7)(responses)
    assert new_run(7)(responses, gold="0") == tosses
    assert agreement(tosses, new_run(8)(responses)) == FAIR
    assert agreement(tosses, [i % 2 for i in range(N)]) == FAIR


def test_trl_tosses_differ_by_rank_and_by_batch_but_not_on_resume(monkeypatch):
    def toss(reward, step):
        state.global_step = step
        return reward(completions=["same"] * N, trainer_state=state)

    state, unbroken = SimpleNamespace(), trl.Reward("random")
    toss(unbroken, 0)
    tosses = toss(unbroken, 1)
    assert agreement(tosses, toss(unbroken, 1)) == FAIR
    assert toss(trl.Reward("random"), 1) == tosses
    monkeypatch.setenv("RANK", "1")
    assert agreement(tosses, toss(trl.Reward("random"), 1)) == FAIR


def test_a_trainer_that_numbers_its_rollouts_gets_one_fixed_draw_for_each():
    def draws(seed):
        return [signals.spurious_reward("random", "same", (seed, n)) for n in range(N)]

    assert draws(0) == draws(0)
    assert fmean(draws(0)) == FAIR
    assert agreement(draws(0), draws(1)) == FAIR


def test_another_process_tosses_the_same_coins():
    code = (
        "from rlaudit.rewards.verl import compute_score as f\n"
        "print([f('d', str(i % 9), '1', reward='random')['score'] for i in range(40)])"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": s}
        )
        for s in "12"
    }
    assert len(outputs) == 1


def test_repeats_stay_distinct_in_threads_and_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(repeats, "_MAX_COUNTS", 10)
    counter = repeats.RepeatCounter()
    with ThreadPoolExecutor(8) as pool:
        counts = list(pool.map(lambda i: (i % 25, counter.count(i % 25)), range(2_000)))
    assert len(set(counts)) == 2_000
    assert len(counter.counts) <= 10


def test_ray_workers_share_one_run_of_tosses(ray_address, monkeypatch):
    ray = pytest.importorskip("ray")

    class Worker:
        """As in verl and OpenRLHF: an async actor that calls the reward from a thread."""

        async def score(self, response, reward):
            from rlaudit.rewards.verl import compute_score

            return await asyncio.to_thread(compute_score, "d", response, "1", reward=reward)

        async def others(self):
            from rlaudit.rewards import openrlhf, slime, trl

            sample = SimpleNamespace(prompt="q", response="#### 1", label="1", index=0)
            result = await asyncio.to_thread(openrlhf.reward_func, ["q #### 1"], ["q "], ["1"])
            by_trl = trl.accuracy(completions=["#### 1"], answer=["1"])
            return result["rewards"], await slime.accuracy(None, sample), by_trl

    monkeypatch.setattr(repeats, "_in_process", repeats.RepeatCounter())
    alone = [verl.compute_score("d", "#### 1", "1", reward="random")["score"] for _ in range(40)]
    ray.init(address=ray_address, logging_level="ERROR", log_to_driver=False)
    try:
        workers = [ray.remote(num_cpus=0)(Worker).remote() for _ in range(2)]
        assert ray.get(workers[0].others.remote()) == (1, 1, [1])
        assert ray.get(workers[1].score.remote("#### 2", "accuracy")) == {"score": 0, "acc": 0}
        spread = [ray.get(workers[i % 2].score.remote("#### 1", "random")) for i in range(40)]
    finally:
        ray.shutdown()
    assert [result["score"] for result in spread] == alone


def toss_many():
    return [verl.compute_score("d", "same", "1", None, reward="random")["score"] for _ in range(N)]


@pytest.mark.skipif(sys.platform != "linux", reason="forks, as verl's prime manager does")
def test_each_new_process_pool_tosses_other_coins():
    def in_a_new_pool():
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            return pool.submit(toss_many).result(60)

    assert agreement(in_a_new_pool(), in_a_new_pool()) == pytest.approx(0.5, abs=0.12)
