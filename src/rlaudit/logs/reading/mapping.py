"""Work out which field of a log plays which role."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rlaudit.core.errors import InputError
from rlaudit.data import fields
from rlaudit.data.chat import last_request, text_of
from rlaudit.data.choices import Options, indexed_options
from rlaudit.data.fields import simple_name
from rlaudit.data.sources import FORMATS
from rlaudit.logs.reading.dialogues import is_multi_turn
from rlaudit.logs.reading.inner_rows import inner_rows, lists_of_problems
from rlaudit.logs.reading.layouts import HOME_MADE, LAYOUTS, ROLES, USUAL_NAMES, Layout
from rlaudit.logs.reading.leftovers import LeftoverSearch
from rlaudit.logs.reading.own_answers import is_the_models
from rlaudit.logs.reading.scores import is_verdict, verifier_scores
from rlaudit.logs.reading.survey import Survey
from rlaudit.logs.reading.usual_names import SOURCES, Paths
from rlaudit.logs.reading.values import token_total
from rlaudit.logs.reading.word_search import BARE_ANSWER, mean_length

_INNER_ROWS, _FEWEST_INNER_ROWS = 400, 4  # that are surveyed: in all, and of each record
_ALIASES = {"answer": "gold", "score": "reward", "output": "response", "completion": "response"}


class NoRollouts(InputError):
    """The file holds something other than rollouts. Inside a folder that is no error."""

    certain = False  # what it holds is known, whatever text it has


class _Likelihoods(NoRollouts):
    certain = True


@dataclass(frozen=True)
class Mapping:
    layout: Layout
    paths: dict[str, Paths]
    keep: tuple[str, Any] | None = None  # read only the rows in which this field has this value
    encoded: tuple[str, ...] = ()  # fields whose lists and objects are stored as text
    verdicts: tuple[str, ...] = ()  # unused fields that may say which answers were accepted
    guessed: tuple[str, ...] = ()  # roles whose field has no usual name
    doubtful_gold: bool = False  # it may be the model's own answer
    options: Options | None = None  # the gold is a position in this list
    sections: tuple[str, ...] = ()  # one for each field of responses
    multi_turn: bool = False  # every assistant turn of a chat is the model's
    repeats_prompt: bool = False  # each response starts with its prompt
    extracted: bool = False  # it has only answers that were taken from responses, and no questions
    rows: fields.Path = ()  # the list inside each record to whose items `paths` apply
    left: tuple[tuple[str, str], ...] = ()  # unused fields, after the role that each may have
    transcripts: bool = False  # each response is a rendered chat, prompt and all
    questions: tuple[str, ...] = ()  # the dataset's, of a log that has only positions

    @property
    def is_graded(self) -> bool:
        return bool({"gold", "reward", "accuracy"} & self.paths.keys())

    def describe(self) -> dict[str, str]:
        return {role: ", ".join(map(fields.shown, paths)) for role, paths in self.paths.items()}

    def keeps(self, record: dict[str, Any]) -> bool:
        return not self.keep or bool(record.get(self.keep[0]) == self.keep[1])

    def finds_a_problem(self, record: dict[str, Any]) -> bool:
        roles = ("response", "dialogue", "prompt", "question", "gold", "problem")
        return any(self.paths[role][0][0] in record for role in roles if role in self.paths)

    @cached_property
    def _lookups(self) -> tuple[list[Any], list[tuple[int, Paths]]]:
        every = [self.paths.get(role, ()) for role in ROLES]
        keys = [paths[0][0] if len(paths) == 1 == len(paths[0]) else None for paths in every]
        return keys, [(i, paths) for i, paths in enumerate(every) if paths and keys[i] is None]

    def values_in(self, record: dict[str, Any]) -> list[Any]:
        """The value of each of `ROLES`, in their order."""
        keys, nested = self._lookups
        values = list(map(record.get, keys))
        for i, paths in nested:
            found = [fields.get(record, path) for path in paths]
            values[i] = found if len(paths) > 1 else found[0]
        return values


def parse_field_options(options: list[str] | dict[str, str]) -> dict[str, str]:
    pairs = (
        options.items() if isinstance(options, dict) else (o.partition("=")[::2] for o in options)
    )
    chosen: dict[str, str] = {}
    for role, name in pairs:
        role, name = _ALIASES.get(role.strip().lower(), role.strip().lower()), name.strip()
        if role not in (*ROLES, "filter") or not name:
            roles = ", ".join((*ROLES, "filter"))
            raise InputError(f"--field takes ROLE=NAME, where ROLE is one of: {roles}.")
        if chosen.setdefault(role, name) != name:
            raise InputError(f"--field gives the {role} twice. For several, write {role}=A,B.")
    return chosen


def _fits(layout: Layout, survey: Survey) -> bool:
    if not survey.top.keys() >= {*layout.signature.split()}:
        return False
    path = survey.first_present(layout.roles.get("response", ""))
    return not path or bool(layout.likelihoods) or survey.suits("response", path)


class _Mapper(LeftoverSearch):
    """Asks the user's options first, then the layout, then the usual names."""

    def __init__(self, name: str, records: list[dict[str, Any]], chosen: dict[str, str]) -> None:
        texts = [chosen[role] for role in ("response", "gold") if role in chosen]
        survey = Survey(records, [part for text in texts for part in (text, *text.split(","))])
        layout = next((layout for layout in LAYOUTS if _fits(layout, survey)), HOME_MADE)
        super().__init__(name, survey, layout, chosen)
        self.rivals: tuple[str, ...] = ()  # for the verifier's score
        self.taken.update(path for option in chosen.values() for path in self.resolve(option))

    def resolve(self, name: str) -> Paths:
        for names in (name.split(","), [name]):
            found = [
                fields.resolve(part, self.survey.paths) or self.survey.first_present(part.strip())
                for part in names
            ]
            if all(found) and name.lower() != "none":
                return tuple(filter(None, found))
        return ()

    def assign(self, role: str) -> Paths:
        layout, chosen = self.layout, self.chosen
        if role in chosen:
            if (paths := self.resolve(chosen[role])) or chosen[role].lower() == "none":
                return paths
            kind = NoRollouts if role in SOURCES else InputError
            raise self.fail(f"there is no field {chosen[role]!r}.", role, kind)
        overruled = {"response": "dialogue", "accuracy": "reward"}.get(role) in chosen
        if overruled or layout.roles.get(role) == "":
            return ()
        if role in layout.roles and (path := self.survey.first_present(layout.roles[role])):
            return (path,)
        if role == "response":
            return self.response()
        if role == "accuracy" and layout.scores is not None:
            if found := verifier_scores(self.survey, layout, self.taken, "reward" in self.paths):
                return self.verifier_among(found)
        if found_by_name := self.beside_each_response(role) or (
            self.gold() or self.gold_by_values() if role == "gold" else self.by_name(role)
        ):
            return found_by_name
        if role == "accuracy" and len(self.paths.get("response", ())) < 2:
            return self.verdict() or self.verdict_by_values()
        if role in ("step", "reasoning") and layout is HOME_MADE:
            return self.step() if role == "step" else self.reasoning()
        if role == "dialogue" and "response" not in self.paths:
            return self.dialogue_by_shape()
        return self.prompt() or self.prompt_by_shape() if role == "prompt" else ()

    def settle_on(self, role: str, paths: Paths) -> None:
        if paths:
            self.paths[role] = paths
            self.taken.update(paths)

    def verifier_among(self, scores: list[fields.Path]) -> Paths:
        """None where several could be it: the rest of the audit needs no reward."""
        survey = self.survey
        if all(survey.leaves(path) == survey.leaves(scores[0]) for path in scores):
            return (scores[0],)
        self.rivals = tuple(map(fields.shown, scores))
        return ()

    def check_source(self) -> None:
        scored = self.layout.likelihoods and self.survey.values(
            tuple(self.layout.likelihoods.split("."))
        )
        if scored and isinstance(scored[0], list) and scored[0]:
            raise _Likelihoods(f"{self.name} holds the likelihoods of choices, not responses.")
        if not self.source and "response" not in self.chosen:
            self.settle_on("response", self.response_by_shape())
        if not self.source:
            raise self.fail("no field holds the model's responses.", "response", NoRollouts)

    def check_gold(self) -> bool:
        """Whether the gold is in doubt. One that is plainly the model's own answer is dropped."""
        gold, asked = self.paths.get("gold"), self.paths.get("question") or self.paths.get("prompt")
        if not gold or "gold" in self.chosen or self.layout is not HOME_MADE:
            return False
        if simple_name(gold[0][-1]) not in ("answer", "finalanswer"):
            return False
        scores = self.paths.get("accuracy") or self.paths.get("reward")
        if scores and len(self.survey.levels(scores[0])) == 1:  # the verifier also finds all right
            return False
        found = is_the_models(self.survey, gold[0], self.source, asked[0] if asked else None)
        if found == "yes":
            del self.paths["gold"]
        return found == "perhaps"

    def check_scores(self) -> None:
        survey, paths = self.survey, self.paths
        if not {"reward", "accuracy"} & (paths.keys() | self.chosen.keys()):
            parts = fields.named([p for p in survey.paths if len(p) == 1], USUAL_NAMES["reward"])
            if parts and any(len(path) > 1 and path[:1] in parts for path in survey.paths):
                raise self.fail(
                    f"{parts[0][0]} has parts, and none is plainly the total.", "reward"
                )
        if "accuracy" in self.chosen or not {"accuracy", "reward"} <= paths.keys():
            return
        # Beside a plain 0/1 reward, `correct` is someone's label and an `accuracy` of 0.625 a mean.
        rewards, accuracy = survey.levels(paths["reward"][0]), paths["accuracy"][0]
        if rewards and (rewards <= {0, 1} or rewards <= {-1, 1}):
            is_label = simple_name(accuracy[-1]) in USUAL_NAMES["accuracy"][1]
            if is_label or not is_verdict(survey.levels(accuracy)):
                del paths["accuracy"]

    def drop_unpaired_scores(self) -> tuple[tuple[str, str], ...]:
        """Where no row has as many scores as responses, nothing says whose each is."""

        def is_unpaired(record: dict[str, Any], path: fields.Path) -> bool:
            scores, said = fields.get(record, path), fields.get(record, self.source)
            count = len(said) if isinstance(said, list) and not fields.is_chat(said) else 1
            return isinstance(scores, list) and len(scores) not in (0, 1, count)

        if len(self.paths.get("response", ())) != 1 or len(self.survey.records) < 2:
            return ()
        unpaired = {
            role: paths[0]
            for role, paths in self.paths.items()
            if role in ("reward", "accuracy") and role not in self.chosen
            if all(is_unpaired(record, paths[0]) for record in self.survey.records)
            if role != "reward" or None in map(token_total, self.survey.values(paths[0]))
        }
        # Such a row stands for a group, and its other scores may be the group's too.
        for role in {"reward", "accuracy", "advantage", "truncated"} - self.chosen.keys():
            if unpaired:
                self.paths.pop(role, None)
        return tuple(("unpaired", fields.shown(path)) for path in unpaired.values())

    def check_task(self) -> None:
        """The file that a model's inputs came from is no task, if the others have its problems."""
        if "task" not in self.paths or "task" in self.chosen:
            return
        names, asked = self.texts("task"), self.texts("question", "prompt")
        if len(names) == len(asked) and all(name.endswith(tuple(FORMATS)) for name in names):
            if 2 * len(set(asked)) <= len(set(zip(names, asked, strict=True))):
                del self.paths["task"]

    def texts(self, *roles: str) -> list[str]:
        """The values of the first of `roles` that has a field."""
        path = next((self.paths[role][0] for role in roles if role in self.paths), None)
        return list(map(last_request, self.survey.leaves(path))) if path else []

    def is_multi_turn(self) -> bool:
        chats = [leaf for leaf in self.survey.leaves(self.source) if isinstance(leaf, list)]
        return self.layout.multi_turn or is_multi_turn(chats, self.texts("question", "prompt"))

    def repeats_prompt(self) -> bool:
        """As it does where a script decodes all that `generate` returns."""
        prompts, responses = self.texts("prompt"), self.survey.leaves(self.source)
        pairs = zip(prompts, responses, strict=False)
        return len(prompts) == len(responses) > 1 and all(
            p and text_of(r).startswith(p) for p, r in pairs
        )

    def options(self) -> Options | None:
        if "gold" not in self.paths or self.layout.gold_choices:
            return None
        return indexed_options(
            self.survey.records, self.paths["gold"][0], self.texts("prompt", "question")
        )

    def is_extracted(self) -> bool:
        is_usual = simple_name(self.source[-1]) in USUAL_NAMES["response"][0]
        is_setting = len(self.paths) == 1 == len(self.survey.records)  # {"output": "runs/a"}
        if (is_usual and not is_setting) or {"prompt", "question", "dialogue"} & self.paths.keys():
            return False
        return "response" not in self.chosen and mean_length(self.survey, self.source) < BARE_ANSWER

    def run(self) -> Mapping:
        for role in ROLES:
            self.settle_on(role, self.assign(role))
            if role == SOURCES[-1]:
                self.check_source()
        self.check_scores()
        self.check_task()
        if self.layout is HOME_MADE and not {"reward", "accuracy"} & {*self.paths, *self.chosen}:
            self.settle_on("reward", self.reward_by_words())
        unpaired = self.drop_unpaired_scores()
        doubtful_gold = self.check_gold()
        multi_turn = self.is_multi_turn()
        if multi_turn and {"dialogue", "prompt"} <= self.paths.keys() and self.layout is HOME_MADE:
            # A simulated user words the same task anew in each episode.
            self.paths.setdefault("question", self.paths["prompt"])
        keep = None
        if (per := self.layout.repeated_per) and (options := self.survey.values((per,))):
            keep = (per, self.chosen.get("filter", options[0]))
        used = {path[0] for paths in self.paths.values() for path in paths}
        encoded = tuple(name for name in self.survey.encoded if name in used)
        settled = {*self.paths, *self.chosen}
        is_scored = {"reward", "accuracy"} & settled or self.layout.roles.get("accuracy") == ""
        return Mapping(
            self.layout,
            self.paths,
            keep,
            encoded,
            verdicts=() if is_scored or unpaired else self.rivals or self.possible_verdicts(),
            guessed=tuple(role for role in dict.fromkeys(self.guessed) if role in self.paths),
            doubtful_gold=doubtful_gold,
            options=self.options(),
            sections=self.sections if len(self.paths.get("response", ())) > 1 else (),
            multi_turn=multi_turn,
            repeats_prompt=self.repeats_prompt(),
            extracted=self.is_extracted(),
            left=(*unpaired, *self.leftovers()),
        )


