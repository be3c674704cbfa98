"""Among a log's named scores, those that may say whether the answer was accepted."""

import re
from typing import Any

from rlaudit.data.fields import EACH, Path
from rlaudit.logs.reading.layouts import Layout
from rlaudit.logs.reading.survey import Survey
from rlaudit.logs.reading.values import as_number

_SHAPING = re.compile(
    r"format|length|overlong|penal|punish|xml|repetit|cosine|token|pars|extracted_a"
    r"|(?<![a-z])(?:len|tags?|turns?|tools?|ms|time|kl|steps?|count|id|idx|num|level|rate|has"
    r"|found|valid)(?![a-z])"
)
_VERIFIER = re.compile(
    r"acc|correct|exact|match|verif|answer|math|equal|pass|outcome|solved|success"
)


def _is_score(value: Any) -> bool:
    return not isinstance(value, list | str) and (as_number(value) is not None or value != value)


def is_shaping(name: str) -> bool:
    return bool(_SHAPING.search(name.lower()))


def is_verdict(levels: set[float]) -> bool:
    """Whether these are the values of a yes or no."""
    return levels <= {-1, 1} or (len(levels - {0}) <= 1 and (0 in levels or levels <= {1}))


def verifier_scores(survey: Survey, layout: Layout, taken: set[Path], total: bool) -> list[Path]:
    """More than one only where the user must choose. `total`: the log has a total reward."""
    home = survey.first_present(layout.scores or "") or ()
    holders = survey.leaves(home) if EACH in home else survey.values(home)
    names = dict.fromkeys(
        name
        for holder in holders
        if isinstance(holder, dict)
        for name, value in holder.items()
        if _is_score(value)
    )
    scores = [(*home, name) for name in names if name not in layout.not_scores.split()]
    scores = [path for path in scores if path not in taken]
    paths = [path for path in scores if not is_shaping(path[-1])]
    if layout.main_score_first and not paths:  # a harness always has a metric: pass@1_answer_tag
        paths = [path for path in scores if _VERIFIER.search(path[-1].lower())]
    likely = [path for path in paths if _VERIFIER.search(path[-1].lower())]
    if total:  # the total can be audited instead, so only a plain case is taken
        likely = [path for path in likely if is_verdict(survey.levels(path))]
        return likely if len(likely) == 1 else []
    return likely[:1] if likely and layout.main_score_first else likely or paths
