"""Errors and speed of rlaudit.grade beside Math-Verify."""

import gc
import time
from collections.abc import Callable
from pathlib import Path

from inputs import KINDS, arguments, rows
from peer import math_verify

import rlaudit

Grader = Callable[[str, str], bool]


def ours(response: str, gold: str) -> bool:
    return rlaudit.grade(response, gold).verdict == "correct"


GRADERS: dict[str, Grader] = {"rlaudit": ours, "Math-Verify": math_verify}


def empty_caches() -> None:
    for item in gc.get_objects():
        if type(item).__name__ == "_lru_cache_wrapper":
            item.cache_clear()


def seconds_each(grader: Grader, pairs: list[tuple[str, str]]) -> float:
    grader("So \\boxed{\\sqrt{2}}", "1")  # imports are not timed
    empty_caches()
    start = time.perf_counter()
    for response, gold in pairs:
        grader(response, gold)
    return (time.perf_counter() - start) / len(pairs)


def errors(shared: Path) -> None:
    print("| Cases | Grader | False accepts | False rejects |\n|---|---|---|---|")
    for name in ("answers_written.jsonl", "answers_real.jsonl.gz"):
        cases = rows(shared / "cases" / name)
        for title, grader in GRADERS.items():
            missed = [
                c["correct"] for c in cases if grader(c["response"], c["gold"]) != c["correct"]
            ]
            print(f"| {name} ({len(cases)}) | {title} | {missed.count(False)} | {sum(missed)} |")


def speed(shared: Path) -> None:
    sets = {kind: [(r.text, r.gold) for r in load(shared)] for kind, load in KINDS.items()}
    sets["labelled"] = [
        (c["response"], c["gold"]) for c in rows(shared / "cases/answers_real.jsonl.gz")
    ]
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
    folder = arguments(__doc__).parse_args().shared
    errors(folder)
    speed(folder)
    hard_cases(folder)
