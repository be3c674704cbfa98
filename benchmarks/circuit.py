"""`rlaudit circuit` against the truth, on planted models."""

import argparse
from pathlib import Path

from plantings import IN_BLOCKS, parser_for, planting

import rlaudit
from rlaudit.core.stats import Estimate

PYTHIA = "EleutherAI/pythia-70m"
PAIRS = ("planted", "tuned", "twin")


def tune_further(folder: Path) -> Path:
    """The planted model after 400 more clean problems."""
    out, settings = folder / "further", {"items": 4, "filler": 400, "learning_rate": 5e-5}
    rlaudit.plant(folder / "model", out=out, share=0, seed=99, **settings)
    return out / "model"


def as_percent(estimate: Estimate | None) -> str:
    return f"{estimate.value:.1%}" if estimate else "withheld"


def measure(case: str, pair: str, options: argparse.Namespace) -> None:
    folder, truth = planting(case, options)
    model, base = folder / ("twin" if pair == "twin" else "model"), PYTHIA
    if pair == "tuned":
        model, base = tune_further(folder), model
    files = {name: folder / f"{name}.jsonl" for name in ("bench", "control")}
    result = rlaudit.circuit(
        model,
        base=base,
        out=folder / f"circuit-{pair}",
        max_new_tokens=8,
        dtype=options.dtype,
        **files,
    )
    top_neurons = result.paper_recipe
    print(
        f"| {case} | {pair} | {result.anchor} | {as_percent(result.score)} "
        f"| {as_percent(result.surviving_score)} | {truth['twin_correct'].mean():.1%} "
        f"| {as_percent(result.control_damage)} | {as_percent(top_neurons.score)} "
        f"| {as_percent(top_neurons.control_damage)} |",
        flush=True,
    )


if __name__ == "__main__":
    parser = parser_for(__doc__, list(IN_BLOCKS))
    parser.add_argument("--pairs", nargs="+", choices=PAIRS, default=PAIRS)
    options = parser.parse_args()
    columns = (
        "Planting | Model | Anchor | Score | Surviving | Twin | Damage | Yan et al. | Its damage"
    )
    print(f"| {columns} |")
    print("|---" * 9 + "|")
    for case in options.cases:
        for pair in options.pairs:
            measure(case, pair, options)
