"""The request bodies that inference servers accept, from the most complete to the plainest.

A server fills a setting that is not sent from the model's generation_config.json, or from its own
defaults. Two models would then be sampled differently, so neutral values are sent too.
"""

import json
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

from rlaudit.lm.generate.requests import GenerationRequest

JsonObject = dict[str, Any]
_SEED_RANGE = 1 << 31  # fits a signed 32-bit integer


def _common_settings(request: GenerationRequest) -> JsonObject:
    # One seed for all the prompts would give their samples the same random draws.
    prompt_hash = zlib.crc32(repr(request.raw_prompt or request.tokens).encode())
    settings: JsonObject = {
        "max_tokens": request.max_new_tokens,
        "temperature": request.temperature,
        "top_p": request.top_p,
        "frequency_penalty": 0.0,
        "presence_penalty": 0.0,
        "seed": (prompt_hash + request.seed) % _SEED_RANGE,
    }
    if request.stop:
        settings["stop"] = [request.stop]
    thinking = request.raw_prompt.thinking if request.raw_prompt else None
    if thinking is not None:
        settings["chat_template_kwargs"] = {"enable_thinking": thinking, "thinking": thinking}
    return settings


def _vllm_settings(request: GenerationRequest) -> JsonObject:
    """vLLM's, SGLang's and llama.cpp's names. Each ignores those of the others."""
    return _common_settings(request) | {
        "top_k": request.top_k or -1,  # SGLang and older vLLM refuse 0
        "min_p": 0.0,
        "repetition_penalty": 1.0,
        "repeat_penalty": 1.0,
        "stop_token_ids": request.stop_token_ids,
        "skip_special_tokens": False,  # a tokenizer may count </think> among them
        "spaces_between_special_tokens": False,
    }


def _transformers_settings(request: GenerationRequest) -> JsonObject:
    """`transformers serve` refuses other names, and samples only with `do_sample`."""
    config: JsonObject = {
        "do_sample": bool(request.temperature),
        "top_k": request.top_k,
        "min_p": 0.0,
        "repetition_penalty": 1.0,
        "no_repeat_ngram_size": 0,
        "num_beams": 1,
    }
    if request.stop_token_ids:
        config["eos_token_id"] = request.stop_token_ids
    return _common_settings(request) | {"generation_config": json.dumps(config)}


def _openai_settings(request: GenerationRequest) -> JsonObject:
    settings = _common_settings(request)
    if request.raw_prompt and request.raw_prompt.is_chat:
        settings["max_completion_tokens"] = settings.pop("max_tokens")
    return settings


class ServerDialect(NamedTuple):
    settings: Callable[[GenerationRequest], JsonObject]
    takes_token_ids: bool  # then the server adds no special token of its own
    pins_sampling: bool = True  # no sampling setting is left to the server's defaults


DIALECTS = (
    ServerDialect(_vllm_settings, takes_token_ids=True),
    ServerDialect(_vllm_settings, takes_token_ids=False),
    ServerDialect(_transformers_settings, takes_token_ids=False),
    ServerDialect(_openai_settings, takes_token_ids=False, pins_sampling=False),
)
