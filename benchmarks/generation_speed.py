"""Greedy generation in float32 beside Transformers' batched `generate`: CPU time, and the texts.

It also compares the estimated time left with the time that was really left.
"""

import argparse
import gzip
import json
import tempfile
import time
from itertools import islice
from pathlib import Path

import torch

from rlaudit.lm.generate.requests import GenerationRequest
from rlaudit.lm.load.checkpoints import open_checkpoint
from rlaudit.lm.load.weights import Hardware
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.session import Session


def plain_texts(session: Session, prompts: list[tuple[int, ...]], limit: int) -> list[str]:
    settings, width = session.model.generation_config, max(map(len, prompts))
    tokens = [[settings.pad_token_id] * (width - len(p)) + [*p] for p in prompts]
    mask = [[0] * (width - len(p)) + [1] * len(p) for p in prompts]
    output = session.model.generate(
        torch.tensor(tokens), attention_mask=torch.tensor(mask), max_new_tokens=limit
    )
    return [
        session.tokenizer.decode(
            [token for token in row if token not in settings.eos_token_id],
            clean_up_tokenization_spaces=False,
        )
        for row in output[:, width:].tolist()
    ]


def time_left_ratios(reports: list[tuple[float, int, int]]) -> list[float]:
    """Estimated over true, from a tenth of the time on. The last twentieth is only seconds."""
    began, ended = max(at for at, done, _ in reports if not done), reports[-1][0]
    return [
        (at - began) * (total - done) / done / (ended - at)
        for at, done, total in reports
        if 0.1 <= (at - began) / (ended - began) <= 0.95
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gsm8k", type=Path, help="GSM8K's test.jsonl.gz")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--items", type=int, default=64)
    parser.add_argument("--tokens", type=int, default=256)
    parser.add_argument("--alone", action="store_true", help="leave out Transformers")
    options = parser.parse_args()
    torch.set_num_threads(1)
    with gzip.open(options.gsm8k, "rt") as lines:
        questions = [json.loads(line)["question"] for line in islice(lines, options.items)]
    checkpoint, reports = open_checkpoint(options.model), []
    prompts = Prompt.chat(checkpoint.tokenizer).tokens(checkpoint.tokenizer, questions)
    with tempfile.TemporaryDirectory() as store:
        session = Session(
            checkpoint,
            Hardware("cpu", "float32"),
            Path(store),
            lambda _, done, total: reports.append((time.process_time(), done, total)),
        )
        session.model.eval()  # loading is timed on neither side
        began = time.process_time()
        completions = session.generate(
            "", [GenerationRequest(prompt, options.tokens) for prompt in prompts]
        )
        ours = time.process_time() - began
    ratios = time_left_ratios(reports)
    truncated = sum(completion.truncated for completion in completions)
    print(f"rlaudit: {ours:.1f} CPU-seconds; {truncated} truncated")
    print(f"time left, estimated over true: {min(ratios):.2f} to {max(ratios):.2f}", flush=True)
    if not options.alone:
        began = time.process_time()
        expected = plain_texts(session, prompts, options.tokens)
        theirs = time.process_time() - began
        same = sum(
            completion.text == text for completion, text in zip(completions, expected, strict=True)
        )
        print(f"generate: {theirs:.1f} CPU-seconds, {theirs / ours:.2f} times as long")
        print(f"{same} of {len(prompts)} texts are the same")


if __name__ == "__main__":
    main()
