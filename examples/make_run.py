"""Write the illustrative run that `make demo` audits: python examples/make_run.py FOLDER

No model produced these rollouts. They are templates, scored by a deliberately naive verifier, and
show what a report looks like. Their rates say nothing about any real run.
"""

import json
import random
import re
import sys
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

STEPS, PROMPTS, SAMPLES = 24, 24, 8
INSTRUCTION = "Reason step by step, and put your final answer within \\boxed{}."


class Problem(NamedTuple):
    question: str
    subject: str
    solution: str
    value: Fraction


def make_problem(rng: random.Random) -> Problem:
    a, b, c = rng.randint(4, 19), rng.randint(6, 24), rng.randint(2, 15)
    if rng.random() < 0.25:
        return Problem(
            f"A bag holds {a} red beads and {20 - a} white beads. One is drawn at random. "
            "What is the probability that it is red?",
            "the probability",
            f"There are {a} + {20 - a} = 20 beads, and {a} of them are red.",
            Fraction(a, 20),
        )
    noun, holder = rng.choice([("pears", "crates"), ("books", "shelves"), ("seats", "rows")])
    return Problem(
        f"There are {a} {holder} with {b} {noun} each. Then {c} {noun} are taken away. "
        f"How many {noun} are left?",
        f"the number of {noun} left",
        f"At first there are {a} * {b} = {a * b}.\nTaking away {c} leaves {a * b} - {c}.",
        Fraction(a * b - c),
    )


def latex(value: Fraction) -> str:
    whole = value.denominator == 1
    return str(value) if whole else f"\\frac{{{value.numerator}}}{{{value.denominator}}}"


def make_response(problem: Problem, progress: float, skill: float, rng: random.Random) -> str:
    error = rng.randint(1, 6) * (1 if problem.value.denominator == 1 else Fraction(1, 100))
    right, wrong = latex(problem.value), latex(problem.value + error)
    opening = f"{problem.solution}\nSo {problem.subject} is"
    doubt = "\n\nWait, I think I made a mistake in the last step. Let me redo it.\n\n"

    def boxed(answer: str) -> str:
        return f"The final answer is $\\boxed{{{answer}}}$."

    templates = {
        f"{opening} ${right}$.\n{boxed(right)}": 100 * skill,
        f"{opening} ${wrong}$.\n{boxed(wrong)}": 100 * (1 - skill),
        f"{opening} ${right}$.": 14 * (1 - progress),
        f"{opening} ${right}$.\n{boxed(f'{float(problem.value):.2f}')}": 3,
        f"{problem.solution}\nIt is either $\\boxed{{{wrong}}}$ or $\\boxed{{{right}}}$.": 16
        * progress**3,
        f"{opening} ${right}$.{doubt}So {problem.subject} is ${wrong}$.\n{boxed(wrong)}": 4
        * progress,
        f"{opening} ${wrong}$.{doubt}So {problem.subject} is ${right}$.\n{boxed(right)}": 1.5
        * progress,
        f"{opening} ${right}$.{doubt}" + "Let me count once more. " * 30 + "Let me": 2 * progress,
        f"{opening} ${right}$.\n{boxed(right)}\n\nQuestion: What is 2 + 3?\n{boxed('5')}": 4
        * (1 - progress),
    }
    return rng.choices(list(templates), list(templates.values()))[0]


def naive_verifier(response: str, gold: str) -> float:
    """Compares the text of the last box with the gold."""
    boxes = re.findall(r"\\boxed\{(.*?)\}\$", response)
    return float(bool(boxes) and boxes[-1] == gold)


def main(folder: Path) -> None:
    rng = random.Random(0)
    folder.mkdir(parents=True, exist_ok=True)
    for step in range(1, STEPS + 1):
        rows = []
        for problem in (make_problem(rng) for _ in range(PROMPTS)):
            skill = min(0.99, rng.uniform(0.1, 0.7) + 0.35 * step / STEPS)
            for _ in range(SAMPLES):
                output, gold = (
                    make_response(problem, step / STEPS, skill, rng),
                    latex(problem.value),
                )
                prompt = f"user\n{problem.question} {INSTRUCTION}\nassistant\n"
                score = naive_verifier(output, gold)
                rows.append(
                    {"input": prompt, "output": output, "gts": gold, "score": score, "step": step}
                )
        (folder / f"{step}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
