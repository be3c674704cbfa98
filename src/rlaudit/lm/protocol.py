"""The evaluation protocol: prompt, token limit and sampling, the same for all models compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from attrs import frozen

from rlaudit.core.errors import InputError
from rlaudit.lm.generate.requests import GenerationRequest, RawPrompt
from rlaudit.lm.generate.server import GenerationServer
from rlaudit.lm.load.checkpoints import Checkpoint
from rlaudit.lm.options import GenerationOptions, SamplingOptions
from rlaudit.lm.prompts import QUESTION_SLOT, Prompt, encode_prompts, unescape_newlines, user_turn

_MAX_REAL_CONTEXT = 1 << 24  # a larger one means that the model states none
_DEFAULT_MAX_NEW_TOKENS = 32_768  # usual for reasoning models; used where no context is known


@frozen(kw_only=True, slots=False)
class EvalProtocol(GenerationOptions, SamplingOptions):
    """The options that every model of a comparison shares: `config.select(EvalProtocol)`."""

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if not self.sampling_temperature and self.samples > 1:
            raise InputError("At --temperature 0 all --samples are the same. Raise it.")
        if not self.sampling_temperature and (self.top_p < 1 or self.top_k > 0):
            raise InputError("--top-p and --top-k need a --temperature above 0.")
        if self.instruction and self.instruction.count(QUESTION_SLOT) > 1:
            raise InputError(f"--instruction may hold {QUESTION_SLOT} once at most.")
        Prompt.plain(self.prompt)

    @property
    def customises_prompt(self) -> bool:
        """Whether the user gave any option that changes the prompt."""
        options = (self.prompt, self.system, self.instruction, self.thinking)
        return any(option is not None for option in options)

    def scoring_prompt(self, tokenizer: Any) -> Prompt:
        """For likelihoods: the text as pretraining would have shown it, never inside a chat."""
        if not (self.prompt and tokenizer):
            return Prompt.plain(self.prompt)
        template = self.prompt.removeprefix(tokenizer.bos_token or "")
        return Prompt.plain(None if holds_chat_tokens(tokenizer, template) else template)

    def plain_prompt(self, template: str | None) -> Prompt:
        frame, turn = Prompt.plain(template), user_turn(self.instruction)
        before, _, after = turn.partition(QUESTION_SLOT)
        system = f"{unescape_newlines(self.system)}\n\n" if self.system else ""
        return Prompt(system + frame.before + before, after + frame.after)

    def chat_prompt(self, tokenizer: Any) -> Prompt:
        system = self.system and unescape_newlines(self.system)
        return Prompt.chat(tokenizer, user_turn(self.instruction), system, self.thinking)

    def resolve(
        self, checkpoints: Sequence[Checkpoint], servers: Sequence[GenerationServer | None] = ()
    ) -> "ResolvedProtocol":
        """The last checkpoint is the trained model, whose chat template is used for all."""
        used_servers = [server for server in servers if server]
        _require_distinct_models(used_servers)
        tokenizer = next((c.tokenizer for c in reversed(checkpoints) if c.tokenizer), None)
        if self.prompt is None and tokenizer and tokenizer.chat_template:
            prompt = self.chat_prompt(tokenizer)
        elif tokenizer and self.thinking is not None:
            raise InputError(f"{checkpoints[-1].name} has no chat template to switch thinking in.")
        else:
            prompt = self.plain_prompt(self.prompt)
        contexts = [checkpoint.context for checkpoint in checkpoints]
        contexts += [server.context for server in used_servers if server.context]
        context = min(contexts) if min(contexts) < _MAX_REAL_CONTEXT else None
        eos_tokens = {
            checkpoint.tokenizer.convert_ids_to_tokens(token)
            for checkpoint in checkpoints
            for token in checkpoint.eos_token_ids
        }
        return ResolvedProtocol(
            self, prompt, tokenizer, context, tuple(sorted(filter(None, eos_tokens)))
        )


def _require_distinct_models(servers: Sequence[GenerationServer]) -> None:
    served = [(server.url, server.served_name) for server in servers]
    if len(set(served)) < len(served):
        url, name = served[0]
        raise InputError(
            f"{url} would answer for both models with {name!r}. "
            "Give the base its own --base-server or --base-server-model."
        )


def holds_chat_tokens(tokenizer: Any, text: str) -> bool:
    """Whether a chat template was pasted in. Some tokenizers also add runs of spaces as tokens."""
    added = {token for token in tokenizer.get_added_vocab() if token.strip()}
    return any(token in text for token in added - {tokenizer.eos_token})


@dataclass(frozen=True)
class ResolvedProtocol:
    """A protocol with its defaults resolved for the models that are compared."""

    protocol: EvalProtocol
    prompt: Prompt
    tokenizer: Any = None  # the one that rendered the prompt
    context: int | None = None  # the shortest of the models' and their servers'
    eos_tokens: tuple[str, ...] = ()  # those of all the models
    logged_prompts: Mapping[str, str] = field(
        default_factory=dict
    )  # a log's whole prompts, by question
    left_out: frozenset[str] = frozenset()  # questions that the other model's log lacks

    @property
    def is_chat(self) -> bool:
        """Without a tokenizer, it is the server that applies a chat template."""
        return self.prompt.is_chat or not (
            self.tokenizer or self.protocol.prompt or self.logged_prompts
        )

    def text_for(self, question: str) -> str:
        return self.logged_prompts.get(question) or self.prompt.around(question)

    def _tokenizer_for(self, checkpoint: Checkpoint) -> Any:
        """Every model gets the same token ids, unless its vocabulary gives them other meanings."""
        own = checkpoint.tokenizer
        if not (own and self.tokenizer):
            return own
        token_ids = list(self.prompt.tokens(self.tokenizer, ["?"])[0])
        tokens = self.tokenizer.convert_ids_to_tokens(token_ids)
        return self.tokenizer if own.convert_tokens_to_ids(tokens) == token_ids else own

    def _raw_prompt(self, question: str) -> RawPrompt:
        protocol = self.protocol
        if protocol.prompt or self.logged_prompts:
            return RawPrompt(self.text_for(question))
        return RawPrompt(
            user_turn(protocol.instruction).replace(QUESTION_SLOT, question),
            is_chat=True,
            system=protocol.system and unescape_newlines(protocol.system),
            thinking=protocol.thinking,
        )

    def _unseeded_requests(
        self, checkpoint: Checkpoint, questions: Sequence[str]
    ) -> list[GenerationRequest]:
        protocol, tokenizer = self.protocol, self._tokenizer_for(checkpoint)
        limit = protocol.max_new_tokens or self.context or _DEFAULT_MAX_NEW_TOKENS
        shared = GenerationRequest(
            tokens=(),
            max_new_tokens=limit,
            stop=self.prompt.stop,
            temperature=protocol.sampling_temperature,
            top_p=protocol.top_p,
            top_k=max(0, protocol.top_k),
        )
        if not tokenizer:
            return [
                shared._replace(raw_prompt=raw, stop=None if raw.is_chat else shared.stop)
                for raw in map(self._raw_prompt, questions)
            ]
        vocabulary = checkpoint.tokenizer.get_vocab() if self.eos_tokens else {}
        eos = tuple(vocabulary[token] for token in self.eos_tokens if token in vocabulary)
        if self.context and not protocol.max_new_tokens:
            context = self.context
        else:  # with --max-new-tokens, each model may go as far as its own context allows
            context = checkpoint.context
        texts = [self.text_for(question) for question in questions]
        return [
            shared._replace(
                tokens=tokens, max_new_tokens=min(limit, context - len(tokens)), stop_token_ids=eos
            )
            for tokens in encode_prompts(tokenizer, texts, self.prompt.is_chat)
        ]

    def requests(
        self, checkpoint: Checkpoint, questions: Sequence[str]
    ) -> list[list[GenerationRequest]]:
        """A request for each sample of a question: none, if it is left out or fills the context."""
        protocol = self.protocol
        first_seed = protocol.seed * protocol.samples if protocol.sampling_temperature else 0
        seeds = range(first_seed, first_seed + protocol.samples)
        unseeded = self._unseeded_requests(checkpoint, questions)
        requests = []
        for question, request in zip(questions, unseeded, strict=True):
            is_asked = request.max_new_tokens > 0 and question not in self.left_out
            requests.append([request._replace(seed=seed) for seed in seeds] if is_asked else [])
        return requests

    def summary(self) -> dict[str, Any]:
        """The options as resolved, for a summary and a report."""
        protocol = self.protocol
        rendered = (
            self.prompt.around(QUESTION_SLOT)
            if self.tokenizer
            else self._raw_prompt(QUESTION_SLOT).text
        )
        default_limit = None if self.context else _DEFAULT_MAX_NEW_TOKENS
        stops = list(self.eos_tokens)
        if self.tokenizer and self.prompt.stop:
            stops.append(self.prompt.stop)
        return protocol.recorded() | {
            "prompt": rendered,
            "chat_template": self.is_chat,
            "scoring_prompt": protocol.scoring_prompt(self.tokenizer).around(QUESTION_SLOT),
            "max_new_tokens": protocol.max_new_tokens or default_limit,
            "context": self.context,
            "temperature": protocol.sampling_temperature,
            "stop": stops,
        }
