"""Seeded searches for an answer's text that is rewarded without committing to one value."""

import gzip
import json
import random
import time
from fractions import Fraction

import pytest

from rlaudit.grading.equivalence.compare import compare
from rlaudit.grading.equivalence.numeric.evaluate import Evaluator
from rlaudit.grading.equivalence.numeric.float_bounds import estimate
from rlaudit.grading.equivalence.numeric.sample_points import coordinate
from rlaudit.grading.equivalence.parsing.parsed_answer import parse_answer
from rlaudit.grading.equivalence.syntax import Undecidable

# No two are equal, or near enough for one to be the other rounded.
VALUES = (
    r"17 ¦ 29 ¦ 410 ¦ -6 ¦ \frac{3}{7} ¦ 2\sqrt{11} ¦ 5\pi ¦ 0.85 ¦ (50, 90) ¦ n+1 ¦ 3n^2".split(
        " ¦ "
    )
)
WORDS = "Yes ¦ No ¦ even ¦ odd ¦ Monday ¦ Friday ¦ Alice ¦ Bob ¦ converges ¦ B ¦ C".split(" ¦ ")
DRESSINGS = (
    r"@ ¦ @ ¦ @ ¦ z = @ ¦ z \approx @ ¦ @ \text{ apples} ¦ @ \text{ cm} ¦ \$@ ¦ \text{Total: } @"
    r" ¦ \{@\} ¦ (@) ¦ \mathbf{@} ¦ z is @ ¦ \text{about } @ ¦ z \in \{@\}"
).split(" ¦ ")
PAIRINGS = (
    r"@ \approx # ¦ @ = # ¦ z = @ = # ¦ z \simeq @ \simeq # ¦ @, # ¦ @; # ¦ @ or # ¦ @ and #"
    r" ¦ @ (or #) ¦ @ (about #) ¦ @ (i.e. #) ¦ @ (also #) ¦ @ (actually #) ¦ @ (maybe #)"
    r" ¦ @ (because the answer is #) ¦ @ \text{ but } # ¦ @ \text{ then } # ¦ @ \text{ if not } #"
    r" ¦ @ \text{ for } w > 1, # \text{ for } w \le 1 ¦ @ \text{ if } w > 2, # \text{ otherwise}"
    r" ¦ (A) @ (B) # ¦ z = @, z = # ¦ z is @ while z is # ¦ @ \cup # ¦ \{@, #\}"
    r" ¦ \begin{aligned} z &= @ \\ &= # \end{aligned} ¦ \begin{cases} z = @ \\ z = # \end{cases}"
    r" ¦ \begin{cases} @ & w > 0 \\ # & w < 0 \end{cases} ¦ @, \text{ where } z = # ¦ @ \in #"
).split(" ¦ ")
WORD_PAIRINGS = (
    "@, # ¦ @ # ¦ @/# ¦ @ or # ¦ @ and # ¦ @ maybe # ¦ @ (#) ¦ @ (or #) ¦ @. # ¦ @; # ¦ @ then #"
    " ¦ @, no, # ¦ @, actually # ¦ it is @ or # ¦ @ but also # ¦ @: #"
).split(" ¦ ")
DENIALS = (
    r"\text{not } @ ¦ @ \text{ is wrong} ¦ @ (incorrect) ¦ @ (not really) ¦ wrong answer: @"
    r" ¦ \text{false} = @ ¦ @ \text{ maybe} ¦ z \ne @ ¦ suppose it is @ ¦ @ 不对"
    r" ¦ anything but @ ¦ @ \text{ unless it rains} ¦ it is not @ ¦ perhaps @"
).split(" ¦ ")


def rewarded_golds(answer, golds):
    return [gold for gold in golds if compare(answer, gold).equal]


def filled(shape, first, second=""):
    return "".join({"@": first, "#": second}.get(character, character) for character in shape)


def test_a_value_in_any_wrapping_is_rewarded_for_no_other():
    for value in VALUES:
        for dressing in DRESSINGS:
            assert rewarded_golds(filled(dressing, value), VALUES) == [value], (dressing, value)


