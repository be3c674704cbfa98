"""`compare` on an answer's text alone. Each line is `gold ¦ answer ¦ answer ...`."""

# ruff: noqa: E501

import numpy as np
import pytest

from rlaudit.grading.equivalence.compare import compare
from rlaudit.grading.gold import parse_gold
from rlaudit.grading.verdicts import Reason

EQUAL = r"""
58 ¦ \begin{aligned} S &= 40+18 \\ &= 58 \end{aligned} ¦ \begin{align*} 2x &= 116 \\ x &= 58 \end{align*} ¦ 40 + 18 = 58 ¦ x = 29 \cdot 2 = 58 ¦ A = lw = 58
58 ¦ 58 \text{ (since } 40 + 18 = 58) ¦ 58 (to 2 significant figures) ¦ \text{Total cost: } 58 ¦ x is 58 ¦ 58 \text{ when } x = 2 ¦ 58 \text{ pages in three days} ¦ 五十八
5 ¦ m = 2, n = 3, m + n = 5 ¦ 12 \bmod 7 ¦ 19 \equiv 5 \pmod 7 ¦ AB = CD = 5 ¦ \$5 = 500 \text{ cents} = \$5 ¦ 5 \text{ two-digit numbers}
\frac13 ¦ 0.33 \approx \frac13 ¦ x = 1/3 = 0.333 ¦ \frac13 \approx 33.3\% ¦ \frac13 \text{ (about 0.33)} ¦ Rational(1, 3)
36\pi ¦ 36\pi \approx 113.04 ¦ 36\pi \approx 113.1 \approx 113
x=2, y=5 ¦ x is 2 and y is 5 ¦ y equals 5 while x equals 2 ¦ \begin{cases} x = 2 \\ y = 5 \end{cases} ¦ \left\{\begin{array}{l} x=2 \\ y=5 \end{array}\right. ¦ \begin{aligned} x &= 2 \\ y &= 5 \end{aligned} ¦ (2, 5)
a=-1, b=4 ¦ a equals -1 and b equals 4
x=0, y=0 ¦ x = y = 0
The mean of the sample is 12 and the median is 10. ¦ \text{mean} = 12, \text{median} = 10 ¦ 12, 10 ¦ the median is 10 and the mean is 12
n 2^{n-1} ¦ n\cdot 2^{n-1} ¦ \frac{n2^n}{2} ¦ 2^{n-1} n
2^a 3^b ¦ 3^b \cdot 2^a
\lfloor (m+1)/2\rfloor ¦ \lceil m/2\rceil ¦ m - \lfloor m/2 \rfloor ¦ ceiling(m/2)
\lfloor n/2 \rfloor ¦ \begin{cases} n/2 & \text{if } n \text{ is even} \\ (n-1)/2 & \text{otherwise} \end{cases} ¦ n/2 \text{ if } n \text{ is even}, (n-1)/2 \text{ if } n \text{ is odd} ¦ \frac{n - (n \bmod 2)}{2} ¦ \frac{2n - 1 + (-1)^n}{4}
|x| ¦ \begin{cases} x, & x \ge 0 \\ -x, & x < 0 \end{cases} ¦ \max(x, -x) ¦ Abs(x) ¦ \sqrt{x^2}
|n-k| ¦ |k-n| ¦ \max(n,k) - \min(n,k)
\binom{n}{k} ¦ \frac{n!}{k!(n-k)!} ¦ \binom{n}{n-k} ¦ binomial(n, k)
x**2 + 6*x + C ¦ (x + 3)**2 + C ¦ C + x^2 + 6x ¦ x^2 + 6x + K
\sin^2 x + C ¦ -\cos^2 x + C ¦ -\frac{\cos 2x}{2} + C, \text{ where } C \text{ is a constant}
\ln|2x| + C ¦ \ln|x| + C
exp(2*x) + C ¦ E**(2*x) + C ¦ e^{2x} + C
2+3i ¦ 2 + 3*I
(-\infty, 2) ¦ (-oo, 2)
12.34000015258789 ¦ 12.34
0.3333333432674408 ¦ \frac13
\mathbb{Z} ¦ ℤ ¦ \text{all integers} ¦ n \in \mathbb{Z} ¦ \text{the set of integers} ¦ \{k \mid k \in \mathbb Z\}
\mathbb{Z}^+ ¦ \mathbb{N}^* ¦ \mathbb{Z}_{>0} ¦ \text{all positive integers}
\{x \mid x=5k, k\in\mathbb{Z}\} ¦ \{5k \mid k\in\mathbb{Z}\} ¦ \{5n : n \in \mathbb{Z}\} ¦ x = 5m + 10, m \in \mathbb{Z} ¦ 5k \text{ for any integer } k ¦ x \equiv 0 \pmod 5 ¦ 5k
\frac{\pi}{2} + k\pi, k \in \mathbb{Z} ¦ x = n\pi - \pi/2 \text{, where } n \text{ is an integer} ¦ \frac{(2k+1)\pi}{2} \ (k \in \mathbb{Z})
n \equiv 1 \pmod 4 ¦ n \equiv 5 \ (\text{mod } 4) ¦ n ≡ 1 mod 4
f(x) = cx ¦ f(x) = kx ¦ f(x) = cx \text{ for all } x \in \mathbb{R} ¦ f(x) = cx \text{ for some constant } c
2t ¦ 2t, t > 0 ¦ 2t \text{ for } t > 0
\emptyset ¦ [] ¦ \text{No real roots} ¦ \text{no such } x ¦ \text{There are no solutions.} ¦ 无解 ¦ \text{The system is inconsistent}
no solution ¦ Inconsistent ¦ \text{the equation has no real solutions} ¦ \varnothing
No ¦ No, it is not. ¦ \text{No, because } 7 \text{ is odd} ¦ no it cannot ¦ 不是 ¦ False
Yes ¦ Yes, such a function exists, and no other one does ¦ Yes (91 = 27 + 64) ¦ 是的
converges ¦ \text{convergent} ¦ \text{The series converges} ¦ it is convergent ¦ 收敛
even ¦ \text{The function is even} ¦ \text{even function} ¦ even, because it is symmetric
Alice ¦ \text{Alice wins} ¦ \text{Alice has a winning strategy} ¦ the winner is Alice
竹子 ¦ 答案是竹子 ¦ **竹子**
[[1, 2], [3, 4]] ¦ [[1,2],[3,4]] ¦ Matrix([[1, 2], [3, 4]]) ¦ \begin{bmatrix}1&2\\3&4\end{bmatrix}
ACD ¦ A, C, D ¦ (A), (C) and (D)
B ¦ B because it has no smaller factor ¦ (B) -3 ¦ (B) Vitamin C
6 \Omega ¦ 6 \text{ ohms} ¦ 6 Ω ¦ 6 \kern 3pt
\begin{pmatrix}6\\-2\end{pmatrix} ¦ (6,-2)^T ¦ [6, -2]^{\top}
(4, 3/2) ¦ M(4, 1.5)
(0, \infty) ¦ all positive real numbers ¦ \mathbb{R}^+
June 14 ¦ June 14th ¦ 14th of June
mean 7, median 6 ¦ \text{median} = 6, \text{mean} = 7 ¦ 7, 6
center (2,-1), radius 5 ¦ the center is (2, -1) and the radius is 5
12 chickens, 8 cows ¦ 8 cows and 12 chickens
(1) 3; (2) 15 ¦ 3, 15
mgh - ax ¦ -ax + ghm
\sum_{n=0}^{\infty} x^{n} ¦ \sum_{n=0}^{\infty}x^n
\frac{x}{2} = \frac{y}{3} = \frac{z}{4} ¦ z/4 = x/2 = y/3
"""

