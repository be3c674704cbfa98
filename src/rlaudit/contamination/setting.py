"""Where each model's responses come from, and whether the models can be compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from rlaudit.contamination.logged import Logged
from rlaudit.contamination.logged_prompts import asking_as_logged, differ, prompts_in, template_of
from rlaudit.core.findings import Finding
from rlaudit.data.item_sets import ItemSets
from rlaudit.lm.checkpoints import Checkpoint
from rlaudit.lm.protocol import EvalProtocol, ResolvedProtocol, holds_chat_tokens
from rlaudit.lm.sameness import same_weights
from rlaudit.lm.server import GenerationServer
from rlaudit.lm.serving import Weightless

_OTHER_PROMPTS = (
    "--responses and --base-responses were made under different prompts, which alone can move a "
    "score by tens of points."
)


class Side(NamedTuple):
    checkpoint: Checkpoint
    server: GenerationServer | None = None
    logged: Logged | None = None

    @property
    def has_weights(self) -> bool:
        return not isinstance(self.checkpoint, Weightless)

    @property
    def source(self) -> str:
        return "log" if self.logged else "server" if self.server else "weights"


@dataclass(frozen=True)
class Setting:
    protocol: dict[str, Any] = field(default_factory=dict)
    same_weights: bool | None = None  # None without a base, or without weights to compare
    incomparable: str | None = None  # why there is no gain
    caveats: list[Finding] = field(default_factory=list)
    weightless: list[str] = field(default_factory=list)  # "model", "base" or both
    for_cut_offs: str = "Raise --max-new-tokens, or leave it out."


def asking_for(protocol: EvalProtocol, sides: Sequence[Side], sets: ItemSets) -> ResolvedProtocol:
    """`sides` runs from the base, if there is one, to the model."""
    writers = [side for side in sides if not side.logged]
    asking = protocol.settle([side.checkpoint for side in sides], [s.server for s in writers])
    logged = next((side.logged for side in reversed(sides) if side.logged), None)
    if not (logged and writers):
        return asking
    questions = sets.bench + sets.control
    unpaired = {
        q.question for q, found in zip(questions, logged.rollouts, strict=True) if not found
    }
    return replace(asking_as_logged(asking, logged, questions), left_out=frozenset(unpaired))


def _for_cut_offs(asking: ResolvedProtocol, sides: Sequence[Side]) -> str:
    if all(side.logged for side in sides):
        return "Make the responses again with a higher limit."
    if asking.protocol.max_new_tokens:
        return "Raise --max-new-tokens, or leave it out to allow the whole context."
    if asking.context and asking.context < (longest := max(s.checkpoint.context for s in sides)):
        limit = min(longest, 1 << 15)
        return (
            f"The shortest context of the models and their servers, {asking.context:,} tokens, "
            f"limits all. With --max-new-tokens {limit}, each goes as far as its own allows."
        )
    return "Generated responses had the whole context to finish in."


def _caveats(asking: ResolvedProtocol, sides: Sequence[Side], sets: ItemSets) -> Iterator[Finding]:
    tokenizer, template = asking.tokenizer, asking.protocol.prompt
    if template and tokenizer and tokenizer.chat_template:
        if not holds_chat_tokens(tokenizer, template):
            detail = "To add words inside the template, give --instruction or --system instead."
            yield Finding(
                "prompt", "warning", "--prompt replaces the model's chat template", detail
            )
    for side in sides:
        if isinstance(side.checkpoint, Weightless):
            headline = f"Only the tests that need no weights were run on {side.checkpoint.name}"
            yield Finding("weightless", "warning", headline, side.checkpoint.reason)
        if side.server and not side.server.pins_sampling:
            headline = f"{side.server.option} takes only OpenAI's sampling settings"
            detail = "Its own top-k, min-p and repetition penalty apply, if it has any."
            yield Finding("server", "warning", headline, detail)
        if side.logged:
            yield from side.logged.caveats(sets)
    if len(sides) > 1 and any(side.logged for side in sides):
        questions = sets.bench + sets.control
        has_prompts = all(prompts_in(side.logged, questions) for side in sides if side.logged)
        unknown = "sampling settings or token limit" if has_prompts else "prompt, sampling or limit"
        detail = "The gain holds only if they were the same for the model and its base."
        yield Finding("logged", "warning", f"The logs do not show their {unknown}", detail)
    elif len(sides) > 1 and not template and not all(side.has_weights for side in sides):
        headline = "A server renders the prompt with a chat template that cannot be seen"
        detail = "The models get the same messages. For the same text, give --prompt."
        yield Finding("prompt", "warning", headline, detail)


def setting_of(asking: ResolvedProtocol, sides: Sequence[Side], sets: ItemSets) -> Setting:
    ends = {"model": sides[-1]} | ({"base": sides[0]} if len(sides) > 1 else {})
    questions, protocol = sets.bench + sets.control, asking.described()
    prompts = {role: prompts_in(s.logged, questions) for role, s in ends.items() if s.logged}
    if all(side.logged for side in sides):  # nothing was asked here
        protocol = dict.fromkeys(protocol) | {"scoring_prompt": protocol["scoring_prompt"]}
    protocol["responses_from"] = {role: side.source for role, side in ends.items()}
    protocol["logged_prompts"] = {role: template_of(found) for role, found in prompts.items()}
    caveats, same, incomparable = list(_caveats(asking, sides, sets)), None, None
    if len(prompts) > 1 and differ(prompts["model"], prompts["base"], asking.tokenizer):
        incomparable = _OTHER_PROMPTS
        caveats = [one for one in caveats if one.topic != "logged"]
        caveats.insert(0, Finding("gain", "warning", "The gain is withheld", incomparable))
    if len(sides) > 1 and all(side.has_weights for side in ends.values()):
        same = same_weights(sides[0].checkpoint, sides[-1].checkpoint)
    if same:
        headline = "The model and its base have identical weights"
        detail = "No difference between them comes from training. Check the two paths."
        caveats.insert(0, Finding("same_weights", "serious", headline, detail))
    weightless = [role for role, side in ends.items() if not side.has_weights]
    return Setting(protocol, same, incomparable, caveats, weightless, _for_cut_offs(asking, sides))
