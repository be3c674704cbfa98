"""What generation takes and returns, whether the weights or a server do the work."""

from typing import NamedTuple

from rlaudit.lm.intervene.steering import Neurons
from rlaudit.lm.prefix_trees import Tokens


class RawPrompt(NamedTuple):
    """A prompt for a server, for a model whose tokenizer and chat template are unavailable."""

    text: str
    is_chat: bool = False  # the text is the user's turn
    system: str | None = None
    thinking: bool | None = None


class GenerationRequest(NamedTuple):
    tokens: Tokens  # the prompt
    max_new_tokens: int
    stop: str | None = None
    temperature: float = 0.0
    seed: int = 0
    neurons: Neurons | None = None  # scaled while this request runs
    top_p: float = 1.0
    top_k: int = 0  # 0 keeps every token
    stop_token_ids: tuple[int, ...] = ()  # besides the model's own EOS tokens
    raw_prompt: RawPrompt | None = None  # for a server, in place of the tokens


class Completion(NamedTuple):
    text: str
    truncated: bool  # truncated by the token limit, or stopped in a loop
