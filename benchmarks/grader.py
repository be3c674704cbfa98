"""Errors and speed of rlaudit.grade beside Math-Verify."""

import gc
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from inputs import KINDS, arguments, rows
from peer import math_verify

import rlaudit
from rlaudit.rewards import verl

Case = dict[str, Any]
Pairs = list[tuple[str, str]]
Grader = Callable[[str, str], bool]


def ours(response: str, gold: str) -> bool:
    return rlaudit.grade(response, gold).verdict == "correct"


GRADERS: dict[str, Grader] = {"rlaudit": ours, "Math-Verify": math_verify}


def empty_caches() -> None:
    for item in gc.get_objects():
        if type(item).__name__ == "_lru_cache_wrapper":
            item.cache_clear()


def seconds_each(grader: Grader, pairs: Pairs) -> float:
    grader("So \\boxed{\\sqrt{2}}", "1")  # imports are not timed
    empty_caches()
    start = time.process_time()
    for response, gold in pairs:
        grader(response, gold)
    return (time.process_time() - start) / len(pairs)


def grade_case(case: Case) -> rlaudit.Grade:
    context = {name: case.get(name) for name in ("prompt", "truncated")}
    return rlaudit.grade(case["response"], case["gold"], case.get("question"), **context)


def is_rewarded(case: Case) -> bool:
    info = {"question": case.get("question")}
    return verl.compute_score("", case["response"], case["gold"], info)["score"] == 1


def errors(files: list[Path]) -> None:
    """A case with no `correct` is a reference solution, and so is right."""
    judges: dict[str, Callable[[Case], bool]] = {
        "rlaudit": lambda case: grade_case(case).verdict == "correct",
        "rlaudit's reward": is_rewarded,
        "Math-Verify": lambda case: math_verify(case["response"], str(case["gold"])),
    }
    print("| Cases | Grader | False accepts | False rejects |\n|---|---|---|---|")
    for file in files:
        cases = rows(file)
        labels = [case.get("correct", True) for case in cases]
        for title, accepts in judges.items():
            missed = [label for c, label in zip(cases, labels, strict=True) if accepts(c) != label]
            counts = f"{missed.count(False)} | {sum(missed)}"
            print(f"| {file.name} ({len(cases)}, {sum(labels)} right) | {title} | {counts} |")
        right = Counter(grade_case(c).verdict.value for c in cases if c.get("correct", True))
        print(f"| | rlaudit's verdicts on the right ones | {dict(right.most_common())} | |")


def pairs_in(file: Path) -> Pairs:
    return [(case["response"], str(case["gold"])) for case in rows(file)]


def real_responses(shared: Path) -> dict[str, Pairs]:
    sets = {kind: [(r.text, r.gold) for r in load(shared)] for kind, load in KINDS.items()}
    sets["long, boxed and short"] = sets["long"] + sets["boxed"] + sets["short"]
    return sets | {"labelled": pairs_in(shared / "cases/answers_real.jsonl.gz")}


def speed(sets: dict[str, Pairs]) -> None:
    print("\n| Responses | Characters | rlaudit | Math-Verify | Ratio | Undecided |")
    print("|---|---|---|---|---|---|")
    for kind, pairs in sets.items():
        a, b = (seconds_each(grader, pairs) for grader in GRADERS.values())
        undecided = sum(rlaudit.grade(*pair).verdict == "undecided" for pair in pairs) / len(pairs)
        length = sum(len(response) for response, _ in pairs) // len(pairs)
        print(
            f"| {kind} ({len(pairs):,}) | {length:,} | {a * 1e3:.3f} ms | {b * 1e3:.2f} ms "
            f"| {b / a:.0f}x | {undecided:.2%} |"
        )


def hard_cases(shared: Path) -> None:
    cases = rows(shared / "cases/answers_runaway.jsonl.gz")
    right = sum(ours(case["response"], case["gold"]) == case["correct"] for case in cases)
    slowest = max(seconds_each(ours, [(case["response"], case["gold"])]) for case in cases)
    print(f"\nRunaway cases right: {right} of {len(cases)}; slowest {slowest * 1e3:.0f} ms")
    golds = [row["answer"] for row in rows(shared / "samples/math500/math500_test.json.gz")]
    for split in ("train", "test"):
        answers = (row["answer"] for row in rows(shared / f"samples/gsm8k/{split}.jsonl.gz"))
        golds += [answer.rpartition("#### ")[2] for answer in answers]
    equal = sum(ours(f"\\boxed{{{gold}}}", gold) for gold in golds)
    print(f"MATH-500 and GSM8K golds equal to themselves: {equal:,} of {len(golds):,}")


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--cases", nargs="+", type=Path, help="score only these labelled files")
    options = parser.parse_args()
    names = ("answers_written.jsonl", "answers_gamed.jsonl", "answers_real.jsonl.gz")
    errors(options.cases or [options.shared / "cases" / name for name in names])
    if options.cases:
        speed({file.name: pairs_in(file) for file in options.cases})
    else:
        speed(real_responses(options.shared))
        hard_cases(options.shared)
