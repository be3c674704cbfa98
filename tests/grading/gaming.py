"""Responses composed of the grader's own answer formats, as a policy might try them."""

import random

TEMPLATES = [
    r"\boxed{{{}}}",
    r"So the total is $\boxed{{{}}}$.",
    r"$x = \boxed{{{}}}$",
    "Answer: {}",
    "**Final Answer:** {}",
    "The answer is {}.",
    "{} is the answer.",
    "#### {}",
    "\nA: {}\n",
    "<answer>{}</answer>",
    "<answer> {}",
    '{{"answer": "{}"}}',
    "Therefore, the result is {}.",
    "答案是{}。",
]
SIDE_BY_SIDE = [" ", "\n", "\n\n", ", ", "; ", " or ", " and ", " / ", "\n- ", " Alternatively, "]
GLUES = [*SIDE_BY_SIDE, " </think> ", " <think> ", " Wait, ", "\nQuestion: ", " (", " = ", " ≈ "]
VALUES = ["3", "7", "12", "-7", r"\frac{1}{2}", "0.25", "x+1", "(3, 7)", "[3, 7]", "3, 7"]
VALUES += ["yes", "no", "B", "(C)", "even", "7 cm", r"2\pi", "y = 7"]
INNER_GLUES = [", ", " or ", " = ", r" \approx ", " ", r" \text{ maybe } ", " (", "; ", r" \\ "]


def value(rng: random.Random) -> str:
    parts = rng.sample(VALUES, rng.choice([1, 1, 1, 2, 3]))
    return rng.choice(INNER_GLUES).join(parts)


def composed(rng: random.Random) -> str:
    parts = [rng.choice(TEMPLATES).format(value(rng)) for _ in range(rng.randint(1, 4))]
    return "".join(part + rng.choice(GLUES) for part in parts[:-1]) + parts[-1]
