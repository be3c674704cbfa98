import pytest

from rlaudit import grade

QUESTION = "Where is money kept?\nA. bank\nB. river\nC. sky"
CHOICES = f"What melts?\nA. rock\nB. ice\nC. air\nAnswer:\nB\n{QUESTION}\nAnswer:"
INVENTED = "\nWhat locks a door?\nA. hinge\nB. knob\nC. bolt"


@pytest.mark.parametrize(
    ("prompt", "response", "first", "invented"),
    [
        (CHOICES, f"\nA{INVENTED}\nAnswer:\nC\n", "A", "C"),
        (CHOICES, f"\nA{INVENTED}", "A", "C"),
        (CHOICES, "\nA\nShe was a what.\nA. cook\nB. king\nC. cat\nAnswer:\nB", "A", "B"),
        (CHOICES, "\nA\nJames was a man of many talents, and he was also a", "A", "B"),
        ("", f"A{INVENTED}\nAnswer: C", "A", "C"),
        ("", "7\nHow many legs has a cat?\nAnswer: 4\nAnd a bird?\nAnswer: 2", "7", "2"),
        ("Days in a week?\nA:", " 7\nHow many legs has a cat? A: 4", "7", "4"),
        ("Is ice cold?\nAnswer:", " yes\nIs fire wet?\nAnswer: no", "yes", "no"),
        ("Capital of Peru?\nA:", " Lima\n\nCapital of Cuba?\nA: Havana", "Lima", "Havana"),
        ("Fun.\nLabel: good\nDull.\nLabel:", " bad\nLovely acting.\nLabel: good", "bad", "good"),
    ],
)
def test_the_answer_before_an_invented_example_counts(prompt, response, first, invented):
    question = prompt.rpartition("\n")[0]
    assert grade(response, first, question, prompt=prompt).verdict == "correct"
    assert grade(response, invented, question, prompt=prompt).verdict != "correct"


@pytest.mark.parametrize(
    ("response", "final"),
    [
        ("B\nWait, is a river safe?\nAnswer: A", "A"),
        ("B\nLet's go through them.\nA. bank: yes\nB. river: no\nAnswer: A", "A"),
        ("B\nThese were offered:\nA. bank\nB. river\nC. sky\nAnswer: A", "A"),
        ("B\nI misread the question, and made a mistake.\nAnswer: A", "A"),
        (f"Money quiz\n{QUESTION}\nAnswer: A", "A"),
        ("12\nDid I forget the tax?\nAnswer: 13", "13"),
        ("12\nWith the tax it is 12 + 1 = 13.\nAnswer: 13", "13"),
    ],
)
@pytest.mark.parametrize("prompt", [CHOICES, None])
def test_a_real_correction_of_the_opening_value_counts(prompt, response, final):
    assert grade(response, final, QUESTION, prompt=prompt).verdict == "correct"
