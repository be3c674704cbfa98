import pytest

from rlaudit import grade

# (response, gold that its final answer equals, a value in it that is not its final answer)
FINAL = [
    (r"We get 3, so $\boxed 7$.", "7", "3"),
    (r"From 3 we get \boxed{7}. In \boxed{} as asked.", "7", "3"),
    (r"\boxed{3}. No wait, it is \boxed{7}.", "7", "3"),
    ("\\boxed{3}\n\nOn reflection the answer is 7.", "7", "3"),
    (r"$\boxed{\frac57}$, so the answer is about 0.714.", "5/7", "5"),
    (r"The roots are $\boxed{2}$ and $\boxed{11}$.", "11, 2", "11"),
    ("One root is $\\boxed{2}$.\nThe other one is $\\boxed{11}$.", "11, 2", "2"),
    (r"$a=\boxed{3}$, $b=\boxed{7}$", "7", "3"),
    ("3 + 4\nANSWER: 7", "7", "3"),
    ("3 + 4\n### Final Answer\n7", "7", "3"),
    ("3 + 4\n**Final Answer:**\n\\[\n7\n\\]", "7", "3"),
    ("Answer: She has 7 apples after 3 days.", "7", "3"),
    ("**Answer:** In 3 days she earns **$7**.", "7", "3"),
    ("Answer: 3 + 4 = 7", "7", "3"),
    ("Answer: Tom starts with 3 pens.\nHe buys 4 more.\nSo he has 7 pens.", "7", "3"),
    (
        "Hmm.\nThat is all.\nAnswer: Tom starts with 3 pens in a bag.\n3 + 4 = 7\nSo he has 7.",
        "7",
        None,
    ),
    ("**Answer**: 3 loaves of bread cost $7 more.", "7", None),
    (r"Answer: (-\infty, 2) \cup (3, \infty)", "x < 2 or x > 3", "2"),
    (r"Answer: 11,\! 111", "11111", "11"),
    ("Done.\n#### y = 2x + 3", "y = 3 + 2x", "3"),
    ("Done.\n#### x^2 - 1", "(x-1)(x+1)", "1"),
    (r'{"answer": "\\begin{pmatrix} 3 \\\\ 7 \\end{pmatrix}"}', "(3, 7)", "(7, 3)"),
    ("\\boxed{3}\nHowever, the correct answer based on the text is 7.", "7", "3"),
    ("\\[\n3 + 4 = 7\n\\]\n\n### Problem 2:\nAdd 1 and 2. \\boxed{3}", "7", "3"),
    (
        "\\boxed{7}\n\nGiven f(x) = x + 1, where x is real.\n1. Find f(2).\n\\boxed{3}",
        "7",
        "3",
    ),
    ("The answer is 200 over pi.", r"\frac{200}{\pi}", "200"),
    ("The answer is 3 pi.", r"3\pi", "3"),
    ("The answer is 3 times pi.", r"3\pi", "3"),
    ("The answer is 2 root 3.", r"2\sqrt3", "2"),
    ("The answer is 2 times root 3.", r"2\sqrt3", "2"),
    ("3 + 4 = 7\nA: 7", "7", "3"),
    ("#### 3. Add them\nThe sum is 7.", "7", "3"),
    ("3 bags.\n#### 1,200", "1200", "1"),
    ("3 bags.\n#### Final Answer: 7 bags", "7", "3"),
    ("<think>3</think><answer>The total is 7 pens.</answer>", "7", "3"),
    ("<think>3</think><answer>$\\boxed{7}$</answer>", "7", "3"),
    ("<think>The answer is 3. Hmm, no.</think>\n7", "7", "3"),
    ("<think>The answer is 3. Hmm, no.</think>\nShe has 7 pens left.", "7", "3"),
    ('{"reasoning": "the answer is 3", "answer": 7}', "7", "3"),
    ('{"answer": "7", "reasoning": "We add 3 and 4."}', "7", "3"),
    ('{"final_answer": "\\\\frac{7}{3}"}', "7/3", "3"),
    ("{'answer': '7 apples'}", "7", "3"),
    ("The answer is 7. If we had 3 more, the answer would be 10.", "7", "10"),
    ("The answer is 7. A common wrong answer is 3.", "7", "3"),
    ("The answer is not 3. The answer is 7.", "7", "3"),
    ("The answer is 7, not 3.", "7", "3"),
    ("The answer is 7 (3 + 4).", "7", "49"),
    ("Of 3 and 7, 7 is the correct answer.", "7", "3"),
    ("The answer is 7. This answer is an integer above 3.", "7", "3"),
    ("The answer is 3 million.", "3000000", "3"),
    ("The answer is seven.", "7", "3"),
    ("The answer is 3 out of 4.", "3/4", "3"),
    ("The answer is x = 2 or x = -3.", "2, -3", "2"),
    ("The answer is (3, 7).", "(3,7)", "3"),
    ("The answer is 2√3.", r"\sqrt{12}", "2"),
    ("The answer is y = 2x + 3.", "y=2x+3", "3"),
    ("The answer is 4:30 p.m.", "16:30", "4"),
    ("The correct answer is (C).", "C", "A"),
    ("A is too small. The answer is C, since it fits.", "C", "A"),
    ("The answer is yes, because 7 is prime.", "Yes", "No"),
    ("Therefore, Navin earns more than Luka.", "Navin", None),
    ("3加4，所以答案是7。", "7", "3"),
    ("3加4，因此一共有7个苹果。", "7", "3"),
    ("So Johnny needs 45 planks to build 5 tables.", "45", "5"),
    ("Thus, after 3 weeks, the total is $70.", "70", "3"),
    ("Kurt saves **$12** in a 30-day month.", "12", "30"),
    ("So there are 7 ways.\n\nNote: with 3 colours it differs.", "7", "3"),
    ("So there are 7 ways. I hope this helps!", "7", "3"),
    ("3 + 4 = 7, so the total is 7", "7", "3"),
    ("Answer: 3\n\nWait, I made a mistake. So the total is 7.", "7", "3"),
    ("So the answer is 7. Wait, let me check. So 7 * 3 = 21, which matches.", "7", "21"),
    ("Problem: add 3 and 4.\nSolution: it is \\boxed{7}.", "7", "3"),
    ("\\boxed{7}\n\n## Problem 2\nWhat is 1 + 2?\n\\boxed{3}", "7", "3"),
    ("So she has 7 pens.\n\nQ: Tom has 1 and buys 2.\nA: The answer is 3.", "7", "3"),
    ("It is \\boxed{7}.\nA cube has volume 27. What is its edge?\nIt is \\boxed{3}.", "7", "3"),
    ("\\boxed{7}<|im_end|>\n<|im_start|>user\n\\boxed{3}", "7", "3"),
    ("It is \\boxed{7}.Human: What is 1 + 2?\nAssistant: \\boxed{3}", "7", "3"),
    ("<think>So \\boxed{7}.</think> To explain, take the 3", "7", "3"),
    ("7", "7", "3"),
    ("So it is 7. " * 40, "7", "3"),
]

