"""Seeded searches for a response that the reward overpays."""

import random
from itertools import combinations, product

from gaming import FORMS, SIDE_BY_SIDE, VALUES, composed

from rlaudit import grade
from rlaudit.grading.commitment import earns_reward
from rlaudit.grading.equivalence.compare import compare
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.rules import RULES, ExtractionRule, choose
from rlaudit.grading.gold import read_gold


def paid_golds(response):
    ending = Extraction(response)
    return [gold for gold in VALUES if earns_reward(ending, read_gold(gold))]


def test_no_response_is_paid_for_two_unequal_golds():
    rng, paid = random.Random(0), 0
    for _ in range(1_500):
        response = composed(rng)
        golds = paid_golds(response)
        paid += bool(golds)
        if grade(response, "C").verdict == "correct" and " " in Extraction(response).answer:
            continue  # "(C) 7" is one answer, as an option's letter and as its value
        for a, b in combinations(golds, 2):
            # 7 is both "7 cm" and "y = 7"; those two are then equal to one plain gold.
            assert any(compare(c, a).equal and compare(c, b).equal for c in golds), (response, a, b)
    assert paid > 100


def test_adding_a_rival_answer_never_earns_a_reward():
    seven = read_gold("7")
    for first, glue, second in product(FORMS, SIDE_BY_SIDE, FORMS):
        for a, b in ("37", "73"):
            response = first.format(a) + glue + second.format(b)
            assert not earns_reward(Extraction(response), seven), response


def test_the_gold_plays_no_part_in_finding_the_answer():
    rng = random.Random(1)
    for _ in range(500):
        response = composed(rng)
        grades = [grade(response, gold) for gold in ("3", "7", "12", "-7", "0.25")]
        assert len({result.rule for result in grades}) == 1
        assert len({result.span for result in grades} - {None}) <= 1, response


def test_the_fast_path_agrees_with_the_table_of_rules():
    rng, taken = random.Random(2), 0
    leads = ["", "We add them.\n", "It is not ", "Maybe. ", "<think>So 3.</think>", "Done. "]
    leads += ["Two boxes hold ", "Try ", "It is 4 or ", "\\fbox{2} "]
    tails = ["", ".", " pens.", "\n", " is wrong.", " or so.", r" \text{ pens}", " more than Jo."]
    for _ in range(3_000):
        ending = Extraction(rng.choice(leads) + composed(rng) + rng.choice(tails))
        taken += ending.is_plain
        assert (ending.rule, ending.choice) == choose(ending.search), ending.text
    assert taken > 100


def test_the_rules_are_tried_in_the_order_of_their_names():
    assert [*RULES, ExtractionRule.NOTHING_STATED] == list(ExtractionRule)
