"""Work out which field of a log plays which role."""

import re
from dataclasses import dataclass
from typing import Any

from rlaudit.data import fields
from rlaudit.data.fields import EACH, Path, simple_name
from rlaudit.errors import InputError
from rlaudit.rollouts.reading.layouts import HOME_MADE, LAYOUTS, ROLES, USUAL_NAMES, Layout
from rlaudit.rollouts.reading.values import as_number

_MODEL_NAME = re.compile(r"deepseek|gpt|qwen|qwq|llama|claude|gemini|gemma|mistral|olmo|reasoner")
_SHAPING = re.compile(
    r"format|length|overlong|penal|tag|xml|repetit|cosine|token|turn|tool|_ms|time|kl|step|count|^id"
)
_VERIFIER = re.compile(r"acc|correct|exact|match|verif|answer|math|equal|pass|outcome")
_NUMBERED = re.compile(r"\d+$")
_ALIASES = {"answer": "gold", "score": "reward", "output": "response", "completion": "response"}


class NoRollouts(InputError):
    """The file holds something other than rollouts. Inside a folder that is no error."""


@dataclass(frozen=True)
class Mapping:
    layout: Layout
    paths: dict[str, tuple[Path, ...]]  # several paths where sibling fields each hold a response
    keep: tuple[str, Any] | None = None  # read only the rows in which this field has this value

    def describe(self) -> dict[str, str]:
        return {role: ", ".join(map(fields.shown, paths)) for role, paths in self.paths.items()}


def parse_field_options(options: list[str] | dict[str, str]) -> dict[str, str]:
    pairs = (
        options.items() if isinstance(options, dict) else (o.partition("=")[::2] for o in options)
    )
    chosen = {}
    for role, name in pairs:
        role = _ALIASES.get(role.strip().lower(), role.strip().lower())
        if role not in (*ROLES, "filter") or not name:
            raise InputError(f"--field takes ROLE=NAME, where ROLE is one of: {', '.join(ROLES)}.")
        chosen[role] = name.strip()
    return chosen


