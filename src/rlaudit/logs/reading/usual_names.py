"""Find the field that plays a role by its name, where neither layout nor user has said."""

import re
from typing import Any

from rlaudit.core.errors import InputError
from rlaudit.data import fields
from rlaudit.data.fields import EACH, Path, simple_name
from rlaudit.logs.reading import name_words
from rlaudit.logs.reading.layouts import HOME_MADE, ROLES, USUAL_NAMES, Layout
from rlaudit.logs.reading.rivals import narrowed
from rlaudit.logs.reading.survey import Survey
from rlaudit.logs.reading.values import as_number

_NUMBERED = re.compile(r"\d+$")
_NAMES = {role: {name for rank in USUAL_NAMES[role] for name in rank} for role in ROLES}
SOURCES = ("response", "dialogue")
_OF_THE_PROBLEM = ("question", "gold", "response", "task", "rules")
_OF_THE_POLICY = ("dialogue", "prompt", "reasoning", "truncated", "model", "section", "step")
_SCORES = ("reward", "accuracy", "advantage")
_MUST_BE_SURE = ("response", "gold", "reward", "accuracy", "step")

Paths = tuple[Path, ...]  # several where sibling fields each hold a response


def list_of(path: Path) -> Path:
    """The path as far as the innermost list that it passes through."""
    return path[: len(path) - path[::-1].index(EACH)] if EACH in path else ()


