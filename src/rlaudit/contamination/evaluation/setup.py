"""Where each model's responses come from, and whether the models can be compared.

Every `sources` here runs from the base, if there is one, through the checkpoints to the model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from rlaudit.contamination.evaluation.logged_prompts import (
    logged_prompts,
    match_logged_protocol,
    prompts_differ,
    template_of,
)
from rlaudit.contamination.evaluation.logged_responses import LoggedResponses
from rlaudit.core.findings import Finding
from rlaudit.data.item_sets import ItemSets
from rlaudit.lm.generate.server import GenerationServer
from rlaudit.lm.load.checkpoints import Checkpoint
from rlaudit.lm.load.compare_weights import same_weights
from rlaudit.lm.load.remote_models import WeightlessModel
from rlaudit.lm.protocol import EvalProtocol, ResolvedProtocol, holds_chat_tokens

_LONGEST_SUGGESTED_LIMIT = 32_768  # the usual limit in evaluations of reasoning models
_DIFFERENT_PROMPTS = (
    "--responses and --base-responses were made under different prompts, which alone can move a "
    "score by tens of points."
)


class ModelSource(NamedTuple):
    checkpoint: Checkpoint
    server: GenerationServer | None = None
    logged: LoggedResponses | None = None

    @property
    def has_weights(self) -> bool:
        return not isinstance(self.checkpoint, WeightlessModel)

    @property
    def responses_from(self) -> str:
        if self.logged:
            return "log"
        return "server" if self.server else "weights"


@dataclass(frozen=True)
class EvaluationSetup:
    protocol: dict[str, Any] = field(default_factory=dict)  # as summary.json holds it
    same_weights: bool | None = None  # None without a base, or without weights to compare
    incomparable: str | None = None  # why there is no gain
    caveats: list[Finding] = field(default_factory=list)
    weightless: list[str] = field(default_factory=list)  # "model", "base" or both
    truncation_advice: str = "Raise --max-new-tokens, or leave it out."


def resolve_protocol(
    protocol: EvalProtocol, sources: Sequence[ModelSource], sets: ItemSets
) -> ResolvedProtocol:
    """One prompt and limit for all that generate, which match the log of any that does not."""
    generating = [source for source in sources if not source.logged]
    checkpoints = [source.checkpoint for source in sources]
    resolved = protocol.resolve(checkpoints, [source.server for source in generating])
    logs = [source.logged for source in sources if source.logged]
    if not (logs and generating):
        return resolved
    logged, items = logs[-1], sets.bench + sets.control
    unlogged = frozenset(
        item.question for item, rollouts in zip(items, logged.rollouts, strict=True) if not rollouts
    )
    return replace(match_logged_protocol(resolved, logged, items), left_out=unlogged)


def _truncation_advice(resolved: ResolvedProtocol, sources: Sequence[ModelSource]) -> str:
    if all(source.logged for source in sources):
        return "Generate the responses again with a higher limit."
    if resolved.protocol.max_new_tokens:
        return "Raise --max-new-tokens, or leave it out to allow the whole context."
    longest = max(source.checkpoint.context for source in sources)
    if resolved.context and resolved.context < longest:
        return (
            f"The shortest context of the models and their servers, {resolved.context:,} tokens, "
            f"limits all. With --max-new-tokens {min(longest, _LONGEST_SUGGESTED_LIMIT)}, each "
            "goes as far as its own allows."
        )
    return "Generated responses had the whole context to finish in."


def _prompt_caveats(resolved: ResolvedProtocol) -> Iterator[Finding]:
    tokenizer, template = resolved.tokenizer, resolved.protocol.prompt
    has_chat_template = tokenizer and tokenizer.chat_template
    if template and has_chat_template and not holds_chat_tokens(tokenizer, template):
        detail = "To add words inside the template, give --instruction or --system instead."
        yield Finding("prompt", "warning", "--prompt replaces the model's chat template", detail)


def _source_caveats(source: ModelSource, sets: ItemSets) -> Iterator[Finding]:
    if isinstance(source.checkpoint, WeightlessModel):
        headline = f"Only the tests that need no weights were run on {source.checkpoint.name}"
        yield Finding("weightless", "warning", headline, source.checkpoint.reason)
    if source.server and not source.server.pins_sampling:
        headline = f"{source.server.option} takes only OpenAI's sampling settings"
        detail = "Its own top-k, min-p and repetition penalty apply, if it has any."
        yield Finding("server", "warning", headline, detail)
    if source.logged:
        yield from source.logged.caveats(sets)


def _comparison_caveats(
    resolved: ResolvedProtocol, sources: Sequence[ModelSource], *, logs_show_prompts: bool
) -> Iterator[Finding]:
    """What could differ between the model and its base without our knowing."""
    if any(source.logged for source in sources):
        unknown = "prompt, sampling or limit"
        if logs_show_prompts:
            unknown = "sampling settings or token limit"
        detail = "The gain holds only if they were the same for the model and its base."
        yield Finding("logged", "warning", f"The logs do not show their {unknown}", detail)
    elif not resolved.protocol.prompt and not all(source.has_weights for source in sources):
        headline = "A server renders the prompt with a chat template that cannot be seen"
        detail = "The models get the same messages. For the same text, give --prompt."
        yield Finding("prompt", "warning", headline, detail)


def describe_setup(
    resolved: ResolvedProtocol, sources: Sequence[ModelSource], sets: ItemSets
) -> EvaluationSetup:
    model, base = sources[-1], sources[0] if len(sources) > 1 else None
    by_role = {"model": model, "base": base} if base else {"model": model}
    prompts = {
        role: logged_prompts(source.logged, sets.bench + sets.control)
        for role, source in by_role.items()
        if source.logged
    }
    protocol = resolved.summary()
    if all(source.logged for source in sources):  # nothing was generated here
        protocol = dict.fromkeys(protocol) | {"scoring_prompt": protocol["scoring_prompt"]}
    protocol["responses_from"] = {role: source.responses_from for role, source in by_role.items()}
    protocol["logged_prompts"] = {role: template_of(logged) for role, logged in prompts.items()}

    caveats: list[Finding] = []
    are_identical = incomparable = None
    if base and base.has_weights and model.has_weights:
        are_identical = same_weights(base.checkpoint, model.checkpoint)
    if are_identical:
        headline = "The model and its base have identical weights"
        detail = "No difference between them comes from training. Check the two paths."
        caveats.append(Finding("same_weights", "serious", headline, detail))
    if len(prompts) > 1 and prompts_differ(prompts["model"], prompts["base"], resolved.tokenizer):
        incomparable = _DIFFERENT_PROMPTS
        caveats.append(Finding("gain", "warning", "The gain is withheld", incomparable))
    caveats += _prompt_caveats(resolved)
    for source in sources:
        caveats += _source_caveats(source, sets)
    if base and not incomparable:
        caveats += _comparison_caveats(resolved, sources, logs_show_prompts=all(prompts.values()))
    return EvaluationSetup(
        protocol=protocol,
        same_weights=are_identical,
        incomparable=incomparable,
        caveats=caveats,
        weightless=[role for role, source in by_role.items() if not source.has_weights],
        truncation_advice=_truncation_advice(resolved, sources),
    )