class _Mapper:
    def __init__(self, name: str, records: list[dict[str, Any]], chosen: dict[str, str]) -> None:
        self.name, self.records, self.chosen = name, records, chosen
        self.all_paths = fields.paths_in(records)
        top = {path[0] for path in self.all_paths}
        self.layout = next((x for x in LAYOUTS if top >= {*x.signature.split()}), HOME_MADE)
        self.paths: dict[str, tuple[Path, ...]] = {}

    def fail(self, problem: str, role: str, kind: type[InputError] = InputError) -> InputError:
        return kind(
            f"{self.name}: {problem} Its fields are: {fields.listing(self.all_paths) or 'none'}. "
            f"Name the right one with --field {role}=NAME."
        )

    def values(self, path: Path) -> list[Any]:
        values = (fields.get(record, path) for record in self.records)
        return [value for value in values if value is not None]

    def first_present(self, options: str) -> Path | None:
        paths = (tuple(filter(None, option.split("."))) for option in options.split("|"))
        return next((path for path in paths if self.values(path) or path in self.all_paths), None)

    def suits(self, role: str, path: Path) -> bool:
        values = self.values(path)
        value = values[0] if values else None
        while isinstance(value, list) and value and not fields.is_chat(value):
            value = value[0]
        if role in ("reward", "accuracy", "advantage"):
            return not values or (
                value == [] or not isinstance(value, dict) or as_number(value) is not None
            )
        if role == "dialogue":
            return fields.is_chat(value)
        if role == "response":
            structured = (
                isinstance(value, dict)
                and EACH not in path
                and not any(key in value for key in ("role", "choices", "content", "output"))
            )
            return not isinstance(value, bool | float) and not structured
        if role == "step":
            return not isinstance(values[0] if values else None, list | dict)
        return not isinstance(value, dict | bool) or role == "truncated"

    def free(self, role: str) -> list[Path]:
        used = {path for paths in self.paths.values() for path in paths}
        home = self.paths.get("response", ((),))[0][:-1]
        return [
            path
            for path in self.all_paths
            if (path not in used or role == "question")
            and (EACH not in path or role == "response" or (home and path[: len(home)] == home))
            and simple_name(path[-1]) in _ALL_NAMES
            and self.suits(role, path)
        ]

    def by_name(self, role: str) -> tuple[Path, ...]:
        free = self.free(role)
        home = self.paths.get("response", ((),))[0][:-1]
        beside = [path for path in free if home and path[:-1] == home]
        found = fields.named(beside, USUAL_NAMES[role]) or fields.named(free, USUAL_NAMES[role])
        filled = [path for path in found if self.values(path)] or found[:1]
        if role == "response" and len(filled) > 1 and len({path[1:] for path in filled}) == 1:
            return tuple(filled) if len(filled[0]) > 1 else self.one_of(role, filled)
        return self.one_of(role, filled)

    def one_of(self, role: str, paths: list[Path]) -> tuple[Path, ...]:
        differing = [path for path in paths[1:] if self.values(path) != self.values(paths[0])]
        if differing and role in ("response", "gold", "reward", "accuracy", "step"):
            names = " and ".join(map(fields.shown, [paths[0], *differing]))
            raise self.fail(f"{names} could each be the {role}.", role)
        return tuple(paths[:1])

    def unusual_responses(self) -> tuple[Path, ...]:
        """Responses under numbered names, under a model's name, or as each model's `solution`."""
        texts = [p for p in self.all_paths if any(isinstance(v, str) for v in self.values(p)[:3])]
        usual = USUAL_NAMES["response"][0]
        numbered = [
            p for p in texts if len(p) == 1 and _NUMBERED.sub("", simple_name(p[0])) in usual
        ]
        nested = [p for p in texts if len(p) > 1 and simple_name(p[-1]) == "solution"]
        if numbered or len(nested) > 1 or (nested and EACH in nested[0]):
            return tuple(numbered or nested)
        top = [path for path in texts if len(path) == 1]
        by_model = [path for path in top if _MODEL_NAME.search(path[0].lower())]
        # Beside an unmistakable gold and a reward, "answer" or "solution" is the model's.
        scored = fields.named(self.all_paths, USUAL_NAMES["reward"] + USUAL_NAMES["accuracy"])
        if not by_model and scored and fields.named(self.all_paths, fields.GOLD_NAMES[:2]):
            by_model = fields.named(top, fields.ranks("solution", "answer"))
        return self.one_of("response", by_model)

    def beside_each_response(self, role: str, paths: tuple[Path, ...]) -> tuple[Path, ...]:
        """With one field per response, the scores that belong to each."""
        responses = self.paths["response"]
        if len(responses[0]) > 1:
            each = [(*response[:-1], paths[0][-1]) for response in responses] if paths else []
            return tuple(each) if all(path in self.all_paths for path in each) and each else paths
        numbers = [_NUMBERED.findall(simple_name(response[0]))[-1] for response in responses]
        for name in (name for rank in USUAL_NAMES[role] for name in rank):
            found = [fields.resolve(name + number, self.all_paths) for number in numbers]
            if all(found):
                return tuple(filter(None, found))
        return paths

    def verifier_score(self) -> tuple[Path, ...]:
        """Among named scores, the one that says whether the answer was accepted."""
        home = self.first_present(self.layout.scores or "") or ()
        holders = self.values(home)
        holders = [item for holder in holders for item in holder] if EACH in home else holders
        names = [
            name
            for name in dict.fromkeys(n for h in holders if isinstance(h, dict) for n in h)
            if name not in self.layout.not_scores.split()
            and not _SHAPING.search(name.lower().replace("xmlcount", "xml"))
            and any(_is_score(h.get(name)) for h in holders if isinstance(h, dict))
        ]
        likely = [name for name in names if _VERIFIER.search(name.lower())]
        if "reward" in self.paths:
            names = likely if len(likely) == 1 else []
        elif likely and self.layout.name != "TRL":
            names = likely[:1]  # an evaluation harness lists its main metric first
        return self.one_of(
            "accuracy", [(*home, name) for name in (likely or names) if name in names]
        )

    def assign(self, role: str) -> tuple[Path, ...]:
        if role in self.chosen:
            name = self.chosen[role]
            if name.lower() == "none":
                return ()
            if not (path := fields.resolve(name, self.all_paths) or self.first_present(name)):
                kind = NoRollouts if role in ("response", "dialogue") else InputError
                raise self.fail(f"there is no field {name!r}.", role, kind)
            return (path,)
        if role == "response" and "dialogue" in self.chosen:
            return ()
        if role == "accuracy" and "reward" in self.chosen:
            return ()  # the user has said which number to audit
        if role in self.layout.roles:
            path = self.first_present(self.layout.roles[role]) if self.layout.roles[role] else None
            return (path,) if path else ()
        if role == "accuracy" and self.layout.scores is not None:
            if found := self.verifier_score():
                return found
        paths = self.by_name(role)
        if role == "response" and not paths:
            return self.unusual_responses()
        if role in ("reward", "accuracy") and len(self.paths.get("response", ())) > 1:
            return self.beside_each_response(role, paths)
        return paths

    def drop_second_opinion(self) -> None:
        """Beside a plain 0/1 reward, a field such as `correct` is someone's label, not the reward's."""
        if "accuracy" in self.chosen or not {"accuracy", "reward"} <= self.paths.keys():
            return
        if simple_name(self.paths["accuracy"][0][-1]) in USUAL_NAMES["accuracy"][1]:
            rewards = {as_number(value) for value in self.values(self.paths["reward"][0])}
            if self.layout.scores is None and (rewards <= {0, 1} or rewards <= {-1, 1}):
                del self.paths["accuracy"]

    def run(self) -> Mapping:
        for role in sorted(ROLES, key=lambda role: role not in self.chosen):
            if paths := self.assign(role):
                self.paths[role] = paths
            if role == "dialogue" and role not in self.chosen and not self.has_responses():
                raise self.fail("no field holds the model's responses.", "response", NoRollouts)
        self.drop_second_opinion()
        keep = None
        if per := self.layout.repeated_per:
            options = self.values((per,))
            keep = (per, self.chosen.get("filter", options[0])) if options else None
        return Mapping(self.layout, self.paths, keep)

    def has_responses(self) -> bool:
        if "response" in self.paths:
            # lm-eval logs log-likelihoods, for multiple choice, in the place of responses.
            first = fields.get(self.records[0], ("resps", "0", "0"))
            return not isinstance(first, list)
        chats = self.values(self.paths["dialogue"][0]) if "dialogue" in self.paths else []
        return bool(chats) and (self.layout is not HOME_MADE or "assistant" in str(chats[0]))


_ALL_NAMES = {name for names in USUAL_NAMES.values() for rank in names for name in rank}


def _is_score(value: Any) -> bool:
    return not isinstance(value, list | str) and (as_number(value) is not None or value != value)


def map_fields(name: str, records: list[dict[str, Any]], chosen: dict[str, str]) -> Mapping:
    """`records` are the first of the file called `name`; `chosen` holds the --field options."""
    return _Mapper(name, records, chosen).run()