class NameSearch:
    def __init__(self, name: str, survey: Survey, layout: Layout, chosen: dict[str, str]) -> None:
        self.name, self.survey, self.layout, self.chosen = name, survey, layout, chosen
        self.paths: dict[str, Paths] = {}  # the roles that are settled so far
        self.taken: set[Path] = set()
        self.sections: tuple[str, ...] = ()  # whose each response is, where that is in its name
        self.guessed: list[str] = []  # the roles whose field has no usual name

    def fail(self, problem: str, role: str, kind: type[InputError] = InputError) -> InputError:
        listing = fields.listing(self.survey.paths) or "none"
        return kind(
            f"{self.name}: {problem} Its fields are: {listing}. "
            f"Name the right one with --field {role}=NAME."
        )

    @property
    def source(self) -> Path:
        return (self.paths.get("response") or self.paths.get("dialogue") or ((),))[0]

    def is_not_the_models(self, path: Path) -> bool:
        """As the `outputs` of a test suite are not."""
        return any(map(name_words.is_not_the_models, path[:-1]))

    def free(self, role: str) -> list[Path]:
        """The unused fields that have a usual name of `role`, and values to match."""
        home = self.source[:-1]
        # A harness nests its dataset's own fields, whose `score` or `step` is not the rollout's.
        only_top = self.layout is not HOME_MADE and role not in _OF_THE_PROBLEM
        return [
            path
            for path in self.survey.paths
            if simple_name(path[-1]) in _NAMES[role]
            and (path not in self.taken or role == "question")
            and (role in SOURCES or home[: len(list_of(path))] == list_of(path))
            and not (role == "response" and self.is_not_the_models(path))
            and not (role in _OF_THE_POLICY and any(map(name_words.is_a_judge, path[:-1])))
            and not (only_top and len(path) > 1)
            and not (role == "step" and self.layout is not HOME_MADE and path == ("epoch",))
            and self.survey.suits(role, path)
        ]

    def one_of(self, role: str, paths: list[Path]) -> Paths:
        def spelled(path: Path) -> list[Any]:
            leaves = self.survey.leaves(path)
            return list(map(as_number if role in _SCORES else str, leaves))

        if role in _MUST_BE_SURE and any(spelled(p) != spelled(paths[0]) for p in paths[1:]):
            paths = narrowed(self.survey, role, paths, self.source)
            self.guessed.append(role)
            if differing := [path for path in paths[1:] if spelled(path) != spelled(paths[0])]:
                names = " and ".join(map(fields.shown, [paths[0], *differing]))
                raise self.fail(f"{names} could each be the {role}.", role)
        return tuple(paths[:1])

    def of_each_model(self, paths: list[Path]) -> Paths:
        """Responses in objects that are named for who wrote them."""
        if len(paths) > 1 and not all(_NUMBERED.search(path[0]) for path in paths):
            self.sections = tuple(path[0] for path in paths)
        return tuple(paths)

    def settle(self, paths: list[Path]) -> Paths:
        """The response among rivals."""
        return self.one_of("response", paths)

    def response(self) -> Paths:
        survey, free = self.survey, self.free("response")
        found = fields.named([p for p in free if survey.leaves(p)], USUAL_NAMES["response"])
        if not found:
            return self.unusual_responses() or tuple(
                fields.named(free, USUAL_NAMES["response"])[:1]
            )
        found = [path for path in found if survey.is_text(path)] or found
        if len(found[0]) > 1 and len({path[1:] for path in found}) == 1:
            return self.of_each_model(found)
        if simple_name(found[0][-1]) == "output" and not survey.has("gold", "reward"):
            # In instruction datasets `output` is the reference.
            found += fields.named(free, USUAL_NAMES["response"][1:3])
        return self.settle(found)

    def unusual_responses(self) -> Paths:
        """Responses under numbered names, under a model's name, or as each model's `solution`."""
        survey = self.survey

        def texts(wanted: re.Pattern[str], nested: bool = False) -> list[Path]:
            paths = (p for p in survey.paths if (len(p) > 1) == nested and p not in self.taken)
            return [p for p in paths if wanted.search(simple_name(p[-1])) and survey.is_text(p)]

        usual = USUAL_NAMES["response"][0]
        if found := [p for p in texts(_NUMBERED) if _NUMBERED.sub("", simple_name(p[0])) in usual]:
            return tuple(found)
        found = texts(re.compile("^solution$"), nested=True)
        has_own_gold = fields.named([p for p in survey.paths if len(p) == 1], fields.GOLD_NAMES)
        if has_own_gold and (len(found) > 1 or (found and EACH in found[0])):
            return self.of_each_model(found)
        is_asked = survey.has("prompt", "question", "gold")  # unlike a table of models' scores
        found = texts(name_words.MODEL_FAMILY) if is_asked else []
        # Beside an unmistakable gold and a reward, "answer" or "solution" is the model's.
        sure_gold = "gold" in self.chosen or fields.named(survey.paths, fields.GOLD_NAMES[:2])
        if not found and sure_gold and survey.has("reward", "accuracy"):
            found = texts(re.compile("^solution$")) or texts(re.compile("^answer$"))
        return self.settle(found)

    def gold(self) -> Paths:
        survey, home, free = self.survey, self.source[:-1], self.free("gold")
        asked = self.paths.get("question") or self.paths.get("prompt")
        if home and asked and asked[0][: len(home)] != home:
            # What differs between the responses to one question is their answers, not its gold.
            mine = ("answer", "finalanswer", "solution", "label")
            homes = [path[:-1] for path in self.paths.get("response", ())] or [list_of(home)[:2]]
            free = [
                path
                for path in free
                if simple_name(path[-1]) not in mine or all(path[: len(h)] != h for h in homes)
            ]
        found = fields.named_golds(free)
        found = [path for path in found if survey.leaves(path)] or found[:1]
        if found and simple_name(found[0][-1]) == "answer":
            # A field that agrees with `answer` only at times is a gold beside a prediction.
            for rival in (p for p in free if simple_name(p[-1]) in ("label", "solution")):
                pairs = zip(survey.leaves(found[0]), survey.leaves(rival), strict=False)
                agreed = [str(a) == str(b) for a, b in pairs]
                found += [rival] * (4 * sum(agreed) >= len(agreed) > 0)
        return self.one_of("gold", found)

    def by_name(self, role: str) -> Paths:
        survey, home, free = self.survey, self.source[:-1], self.free(role)
        if role in _SCORES:
            # One number for a list of responses is their mean; several for one are its tokens'.
            count = len(survey.leaves(self.source))
            free = [path for path in free if len(survey.leaves(path)) == count] or free
            if role == "advantage":
                free = [path for path in free if len(survey.leaves(path)) <= count]
        if role not in _SCORES:
            free = [path for path in free if survey.leaves(path)] or free
        beside = [path for path in free if home and path[:-1] == home]
        found = fields.named(beside, USUAL_NAMES[role]) or fields.named(free, USUAL_NAMES[role])
        return self.one_of(role, [path for path in found if survey.leaves(path)] or found[:1])

    def of_each_section(self, role: str) -> Paths:
        """`base_correct` and `rl_correct`, beside `base_response` and `rl_response`."""
        found = []
        for section in map(name_words.words, self.sections):
            own = [p for p in self.survey.paths if len(p) == 1 and section < name_words.words(p[0])]
            rests = {
                "".join(sorted(name_words.words(p[0]) - section, reverse=True)): p for p in own
            }
            found += [path for rest, path in rests.items() if rest in _NAMES[role]][:1]
        return tuple(found) if len(found) == len(self.sections) else ()

    def beside_each_response(self, role: str) -> Paths:
        """With one field for each response, the fields of `role` that belong to each."""
        responses, paths = self.paths.get("response", ()), self.survey.paths
        if len(responses) > 1 and len(responses[0]) > 1:
            first = self.gold() if role == "gold" else self.by_name(role)
            if not first or first[0][0] != responses[0][0]:
                return ()
            return tuple((response[0], *first[0][1:]) for response in responses)
        if self.sections and role in _SCORES:
            return self.of_each_section(role)
        numbers = [_NUMBERED.findall(simple_name(response[-1])) for response in responses]
        if role == "gold" or not numbers or not all(numbers):
            return ()
        for name in (name for rank in USUAL_NAMES[role] for name in rank):
            found = [fields.resolve(name + number[0], paths) for number in numbers]
            if all(found):
                return tuple(filter(None, found))
        return ()
