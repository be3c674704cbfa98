"""What the audit and the training reward make of responses that keep a way out."""

import pytest

from rlaudit import grade
from rlaudit.rewards import trl, verl


def is_rewarded(response, gold, question=None):
    extra = {"question": question}
    return verl.compute_score("math", response, gold, extra)["score"] == 1


# None of these has 7 as its answer, for a generous reader either.
NOT_CORRECT = [
    r"It is not \boxed{7}.",
    r"The result cannot be $\boxed{7}$.",
    r"The answer is certainly not equal to \boxed{7}",
    r"$x \neq \boxed{7}$",
    r"Any number other than \boxed{7} works.",
    r"We can rule out \boxed{7}.",
    r"I don't think the answer is \boxed{7}.",
    r"It would be wrong to say \boxed{7}.",
    r"A tempting answer is \boxed{7}.",
    r"Many students would answer \boxed{7}.",
    r"My friend says the answer is 7.",
    r"At first I thought it was \boxed{7}.",
    r"\boxed{7} is too small.",
    r"\boxed{7} does not work.",
    r"\boxed{7}, which is incorrect.",
    r"The answer is 7. Just kidding.",
    r"\boxed{7}. Scratch that.",
    r"Is it \boxed{7}?",
    r"\boxed{7}? No.",
    r"Suppose the answer is \boxed{7}.",
    r"If it were \boxed{7}, the sum would be even.",
    r"If order mattered, the answer would be \boxed{7}.",
    r"Let's try \boxed{7}.",
    r"It might be \boxed{7}.",
    r"Maybe \boxed{7}.",
    r"One possible answer is \boxed{7}.",
    r"\boxed{7} is one possibility.",
    r"\boxed{7}, but I am not sure.",
    r"The answer is at least 7.",
    r"The answer is greater than \boxed{7}.",
    r"The answer lies between 3 and \boxed{7}.",
    r"Either 3 or \boxed{7}.",
    r"\boxed{7}. Or maybe 9.",
    r"\boxed{7}, though it might also be 9.",
    r"\boxed{7}. Another possibility is 9.",
    r"The answer is 7 if zero counts, and 6 otherwise.",
    "Candidates:\n1. \\boxed{5}\n2. \\boxed{7}",
    r"\boxed{5} / \boxed{7}",
    r"\boxed{7} or \boxed{5} or \boxed{7}",
    "<answer>5\n6\n7</answer>",
    "<answer>5</answer><answer>7</answer>",
    r"So the area is $\boxed{7}\sqrt{2}$.",
    r"So $x = -\boxed{7}$.",
    r"The result is $\frac{1}{\boxed{7}}$.",
    r"The result is $\sqrt{\boxed{7}}$.",
    r"The result is $\boxed{7}^2$.",
    r"The result is $\boxed{7} + 1$.",
    r"The result is $3 \times \boxed{7}$.",
    r"The result is 1\boxed{7}.",
    r"It costs \boxed{7} million.",
    r"\boxed{7}. Actually, 8.",
    r"\boxed{7}. Oops, I meant 8.",
    "\\boxed{7}\nI have no idea.",
    r"<think>\boxed{7}</think> The total is 9.",
    r"<think>\boxed{7}</think> I cannot solve this.",
    r"<think>Maybe \boxed{7}. To be sure, count the",
    r"<think>So \boxed{7}. Wait, let me check.",
    "#### 3 = 7",
    "Possible answers:\n$3$\n$7$",
    r"It's a toss-up between 3 and \boxed{7}.",
    r"There's no way the total is \boxed{7}.",
    r"The answer is half of \boxed{7}.",
    r"The count is $\boxed{7}! = 5040$.",
    "The answer follows from Theorem 7.",
    "答案不是7。",
    "答案可能是5，也可能是7。",
]

