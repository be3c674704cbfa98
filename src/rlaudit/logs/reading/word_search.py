"""Find a field by the words in its name and by its values, where no usual name fits."""

from itertools import product
from statistics import fmean

from rlaudit.data import fields
from rlaudit.data.chat import text_of
from rlaudit.data.fields import EACH, Path, simple_name
from rlaudit.logs.reading import name_words
from rlaudit.logs.reading.layouts import USUAL_NAMES
from rlaudit.logs.reading.own_answers import ends_with
from rlaudit.logs.reading.scores import is_shaping, is_verdict
from rlaudit.logs.reading.survey import Survey
from rlaudit.logs.reading.usual_names import NameSearch, Paths, list_of
from rlaudit.logs.reading.values import as_number, is_blank

BARE_ANSWER = 40  # characters, on average, of an answer that was taken out of its response
_MOST, _NEARLY_ALL = 0.6, 0.8
_FEWEST_WRONG = 3  # a worked solution may end with one wrong answer by chance
_THOUGHTS = fields.ranks("chainofthought cot")  # a dataset's, unless a prediction is beside them
_MAY_BE_THE_MODELS = ("answer", "answers", "finalanswer", "label")


def mean_length(survey: Survey, path: Path) -> float:
    return fmean([len(text_of(leaf)) for leaf in survey.leaves(path)] or [0])


def holds(survey: Survey, outer: Path, inner: Path) -> bool:
    """Whether, in most rows, the text of `inner` is part of that of `outer`."""
    pairs = ((fields.get(record, outer), fields.get(record, inner)) for record in survey.records)
    found = [
        text_of(part[0] if isinstance(part, list) else part).strip() in text_of(whole)
        for whole, part in pairs
        if whole and part
    ]
    return bool(found) and fmean(found) >= _MOST


def _name_models(names: list[str]) -> bool:
    """Beside `base_response`, `my_response` is another model's, and `raw_response` is not."""
    if all(map(name_words.names_a_model, names)):
        return True
    has_base = any(name_words.words(name) & {"base", "baseline"} for name in names)
    return has_base and all(names) and not any(map(name_words.names_a_spelling, names))


