"""The one prompt builder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rlaudit.errors import InputError
from rlaudit.lm.packing import Tokens

PLAIN = "Question: {question}\nAnswer:"
_SLOT = "{question}"


@dataclass(frozen=True)
class Prompt:
    """The text around a question. Braces in it, as in `\\boxed{}`, are only text."""

    before: str
    after: str
    is_chat: bool = False

    @classmethod
    def plain(cls, template: str | None = None) -> "Prompt":
        template = template or PLAIN
        if template.count(_SLOT) != 1:
            raise InputError(f"--prompt must hold {_SLOT} once, as in 'Q: {_SLOT}\\nA:'.")
        if "\n" not in template:  # typed in a shell
            template = template.replace("\\n", "\n")
        before, _, after = template.partition(_SLOT)
        return cls(before, after)

    @classmethod
    def chat(cls, tokenizer: Any, user_turn: str = _SLOT) -> "Prompt":
        turn = [{"role": "user", "content": user_turn}]
        text = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
        before, _, after = text.partition(_SLOT)
        return cls(before, after, is_chat=True)

    @classmethod
    def default(cls, tokenizer: Any, template: str | None) -> "Prompt":
        use_chat = template is None and tokenizer.chat_template
        return cls.chat(tokenizer) if use_chat else cls.plain(template)

    def around(self, question: str) -> str:
        return self.before + question + self.after

    def tokens(self, tokenizer: Any, questions: Sequence[str]) -> list[Tokens]:
        texts = [self.around(question) for question in questions]
        return list(map(tuple, tokenizer(texts, add_special_tokens=not self.is_chat)["input_ids"]))

    def answered(self, question: str, answer: str) -> str:
        return self.around(question) + " " * (not self.after[-1:].isspace()) + answer

    @property
    def stop(self) -> str | None:
        """With this, a base model begins to invent the next question."""
        label = self.before.rpartition("\n")[2].strip()
        return f"\n{label}" if label and not self.is_chat else None