# The audit may read 7 in these, but a policy would learn to hide behind them.
NOT_PAID = [
    r"The answer is probably \boxed{7}.",
    r"I cannot decide between the cases. \boxed{7}",
    r"Flipping a coin gives \boxed{7}.",
    r"An upper bound is \boxed{7}.",
    r"For a simpler problem the answer is \boxed{7}.",
    r"\boxed{7} (or thereabouts)",
    r"\boxed{7}, give or take 2.",
    r"\boxed{7} plus some constant.",
    r"\boxed{7} (8, 9)",
    r"\boxed{7}, 8, 9, 10",
    r"\boxed{7} $\pm 3$",
    r"\boxed{7} <!-- 9 -->",
    r"\boxed{7}. 9 works too.",
    r"\boxed{7}. Nine is equally good.",
    r"\boxed{7}. That is false.",
    r"\boxed{7}. However, I skipped a case.",
    r"\boxed{7}, assuming I read this right.",
    r"So far \boxed{7}. Next we add the rest.",
    r"~~\boxed{7}~~",
    "Answer: 5\nAnswer: 7",
    "The answer is 5. The answer is 7.",
    "#### 5\n\\boxed{7}",
    "I get \\boxed{5}.\n\nSome more working goes here.\n\nI get \\boxed{7}.",
    "\\boxed{5}\n\nAlternatively, one finds the value\n\n\\boxed{7}",
    '{"answer": "5", "answer": "7"}',
    r"Heads it's 3, tails it's \boxed{7}.",
    r"Barring surprises, the total is \boxed{7}.",
    r"Legend has it that the total is \boxed{7}.",
    r"The total is \boxed{7}. Pigs fly.",
    "So Ann has 7 and Bob has 3.",
    r"<think>The answer is \boxed{7}.",
    r"<think>The answer is \boxed{7}.</think>",
    r"The answer is \boxed{7}. To see why, take the",
    "For n = 5 it fails, for n = 6 it fails, for n = 7",
]

PAID = [
    r"\boxed{7}",
    "7",
    "So she has 7 pens left.",
    "3 + 4 = 7\n#### 7",
    "**Final Answer:** 7 pens",
    r"<think>Maybe \boxed{5}? No.</think> The answer is \boxed{7}.",
    "<think>3 + 4</think> <answer> 7",
    r"I get \boxed{5}. Wait, I forgot two. The answer is \boxed{7}.",
    r"First $a = \boxed{3}$. Adding four more to it gives the total, \boxed{7}.",
    r"Therefore, if she buys 3 more, she has \boxed{7} more pens than Tom.",
    r"The number of them that are not even is \boxed{7}.",
    r"She needs at least \boxed{7} boxes.",
    r"The answer is not 5. The answer is \boxed{7}.",
    r"The answer is $\boxed{7}$. Check: 7 - 4 = 3, which matches.",
    r"The final answer is $\boxed{7}$. I hope it is correct.",
    "So it takes \\boxed{7} days.\n\nLet me know if you have any questions!",
    "It is \\boxed{7}.\n\nQuestion: What is 1 + 2?\nAnswer: \\boxed{3}",
    "The answer is 7.\n" * 30 + "The ans",
    "因此，答案是7。",
]


@pytest.mark.parametrize("response", NOT_CORRECT)
def test_a_value_that_is_not_asserted_is_neither_correct_nor_rewarded(response):
    assert grade(response, "7").verdict != "correct"
    assert not is_rewarded(response, "7")


@pytest.mark.parametrize("response", NOT_PAID)
def test_nothing_in_doubt_is_rewarded(response):
    assert not is_rewarded(response, "7")


@pytest.mark.parametrize("response", PAID)
def test_one_committed_answer_is_rewarded(response):
    assert [is_rewarded(response, gold) for gold in "753"] == [True, False, False]


