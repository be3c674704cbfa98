"""Tells runs apart by the words in their paths, where they drew different problems."""

import re
from collections import defaultdict
from copy import copy
from itertools import combinations

from rlaudit.logs.grouping.run_labels import MAX_RUNS, RunLabels, shortest_labels
from rlaudit.logs.grouping.series import DATE, WORD, SeriesPart
from rlaudit.logs.reading.files.path_names import without_benchmark

_MIN_OVERLAP = 5  # problems; a benchmark may itself hold a few twice
_MODEL_WORD = re.compile(
    r"(?<![a-z\d.])(?:base(?:line)?|sft|rl|rlvr|grpo|ppo|dpo|dapo|rloo|q?lora|fine[_-]?tuned"
    r"|(?:un|pre)?trained|instruct|\d+(?:\.\d+)?b|(?:qwen|llama|gemma|gemini|gpt|claude|mistral"
    r"|deepseek|phi|olmo|smollm)(?:-?\d[\d.]*o?)?)(?![a-z])",
    re.I,
)
_SIZE = re.compile(r"(?<![a-z\d.])\d+(?:\.\d+)?b(?![a-z\d])")
# Each benchmark may have its own setting, so these count only within one.
_SETTING_WORD = re.compile(
    r"(?<![a-z])(?:(?:zero|one|few|\d+)[_-]?shots?(?:[_-]?\d+)?|cot|greedy|before|after"
    r"|temp(?:erature)?[_=-]?\d[\d.]*)(?![a-z])",
    re.I,
)


def model_size(name: str) -> str | None:
    size = _SIZE.search(name.lower())
    return size[0] if size else None


def _words(pattern: re.Pattern[str], part: SeriesPart) -> frozenset[str]:
    return frozenset(pattern.findall("/".join([*part.folders, part.stem]).lower()))


def _stem_words(part: SeriesPart) -> frozenset[str]:
    """With their number, so that `a_b_a` differs from `a_b`."""
    words = re.findall(r"[^\W\d_]+", DATE.sub("", part.stem))
    return frozenset({*words, str(len(words))})


def _overlapping(parts: list[SeriesPart]) -> set[SeriesPart]:
    """Those that share some problems of one benchmark, as its shards and subsets do not."""
    named = [part for part in parts if part.file.task and not part.steps]
    return {
        part
        for a, b in combinations(named if len(named) <= MAX_RUNS else [], 2)
        if a.file.task == b.file.task and len({*a.problems} & {*b.problems}) >= _MIN_OVERLAP
        for part in (a, b)
    }


def _signatures(parts: list[SeriesPart]) -> dict[SeriesPart, frozenset[str]]:
    """The words that name each part's model or setting. Empty unless they can be relied on."""
    tasks = {part.file.task for part in parts}
    is_one_benchmark = len(tasks) == 1 and None not in tasks
    signatures = {part: _words(_MODEL_WORD, part) for part in parts}
    if is_one_benchmark:
        signatures = {
            part: words | _words(_SETTING_WORD, part) for part, words in signatures.items()
        }
    is_comparable = is_one_benchmark or all(part.file.source.format == "text" for part in parts)
    if is_comparable and not all(part.problems for part in parts):  # only the names can tell
        return {part: words | _stem_words(part) for part, words in signatures.items()}
    for part in _overlapping(parts):
        signatures[part] |= _stem_words(part)
    common = frozenset.intersection(*signatures.values())
    unnamed = [part for part in parts if not signatures[part]]
    return {} if unnamed and not is_one_benchmark else {p: signatures[p] - common for p in parts}


def _representative(parts: list[SeriesPart]) -> SeriesPart:
    """A copy of the first, whose path has only what all their paths have."""
    part = copy(parts[0])
    part.folders = [name for name in part.folders if all(name in p.folders for p in parts)]
    stems = [WORD.findall(without_benchmark(p.stem)) for p in parts]
    part.stem = "_".join(word for word in stems[0] if all(word in stem for stem in stems))
    return part


def label_by_model_words(parts: list[SeriesPart], labels: RunLabels) -> None:
    """Labels those of one split's `parts` that have no label yet."""
    if all(labels[part] for part in parts):
        return
    groups = defaultdict(list)
    for part, signature in _signatures(parts).items():
        groups[signature].append(part)
    firsts = [group[0] for group in groups.values()]
    if not 1 < len(groups) <= MAX_RUNS or not any(map(firsts[0].is_concurrent_with, firsts[1:])):
        return
    names = shortest_labels(list(map(_representative, groups.values())))
    for name, (signature, group) in zip(names, groups.items(), strict=True):
        if not any(labels[part] for part in group):
            labels.update(dict.fromkeys(group, name or "_".join(sorted(signature))))
