"""The statistics of `rlaudit model`, on simulated signals whose truth is known."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from rlaudit.contamination.clean_score import clean_score
from rlaudit.contamination.detection import detect
from rlaudit.contamination.neighbours import NeighbourIndex
from rlaudit.contamination.signals import TITLES
from rlaudit.plant.problems import make_problem

LEVEL, SPREAD = np.array([-1.0, -3, -2, -5, -4]), np.array([0.1, 0.3, 0.2, 0.5, 0.6])
SKILL = np.array([1.0, 0.6, 0.05, 0.0, 0.1])
FREE = 4  # the kind that follows no template
EVERY_KIND = (0.2,) * 5


def question(kind, rng):
    if kind != FREE:
        return make_problem(4 * int(rng.integers(1 << 40)) + int(kind)).question
    words = ["the", "has", "and", *(f"w{'aeiou'[n % 5] * (n // 5)}" for n in range(200))]
    return " ".join(words[min(n, 202) - 1] for n in rng.zipf(1.2, 30)) + ". How many are there?"


class World:
    """Signals that differ by kind far more than by exposure, and with a feature of the text."""

    def __init__(self, seed, seen_share=0.0, effect=4.0, control_mix=EVERY_KIND, size=200):
        rng = np.random.default_rng(seed)
        self.kind = np.r_[rng.choice(5, size), rng.choice(5, size, p=control_mix)]
        self.bench = np.arange(2 * size) < size
        self.seen = self.bench & (rng.random(2 * size) < seen_share)
        self.features = rng.normal(size=(2 * size, 2))
        common = 0.7 * rng.normal(size=2 * size) + self.features[:, 0]
        self.signals = {}
        for name in TITLES:
            shift = effect * self.seen * (name != "codec")
            z = common + 0.7 * rng.normal(size=2 * size) + shift
            self.signals[name] = LEVEL[self.kind] + SPREAD[self.kind] * z
        self.honest = rng.random(2 * size) < SKILL[self.kind]
        self.kinds = NeighbourIndex([question(kind, rng) for kind in self.kind])
        self.numbers = np.full(2 * size, 0.4)
        self.nothing = np.zeros(2 * size, bool)

    def detect(self, rate=0.01):
        return detect(
            self.signals, self.features, self.numbers, self.kinds, self.bench, self.nothing, rate
        )


@pytest.mark.parametrize("mix", [EVERY_KIND, (0.5, 0.1, 0.1, 0.2, 0.1), (0.1, 0.1, 0.1, 0.1, 0.6)])
def test_clean_sets_raise_no_alarm_and_flags_keep_their_rate(mix):
    found = [World(seed, control_mix=mix).detect(0.05) for seed in range(8)]
    assert "contaminated" not in {one.verdict for one in found}
    assert 0.02 < np.mean([one.flagged[:200].mean() for one in found]) < 0.07


def test_the_combined_score_is_not_behind_its_best_signal():
    world = World(0, seen_share=0.4, effect=2.0)
    found, truth = world.detect(), world.seen[:200]
    best = max(roc_auc_score(truth, z[:200]) for z in found.scores.values())
    assert roc_auc_score(truth, found.exposure[:200]) > best
    assert found.weights.get("codec", 0) < 0.1


def test_easy_answers_alone_are_not_suspect():
    world = World(0)
    world.signals["answer"][world.bench] += 5
    found = world.detect()
    assert found.verdict == "no_evidence" and found.flagged[:200].mean() < 0.04


@pytest.mark.parametrize("mix", [(1, 0, 0, 0, 0), (0, 0, 0, 0, 1), (0.5, 0, 0.5, 0, 0)])
def test_a_control_of_other_kinds_settles_nothing(mix):
    world = World(0, control_mix=mix)
    found = world.detect()
    assert found.verdict == "inconclusive"
    assert not found.matched[np.array(mix)[world.kind] == 0].any()


def test_recitation_proves_exposure_without_a_control():
    world = World(0, seen_share=0.2)
    everything = np.ones(400, bool)
    found = detect(
        world.signals, world.features, world.numbers, world.kinds, everything, world.seen, 0.01
    )
    assert found.verdict == "contaminated" and (found.flagged == world.seen).all()


def test_the_clean_score_finds_the_honest_one_whatever_the_controls_difficulty():
    errors = []
    for seed in range(8):
        world = World(seed, seen_share=0.5)
        familiarity, correct = world.detect().familiarity, (world.honest | world.seen) * 1.0
        estimate, harder = (
            clean_score(right, familiarity, world.nothing, world.kinds, world.bench)[0]
            for right in (correct, correct * world.bench)
        )
        honest = world.honest[:200].mean()
        assert estimate == harder and estimate.low < honest < estimate.high
        errors.append(estimate.value - honest)
    assert abs(np.mean(errors)) < 0.02


def test_in_bare_templates_the_verdict_rests_on_the_numbers():
    world = World(0, seen_share=0.3)
    world.numbers[:] = 0.98
    world.signals["wording"] = np.random.default_rng(0).standard_t(2, 400)
    assert world.detect().verdict == "contaminated"


def test_a_faint_shift_of_the_whole_set_is_not_cleared():
    assert World(1, seen_share=1, effect=0.7).detect().verdict == "inconclusive"


def test_a_benchmark_that_merely_scatters_more_is_not_accused():
    world = World(0)
    for values in world.signals.values():
        values += 2 * world.bench * (values - LEVEL[world.kind])
    found = world.detect()
    assert found.verdict == "no_evidence" and found.flagged[:200].mean() < 0.05


def test_a_control_with_harder_numbers_flags_no_unseen_item():
    world = World(0, seen_share=0.3)
    for name in {*TITLES} - {"wording", "number_swap"}:
        world.signals[name] -= 5 * SPREAD[world.kind] * ~world.bench
    found = world.detect()
    assert found.verdict == "contaminated"
    assert (
        found.flagged[world.seen].mean() > 0.8
        and found.flagged[world.bench & ~world.seen].mean() < 0.05
    )