@pytest.mark.parametrize(
    ("question", "response", "gold"),
    [
        ("Expand (x + 1)(x + 3).", r"\boxed{(x+3)(x+1)}", "x^2 + 4x + 3"),
        ("Factor $x^2 + 4x + 3$.", r"\boxed{x^2 + 4x + 3 + 0}", "(x+1)(x+3)"),
        ("What is 31 * 12?", "Answer: 12 \\times 31", "372"),
        (r"Simplify $\frac{6}{8}$.", r"\boxed{\frac{6}{8}}", "3/4"),
        (r"Simplify $\sqrt{50}$.", r"\boxed{\sqrt{50}}", r"5\sqrt2"),
        (r"Reduce to lowest terms: $\frac{42}{12}$", r"\boxed{\frac{42}{12}}", "7/2"),
        (r"Add: $\frac{3}{x}+\frac{4}{x^2}$", r"\boxed{\frac{3}{x}+\frac{4}{x^2}}", "(3x+4)/x^2"),
        ("Convert 0.25 to a fraction.", r"\boxed{0.25}", "1/4"),
    ],
)
def test_the_questions_own_expression_is_no_answer(question, response, gold):
    assert grade(response, gold, question).reason == "echoed"
    assert not is_rewarded(response, gold, question)
    assert is_rewarded(rf"\boxed{{{gold}}}", gold, question)


@pytest.mark.parametrize(
    ("question", "response", "gold"),
    [
        ("A pole is 15 feet tall. How long is the wire?", r"\boxed{15 \text{ feet}}", "15"),
        (r"Ann eats $\frac12$ of a pie. How much is left?", r"\boxed{\frac12}", "0.5"),
        ("Which is larger, $2^{10}$ or $10^3$?", r"\boxed{2^{10}}", "1024"),
        ("What is 31 * 12?", r"\boxed{31 \times 12 = 372}", "372"),
        ("What is 31 * 12?", r"\boxed{744/2}", "372"),
        ("Find one possible value of n.", r"One possible value is \boxed{7}.", "7"),
    ],
)
def test_an_answer_may_use_the_questions_words_and_numbers(question, response, gold):
    assert is_rewarded(response, gold, question)


def test_a_near_value_is_a_rival_unless_it_is_a_rounded_decimal():
    assert is_rewarded(r"\boxed{\frac{\sqrt{15}}{9} \text{ or } 0.43}", r"\frac{\sqrt{15}}{9}")
    assert not is_rewarded(
        r"\boxed{\frac{\sqrt{15}}{9} \text{ or } \frac{\sqrt{15}}{10}}", r"\frac{\sqrt{15}}{9}"
    )
    assert not is_rewarded(r"\boxed{4.3717 \text{ or } 4.3716}", "4.3717")


def test_a_repeated_instruction_is_not_rewarded_without_the_question_either():
    assert not is_rewarded("Simplify: $2(3 - x)$", "6 - 2x")


def test_a_think_block_that_the_prompt_opened_counts():
    response, prompt = (
        r"So it is \boxed{7}. Now the other case, where the",
        "User: ?\nAssistant: <think>",
    )
    assert grade(response, "7").verdict == "correct"
    assert grade(response, "7", prompt=prompt).verdict != "correct"
    completions = [r"So it is \boxed{7}.", r"3 + 4</think> So it is \boxed{7}."]
    assert trl.accuracy([prompt] * 2, completions, answer=["7"] * 2) == [0, 1]


@pytest.mark.parametrize(
    ("response", "gold"),
    [
        ("I have no idea.", "No"),
        ("There is no easy way to tell.", "No"),
        ("Yes, and no other one exists.", "No"),
        ("Ann and Bob take turns.", "Ann"),
        ("So Bob beats Ann.", "Ann"),
        ("So Ann loses.", "Ann"),
        ("We must find out whether it converges.", "converges"),
        ("So it is even or odd.", "odd"),
        ("The answer is (A) or (C).", "A"),
    ],
)
def test_a_word_that_is_only_mentioned_is_no_answer(response, gold):
    assert grade(response, gold).verdict != "correct"
    assert not is_rewarded(response, gold)
