"""Fields that look important, and that no role was given to."""

from collections.abc import Iterator

from rlaudit.data import fields
from rlaudit.data.fields import EACH, Path
from rlaudit.logs.reading import name_words
from rlaudit.logs.reading.layouts import HOME_MADE
from rlaudit.logs.reading.other_files import WORDS_IN_A_RESPONSE, mean_words
from rlaudit.logs.reading.scores import is_shaping
from rlaudit.logs.reading.value_search import ValueSearch
from rlaudit.logs.reading.values import as_step
from rlaudit.logs.reading.word_search import holds, mean_length

_MAX_OF_A_ROLE = 3
_MAX_VERDICTS = 5  # right, wrong, and a few kinds of failure


class LeftoverSearch(ValueSearch):
    def _other_responses(self) -> Iterator[Path]:
        """Prose that is no other form of the response: named like one, or longer than it."""
        survey, source = self.survey, self.source
        if self.layout is not HOME_MADE or {"response", "dialogue"} & self.chosen.keys():
            return
        used = [path for paths in self.paths.values() for path in paths]
        for path in survey.paths:
            if path[-1] == EACH or any(path[: len(one)] == one for one in used):
                continue
            if self.is_not_the_models(path) or name_words.is_not_the_models(path[-1]):
                continue
            is_named = name_words.may_be_a_response(path[-1])
            if not is_named and any(map(name_words.describes_a_problem, path)):
                continue
            if mean_words(survey, path) < WORDS_IN_A_RESPONSE or name_words.names_a_part(path[-1]):
                continue
            if holds(survey, source, path):
                continue
            is_longer = mean_length(survey, path) > 2 * mean_length(survey, source)
            if is_longer or (is_named and not holds(survey, path, source)):
                yield path

    def _other_golds(self) -> Iterator[Path]:
        if self.layout is HOME_MADE:
            for path in self._unused():
                is_value = not isinstance(self.survey.leaves(path)[0], bool | dict)
                if name_words.may_be_a_gold(path[-1]) and is_value and path not in self._flags():
                    yield from [path] * (len(set(map(str, self.survey.leaves(path)))) > 1)

    def _other_verdicts(self) -> Iterator[Path]:
        """Beside a shaped reward. Without any reward, `possible_verdicts` names them."""
        if "reward" in self.paths and len(self.survey.levels(self.paths["reward"][0])) > 2:
            for path in self._flags():
                if name_words.names_an_outcome(path[-1]) or name_words.names_a_win(path[-1]):
                    yield from [path] * (not any(map(is_shaping, path)))

    def _other_steps(self) -> Iterator[Path]:
        is_training = any(name_words.names_a_reward(p[-1]) for p in self.paths.get("reward", ()))
        for path in self._unused() if self.layout is HOME_MADE else ():
            is_batch = is_training and name_words.names_a_batch(path[-1])
            if is_batch or name_words.may_be_a_step(path[-1]):
                steps = set(map(as_step, self.survey.leaves(path)))
                yield from [path] * (len(steps) > 1 and None not in steps)

    def _unreadable_verdicts(self) -> Iterator[Path]:
        """A few words, under a verdict's name, that we do not know."""
        if not {"reward", "accuracy"} & {*self.paths, *self.chosen} and self.layout is HOME_MADE:
            for path in self._unused():
                name, values = path[-1], set(map(str, self.survey.leaves(path)))
                if name_words.names_an_outcome(name) or name_words.names_a_result(name):
                    is_few = 1 < len(values) <= _MAX_VERDICTS < len(self.survey.leaves(path))
                    if is_few and self.survey.is_text(path) and not name_words.names_a_gold(name):
                        yield path

    def leftovers(self) -> tuple[tuple[str, str], ...]:
        """Each with the role that it may have."""
        found = {"response": list(self._other_responses())}
        found["words"] = list(self._unreadable_verdicts())
        empty = {"gold": self._other_golds, "accuracy": self._other_verdicts}
        for role, search in (empty | {"step": self._other_steps}).items():
            if role not in self.paths and role not in self.chosen:
                found[role] = list(search())
        named = [
            (role, fields.shown(path))
            for role, paths in found.items()
            for path in paths[:_MAX_OF_A_ROLE]
        ]
        lists = dict.fromkeys(self.survey.leaves((fields.OTHER_LISTS,)))
        return (*named, *(("rows", names) for names in lists))