def _of_inner_rows(
    name: str, records: list[dict[str, Any]], chosen: dict[str, str]
) -> Mapping | None:
    """Of the lists inside the records, the first that has responses with golds or verdicts."""
    share = max(_FEWEST_INNER_ROWS, _INNER_ROWS // max(1, len(records)))
    for path in lists_of_problems(records):
        rows = [row for record in records for row in inner_rows(record, path)[:share]]
        with suppress(InputError):
            if (mapping := _Mapper(name, rows, chosen).run()).is_graded:
                return replace(mapping, rows=path)
    return None


def _best_mapping(name: str, records: list[dict[str, Any]], chosen: dict[str, str]) -> Mapping:
    try:
        outer = _Mapper(name, records, chosen).run()
    except InputError as error:
        if (chosen or isinstance(error, NoRollouts)) and (
            inner := _of_inner_rows(name, records, chosen)
        ):
            return inner
        raise
    if outer.is_graded or outer.layout is not HOME_MADE or {*SOURCES} & chosen.keys():
        return outer
    if not (inner := _of_inner_rows(name, records, chosen)):
        return outer
    passed_over = outer.describe().get("response")
    return replace(inner, left=(*inner.left, ("response", passed_over))) if passed_over else inner


def map_fields(name: str, records: list[dict[str, Any]], chosen: dict[str, str]) -> Mapping:
    """`records` are a sample of files like `name`; `chosen` holds the --field options."""
    try:
        return _best_mapping(name, records, chosen)
    except RecursionError:
        raise InputError(f"{name} has a row that is nested too deeply.") from None