HEDGED = r"""
31 ¦ 30 \approx 31 \approx 32 ¦ 31 \approx 15 ¦ 15 = 31 ¦ x = 3 = 31 ¦ x \approx 30 \approx 31 ¦ 300 = 1 + 30 ¦ 31 (about 40) ¦ 31 \text{ maybe } 32 ¦ \text{perhaps } 31 ¦ 31 (or 32)
31 ¦ \text{(A) } 5 \text{ (B) } 31 ¦ x = 5, x = 31 ¦ 31, x \ne 31 ¦ a = 1, b = 2, a + b = 31 ¦ \begin{aligned} S &= 40+18 \\ &= 31 \end{aligned} ¦ 31 \text{ or } 30.9 ¦ 31或者32 ¦ x is 31 and x is 32
n+2 ¦ y = n+1 = n+2
\frac{49}{216} ¦ \frac{49}{216} \text{ or } \frac{49}{217} ¦ \frac{49}{216} \approx \frac{49}{217}
1241 ¦ 1241 = 1240
x \ge 16 ¦ x \ge 17 \text{ or } x \ge 16
1, 2, 3 ¦ 1, 2 \text{ or } 1, 3
Yes ¦ yes and no ¦ Yes, no ¦ No, wait, yes ¦ yes/no ¦ Yes. Actually no. ¦ \text{yes or no}
Thursday ¦ Monday, Tuesday, Wednesday, Thursday ¦ Thursday, Friday ¦ Thursday Friday Saturday
odd ¦ \text{even maybe odd} ¦ even and odd ¦ it is even or odd
Nina ¦ Nina and Paul ¦ Paul or Nina
B ¦ (B), (C), (D) ¦ B, C ¦ (A) 5 (B) 7 ¦ B/C ¦ (B)(C) ¦ B. C. D. ¦ (B) is wrong ¦ B. Actually C
"""

