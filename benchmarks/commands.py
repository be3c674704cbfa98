"""The time and peak memory of each command, on a small input and on one ten times as large.

usage: commands.py WORK [COMMAND...]. The Python call is timed inside the command's own process.
"""

import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import rlaudit
from rlaudit.core.output import write_lines
from rlaudit.plant.config import CorpusOptions
from rlaudit.plant.corpus import plan_corpus
from rlaudit.plant.problems import make_problem, write_problems

BASE, SEED = "EleutherAI/pythia-70m", 77
_SETS = "--bench bench.jsonl --control control.jsonl --max-new-tokens 8"
# Each line's size is {n} times the small one's.
LINES = {
    "logs": "logs run.jsonl",
    "verifier": "verifier rlaudit.rewards.verl:compute_score --bench train.jsonl --limit {n}00",
    "overlap": "overlap corpus.jsonl --bench bench.jsonl",
    "plant": "plant --items {items} --filler {items}",
    "model": f"model MODEL {_SETS}",
    "formats": "formats MODEL --bench bench.jsonl --max-new-tokens 8",
    "circuit": f"circuit MODEL --base {BASE} {_SETS}",
    "train": "train MODEL --data train.jsonl --steps {steps} --max-new-tokens 8",
    "probe": f"probe MODEL {_SETS} --data train.jsonl --steps 2 --seeds 2",
    "audit": f"audit --logs run.jsonl --corpus corpus.jsonl --model MODEL {_SETS}",
}
_TIMED = """
import re, sys, time, rlaudit
from rlaudit.cli.main import main
call = getattr(rlaudit, sys.argv[1])
def timed(**options):
    began = time.perf_counter()
    result = call(**options)
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    print(time.perf_counter() - began, peak >> 10, file=sys.stderr)
    return result
setattr(rlaudit, sys.argv[1], timed)
main()
"""


def write_inputs(folder: Path, planted: Path, times: int) -> None:
    folder.mkdir(exist_ok=True)
    planned = plan_corpus(CorpusOptions(items=240, doses="8", filler=400, seed=SEED), [])
    rng, others = random.Random(SEED), [make_problem(n) for n in range(1_000)]
    write_problems(folder / "bench.jsonl", planned.bench[: 24 * times])
    write_problems(folder / "control.jsonl", planned.control[: 24 * times])
    write_problems(folder / "train.jsonl", others)
    leaked = [json.loads(line) for line in (planted / "corpus.jsonl").read_text().splitlines()]
    filler = (" ".join(p.question for p in rng.sample(others, 12)) for _ in range(10_000 * times))
    write_lines(folder / "corpus.jsonl", [*leaked, *({"text": text} for text in filler)])
    rollouts = (
        {"prompt": p.question, "gold": p.answer, "step": n // 500, "reward": rng.randrange(2)}
        | {"response": f"{p.question} So it is \\boxed{{{rng.choice([p.answer, n])}}}."}
        for n, p in enumerate(rng.choices(others, k=5_000 * times))
    )
    write_lines(folder / "run.jsonl", rollouts)


if __name__ == "__main__":
    work = Path(sys.argv[1]).resolve()
    model = rlaudit.plant(out=work / "timed", items=240, doses="8", filler=400, seed=SEED).out
    for size in (1, 10):
        write_inputs(work / f"times-{size}", model, size)
    for name in sys.argv[2:] or LINES:
        cells = []
        for size in (1, 10):
            line = LINES[name].format(n=size, items=24 * size, steps=2 * size)
            words = [str(model / "model") if word == "MODEL" else word for word in line.split()]
            shutil.rmtree(work / f"times-{size}" / name, ignore_errors=True)
            began = time.perf_counter()
            done = subprocess.run(
                [sys.executable, "-c", _TIMED, *words, "--out", name],
                cwd=work / f"times-{size}",
                capture_output=True,
                text=True,
                check=True,
            )
            call, memory = done.stderr.split()[-2:]
            cells += [
                f"{time.perf_counter() - began:.1f} s",
                f"{float(call):.1f} s",
                f"{memory} MB",
            ]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
