"""Writes the manual's option reference and glossary from the code. `make docs` runs it."""

import re
from collections import Counter
from pathlib import Path

import attrs

import rlaudit
from rlaudit.cli.main import config_of
from rlaudit.cli.options import Option, options_of
from rlaudit.core.config import flag
from rlaudit.html.glossary import TERMS

MANUAL = Path(__file__).parent / "manual"
_NOTICE = "<!-- Written by `make docs`. Edit {} instead. -->"


def _text(words: str) -> str:
    """Markdown would swallow a backslash, an asterisk or a tag."""
    return re.sub(r"[\\*<]", r"\\\g<0>", words)


def _spelling(option: Option) -> str:
    return option.name.upper() if option.is_positional else flag(option.name)


def _entry(option: Option) -> str:
    usage = _spelling(option) if option.is_positional else f"{flag(option.name)} {option.metavar}"
    names = [f"`{name.strip()}`" for name in (usage, option.negation) if name]
    words = [_text(option.help)]
    if option.default is attrs.NOTHING and not option.is_positional:
        words.append("Required.")
    if option.shown_default:
        words.append(f"Default: {option.shown_default}.")
    return f"- {', '.join(names)}: {' '.join(words)}"


def _shared_entries(options: list[Option]) -> set[str]:
    """Of each flag, the meaning that most commands give it, if several do."""
    grouped = [option for option in options if not option.is_positional and not option.is_own]
    counts = Counter((option.name, _entry(option)) for option in grouped)
    commonest: dict[str, str] = {}
    for (name, entry), count in counts.most_common():
        if count > 1:
            commonest.setdefault(name, entry)
    return set(commonest.values())


def options_page() -> str:
    """An option that several commands take alike is explained once."""
    by_command = {name: options_of(config_of(name)) for name in rlaudit.COMMANDS}
    entries = _shared_entries([option for options in by_command.values() for option in options])
    shared: dict[str, dict[str, None]] = {}
    lines = [
        "# Options",
        _NOTICE.format("the command's config.py"),
        "In Python and in TOML, `--max-new-tokens` is `max_new_tokens`, and a repeatable option "
        "takes a list.",
    ]
    for name, options in by_command.items():
        own, common = [], []
        for option in options:
            if option.is_own or _entry(option) not in entries:
                own.append(_entry(option))
            else:
                shared.setdefault(option.group, {})[_entry(option)] = None
                common.append(f"`{_spelling(option)}`")
        lines += [f"## `{name}`", config_of(name).__doc__ or "", "\n".join(own)]
        if common:
            lines.append(f"[Shared](#shared-options): {', '.join(common)}.")
    lines.append("## Shared options")
    for group, members in shared.items():
        lines += [f"### {group}", "\n".join(members)]
    return "\n\n".join(lines) + "\n"


def glossary_page() -> str:
    terms = sorted(TERMS, key=lambda term: term.name.lower())
    entries = "\n".join(f"- **{term.name}:** {_text(term.definition)}" for term in terms)
    return f"# Glossary\n\n{_NOTICE.format('src/rlaudit/html/glossary.py')}\n\n{entries}\n"


PAGES = {"options.md": options_page, "glossary.md": glossary_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (MANUAL / file).write_text(page(), "utf-8")