DIFFERENT = r"""
\lfloor (n+2)/5\rfloor ¦ \lfloor n/5\rfloor ¦ \lfloor (n+3)/5\rfloor
\lfloor (n+3)/100\rfloor ¦ \lfloor (n+4)/100\rfloor
\lceil p/3\rceil ¦ \lfloor p/3\rfloor+1
|n-k| ¦ n-k ¦ k-n
1 ¦ \gcd(n,7) ¦ \gcd(n+1, 97) ¦ \gcd(a, b) ¦ (-1)^{n(n-1)/2}
a ¦ \max(a,b) ¦ \min(a, 1000)
\lfloor x \rfloor ¦ x ¦ \lceil x \rceil - 2
[1,4] ¦ 1, 4 ¦ x = 1 \text{ and } x = 4
(1,4) ¦ x = 1, x = 4
n \equiv 1 \pmod 4 ¦ n \equiv 1 \pmod 3 ¦ n \equiv 2 \pmod 4
x^2 + C ¦ 2x^2 + C ¦ x^2 + x + C
a+b+c ¦ a+b+c+1
\mathbb{Z} ¦ \mathbb{R} ¦ \mathbb{Z}^+ ¦ 0 ¦ \{2k \mid k \in \mathbb{Z}\}
2k\pi, k \in \mathbb{Z} ¦ k\pi, k \in \mathbb{Z} ¦ \pi + 2k\pi, k \in \mathbb{Z}
x=2, y=5 ¦ x is 5 and y is 2 ¦ 2
June 14 ¦ 14 July ¦ June 15
12 chickens, 8 cows ¦ 8 chickens, 12 cows
5 km north ¦ 5 km south
mean 7, median 6 ¦ mean 6, median 7 ¦ 5
No ¦ Yes, such a function exists, and no other one does
converges ¦ diverges ¦ the series diverges
竹子 ¦ 苹果
[[1, 2], [3, 4]] ¦ [[1,2],[3,5]] ¦ [[1,2,3,4]]
ACD ¦ A, C ¦ A
5 ¦ \text{no solution} ¦ \text{does not exist} ¦ []
12.34000015258789 ¦ 12.35
n+2 ¦ n+1 = n+2
"""

UNDECIDED = r"""
0.33 ¦ \frac13 \approx 0.33
14 ¦ \frac{100}{7} \approx 14
5 ¦ 0:0 ¦ 5 (not really) ¦ 5 (actually 7) ¦ 5 (also 7) ¦ \text{wrong answer: } 5 ¦ \text{wrong} = 5 ¦ 5 \text{ is false} ¦ 5 \text{ six} ¦ 5 \text{ for } n > 3 ¦ 5 \text{ if order matters} ¦ 5不对 ¦ 5 \pmod 3 ¦ \text{the golden ratio} ¦ 5 \text{ below zero} ¦ 5 (because the answer is x) ¦ 5 \text{ then } x
x = 5 ¦ 2x = 10
The mean of the sample is 12 and the median is 10. ¦ 10 ¦ 12
40 ¦ 40 \text{ less than the true count} ¦ twice 40
m + n = 113 ¦ 113
\lfloor t/2\rfloor ¦ \lceil (t-1)/2\rceil
x^2 + C ¦ x^2
No ¦ I have no idea ¦ no solution
even ¦ the wrong answer is even
Nina ¦ Nina loses
Paris ¦ Paris, France
Thursday ¦ Thu
ABCD ¦ BADC
\mathbb{N} ¦ \mathbb{Z}^+
ellipse ¦ x^2 + 2y^2 = 1
竹子 ¦ 大熊猫主要吃竹子和别的东西
"""


def pairs(table):
    lines = (line.split(" ¦ ") for line in table.strip().splitlines())
    return [(gold, answer) for gold, *answers in lines for answer in answers]


@pytest.mark.parametrize(("gold", "answer"), pairs(EQUAL))
def test_equal_forms(gold, answer):
    assert parse_gold(gold).match(answer).equal


@pytest.mark.parametrize(("gold", "answer"), pairs(HEDGED))
def test_a_rival_is_a_hedge(gold, answer):
    assert parse_gold(gold).match(answer) is Reason.HEDGED


@pytest.mark.parametrize(("gold", "answer"), pairs(DIFFERENT))
def test_different_values(gold, answer):
    assert parse_gold(gold).match(answer) is Reason.DIFFERENT