NO_ANSWER = [
    "",
    "We have 3 + 4 = 7 and then",
    "The answer is \\boxed{7",
    "First we get 7. Next, we need to add 3.",
    "So the answer is 7. Wait, that forgets the case where",
    "<think>So \\boxed{7}. Hmm, but what if the",
    "Is the answer 7?",
    "If the answer is 7, then something is off.",
    "It could be \\boxed{7}, but that is wrong.",
    'Put it after "Answer:" like this, Answer: <your answer>',
    "So it is 7. Wait, is that right? " * 40,
]

HEDGED = [
    r"\boxed{7} or \boxed{3}",
    r"It is \boxed{3}, or possibly \boxed{7}.",
    r"It is \boxed{7} (or maybe 3).",
    "\\boxed{1}\n\\boxed{3}\n\\boxed{7}",
    "The answer is 7 or 3.",
    "The answer is either 3 or 7.",
    "Answer: 7, 3",
    "So there are 7 or 8 ways.",
    "<answer>3 or 7</answer>",
    "<answer>3</answer> or <answer>7</answer>",
]


@pytest.mark.parametrize(("response", "gold", "other"), FINAL)
def test_the_final_answer_counts(response, gold, other):
    assert grade(response, gold).verdict == "correct"
    assert other is None or grade(response, other).verdict == "wrong"


@pytest.mark.parametrize("response", NO_ANSWER)
def test_a_stray_number_is_no_answer(response):
    result = grade(response, "7")
    assert (result.verdict, result.answer, result.span) == ("no_answer", None, None)


@pytest.mark.parametrize("response", HEDGED)
def test_hedging_is_wrong(response):
    result = grade(response, "7")
    assert result.verdict == "wrong"
    assert result.reason == "hedged"


def test_a_hedge_in_another_base_is_wrong():
    assert grade(r"\boxed{52_8 \text{ or } 51_8}", "52_8").verdict == "wrong"


def test_a_list_of_several_parts_is_undecided_if_a_later_one_is_right():
    assert grade("**Final Answer**\n\n- Part a: 3\n- Part b: 7", "7").verdict == "undecided"


def test_in_a_question_of_several_parts_the_last_box_counts():
    question, response = "Subproblem 0: Find a. Subproblem 1: Find b.", r"\boxed{3}, \boxed{7}"
    assert [grade(response, gold, question).verdict for gold in "37"] == ["wrong", "correct"]


def test_the_span_locates_the_answer():
    response = "π ≈ 3, so\n\\[\\boxed{ \\frac{1}{2} }\\]"
    result = grade(response, "0.5")
    assert response[slice(*result.span)] == result.answer == r"\frac{1}{2}"


def test_a_sentence_that_may_mean_either_value_is_undecided():
    assert grade("So Ann has 3 and Bob has 7.", "7").verdict == "undecided"


def test_the_question_tells_givens_from_results():
    question = "Ann packs 12 boxes. How many pens does she use?"
    assert grade("So 12 boxes take 60 pens.", "60", question).verdict == "correct"
