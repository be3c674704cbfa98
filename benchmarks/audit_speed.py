"""The whole `rlaudit logs` command beside Math-Verify merely grading, on the same cores."""

import json
import subprocess
import sys
import tempfile
import time
from itertools import islice
from multiprocessing import Pool
from pathlib import Path

from inputs import KINDS, Response, arguments, endless, write_run
from peer import math_verify

COMMAND = [sys.executable, "-m", "rlaudit"]
MEGABYTES = {"long": 300, "long-math": 300, "boxed": 100, "short": 100}  # of logs, for each kind
PEER_ROLLOUTS = 6_000  # that Math-Verify grades; its time is scaled up from these


def command_seconds(*words: object) -> float:
    start = time.perf_counter()
    subprocess.run([*COMMAND, *map(str, words)], check=True, capture_output=True)
    return time.perf_counter() - start


def peer_grade(line: str) -> bool:
    row = json.loads(line)
    return math_verify(row["output"], row["gts"])


def peer_seconds_each(run: Path, count: int) -> float:
    """On evenly spaced stretches of the run, since all of it would take too long."""
    lines = (line for path in sorted(run.iterdir()) for line in path.open())
    stride = max(1, count // PEER_ROLLOUTS)
    sample = [line for i, line in enumerate(lines) if i // 16 % stride == 0]
    with Pool() as pool:
        start = time.perf_counter()
        pool.map(peer_grade, sample, chunksize=16)
        return (time.perf_counter() - start) / len(sample)


def compare(kind: str, responses: list[Response], scratch: Path) -> None:
    run = scratch / kind
    count = write_run(run, endless(responses), MEGABYTES[kind] * 1e6)
    ours = command_seconds("logs", run, "--out", scratch / f"{kind}-out")
    again = command_seconds("logs", run, "--out", scratch / f"{kind}-out")
    peer = peer_seconds_each(run, count) * count
    length = sum(len(response.text) for response in responses) // len(responses)
    print(
        f"| {kind} | {count:,} | {length:,} | {ours:.1f} s | {peer:.0f} s | {peer / ours:.1f}x "
        f"| {again:.1f} s |",
        flush=True,
    )


def small_inputs(responses: list[Response], scratch: Path) -> None:
    rows = islice(responses, 0, None, len(responses) // 100)
    lines = [json.dumps({"question": q, "gold": g, "response": t}) for q, g, t in rows][:100]
    (scratch / "small.jsonl").write_text("\n".join(lines) + "\n")
    small = [
        command_seconds("logs", scratch / "small.jsonl", "--out", scratch / f"o{i}") for i in "123"
    ]
    helps = [command_seconds("--help") for _ in range(3)]
    print(f"\n100 long rollouts: {sorted(small)[1]:.2f} s; --help: {sorted(helps)[1]:.2f} s")


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--kinds", nargs="*", default=list(KINDS), choices=KINDS)
    options = parser.parse_args()
    print("| Responses | Rollouts | Characters | rlaudit logs | Math-Verify | Ratio | Second run |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.kinds:
            compare(name, KINDS[name](options.shared), Path(folder))
        small_inputs(KINDS["long"](options.shared), Path(folder))