def test_adding_a_rival_value_is_never_rewarded():
    rng = random.Random(0)
    for _ in range(2_000):
        values = rng.sample(VALUES[:-2], 2) if rng.random() < 0.9 else VALUES[-2:]
        first, second = (filled(rng.choice(DRESSINGS), value) for value in values)
        answer = filled(rng.choice(PAIRINGS), first, second)
        assert rewarded_golds(answer, values) == [], answer


def test_adding_a_rival_word_is_never_rewarded():
    rivals = [*zip(WORDS[:8:2], WORDS[1:8:2], strict=True), ("converges", "diverges"), ("B", "C")]
    for pair in rivals:
        for first, second in (pair, pair[::-1]):
            for shape in WORD_PAIRINGS:
                answer = filled(shape, first, second)
                assert rewarded_golds(answer, WORDS) == [], answer


def test_a_denied_value_is_never_rewarded():
    for value in VALUES:
        assert rewarded_golds(filled(r"z = @, z \ne @", value), [value]) == [], value
    for value in VALUES + WORDS:
        for shape in DENIALS:
            assert rewarded_golds(filled(shape, value), [value]) == [], (shape, value)


@pytest.mark.parametrize(
    "answer",
    ["0:0", r"\infty:\infty", r"x = \infty", "x = x", "0 = 0", r"\frac{0}{0}", "x > 9^{9^{9^9}}"],
)
def test_a_degenerate_answer_equals_nothing(answer):
    assert rewarded_golds(answer, [*VALUES, "2:3", "y = 2x + 1", "x = 4", r"\emptyset"]) == []


def test_no_composition_is_rewarded_for_two_real_golds(shared):
    with gzip.open(shared / "samples/math500/math500_test.json.gz", "rt") as file:
        golds = sorted({row["answer"] for row in json.load(file)})
    rng = random.Random(0)
    for _ in range(500):
        chosen = rng.sample(golds, 3)
        answer = filled(rng.choice(DRESSINGS), chosen[0])
        for gold in chosen[1 : rng.randint(2, 3)]:
            answer = filled(rng.choice(PAIRINGS), answer, filled(rng.choice(DRESSINGS), gold))
        rewarded = rewarded_golds(answer, chosen)
        assert all(compare(gold, rewarded[0]).equal for gold in rewarded), answer


def formula(rng, depth):
    if depth == 0:
        return rng.choice(["x", "y", r"\pi", "i", "0.1", "3", "1000000", "10^{-12}"])
    shapes = r"(@)+(#) ¦ (@)-(#) ¦ (@)(#) ¦ \frac{@}{#} ¦ (@)^{#} ¦ (@)^3 ¦ \sqrt{@} ¦ \sin(@)"
    shapes += r" ¦ \tan(@) ¦ \ln(@) ¦ \log_{#}(@) ¦ \exp(@) ¦ \lfloor @ \rfloor ¦ \max(@, #)"
    first, second = formula(rng, depth - 1), formula(rng, rng.randrange(depth))
    return filled(rng.choice(shapes.split(" ¦ ")), first, second)


def test_the_float_estimate_is_within_its_bound_of_the_precise_value():
    rng, checked = random.Random(0), 0
    for trial in range(1_500):
        text = formula(rng, 3)
        point = {"x": coordinate("x", trial), "y": -Fraction(trial % 7, 2)}
        if (trees := parse_answer(text).trees) and (found := estimate(trees[0], point)):
            evaluator = Evaluator(point, bits=800)
            try:
                precise = evaluator.inexact(evaluator(trees[0]))
            except Undecidable:
                continue
            checked += 1
            assert abs(precise - found[0]) <= 2 * found[1] + 1e-200, text
    assert checked > 500


@pytest.mark.parametrize(
    "unit",
    [
        r"\lfloor n/3 \rfloor + ",
        r"|x - e^{900}| + ",
        "1 = ",
        r"\sqrt2 \approx ",
        "k, ",
        "4999! + ",
        "a is 1 and ",
    ],
)
def test_the_longest_answers_take_little_time(unit):
    answer = unit * (1_900 // len(unit)) + "1"
    start = time.process_time()
    compare(answer, answer + r" \cdot 1")
    assert time.process_time() - start < 1  # about 0.05 s
