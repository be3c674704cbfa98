"""How questions are asked: the user's options, and what they come to for the models compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from attrs import fields_dict, frozen

from rlaudit.core.errors import InputError
from rlaudit.lm.checkpoints import Checkpoint
from rlaudit.lm.generation import Request
from rlaudit.lm.options import GenerationOptions, SamplingOptions
from rlaudit.lm.prompts import SLOT, Prompt, RawPrompt, as_typed, encoded, user_turn
from rlaudit.lm.server import GenerationServer

_LONGEST_CONTEXT = 1 << 24  # a larger one means that the model states none
_USUAL_LIMIT = 32_768  # of reasoning models' evaluations; used where no context is known


@frozen(kw_only=True, slots=False)
class EvalProtocol(GenerationOptions, SamplingOptions):
    """The options that every model of a comparison shares: `config.select(EvalProtocol)`."""

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> "EvalProtocol":
        return cls(**{name: options[name] for name in fields_dict(cls) if name in options})

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if not self.sampling_temperature and self.samples > 1:
            raise InputError("At --temperature 0 all --samples are the same. Raise it.")
        if not self.sampling_temperature and (self.top_p < 1 or self.top_k > 0):
            raise InputError("--top-p and --top-k need a --temperature above 0.")
        if self.instruction and self.instruction.count(SLOT) > 1:
            raise InputError(f"--instruction may hold {SLOT} once at most.")
        Prompt.plain(self.prompt)

    @property
    def words_the_prompt(self) -> bool:
        return any(
            x is not None for x in (self.prompt, self.system, self.instruction, self.thinking)
        )

    def scoring_prompt(self, tokenizer: Any) -> Prompt:
        """Likelihoods are read as pretraining would have shown the text: never inside a chat."""
        if not (self.prompt and tokenizer):
            return Prompt.plain(self.prompt)
        template = self.prompt.removeprefix(tokenizer.bos_token or "")
        return Prompt.plain(None if holds_chat_tokens(tokenizer, template) else template)

    def plain_prompt(self, template: str | None) -> Prompt:
        frame, turn = Prompt.plain(template), user_turn(self.instruction)
        before, _, after = turn.partition(SLOT)
        system = f"{as_typed(self.system)}\n\n" if self.system else ""
        return Prompt(system + frame.before + before, after + frame.after)

    def chat_prompt(self, tokenizer: Any) -> Prompt:
        system = self.system and as_typed(self.system)
        return Prompt.chat(tokenizer, user_turn(self.instruction), system, self.thinking)

    def settle(
        self, series: Sequence[Checkpoint], servers: Sequence[GenerationServer | None] = ()
    ) -> "ResolvedProtocol":
        """The last of `series` is the model, whose chat template renders the prompt for all."""
        served = [(server.url, server.served_name) for server in servers if server]
        if len({*served}) < len(served):
            raise InputError(
                f"{served[0][0]} would answer for both models with {served[0][1]!r}. "
                "Give the base its own --base-server or --base-server-model."
            )
        tokenizer = next((one.tokenizer for one in reversed(series) if one.tokenizer), None)
        if self.prompt is None and tokenizer and tokenizer.chat_template:
            prompt = self.chat_prompt(tokenizer)
        elif tokenizer and self.thinking is not None:
            raise InputError(f"{series[-1].name} has no chat template to switch thinking in.")
        else:
            prompt = self.plain_prompt(self.prompt)
        contexts = [one.context for one in series] + [s.context for s in servers if s and s.context]
        ends = {one.tokenizer.convert_ids_to_tokens(end) for one in series for end in one.ends}
        context = min(contexts) if min(contexts) < _LONGEST_CONTEXT else None
        return ResolvedProtocol(self, prompt, tokenizer, context, tuple(sorted(filter(None, ends))))


def holds_chat_tokens(tokenizer: Any, text: str) -> bool:
    """Whether a chat template was pasted in. Some tokenizers also add runs of spaces as tokens."""
    added = {token for token in tokenizer.get_added_vocab() if token.strip()}
    return any(token in text for token in added - {tokenizer.eos_token})


@dataclass(frozen=True)
class ResolvedProtocol:
    """A protocol, settled for the models that are compared."""

    protocol: EvalProtocol
    prompt: Prompt
    tokenizer: Any = None  # the one that rendered the prompt
    context: int | None = None  # the shortest of the models' and their servers'
    ends: tuple[str, ...] = ()  # the tokens with which any of the models ends a response
    logged: Mapping[str, str] = field(default_factory=dict)  # whole prompts, by question
    left_out: frozenset[str] = frozenset()  # questions that the other model's log lacks

    @property
    def is_chat(self) -> bool:
        """Without a tokenizer, it is the server that applies a chat template."""
        return self.prompt.is_chat or not (self.tokenizer or self.protocol.prompt or self.logged)

    def text_for(self, question: str) -> str:
        return self.logged.get(question) or self.prompt.around(question)

    def _tokenizer_for(self, checkpoint: Checkpoint) -> Any:
        """The same tokens for every model, unless one knows them as other text."""
        if own := checkpoint.tokenizer:
            tokens = list(self.prompt.tokens(self.tokenizer or own, ["?"])[0])
            spelt = (self.tokenizer or own).convert_ids_to_tokens(tokens)
            if own.convert_tokens_to_ids(spelt) == tokens:
                return self.tokenizer or own
        return own

    def _unrendered(self, question: str) -> RawPrompt:
        protocol = self.protocol
        if protocol.prompt or self.logged:
            return RawPrompt(self.text_for(question))
        turn = user_turn(protocol.instruction).replace(SLOT, question)
        return RawPrompt(
            turn, True, protocol.system and as_typed(protocol.system), protocol.thinking
        )

    def requests(self, checkpoint: Checkpoint, questions: Sequence[str]) -> list[list[Request]]:
        """The samples of each question: none, if it is left out or leaves no room to answer."""
        protocol, tokenizer = self.protocol, self._tokenizer_for(checkpoint)
        first = protocol.seed * protocol.samples if protocol.sampling_temperature else 0
        shared = Request(
            (),
            protocol.max_new_tokens or self.context or _USUAL_LIMIT,
            self.prompt.stop,
            protocol.sampling_temperature,
            top_p=protocol.top_p,
            top_k=max(0, protocol.top_k),
        )
        if not tokenizer:
            texts = map(self._unrendered, questions)
            asked = [
                shared._replace(unrendered=text, stop=None if text.is_chat else shared.stop)
                for text in texts
            ]
        else:
            vocabulary = checkpoint.tokenizer.get_vocab() if self.ends else {}
            ends = tuple(vocabulary[end] for end in self.ends if end in vocabulary)
            # A limit that is typed lets each model go as far as its own context allows.
            context = self.context if self.context and not protocol.max_new_tokens else None
            context = context or checkpoint.context
            prompts = encoded(tokenizer, list(map(self.text_for, questions)), self.prompt.is_chat)
            asked = [
                shared._replace(tokens=p, limit=min(shared.limit, context - len(p)), ends=ends)
                for p in prompts
            ]
        seeds = range(first, first + protocol.samples)
        return [
            [
                r._replace(seed=seed)
                for seed in seeds
                if r.limit > 0 and question not in self.left_out
            ]
            for r, question in zip(asked, questions, strict=True)
        ]

    def described(self) -> dict[str, Any]:
        """For a summary and a report."""
        protocol = self.protocol
        rendered = self.prompt.around(SLOT) if self.tokenizer else self._unrendered(SLOT).text
        return protocol.recorded() | {
            "prompt": rendered,
            "chat_template": self.is_chat,
            "scoring_prompt": protocol.scoring_prompt(self.tokenizer).around(SLOT),
            "max_new_tokens": protocol.max_new_tokens or (None if self.context else _USUAL_LIMIT),
            "context": self.context,
            "temperature": protocol.sampling_temperature,
            "stop": [*self.ends, *filter(None, [self.tokenizer and self.prompt.stop])],
        }
