"""The one prompt builder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import jinja2

from rlaudit.core.errors import InputError
from rlaudit.lm.packing import Tokens

PLAIN = "Question: {question}\nAnswer:"
SLOT = "{question}"
_MARK = "\0question\0"  # no system prompt holds this
# Some templates print today's date, which would change the prompt from one run to the next. This
# is the date that Llama 3's fall back on.
_TEMPLATE_DATE = date(2024, 7, 26)
_TODAY = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")
_TYPED_BREAK = re.compile(r"\\n(?!(?:e|eq|eg|u|ot|otin|abla|mid|leq|geq)\b)")  # not LaTeX's \neq
_OPENS_THINKING = "<think>"


class RawPrompt(NamedTuple):
    """A prompt for a server, where the model's tokenizer and template are not to be had."""

    text: str
    is_chat: bool = False  # the text is the user's turn
    system: str | None = None
    thinking: bool | None = None


def as_typed(text: str) -> str:
    """A shell passes `\\n` as two characters."""
    return text if "\n" in text else _TYPED_BREAK.sub("\n", text)


def user_turn(instruction: str | None) -> str:
    """The instruction follows the question, unless it gives the question's place."""
    if not instruction:
        return SLOT
    instruction = as_typed(instruction)
    return instruction if SLOT in instruction else f"{SLOT}\n{instruction}"


def encoded(tokenizer: Any, texts: Sequence[str], is_chat: bool = False) -> list[Tokens]:
    """A text that already opens with the beginning-of-text token gets no second one."""
    if not texts:
        return []
    start = tokenizer.bos_token
    is_whole = is_chat or bool(start and texts[0].startswith(start))
    return list(map(tuple, tokenizer(list(texts), add_special_tokens=not is_whole)["input_ids"]))


def _fixed_date(call: re.Match[str]) -> str:
    return repr(_TEMPLATE_DATE.strftime(call[2]))


def _rendered(tokenizer: Any, turn: str, system: str | None, thinking: bool | None) -> str:
    messages = [{"role": "system", "content": system}] * (system is not None)
    messages.append({"role": "user", "content": turn.replace(SLOT, _MARK)})
    # Templates name the switch differently, and ignore a name that they do not know.
    switch = {} if thinking is None else {"enable_thinking": thinking, "thinking": thinking}
    try:
        text: str = tokenizer.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=True,
            chat_template=_TODAY.sub(_fixed_date, tokenizer.get_chat_template()),
            **switch,
        )
    except (jinja2.TemplateError, ValueError) as error:
        advice = " Give its text as --instruction, not --system." * (system is not None)
        raise InputError(f"The chat template fails: {str(error).rstrip('.')}.{advice}") from None
    if text.count(_MARK) != 1:
        raise InputError("The chat template does not hold the question once. Give --prompt.")
    if system and system.strip() not in text:
        raise InputError("The chat template drops the system prompt. Give it as --instruction.")
    return text


@dataclass(frozen=True)
class Prompt:
    """The text around a question. Braces in it, as in `\\boxed{}`, are only text."""

    before: str
    after: str
    is_chat: bool = False

    @classmethod
    def plain(cls, template: str | None = None) -> "Prompt":
        template = template or PLAIN
        if template.count(SLOT) != 1:
            raise InputError(f"--prompt must hold {SLOT} once, as in 'Q: {SLOT}\\nA:'.")
        before, _, after = as_typed(template).partition(SLOT)
        return cls(before, after)

    @classmethod
    def chat(
        cls,
        tokenizer: Any,
        turn: str = SLOT,
        system: str | None = None,
        thinking: bool | None = None,
    ) -> "Prompt":
        text = _rendered(tokenizer, turn, system, thinking)
        if thinking is not None and text == _rendered(tokenizer, turn, system, not thinking):
            if not text.rstrip().endswith(_OPENS_THINKING):
                raise InputError(
                    "The chat template has no switch for thinking. Leave out --thinking and "
                    "--no-thinking."
                )
            if not thinking:  # the template always opens a thought, so it is closed at once
                text = f"{text.rstrip()}\n\n</think>\n\n"
        before, _, after = text.partition(_MARK)
        return cls(before, after, is_chat=True)

    @classmethod
    def default(cls, tokenizer: Any, template: str | None) -> "Prompt":
        use_chat = template is None and tokenizer.chat_template
        return cls.chat(tokenizer) if use_chat else cls.plain(template)

    def around(self, question: str) -> str:
        return self.before + question + self.after

    def tokens(self, tokenizer: Any, questions: Sequence[str]) -> list[Tokens]:
        return encoded(tokenizer, [self.around(question) for question in questions], self.is_chat)

    def answered(self, question: str, answer: str) -> str:
        return self.around(question) + " " * (not self.after[-1:].isspace()) + answer

    @property
    def stop(self) -> str | None:
        """With this, a base model begins to invent the next question."""
        label = self.before.rpartition("\n")[2].strip()
        return f"\n{label}" if label and not self.is_chat else None
