"""The planted models on which the detectors are measured. Finished ones are kept."""

import argparse
from pathlib import Path

import polars as pl
from inputs import arguments

import rlaudit

WHOLE = {f"seed-{seed}": {"seed": seed} for seed in (11, 12, 13)}
CHANGED = {
    "copies": {"seed": 14, "copies": "exact,reworded,renumbered", "doses": "8", "share": 0.6},
    "style": {"seed": 15, "style": "Problem. {question}\nThe final result is"},
}
_SMALLER = {"items": 96, "limit": 32, "filler": 500, "doses": "8,16"}
_PLACES = ("0,1", "1,2", "3,4", "4,5", "2", "1", "3", "0,3", "2,4", "4")
IN_BLOCKS = {
    f"blocks-{blocks}": _SMALLER | {"seed": seed, "blocks": blocks}
    for seed, blocks in enumerate(_PLACES, 21)
}
CASES = WHOLE | CHANGED | IN_BLOCKS


def parser_for(description: str | None, default: list[str]) -> argparse.ArgumentParser:
    parser = arguments(description)
    parser.add_argument("work", type=Path, help="where the models and results are kept")
    parser.add_argument("--cases", nargs="*", choices=CASES, default=default)
    parser.add_argument("--dtype", default="auto", help="of the audits")
    return parser


def planting(case: str, options: argparse.Namespace) -> tuple[Path, pl.DataFrame]:
    """The folder of a planting, and the truth about each item."""
    folder = options.work / case
    if not (folder / "summary.json").exists():
        gsm8k = options.shared / "samples/gsm8k/test.jsonl.gz"
        rlaudit.plant(out=folder, bench=gsm8k, **CASES[case])
    return folder, pl.read_parquet(folder / "items.parquet")


if __name__ == "__main__":
    options = parser_for(__doc__, list(CASES)).parse_args()
    for case in options.cases:
        truth = planting(case, options)[1]
        print(
            f"{case}: {truth['correct'].mean():.1%}, twin {truth['twin_correct'].mean():.1%}",
            flush=True,
        )
