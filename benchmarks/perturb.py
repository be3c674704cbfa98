"""Coverage, speed and number sizes of `rlaudit perturb`, and a random sample of its variants.

Usage: perturb.py BENCH OUT [SEED] [SAMPLE]

OUT/sample_questions.txt has one variant each of SAMPLE random items, to be solved from the question
alone. OUT/sample_golds.txt has their golds, for the comparison afterwards.
"""

import math
import random
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import fmean

import rlaudit
from rlaudit.core.findings import format_estimate


def main(bench: str, out: Path, seed: int = 0, sample: int = 100) -> None:
    began = time.process_time()
    result = rlaudit.perturb(bench=bench, out=out, seed=seed)
    print(f"{result.summary()['counts']} in {time.process_time() - began:.1f} CPU-seconds")
    for kind, estimate in result.coverage.items():
        if estimate:
            print(f"{kind}: {estimate.count}, {format_estimate(estimate)}")
    print("Not redrawn:", result.reasons)
    print("Changes:", dict(Counter(name for row in result.variants for name in row["changes"])))
    print("With a solution:", sum(row["solution"] is not None for row in result.variants))

    variants = [variant for entry in result.varied for variant in entry.variants]
    pairs = [pair for variant in variants for pair in variant.quantities]
    if ratios := [new / old for old, new in pairs if old > 0]:
        print("Sizes:", result.difficulty)
        print(f"New over old, geometric mean: {math.exp(fmean(map(math.log, ratios))):.3f}")

    rng = random.Random(seed)
    kind = Counter(variant.kind for variant in variants).most_common(1)[0][0]
    covered = [
        (n, e) for n, e in enumerate(result.varied) if e.variants and e.variants[0].kind == kind
    ]
    drawn = [(n, rng.choice(e.variants)) for n, e in rng.sample(covered, min(sample, len(covered)))]
    (out / "sample_questions.txt").write_text("".join(f"{n}: {v.question}\n" for n, v in drawn))
    (out / "sample_golds.txt").write_text("".join(f"{n}: {v.answer}\n" for n, v in drawn))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), *map(int, sys.argv[3:]))
