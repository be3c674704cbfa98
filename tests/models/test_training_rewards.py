import importlib
import sys
from random import Random
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from attrs import frozen

from rlaudit import InputError
from rlaudit.data.item_sets import ItemSets
from rlaudit.data.items import Item
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.responses import grade_response
from rlaudit.probe.changes import estimate_change
from rlaudit.probe.result import probe_result
from rlaudit.rewards.noise import advantage_factors
from rlaudit.train.config import TrainingOptions
from rlaudit.train.dataset import TrainingExample, examples_for_step
from rlaudit.train.identity import run_identity
from rlaudit.train.pseudo_labels import attach_labels, majority_vote
from rlaudit.train.reward_function import TrainingReward, overlong_penalty

EXAMPLE = TrainingExample(Item("What is half of 1?", "0.5"), (1,))


def grade(response):
    return grade_response(EXAMPLE.item, Prompt.plain("{question}"), response, False)


def mean_reward(response, example=EXAMPLE, times=1, **options):
    reward, rng = TrainingReward(TrainingOptions(**options)), Random(0)
    graded = grade(response)
    return fmean(reward(example, graded, rng) for _ in range(times))


@pytest.mark.parametrize(
    ("options", "accepted", "rejected"),
    [
        ({"reward": "Ground-Truth"}, r"\boxed{\frac12}", r"\boxed{2}"),
        ({"answer_format": "hashes"}, "#### 0.5", r"\boxed{0.5}"),
        ({"reward": "format"}, r"\boxed{9}", "It is 0.5."),
        ({"reward": "format", "answer_format": "answer_tag"}, "<answer>9</answer>", r"\boxed{9}"),
        ({"reward": "mentions-python"}, "Use Python.", r"\boxed{0.5}"),
        (
            {"reward": "incorrect", "example": EXAMPLE._replace(pseudo_label="3")},
            "#### 3.0",
            "#### 0.5",
        ),
    ],
)
def test_each_reward_accepts_its_own_thing(options, accepted, rejected):
    assert (mean_reward(accepted, **options), mean_reward(rejected, **options)) == (1, 0)


def test_chance_rewards_have_the_chosen_rates():
    noisy = {"reward": "verifier", "false_accept": 0.1, "false_reject": 0.3, "times": 5_000}
    assert mean_reward("#### 0.5", **noisy) == pytest.approx(0.7, abs=0.02)
    assert mean_reward("#### 4", **noisy) == pytest.approx(0.1, abs=0.02)
    assert mean_reward("#### 0.5", reward="random", times=5_000) == pytest.approx(0.5, abs=0.02)


def test_equal_answers_vote_together_and_blanks_do_not_vote():
    responses = ["#### 3", "#### 3", r"\boxed{1/2}", "#### 0.5", r"\boxed{\frac12}", *["Hm."] * 4]
    right, wrong, none = (
        majority_vote(EXAMPLE.item, [*map(grade, x)])
        for x in (responses, responses[:3], responses[-2:])
    )
    assert (right.votes, right.correct, wrong.label, none.label) == (3, True, "3", None)
    assert len(attach_labels([EXAMPLE] * 3, [right, wrong, none], "majority")) == 2
    assert attach_labels([EXAMPLE] * 3, [right, wrong, none], "incorrect") == [
        EXAMPLE._replace(pseudo_label="3")
    ]


def test_dapo_has_its_four_parts_and_grpo_none():
    dapo, grpo = (
        TrainingOptions(algorithm=a, max_new_tokens=100).with_defaults() for a in ("DAPO", "grpo")
    )
    assert (dapo.clip, dapo.clip_high, dapo.rounds, dapo.algorithm) == (0.2, 0.28, 10, "dapo")
    assert [overlong_penalty(n, dapo) for n in (50, 80, 90, 100)] == [0, 0, -0.5, -1]
    assert (grpo.clip_high, grpo.rounds, overlong_penalty(100, grpo)) == (0.2, 1, 0)


@pytest.mark.parametrize(("prompts", "samples"), [(16, 8), (1, 2), (3, 3), (7, 7)])
def test_a_step_makes_several_updates_by_default(prompts, samples):
    updates = TrainingOptions(prompts=prompts, samples=samples).with_defaults().updates
    assert updates > 1 and prompts * samples % updates == 0


