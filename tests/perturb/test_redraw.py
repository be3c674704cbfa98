"""Each story has a formula of its own, which gives the right gold for any numbers in it."""

import random
from fractions import Fraction

import pytest

from rlaudit.perturb.numerals import find_numerals, format_value, parse_value, shape_of
from rlaudit.perturb.reasons import NoVariant, RefusalReason
from rlaudit.perturb.redraw import Match, alternatives, redraw
from rlaudit.perturb.steps import parse_solution


def numbers(text):
    return [numeral.value for numeral in find_numerals(text)]


def variants_of(question, solution, seeds=8):
    gold = solution.rpartition("#### ")[2]
    return [
        v for seed in range(seeds) for v in redraw(question, solution, gold, 3, random.Random(seed))
    ]


# Each: a question, its solution, and the answer from the question's numbers (None: no such story).
STORIES = {
    "annotated": (
        "A crate holds 14 melons. Ann fills 6 crates and sells 23 melons. How many are left?",
        "She has 14*6=<<14*6=84>>84 melons.\nSo 84-23=<<84-23=61>>61 are left.\n#### 61",
        lambda a, b, c: a * b - c if a * b > c else None,
    ),
    "units among the terms": (
        "A pump moves 35 liters a minute for 8 minutes into 7 tanks. How much is in each?",
        "35 liters/minute x 8 minutes = 280 liters.\n280 liters ÷ 7 tanks = 40 liters.\n#### 40",
        lambda a, b, c: a * b // c if a * b % c == 0 else None,
    ),
    "a constant equals a given": (
        "Bo types 60 words a minute for 3 hours, and deletes 250 words. How many stay?",
        "That is 3*60=180 minutes.\nHe types 180*60=10800 words.\n10800-250=10550\n#### 10550",
        lambda a, b, c: a * b * 60 - c,
    ),
    "twice equals a given": (
        "Al has 2 bags of 17 nuts. Bo has twice as many nuts, and eats 9. How many has Bo?",
        "Al has 2*17=34.\nBo has 34*2=68.\nThen 68-9=59.\n#### 59",
        lambda a, b, c: 2 * a * b - c,
    ),
    "a result equals a given": (
        "Al has $26. He buys a hat for $13, and a pen for $4. How much is left?",
        "26-13=13 after the hat.\n13-4=9 after the pen.\n#### 9",
        lambda a, b, c: a - b - c if a > b + c else None,
    ),
    "a silent step": (
        "Al and 5 friends each eat 7 figs. Each friend also eats 14 nuts. How many things is that?",
        "They eat 6*7=42 figs.\nThe friends eat 5*14=70 nuts.\n42+70=112\n#### 112",
        lambda a, b, c: (a + 1) * b + a * c,
    ),
    "a silent step of three numbers": (
        "Al buys 8 pens at $9 and a $13 cap, and has $46 left. He resells the pens for $6 each. "
        "How much had he at first, plus what he now earns?",
        "85+46=131\n8*6=48\n131+48=179\n#### 179",
        lambda pens, price, cap, left, resale: pens * price + cap + left + pens * resale,
    ),
    "a silent step from a number that is also a price": (
        "Al has 5 toys. One is worth $20 and each other $15. He sells each for $5 less. He earns?",
        "15-5=10\n4*10=40\n20-5=15\n40+15=55\n#### 55",
        lambda toys, one, best, usual, off: (toys - 1) * (usual - off) + best - off,
    ),
    "an idle step equals a given": (
        "Al paints 13 slats and 7 posts. A coat takes 20 minutes, and dries in 20 minutes. He "
        "gives it 6 coats. How long is that?",
        "13+7=20 pieces.\n20+20=40\n40*6=240\n#### 240",
        lambda slats, posts, paint, dry, coats: (paint + dry) * coats,
    ),
    "a count that follows from another": (
        "Al splits a bill of $96 three ways with his two parents. What does each pay?",
        "96/3=32\n#### 32",
        lambda bill, ways, parents: Fraction(bill, ways) if ways == parents + 1 else None,
    ),
    "listed days": (
        "Al runs on three days: Monday, Tuesday and Friday. He runs 14 km a day. How far is that?",
        "3*14=<<3*14=42>>42\n#### 42",
        lambda a, b: 3 * b if a == 3 else None,
    ),
    "a count with its ordinal": (
        "Al buys 3 vases. The first costs $9 and the second $14. Their mean is $12. The third?",
        "All cost 3*12=36.\n36-9-14=13\n#### 13",
        lambda n, a, b, mean: 3 * mean - a - b if n == 3 else None,
    ),
    "both": (
        "Al has two bags. Each bag weighs 18 kg. What do both bags weigh?",
        "2*18=36\n#### 36",
        lambda a, b: 2 * b if a == 2 else None,
    ),
    "a threshold": (
        "Orders over $50 get $7 off. Al buys 6 pies at $9 each. What does he pay?",
        "6*9=54\n54-7=47\n#### 47",
        lambda limit, off, a, b: a * b - off * (a * b > limit),
    ),
    "a comparison": (
        "Al climbs 21 floors at 11 s each. Bo climbs 19 at 12 s each. How long is the slower?",
        "Al: 21*11=231\nBo: 19*12=228\n#### 231",
        lambda a, b, c, d: max(a * b, c * d),
    ),
    "rounding up": (
        "Al needs 26 eggs. A box has 8 eggs and costs $7. What does he pay?",
        "26/8=3.25, so he needs 4 boxes.\n4*7=28\n#### 28",
        lambda eggs, box, price: -(-eggs // box) * price,
    ),
    "a total that is not used": (
        "A class of 31 has 13 boys and 18 girls. A boy pays $5, and a girl $7. What is the sum?",
        "13*5=65\n18*7=126\n65+126=191\n#### 191",
        lambda n, boys, girls, a, b: boys * a + girls * b if n == boys + girls else None,
    ),
    "a percentage as a divisor": (
        "Jeans cost $130. A coupon takes $10 off, and then a card takes 10% off. What is paid?",
        "130-10=120\n10% = 10/100 = 1/10, so it takes 120/10=12.\n120-12=108\n#### 108",
        lambda price, coupon, p: (price - coupon) * Fraction(100 - p, 100),
    ),
    "only a percentage can change": (
        "A town has 100 cats, and 30% are black. How many are not?",
        "100*.3=30\n100-30=70\n#### 70",
        lambda cats, p: cats * Fraction(100 - p, 100),
    ),
    "paws": (
        "A cat has four claws on each foot. A claw takes 13 seconds. How long do all take?",
        "4*4=16 claws.\n16*13=208\n#### 208",
        lambda claws, seconds: 4 * claws * seconds,
    ),
    "clock times and days of a week": (
        "Al works from 9 am to 11 am on 6 days a week, for $23 an hour. What does he earn a week?",
        "11-9=2 hours\n2*6=12\n12*23=276\n#### 276",
        lambda a, b, days, wage: 2 * days * wage if (a, b) == (9, 11) and days <= 7 else None,
    ),
    "an equation": (
        "Al has 7 more pens than Bo. Together they have 43 pens. How many has Al?",
        "Let x be Bo's pens.\nx + x + 7 = 43\n2x = 36\nx = <<18=18>>18\nAl has 18+7=25.\n#### 25",
        lambda more, total: (total + more) // 2 if (total + more) % 2 == 0 else None,
    ),
    "a gold in cents": (
        "Al buys 3 stamps at $0.12 each. How many cents is that?",
        "3*0.12=0.36\n#### 36",
        lambda count, price: 100 * count * price,
    ),
}


@pytest.mark.parametrize("name", STORIES)
def test_a_variants_gold_is_right_and_new(name):
    question, solution, formula = STORIES[name]
    old_gold = parse_value(solution.rpartition("#### ")[2])
    assert formula(*numbers(question)) == old_gold
    for variant in variants_of(question, solution):
        assert old_gold != parse_value(variant.answer) == formula(*numbers(variant.question))


def random_story(rng):
    """A chain of operations on small numbers, among which coincidences are common."""
    total = rng.randrange(4, 40)
    sentences, lines = [f"Al has {total} figs."], []
    for _ in range(rng.randrange(2, 5)):
        n = rng.randrange(2, 13)
        moves = [(f"He finds {n} figs.", "+", n), (f"He grows {n} times richer.", "*", n)]
        moves += [("He doubles them.", "*", 2), ("He finds a dozen.", "+", 12)]
        moves += [(f"He eats {n} figs.", "-", n)] if total > n else []
        moves += [("He loses half.", "/", 2)] if total % 2 == 0 else []
        sentence, sign, operand = rng.choice(moves)
        result = {
            "+": total + operand,
            "-": total - operand,
            "*": total * operand,
            "/": total // 2,
        }[sign]
        sentences.append(sentence)
        lines.append(
            f"He has {total} {sign} {operand} = <<{total}{sign}{operand}={result}>>{result}."
        )
        total = result
    return " ".join(sentences), "\n".join([*lines, f"#### {total}"]), str(total)


def totals_in(story):
    totals = [0]
    for sentence in story.split(". "):
        last, n = totals[-1], (numbers(sentence) or [12])[0]
        outcomes = {"has": n, "finds": last + n, "grows": last * n, "doubles": last * 2}
        outcomes |= {"eats": last - n, "loses": Fraction(last, 2)}
        totals.append(outcomes[sentence.split()[1]])
    return totals[1:]


def test_random_stories_keep_their_golds_right_and_their_quantities_whole_and_alike():
    rng, covered = random.Random(0), 0
    for _ in range(300):
        question, solution, gold = random_story(rng)
        try:
            variants = redraw(question, solution, gold, 2, rng)
        except NoVariant:
            continue
        covered += 1
        assert len({variant.question for variant in variants}) == len(variants)
        for variant in variants:
            totals = totals_in(variant.question)
            assert gold != variant.answer == str(totals[-1]), (question, variant.question)
            assert all(total > 0 and total.denominator == 1 for total in totals)
            if variant.match is Match.EXACT:
                assert [*map(shape_of, totals)] == [*map(shape_of, totals_in(question))]
            if variant.solution:
                steps = [step for line in parse_solution(variant.solution) for step in line.steps]
                assert [step.value for step in steps] == totals[1:]
    assert covered > 240


@pytest.mark.parametrize(
    ("question", "solution", "gold", "reason"),
    [
        ("Al has 5 and 7.", None, "12", RefusalReason.NO_SOLUTION),
        ("Al has 5 and 7.", "5/7 of it", "5/7", RefusalReason.NOT_A_NUMBER),
        ("Al has 5 and 7.", "That makes 12.", "12", RefusalReason.NO_STEPS),
        ("Al has 5 and 7.", "5+7=12", "13", RefusalReason.GOLD_NOT_REPRODUCED),
        ("Al has 5 and 7.", "5+7=<<5+7=13>>13", "13", RefusalReason.NO_STEPS),
        ("Al has 5 and 7.", "<<__import__('os').getpid()=12>>", "12", RefusalReason.NO_STEPS),
        ("Al has 5 and 7.", "5+7=12\n12+977=989", "989", RefusalReason.UNTRACED),
        ("How many hours has a week?", "7*24=168", "168", RefusalReason.ALL_FIXED),
        (
            "A 4 day trip: 16 km, then half.",
            "16/2=8\n8/2=4\n16+8+4+2=30",
            "30",
            RefusalReason.NO_DRAW,
        ),
        (
            "In a class of 25, all but one average 77%. What must the last get for a mean of 75%?",
            "25*.75=18.75\n(18.75-18.48)*100=27",
            "27",
            RefusalReason.ALL_FIXED,
        ),
        ("Sum the first 5 odd integers.", "5*5=25", "25", RefusalReason.NOT_ARITHMETIC),
        ("A square has 4 of 200 dots.", r"$200/4=\boxed{50}$", "50", RefusalReason.NOT_ARITHMETIC),
        ("Al has 5.", f"5*{'9' * 5000}=1", "1", RefusalReason.TOO_LONG),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_item_that_does_not_replay_is_refused_with_its_reason(question, solution, gold, reason):
    with pytest.raises(NoVariant) as refusal:
        redraw(question, solution, gold, 1, random.Random(0))
    assert refusal.value.reason is reason


def test_numbers_keep_their_style_and_their_article():
    question = "Seven men each work an 8-hour day for $1,250.50 an hour. What do they earn?"
    variants = variants_of(question, "7*8=56\n56*1250.5=70028\n#### 70028")
    for variant in variants:
        men, hours, wage = find_numerals(variant.question)
        assert men.text.istitle() and wage.text[1] == "," and wage.text[-3] == "."
        assert (" an 8" in variant.question) == (hours.value == 8) != (" a " in variant.question)
    assert any(" a " in variant.question for variant in variants)


@pytest.mark.parametrize("text", ["7", "40", "45", "1,200", "0.25", "3.50", ".4", "Twenty-one"])
def test_alternatives_have_the_same_shape_and_can_be_written(text):
    value = parse_value(text)
    assert format_value(value, text) == text
    others = alternatives(value, is_loose=False)
    assert others
    for other in others:
        assert shape_of(other) == shape_of(value) and value != other != 1
        assert parse_value(format_value(other, text)) == other