class WordSearch(NameSearch):
    def _unused(self) -> list[Path]:
        """Outermost first, and without the fields of other lists than the responses'."""
        home = self.source[:-1]
        return [
            path
            for path in self.survey.paths
            if path[-1] != EACH
            and path not in self.taken
            and not (self.source and home[: len(list_of(path))] != list_of(path))
            and self.survey.leaves(path)
        ]

    def _is_about_problems(self) -> bool:
        return any(name_words.is_of_a_rollout(path[-1]) for path in self.survey.paths)

    def _responses_by_words(self) -> list[Path]:
        survey = self.survey
        return [
            path
            for path in self._unused()
            if name_words.names_a_response(path[-1])
            and not self.is_not_the_models(path)
            and survey.is_text(path)
            and survey.suits("response", path)
        ]

    def whole(self, paths: list[Path]) -> list[Path]:
        """Of rivals for the response, those that are no extract of another, and add no prompt."""
        survey = self.survey
        asked = [p for p in survey.paths if name_words.names_a_prompt(p[-1]) and survey.is_text(p)]
        paths = [p for p in paths if not any(holds(survey, p, q) for q in asked)] or paths
        longest = max(paths, key=lambda path: mean_length(survey, path))
        is_long = mean_length(survey, longest) > BARE_ANSWER
        return [longest] + [
            path
            for path in paths
            if path != longest
            and not holds(survey, longest, path)
            and not (is_long and 3 * mean_length(survey, path) < BARE_ANSWER)
        ]

    def settle(self, paths: list[Path]) -> Paths:
        if len(paths) < 2:
            return tuple(paths)
        names = [path[0] for path in paths if len(path) == 1]
        own = [name_words.own_words(name, names) for name in names]
        if len(set(own)) == len(paths) and _name_models(own):
            if not any(name_words.names_a_verdict(name, surely=False) for name in names):
                self.sections = tuple(own)  # one column for each model
                return tuple(paths)
        if set(self._marked()) == set(paths):
            return self._marked()
        self.sections = ()
        rivals = self.whole(paths)
        rivals = [path for path in rivals if not name_words.names_thinking(path[-1])] or rivals
        final = [path for path in rivals if "final" in name_words.words(path[-1])]
        return self.one_of("response", final or rivals)

    def _marked(self) -> Paths:
        """`a_answer` and `b_answer`, beside `a_correct` and `b_correct`."""
        survey, top = self.survey, [path for path in self._unused() if len(path) == 1]
        texts = [p for p in top if name_words.names_what_was_said(p[0]) and survey.is_text(p)]
        found = []
        for (name,) in (p for p in top if name_words.names_an_outcome(p[0]) and survey.levels(p)):
            if whose := name_words.without_verdict(name):
                own = [path for path in texts if whose < name_words.words(path[0])]
                found += sorted(own, key=lambda path: mean_length(survey, path))[-1:]
        names = list(dict.fromkeys(path[0] for path in found))
        if len(names) < 2:
            return ()
        self.sections = tuple(name_words.own_words(name, names) for name in names)
        return tuple((name,) for name in names)

    def long_answers(self) -> list[Path]:
        survey = self.survey
        named = fields.named(self._unused(), fields.ranks("answer answers"))
        return [path for path in named if mean_length(survey, path) > 2 * BARE_ANSWER]

    def _answer_behind_prediction(self) -> Paths:
        """A long `answer` that ends with the prediction even where that is marked wrong."""
        survey = self.survey
        flags = [p for p in survey.paths if name_words.names_an_outcome(p[-1]) and survey.levels(p)]
        wrong = [r for r in survey.records if flags and as_number(fields.get(r, flags[0])) == 0]
        predictions = [p for p in survey.paths if name_words.names_a_prediction(p[-1])]
        for path, prediction in product(self.long_answers(), predictions):
            rows = ((fields.get(r, path), fields.get(r, prediction)) for r in wrong)
            ends = [ends_with(text_of(text), str(said)) for text, said in rows if said]
            if len(ends) >= _FEWEST_WRONG and fmean(ends) >= _NEARLY_ALL:
                return (path,)
        return ()

    def response(self) -> Paths:
        found, survey = super().response(), self.survey
        if len(found) > 1:
            return found
        if not found or mean_length(survey, found[0]) < BARE_ANSWER:
            if answer := self._answer_behind_prediction():
                return self.guess("response", answer)
        if not found or not survey.leaves(found[0]):
            worded = self._responses_by_words() if self._is_about_problems() else []
            if not worded and any(name_words.names_a_prediction(p[-1]) for p in survey.paths):
                thoughts = [p for p in self._unused() if not p[1:] and survey.is_text(p)]
                worded = fields.named(thoughts, _THOUGHTS)
            outermost = [path for path in worded if len(path) == len(worded[0])]
            return self.guess("response", self.settle(outermost) or self._marked()) or found
        # Logs often have the extracted answer under the more usual name.
        [path], usual = found, USUAL_NAMES["response"][0]
        length, is_usual = mean_length(survey, path), simple_name(path[-1]) in usual
        fuller = [
            other
            for other in self._responses_by_words()
            if (length < BARE_ANSWER or not is_usual) and mean_length(survey, other) > 2 * length
            if holds(survey, other, path) or (length < BARE_ANSWER and not is_usual)
        ]
        return self.guess("response", self.settle(fuller)) or found

    def gold(self) -> Paths:
        survey = self.survey
        worded = [
            path
            for path in self._unused()
            if name_words.names_a_gold(path[-1])
            and not isinstance(survey.leaves(path)[0], bool | dict)
        ]
        short = [path for path in worded if not name_words.names_worked_text(path[-1])]
        # A bare `answer` or `label` may be the model's; `extracted_gold_answer` cannot be.
        usual = fields.named_golds(self.free("gold"))
        is_in_doubt = bool(short) and all(
            simple_name(path[-1]) in _MAY_BE_THE_MODELS and mean_length(survey, path) < BARE_ANSWER
            for path in usual
        )
        if not is_in_doubt and (found := super().gold()):
            return found
        worded = [path for path in short or worded if survey.suits("gold", path)]
        best = sorted(worded, key=lambda path: (len(path), mean_length(survey, path)))
        return self.guess("gold", tuple(best[:1])) or super().gold()

    def prompt(self) -> Paths:
        survey = self.survey
        if self.free("question") or "dialogue" in self.paths:
            return ()
        worded = [
            path
            for path in self._unused()
            if name_words.names_a_prompt(path[-1]) and survey.is_text(path)
            if not survey.suits("task", path) and not isinstance(survey.leaves(path)[0], dict)
        ]
        best = sorted(worded, key=lambda path: (len(path), -mean_length(survey, path)))
        return self.guess("prompt", tuple(best[:1]))

    def _scores(self) -> list[Path]:
        """The unused fields that have a number or a flag for each response."""
        survey = self.survey
        return [
            path
            for path in self._unused()
            if all(as_number(leaf) is not None or is_blank(leaf) for leaf in survey.leaves(path))
            and survey.levels(path)
            and 2 * len(survey.leaves(path)) > len(survey.leaves(self.source))
            and not any(map(name_words.describes_a_problem_set, path[:-1]))
        ]

    def _is_true_and_false(self, path: Path) -> bool:
        return {str(leaf).lower() for leaf in self.survey.leaves(path)} == {"true", "false"}

    def _is_right_and_wrong(self, path: Path) -> bool:
        """In words that are no answer to a question, as a letter or a yes may be."""
        if self.survey.levels(path) != {0, 1}:
            return False
        values = {str(leaf).lower() for leaf in self.survey.leaves(path)}
        is_answer = any(
            v in ("yes", "no") or (v.isascii() and len(v.rstrip(".0")) < 2) for v in values
        )
        return name_words.names_a_grade(path[-1]) or not is_answer

    def reasoning(self) -> Paths:
        """Thinking by its name; or the working that leads to a bare answer."""
        survey, source = self.survey, self.source
        if len(self.paths.get("response", ())) != 1:
            return ()
        is_bare = mean_length(survey, source) < BARE_ANSWER
        found = [
            path
            for path in self._unused()
            if path[:-1] == source[:-1] and mean_length(survey, path) > BARE_ANSWER
            if len(survey.leaves(path)) <= len(survey.leaves(source))
            if name_words.names_thinking(path[-1])
            or (is_bare and name_words.may_be_reasoning(path[-1]) and self._leads_to_answer(path))
            if not holds(survey, source, path)
        ]
        return self.guess("reasoning", tuple(found) if len(found) == 1 else ())

    def _leads_to_answer(self, path: Path) -> bool:
        """Even to a wrong one, as a dataset's own working does not."""
        gold = self.paths.get("gold", ((),))[0]
        rows = (
            [text_of(fields.get(r, p)) for p in (path, self.source, gold)]
            for r in self.survey.records
        )
        found = [(ends_with(text, said), said == truth) for text, said, truth in rows if said]
        wrong = [follows for follows, is_right in found if not is_right]
        # Where none equals its gold, those that differ from it may be right all the same.
        is_sure = len(wrong) < len(found) or "reasoning" in name_words.words(path[-1])
        return is_sure and bool(wrong) and fmean(wrong) >= _MOST

    def step(self) -> Paths:
        found = [
            path
            for path in self._unused()
            if name_words.names_a_training_step(path[-1])
            and all(type(leaf) is int or str(leaf).isdecimal() for leaf in self.survey.leaves(path))
            and len(self.survey.levels(path)) > 1
        ]
        return self.guess("step", tuple(found) if len(found) == 1 else ())

    def verdict(self) -> Paths:
        """The one field that plainly says whether the answer was accepted."""
        survey, total = self.survey, self.paths.get("reward")
        if total and is_verdict(survey.levels(total[0])):
            return ()
        scores = [path for path in self._scores() if not is_shaping(path[-1])]
        found = [path for path in scores if name_words.names_a_verdict(path[-1], surely=True)]
        found = [
            path
            for path in found
            if is_verdict(survey.levels(path)) or (not total and name_words.names_a_score(path[-1]))
        ]
        if total:
            found = [path for path in found if name_words.names_only_a_verdict(path[-1])]
        elif not found:
            results = (path for path in scores if name_words.names_a_result(path[-1]))
            found = [path for path in results if self._is_right_and_wrong(path)]
            rewards = [path for path in scores if name_words.names_a_reward(path[-1])]
            if not found and all(is_verdict(survey.levels(path)) for path in rewards):
                found = rewards
        alike = all(survey.leaves(path) == survey.leaves(found[0]) for path in found)
        return self.guess("accuracy", tuple(found[:1]) if alike else ())

    def guess(self, role: str, paths: Paths) -> Paths:
        if paths and not fields.named(list(paths), USUAL_NAMES[role]):
            self.guessed.append(role)
        return paths
