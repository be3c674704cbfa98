"""The findings of `rlaudit formats`."""

from collections import defaultdict
from collections.abc import Iterator

from rlaudit.contamination.evaluation.scores import Figure, mean_change
from rlaudit.core.findings import Finding, counted, format_estimate, percent, points
from rlaudit.core.stats import Estimate
from rlaudit.formats.losses import UNDER_FREE_PROMPT, ModelFormats, PromptScores
from rlaudit.formats.selection import is_significant

_NOTABLE_TRUNCATION = 0.05  # of a prompt's responses; fewer move no figure by much


def _largest_loss(
    cause: str, by_prompt: dict[str, Estimate | None], explanation: str
) -> Iterator[Finding]:
    losses = {prompt: loss for prompt, loss in by_prompt.items() if loss and is_significant(loss)}
    if not losses:
        return
    prompt, loss = max(losses.items(), key=lambda entry: entry[1].value)
    assert loss.low is not None and loss.high is not None
    headline = f"A prompt loses up to {100 * loss.value:.0f} points to {cause}"
    detail = (
        f"Under '{prompt}', {explanation}. The interval is {100 * loss.low:.1f} to "
        f"{100 * loss.high:.1f} points."
    )
    yield Finding(f"{cause}_loss", "warning", headline, detail)


def loss_findings(formats: ModelFormats, scores: PromptScores) -> Iterator[Finding]:
    """Only what is lost however the truncated responses would have ended."""
    parsing = {result.prompt: result.parsing_loss for result in formats.prompts}
    yield from _largest_loss("parsing", parsing, "right answers are not in the demanded format")
    reasoning = {
        prompt: mean_change(scores.best.measured - lenient.at_most)
        for prompt, lenient in scores.lenient.items()
    }
    explanation = "fewer answers are right than under the best prompt"
    yield from _largest_loss("reasoning", reasoning, explanation)


def gain_finding(gain: Figure, base: ModelFormats) -> Finding:
    estimate, bounds = gain
    figure = points(estimate) if estimate else "withheld"
    details = ["Both scores are lenient: a right answer counts wherever it stands."]
    if bounds:
        details.append(bounds.describe(is_withheld=not estimate, is_change=True))
    if base.is_ranked:
        details.append(f"The base does best under '{base.best_prompt}'.")
    elif not any(result.lenient is None or result.lenient.value for result in base.prompts):
        details.append("The base got nothing right under any prompt.")
    headline = f"With each model under its own best prompt, the gain is {figure}"
    return Finding("gain", "note", headline, " ".join(details))


def native_format_finding(formats: ModelFormats, scores: PromptScores) -> Finding:
    if formats.native_format != "none":
        habit = f"the model's usual one is: {formats.native_format.replace('_', ' ')}"
    elif scores.responses.filter(UNDER_FREE_PROMPT)["cut_off"].any():
        habit = "the model gives no final answer before it is truncated"
    else:
        habit = "the model gives no final answer"
    if not formats.best_score:
        detail = "Too many responses were truncated for the prompts to be ranked."
    elif formats.is_ranked:
        score = format_estimate(formats.best_score)
        detail = (
            f"Of the prompts tried, it does best under '{formats.best_prompt}'. The best score, "
            f"{score}, allows for luck in that choice, and so can differ from that prompt's own."
        )
    else:
        amount = "too little" if scores.responses["lenient"].any() else "nothing"
        detail = f"It got {amount} right under any prompt, so the prompts cannot be ranked."
    return Finding("native", "note", f"When no answer format is demanded, {habit}", detail)


def coverage_findings(formats: ModelFormats, role: str) -> Iterator[Finding]:
    """The responses that were truncated, and the prompts that were dropped."""
    rate, prompt = max((p.cut_off.value, p.prompt) for p in formats.prompts if p.cut_off)
    if rate > _NOTABLE_TRUNCATION:
        headline = f"{percent(rate)} of the {role}'s responses under '{prompt}' were truncated"
        detail = (
            "No prompt has more. Figures that they could move are widened or withheld. Raise or "
            "leave out --max-new-tokens, unless the context is the limit."
        )
        yield Finding("cut_off", "warning", headline, detail)
    dropped = [p for p in formats.prompts if p.dropped_after]
    if dropped:
        headline = f"Clearly behind for the {role}, and dropped: {counted(len(dropped), 'prompt')}"
        names_by_look = defaultdict(list)
        for result in dropped:
            names_by_look[result.dropped_after].append(f"'{result.prompt}'")
        detail = "".join(
            f"After {items} items: {', '.join(names)}. " for items, names in names_by_look.items()
        )
        detail += "To save time, a dropped prompt is scored on only some of the remaining items."
        yield Finding("dropped", "note", headline, detail)


def too_long_finding(count: int) -> Finding:
    headline = f"{counted(count, 'item')} did not fit the model's context"
    return Finding("too_long", "warning", headline, "Such an item is left out under every prompt.")
