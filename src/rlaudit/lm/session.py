"""Score and generate with one model. Results are stored, and weights load only for missing ones."""

import gc
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
import torch

from rlaudit.core.config import OnProgress
from rlaudit.core.store import Store, digest_of
from rlaudit.lm.batching import TokenBudget
from rlaudit.lm.generate.attention_backend import measure_cache_layout
from rlaudit.lm.generate.engine import TextGeneration
from rlaudit.lm.generate.model_runner import ModelRunner
from rlaudit.lm.generate.progress import with_progress
from rlaudit.lm.generate.requests import Completion, GenerationRequest
from rlaudit.lm.generate.server import GenerationServer
from rlaudit.lm.generate.server_client import CompletionClient
from rlaudit.lm.kernels import ReorderedWeights, reordered_weights
from rlaudit.lm.load.checkpoints import Checkpoint
from rlaudit.lm.load.weights import Hardware, load_weights
from rlaudit.lm.score.scorer import ScoringRequest, TokenScorer, TokenScores, scores_from_bytes

AnyRequest = TypeVar("AnyRequest", ScoringRequest, GenerationRequest)
EncodedResults = Iterator[tuple[int, bytes]]  # each with the index of its request

_CPU_BATCH_TOKENS = {"score": 2_048, "trace": 1_024}
_GPU_BATCH_FACTOR = 16  # a round number; a batch that does not fit is halved
# Each kind of pass has a store of its own, which goes stale with this code and what it imports.
_MADE_BY: dict[str, tuple[Callable[..., Any], ...]] = {
    "likelihoods": (load_weights, TokenScorer),
    "generations": (load_weights, TextGeneration),
    "server_generations": (CompletionClient,),
}


class Session:
    """As a context manager it frees the weights, so that one model is in memory at a time.

    `store` is the folder for its results. Several sessions may share one.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        hardware: Hardware,
        store: Path,
        progress: OnProgress,
        server: GenerationServer | None = None,
    ) -> None:
        self.checkpoint, self.hardware, self.server = checkpoint, hardware, server
        self.tokenizer, self.progress, self.store = checkpoint.tokenizer, progress, store
        factor = 1 if hardware.device == "cpu" else _GPU_BATCH_FACTOR
        self.budgets = {
            kind: TokenBudget(tokens * factor) for kind, tokens in _CPU_BATCH_TOKENS.items()
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        for loaded in ("scorer", "runner", "reordered", "model"):
            self.__dict__.pop(loaded, None)
        gc.collect()
        torch.cuda.empty_cache()

    @cached_property
    def model(self) -> Any:
        return load_weights(self.checkpoint, self.hardware)

    @cached_property
    def reordered(self) -> ReorderedWeights:
        return reordered_weights(self.model)

    @cached_property
    def scorer(self) -> TokenScorer:
        return TokenScorer(self.model, self.budgets["score"], self.reordered)

    @cached_property
    def runner(self) -> ModelRunner:
        return ModelRunner(self.model, measure_cache_layout(self.model), self.reordered)

    @cached_property
    def _tokenizer_digest(self) -> str:
        return digest_of(self.tokenizer.backend_tokenizer.to_str(), self.tokenizer.eos_token_id)

    def _load_or_compute(
        self,
        kind: str,
        source: object,
        stage: str,
        requests: Sequence[AnyRequest],
        compute: Callable[[str, list[AnyRequest]], EncodedResults],
    ) -> list[bytes]:
        """`source` is whatever the results depend on, besides the weights and the requests."""
        model = (self.checkpoint.revision, self.hardware.dtype, source)
        keys = {request: digest_of(model, request) for request in requests}
        # Not torch, so that results from a GPU machine can be regraded with a CPU build.
        with Store(self.store / kind, *_MADE_BY[kind], libraries=["transformers"]) as store:
            stored = {request: store.get(key) for request, key in keys.items()}
            results = {request: value for request, value in stored.items() if value is not None}
            missing = [request for request in keys if request not in results]
            self.progress(stage, 0, len(missing))
            if missing:
                for index, value in compute(stage, missing):
                    results[missing[index]] = value
                    store.put(keys[missing[index]], value)
        return [results[request] for request in requests]

    def _run_scorer(self, stage: str, requests: list[ScoringRequest]) -> EncodedResults:
        batches = self.scorer.score(requests)
        # Progress is in tokens, as the longest go first. Its clock starts after the weights load.
        done, total = 0, sum(len(request.tokens) for request in requests)
        self.progress(stage, done, total)
        for batch in batches:
            yield from ((index, scores.tobytes()) for index, scores in batch)
            done += sum(len(requests[index].tokens) for index, _ in batch)
            self.progress(stage, done, total)

    def _run_engine(self, stage: str, requests: list[GenerationRequest]) -> EncodedResults:
        generation = TextGeneration(self.runner, self.tokenizer, requests)
        for batch in with_progress(generation, partial(self.progress, stage)):
            yield from ((index, msgspec.json.encode(completion)) for index, completion in batch)

    def _call_server(self, stage: str, requests: list[GenerationRequest]) -> EncodedResults:
        assert self.server
        for done, (index, completion) in enumerate(self.server.generate(requests), 1):
            yield index, msgspec.json.encode(completion)
            self.progress(stage, done, len(requests))

    def score(self, stage: str, requests: Sequence[ScoringRequest]) -> list[TokenScores]:
        values = self._load_or_compute("likelihoods", None, stage, requests, self._run_scorer)
        return [scores_from_bytes(value) for value in values]

    def generate(self, stage: str, requests: Sequence[GenerationRequest]) -> list[Completion]:
        """A request's token limit is lowered to what its prompt leaves of the context."""
        context = self.checkpoint.context
        requests = [
            r._replace(max_new_tokens=min(r.max_new_tokens, context - len(r.tokens)))
            for r in requests
        ]
        if self.server:
            kind, compute = "server_generations", self._call_server
            source = digest_of(self.server.url, self.server.model)
        else:  # the tokenizer decodes the text, and finds its stop string
            kind, compute, source = "generations", self._run_engine, self._tokenizer_digest
        values = self._load_or_compute(kind, source, stage, requests, compute)
        return [msgspec.json.decode(value, type=Completion) for value in values]
