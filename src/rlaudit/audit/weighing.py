"""Where the parts disagree, and what to fix first."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from rlaudit.audit.ladder import Ladder
from rlaudit.core.findings import Finding, counted, format_estimate

Results = dict[str, Any]  # by part

_WORTH_FIXING = 0.01
_CHANCE_HITS = 0.01  # of the items, which like text can resemble
_REMEDIES = {
    "regraded": ("Fix the verifier", "Regrading"),
    "best_prompt": ("Compare with the base under its best prompt", "The base's best prompt"),
    "unmemorised": ("Report the gain on unseen items", "Removing memorisation"),
}
_ADVICE = {
    "logs": "Look into the run before reporting it",
    "verifier": "Close the verifier's holes before training on it",
    "overlap": "Take these items out of the benchmark, or of the training text",
    "model": "Evaluate on problems written after the model was trained",
}
_REWARD_FAULTS = ("wrong_accepted", "right_rejected", "inverted")


def _copied(overlap: Any) -> pl.Series:
    items: pl.DataFrame = overlap.items
    return items.filter(pl.col("match").is_in(["exact", "near"]))["question"]


def conflicts(results: Results, ladders: list[Ladder], has_corpus: bool) -> Iterator[Finding]:
    """Without a corpus, `overlap` has searched only the problems of the RL run."""

    def conflict(headline: str, detail: str) -> Finding:
        return Finding("conflict", "warning", headline, detail)

    model, overlap, circuit = (results.get(name) for name in ("model", "overlap", "circuit"))
    verdict = model and model.verdict
    if overlap and model:
        copied = _copied(overlap)
        if verdict == "no_evidence" and len(copied) > _CHANCE_HITS * len(overlap.items):
            yield conflict(
                f"The corpus holds {counted(len(copied), 'item')}, but the weights show none",
                "Either the model was not trained on this text, or it left no trace. The items are "
                "treated as seen.",
            )
        flagged = model.table.filter(pl.col("set") == "bench", "flagged")["question"]
        held = overlap.items.filter(pl.col("match") != "none")["question"].to_list()
        lacking = (~flagged.is_in(held)).sum()
        if has_corpus and verdict == "contaminated" and lacking > len(flagged) / 2:
            yield conflict(
                f"The weights flag {counted(lacking, 'item')} that the corpus lacks",
                "Either the model saw other text too, or the control is unlike the benchmark.",
            )
    if verdict == "no_evidence" and "probe" in results and results["probe"].verdict == "suspicious":
        yield conflict(
            "The probe suspects memorisation, and the likelihoods show none",
            "The likelihoods are the better detector. An easier benchmark misleads the probe.",
        )
    if circuit and model and circuit.clean_score and not circuit.surviving_score:
        yield conflict("Suppression does not confirm the clean score", circuit.withheld_because)
    gains = [e for one in ladders if "Gain" in one.subject if (e := one.measured.get("regraded"))]
    if any((e.low or 0) > 0 for e in gains) and any((e.high or 0) < 0 for e in gains):
        both = "; ".join(format_estimate(e) for e in gains)
        yield conflict("Accuracy rose in one place and fell in another", f"The gains are {both}.")


def fixes(results: Results, ladders: list[Ladder]) -> Iterator[Finding]:
    """What costs the headline most comes first, and then each part's worst finding."""
    worst = {
        name: serious[0]
        for name in _ADVICE
        if name in results
        and (serious := [one for one in results[name].findings if one.severity == "serious"])
    }
    is_reward_fault = "logs" in worst and worst["logs"].topic in _REWARD_FAULTS
    drops = ladders[0].drops if ladders else {}
    for name in sorted(drops, key=lambda name: -abs(drops[name])):
        if abs(drops[name]) >= _WORTH_FIXING and (name == "regraded" or drops[name] > 0):
            remedy, cause = _REMEDIES[name]
            verb = "takes off" if drops[name] > 0 else "adds"
            detail = f"{cause} {verb} {100 * abs(drops[name]):.1f} points."
            if name == "regraded" and is_reward_fault:  # one fault, and so one entry
                yield Finding(name, "serious", remedy, f"{worst.pop('logs').headline}. {detail}")
            else:
                yield Finding(name, "warning", remedy, detail)
    for name, finding in worst.items():
        advice = _ADVICE[name]
        if name == "logs" and is_reward_fault:
            advice = _REMEDIES["regraded"][0]
        yield Finding(name, "serious", advice, f"{finding.headline}.")