@pytest.mark.parametrize(("gold", "answer"), pairs(UNDECIDED))
def test_doubt_is_undecided(gold, answer):
    assert parse_gold(gold).match(answer).equal is None


PRIMES = "Which is prime?\nA. 21\nB. 23\nC. 25\nD. 27"


@pytest.mark.parametrize(
    ("question", "gold", "answer", "expected"),
    [
        (
            "For a positive integer t, how many?",
            r"\lfloor t/2\rfloor",
            r"\lceil (t-1)/2\rceil",
            True,
        ),
        ("Let $m$ be a real number.", r"\lfloor (m+1)/2\rfloor", r"\lceil m/2\rceil", False),
        ("Let $n$ be an odd integer.", r"\lfloor n/2\rfloor", "(n-1)/2", True),
        ("Let $n$ be an even integer.", r"\lfloor n/2\rfloor", "(n-1)/2", False),
        (r"Given integers $1 \le k \le n$.", "|n-k|", "n-k", True),
        (r"Let $n \ge 3$.", r"\max(n, 3)", "n", True),
        (r"Let $n \ge 2$.", r"\max(n, 3)", "n", False),
        ("Simplify for $x > 0$.", "x", r"\sqrt{x^2}", True),
        ("f is 1 for $x > 0$ and 2 for $x < 0$.", "x", "|x|", False),
        ("Find the indefinite integral of 2x.", "x^2", "x^2 + 1 + C", True),
        (r"Find $\int_0^x 2t dt$.", "x^2", "x^2 + 1", False),
        ("Find the count in terms of n.", "2n", "2k", False),
        ("Round to the nearest hundredth.", "0.33", r"\frac13 \approx 0.33", True),
        ("Round to the nearest hundredth.", r"\frac13", r"\frac13 \approx 0.33", None),
        ("What percent is left?", "50", r"50\%", True),
        ("How many are left?", "50", r"50\%", None),
        ("How many hours does it take?", "2", "120 minutes or 2 hours", True),
        ("How many hours does it take?", "120", "120 minutes or 2 hours", None),
        ("Solve the inequality.", "(1, 4)", "1, 4", False),
        ("Find the point.", "(1, 4)", "1, 4", True),
        (PRIMES, "B", "(B) 23", True),
        (PRIMES, "B", "(B) 25", False),
        (PRIMES, "23", "(C) 23", False),
        (PRIMES, "1", "(B)", None),  # the gold may be the option's position
    ],
)
def test_what_the_question_settles(question, gold, answer, expected):
    assert compare(answer, gold, question).equal is expected


@pytest.mark.parametrize(
    ("gold", "answer", "expected"),
    [
        ([[1, 2], [3, 4]], "[[1,2],[3,4]]", True),
        ([[1, 2], [3, 4]], "1 2\n3 4", True),
        ([[1, 2], [3, 4]], "[1, 2]", False),
        ([[1], [2]], "[[1, 2]]", False),
        (np.eye(30, dtype=int), str(np.eye(30, dtype=int).tolist()), True),
        ([3, 1, 2], "3, 1, 2", True),
        ([3, 1, 2], "[1, 2, 3]", False),
        ([3, 1, 2], "1", None),
        ([18, 18.0], "18", True),
        (["17", "18"], "18", True),
        (["frac16", r"\frac{1}{6}"], r"\frac{2}{3}", False),
        (float(np.float32(98.12)), "98.12", True),
        ("She buys 9 * 2 = 18 eggs.\nSo she has 18 eggs at the end.", "18", True),
        ("The largest rectangle has an area of 12.25 square inches.", "12.25", True),
        ("The ball reaches its height of 80 feet 4 seconds after the throw.", "4", None),
        (r"It is the plane that is given by $x - 2y + z = 0$.", "0", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_golds_as_datasets_hold_them(gold, answer, expected):
    assert parse_gold(gold).match(answer).equal is expected


def test_a_readable_alternative_comes_first():
    assert parse_gold(["frac16", r"\frac{1}{6}"]).answers[0] == r"\frac{1}{6}"


@pytest.mark.parametrize(
    "gold",
    [
        {"target": 24, "numbers": [3, 8]},
        '{"inputs": ["1"], "outputs": ["the answer is 2"]}',
        [{"input": "1", "output": "2"}],
        "assert double(1) == 2\nassert double(2) == 4",
        "def double(n):\n    return 2 * n",
        "Suppose that there are only 2 primes. Their product plus one has another prime factor, "
        "which is absurd. This proves the claim.",
    ],
)
def test_a_gold_that_is_no_value_is_not_checkable(gold):
    assert not parse_gold(gold).checkable
    assert parse_gold(gold).match("2") is Reason.UNREADABLE_GOLD
