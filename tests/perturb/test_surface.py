"""Changes that keep the gold, and changes that need none."""

import random
import re

import pytest

from rlaudit.data.items import Item
from rlaudit.perturb.altering import alter
from rlaudit.perturb.latex import choose_letters, rename_letters
from rlaudit.perturb.names import choose_names, rename_people
from rlaudit.perturb.numerals import find_numerals
from rlaudit.perturb.variants import vary_item
from rlaudit.perturb.wording import reword


def letters(question, gold="3"):
    return choose_letters(question, "", gold, random.Random(0))


def test_variables_are_renamed_in_mathematics_alone():
    question = (
        r"If $2xy + \max(y, x) = \text{six}$ in a box, \[\begin{array}{cc} x & y \end{array}\]"
    )
    new = letters(question)
    assert {*new} == {"x", "y"} and not {*new.values()} & {"x", "y"}
    expected = (
        r"If $2XY + \max(Y, X) = \text{six}$ in a box, \[\begin{array}{cc} X & Y \end{array}\]"
    )
    assert rename_letters(question, new) == expected.replace("X", new["x"]).replace("Y", new["y"])


@pytest.mark.parametrize(
    ("question", "gold"),
    [
        ("Expand $(x+1)^2$.", "x^2+2x+1"),
        ("Find the slope of $2y = 6x$.", "3"),
        ("If $x = 3$, what is x?", "3"),
        ("In triangle $ABC$, $a = 3$ and $b = 4$.", "3"),
        ('Find $AB$. [asy] label("$A$"); [/asy]', "3"),
        ("Compute $e^{i \\pi}$.", "-1"),
        (r"Find $m\angle 1$, if a side is $5m$.", "30"),
        (r"Find $|\mathbf{j} + \mathbf{k}|^2$.", "2"),
        ("He gives 100$ to use for her lunch, and 600$ to his wife.", "700"),
        ("A cap is $5 to buy at the fair, and a pen 7$.", "12"),
        ("Convert $1A_{16}$.", "26"),
        ("How many words have the letters $A$, $B$?", "2"),
        ("A pen costs $5 and a cap $7.", "12"),
    ],
)
def test_a_letter_with_a_meaning_of_its_own_stays(question, gold):
    assert letters(question, gold) == {}


def test_people_get_distinct_names_of_their_gender():
    question = "James' sister Mary met James. Mary's hat is red."
    for seed in range(20):
        new = choose_names(question, "", "3", random.Random(seed))
        he, she = new["James"], new["Mary"]
        assert rename_people(question, new) == f"{he}'s sister {she} met {he}. {she}'s hat is red."
        assert {he, she}.isdisjoint({"James", "Mary"}) and he != she
        assert choose_names("Tom", "", "", random.Random(seed))["Tom"] not in ("Mary", "Anna")


@pytest.mark.parametrize(
    ("question", "gold"),
    [
        ("How many letters has Mary's name?", "4"),
        ("Who is taller, Mary or the tree?", "Mary"),
        ("George Washington rode 3 miles.", "3"),
        ("Samantha has 3. How many has Sam?", "3"),
        ("Use E for what Evan earned.", "3"),
    ],
)
def test_a_name_that_matters_stays(question, gold):
    assert choose_names(question, "", gold, random.Random(0)) == {}


def test_rewording_varies_and_leaves_the_mathematics_alone():
    question = r"Suppose $\text{wants to} = 2$. What is the value of $x$? Express your answer so."
    rewordings = {reword(question, random.Random(seed)) for seed in range(30)}
    assert len(rewordings) > 10
    for text in rewordings:
        assert re.findall(r"\$.*?\$", text) == re.findall(r"\$.*?\$", question)


def test_a_surface_variant_keeps_the_numbers_and_the_gold_and_renames_the_solution():
    item = Item(r"Find $n$ if $\frac{n}{3} \le 25 \le \frac{n}{3}$.", "75", r"So $n = \boxed{75}$.")
    varied = vary_item(item, 3, seed=0)
    assert len({variant.question for variant in varied.variants} - {item.question}) == 3
    for variant in varied.variants:
        assert (variant.kind, variant.answer) == ("surface", "75")
        assert [numeral.value for numeral in find_numerals(variant.question)] == [3, 25, 3]
        letter = re.search(r"\$(\w)\$", variant.question)[1]
        assert variant.solution == rf"So ${letter} = \boxed{{75}}$."


def test_an_altered_question_changes_one_number_that_the_solution_uses():
    question = "In 1990, $x_7 + 2^5 = 48$. Find $x_7$."
    altered = alter(question, "48 - 2^5 = 16", "16", 5, random.Random(0))
    assert len({change.question for change in altered}) == 5
    for change in altered:
        assert change.question in {
            question.replace("48", change.new_number),
            question.replace("2^", f"{change.new_number}^"),
        } - {question}


@pytest.mark.parametrize(
    ("question", "gold"),
    [
        ("How many roots has $x^2 = 49$?", "2"),
        ("What is the remainder of $345$ by $100$?", "45"),
        ("Find the quotient of $x^6 - 3$ by $x^5 + 1$.", "2x"),
        ("Find the largest prime less than 100.", "97"),
        (r"Compute $\sin 330^\circ$.", r"-\frac{1}{2}"),
    ],
)
def test_no_question_is_altered_whose_answer_might_stay(question, gold):
    assert alter(question, None, gold, 3, random.Random(0)) == []


def test_garbled_items_never_raise():
    pieces = "0 1 2 3 12 60 .5 1/0 0% 50% 0th x y = = = + - * / ( ) << >> $ \n half of , ٣".split(
        " "
    )
    pieces += ["3*4=12", "12/0=0", "<<2*3=6>>", "x+3=12", "2x/0=6", "x=9", "0*x=0", "0.00000001"]
    rng, varied = random.Random(0), 0
    for _ in range(300):
        question, solution = (" ".join(rng.choices(pieces, k=rng.randrange(1, 20))) for _ in "qs")
        item = Item(question, rng.choice(["12", "6", "9", "0"]), solution)
        varied += bool(vary_item(item, 1, seed=0).variants)
    assert varied
