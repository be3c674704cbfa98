"""Check `rlaudit model` against a plain Transformers script that follows the same protocol.

    python benchmarks/plain_scores.py MODEL BASE gsm8k.jsonl OUT --instruction TEXT

OUT is from a greedy `rlaudit model` with the same arguments. This script uses none of rlaudit's
code to prompt or generate. It scores its responses by `rlaudit.grade`, and by their last number.
It cannot stop a loop, and so needs a limit.
"""

import argparse
import json
import re
import time
from pathlib import Path

import polars as pl
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import rlaudit

BATCH = 32


def responses(name: str, prompts: list[str], ends: list[int], limit: int) -> list[str]:
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    texts = []
    for start in range(0, len(prompts), BATCH):
        batch = tokenizer(
            prompts[start : start + BATCH],
            add_special_tokens=False,
            padding=True,
            return_tensors="pt",
        )
        generated = model.generate(
            **batch, max_new_tokens=limit, do_sample=False, eos_token_id=ends
        )
        for tokens in generated[:, batch["input_ids"].shape[1] :].tolist():
            end = next((place for place, token in enumerate(tokens) if token in ends), None)
            texts.append(tokenizer.decode(tokens[:end]))
    return texts


def last_number_is(text: str, gold: str) -> bool:
    numbers = re.findall(r"-?\d+(?:\.\d+)?", text.replace(",", ""))
    return bool(numbers) and float(numbers[-1]) == float(gold.replace(",", ""))


def compare(texts: list[str], items: pl.DataFrame, prefix: str) -> str:
    rows = list(zip(texts, items["gold"], items["question"], strict=True))
    right = [rlaudit.grade(*row).verdict == "correct" for row in rows]
    theirs = items[f"{prefix}correct"].fill_null(False).to_list()
    pairs = list(zip(texts, items[f"{prefix}response"], strict=True))
    prefixes = sum(a != b and (a.startswith(b) or b.startswith(a)) for a, b in pairs)
    return (
        f"right: rlaudit {sum(theirs)}, this script {sum(right)}, "
        f"by the last number {sum(last_number_is(text, gold) for text, gold, _ in rows)}; "
        f"same verdict: {sum(a == b for a, b in zip(right, theirs, strict=True))}; "
        f"same text: {sum(a == b for a, b in pairs)}, and until one stopped: {prefixes} more"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "base", "bench", "out"):
        parser.add_argument(name)
    parser.add_argument("--instruction")
    parser.add_argument("--limit", type=int, default=400)
    parser.add_argument("--keep", type=Path, default=Path("plain-responses.json"))
    options = parser.parse_args()
    tokenizers = [AutoTokenizer.from_pretrained(name) for name in (options.model, options.base)]
    questions = pl.read_ndjson(options.bench)["question"]
    turns = ["\n".join(filter(None, (question, options.instruction))) for question in questions]
    prompts = tokenizers[0].apply_chat_template(
        [[{"role": "user", "content": turn}] for turn in turns],
        tokenize=False,
        add_generation_prompt=True,
    )
    ends = [tokenizer.eos_token_id for tokenizer in tokenizers]
    generated = json.loads(options.keep.read_text()) if options.keep.exists() else {}
    for name in (options.model, options.base):
        if name not in generated:
            began = time.process_time()
            generated[name] = responses(name, prompts, ends, options.limit)
            options.keep.write_text(json.dumps(generated))
            print(f"{name} took {time.process_time() - began:.0f} CPU-s", flush=True)
    items = pl.read_parquet(Path(options.out) / "items.parquet")
    for name, prefix in ((options.model, ""), (options.base, "base_")):
        print(f"{name}, {len(items)} items: {compare(generated[name], items, prefix)}")


if __name__ == "__main__":
    main()
