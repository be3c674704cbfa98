"""The CPU time of a whole `rlaudit audit` of a model and its base, by part.

To compare versions, run it once for each, with that version's `src` on PYTHONPATH.
"""

import argparse
import gzip
import json
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

import torch

import rlaudit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gsm8k", type=Path, help="GSM8K's test.jsonl.gz")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-360M")
    parser.add_argument("--items", type=int, default=64)
    parser.add_argument("--tokens", type=int, default=256)
    parser.add_argument("--keep", type=Path, help="a new folder for the results and the progress")
    options = parser.parse_args()
    torch.set_num_threads(1)
    events: list[tuple[float, str, int, int]] = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        with gzip.open(options.gsm8k, "rt") as lines:
            (folder / "bench.jsonl").write_text("".join(islice(lines, options.items)))
        with (folder / "progress.jsonl").open("w", buffering=1) as log:

            def record_progress(stage: str, done: int, total: int) -> None:
                events.append((time.process_time(), stage, done, total))
                print(json.dumps(events[-1]), file=log)

            result = rlaudit.audit(
                model=options.model,
                base=options.base,
                bench=folder / "bench.jsonl",
                max_new_tokens=options.tokens,
                out=folder / "out",
                on_progress=record_progress,
            )
    total = time.process_time()
    parts: Counter[str] = Counter()
    for (began, stage, *_), (ended, *_) in zip(events, [*events[1:], (total,)], strict=True):
        parts[stage.partition(":")[0]] += ended - began
    print(f"{Path(rlaudit.__file__).parent}: {total:.0f} CPU-seconds; failed: {result.failed}")
    print(*(f"  {part}: {seconds:.0f}" for part, seconds in parts.items()), sep="\n")


if __name__ == "__main__":
    main()
