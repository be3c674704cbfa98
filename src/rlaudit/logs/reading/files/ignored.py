"""Files in a run's folder that are never logs, or that are a second copy of one."""

import re
from pathlib import PurePosixPath

from rlaudit.data.sources import Source

_SLIME_DUMP = re.compile(r"(?:rollout_)?(?:eval_)?\d+")
# What checkpoints and harnesses leave beside their logs. A vocabulary has every field name in it.
_NEVER_A_LOG = re.compile(
    r"vocab|tokenizer|added_tokens|special_tokens_map|trainer_state|args"
    r"|(?:(?:generation|tokenizer|adapter|preprocessor)_)?config"
    r"|.*\.index"
)
# Code, documents, pictures, weights and trackers' records.
_NEVER_DATA = re.compile(
    r".*\.(?:py|pyc|ipynb|sh|slurm|sbatch|md|rst|html|pdf|tex|ya?ml|toml|ini|cfg|jinja|lock|png"
    r"|jpe?g|gif|svg|safetensors|bin|pth|ckpt|distcp|gguf|model|tiktoken|wandb|partial)"
    r"|events\.out\..*|merges\.txt|latest.*\.txt|LICENSE|README",
    re.I,
)
NAMES_ROLLOUTS = re.compile(
    r"rollout|completion|generation|response|prediction|trajector|sample|episode"
    r"|\.(?:jsonl|parquet)\.\w+$",
    re.I,
)


def is_other_torch_file(source: Source) -> bool:
    """Only slime's dumps are loaded from a folder: any other `.pt` file may be many gigabytes."""
    return source.format == "torch" and not (source.named or _SLIME_DUMP.fullmatch(source.stem))


def is_ignored(source: Source, paths: set[str], harness_totals: set[str]) -> bool:
    """`paths` are all the files', and `harness_totals` the stems of harnesses' summaries."""
    if source.named:
        return False
    path = source.pure_path
    if _NEVER_DATA.fullmatch(path.name):
        return True
    if source.format == "torch":
        is_state = is_other_torch_file(source) and not NAMES_ROLLOUTS.search(source.stem)
        return is_state or path.parent.name == "train_data"
    if source.format == "json" and (
        _NEVER_A_LOG.fullmatch(source.stem) or source.stem in harness_totals
    ):
        return True
    if "wandb" in path.parts[len(PurePosixPath(source.root).parts) :]:
        return True
    unpacked = source.path[: -len(source.compression)] if source.compression else None
    whole = "all/".join(source.path.rsplit("effective/", 1))  # prime-rl's `effective` is in `all`
    scored = "reviews/".join(source.path.rsplit("predictions/", 1))  # evalscope writes both
    fuller_copies = {unpacked, whole, scored} - {source.path}
    return bool(fuller_copies & paths)