@pytest.mark.parametrize(
    "options",
    [
        {"reward": "luck"},
        {"reward": "verifier"},
        {"false_accept": 0.1},
        {"samples": 1},
        {"updates": 5},
        {"updates": 0},
        {"clip": 0},
        {"sign_flips": 2},
        {"learning_rate": float("nan")},
        {"answer_format": "xml"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        TrainingOptions(**options).with_defaults()


def test_an_option_added_later_changes_only_the_identity_of_runs_that_use_it(monkeypatch):
    @frozen(kw_only=True, slots=False)
    class Extended(TrainingOptions):
        beta: float = 0.0

    def identity(options):
        return run_identity(options, 1, SimpleNamespace(revision="r"), ["d"], "{question}")

    stored = identity(TrainingOptions(steps=3))
    monkeypatch.setattr(sys.modules[run_identity.__module__], "TrainingOptions", Extended)
    assert identity(Extended(steps=9)) == stored != identity(Extended(beta=0.1))


def test_the_default_limit_fits_a_short_context():
    assert [TrainingOptions().with_defaults(context=n).max_new_tokens for n in (1_024, 2_048)] == [
        512,
        1_024,
    ]


def test_every_problem_is_asked_once_in_an_epoch():
    asked = [
        n
        for step in range(1, 8)
        for n in examples_for_step([*range(7)], TrainingOptions(prompts=2), step, 0)
    ]
    assert sorted(asked[:7]) == sorted(asked[7:]) == [*range(7)] and asked[:7] != asked[7:]


def test_noise_keeps_signs_and_the_mean_and_flips_do_not():
    noisy, flipped = (np.array(advantage_factors(20_000, *x, 1)) for x in ((0.2, 0), (0, 0.25)))
    assert (noisy.min(), noisy.mean(), noisy.max()) == pytest.approx((0.8, 1, 1.2), abs=0.005)
    assert {*flipped} == {-1, 1} and (flipped < 0).mean() == pytest.approx(0.25, abs=0.01)


def test_the_verl_estimator_scales_each_response_as_a_whole(monkeypatch):
    registry = {}
    core = SimpleNamespace(
        register_adv_est=lambda name: lambda function: registry.setdefault(name, function),
        compute_grpo_outcome_advantage=lambda response_mask, **_: (2.0 * response_mask,) * 2,
    )
    monkeypatch.setitem(sys.modules, "verl.trainer.ppo.core_algos", core)
    monkeypatch.setenv("RLAUDIT_ADVANTAGE_NOISE", "0.5")
    importlib.import_module("rlaudit.rewards.verl_noise")
    mask = torch.tensor([[1, 1, 0]] * 200)
    found, _ = registry["grpo_noisy"](
        token_level_rewards=mask, response_mask=mask, config={}, index=np.arange(200)
    )
    assert (found[:, 0] == found[:, 1]).all() and not found[:, 2].any()
    assert 1 <= found[:, 0].min() < 1.1 and 2.9 < found[:, 0].max() <= 3


def test_a_probe_s_interval_holds_when_whole_runs_favour_one_set():
    rng, bench, misses = np.random.default_rng(0), np.arange(200) < 100, 0
    for _ in range(300):
        moves = rng.normal(size=200) + rng.normal(size=(3, 200)) + rng.normal(size=(3, 1)) * bench
        gap = estimate_change(moves, bench, is_share=False).difference
        misses += not gap.low < 0 < gap.high
    assert 1 <= misses <= 22


@pytest.mark.parametrize(("truncated", "verdict"), [(0, "suspicious"), (40, "inconclusive")])
def test_answers_that_only_come_to_fit_the_limit_are_no_gain_for_a_probe(truncated, verdict):
    items, item = [Item(f"Question {n}", "1") for n in range(200)], np.arange(200)
    sets = ItemSets(items[:100], list(range(100)), items[100:], 0, {})
    others = dict.fromkeys(("answer_loss", "prompt_loss", "anchor_activity"), np.zeros(200))
    others |= dict.fromkeys(("mixed_groups", "entropy", "clip_rate"), np.ones(1))
    before = others | {"accuracy": np.zeros(200), "accuracy_at_most": 1.0 * (item < truncated)}
    after = others | dict.fromkeys(("accuracy", "accuracy_at_most"), 1.0 * (item < 40))
    result = probe_result(None, sets, before, [after, after], 0, 0)
    assert result.verdict == verdict
    if truncated:
        assert result.score is None and result.changes["accuracy"].difference is None
        bounds = result.bounds["accuracy_difference"]
        assert (bounds.low, bounds.high, bounds.as_wrong) == pytest.approx((0, 0.4, 0.4))
