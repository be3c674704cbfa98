"""Finding a field by the words in its name and by its values, where no usual name fits."""

from itertools import islice, product
from statistics import fmean
from typing import Any

from rlaudit.data import fields
from rlaudit.data.chat import text_of
from rlaudit.data.fields import EACH, Path, simple_name
from rlaudit.data.gold_columns import MAX_ANSWER_CHARS
from rlaudit.data.usual_names import (
    CLEAR_RESPONSE_NAMES,
    GENERIC_TEXT_NAMES,
    GOLD_NAMES,
    USUAL_NAMES,
    is_among,
    ranks,
)
from rlaudit.logs.reading.detection.by_name import NameSearch, is_in_other_source, starts_with
from rlaudit.logs.reading.detection.errors import FieldError
from rlaudit.logs.reading.detection.extracted_answers import ALWAYS, ends_with
from rlaudit.logs.reading.detection.misplaced import precedes
from rlaudit.logs.reading.detection.names import (
    problem_names,
    response_names,
    role_names,
    run_names,
    verdict_names,
    vocabulary,
)
from rlaudit.logs.reading.detection.role_checks import fits_role
from rlaudit.logs.reading.detection.sample import MOST_ROWS
from rlaudit.logs.reading.detection.scores import is_binary, is_shaping
from rlaudit.logs.reading.mapping import Assumption, AssumptionKind, Paths
from rlaudit.logs.reading.rows.values import as_number, is_blank

_MAX_LABEL_CHARS = MAX_ANSWER_CHARS / 3  # so short a text, beside a long one, is no response
_MIN_WORKED_CHARS = 2 * MAX_ANSWER_CHARS  # so long an `answer` has reasoning in it
_MIN_WRONG_ROWS = 3  # a worked solution may end with one wrong answer by chance
_ENDS_WITH_PREDICTION = 0.8  # of the wrong rows, for a text to be the model's
_CHAIN_OF_THOUGHT = ranks("chainofthought cot")  # a dataset's, unless a prediction is beside it
_INSIDE_A_GOLD = ranks("correct value", "aliases text")  # as in TriviaQA's and SQuAD's `answer`
_GOLD_OR_PREDICTION = ("answer", "answers", "finalanswer", "label")


def outermost(paths: list[Path]) -> list[Path]:
    """The least deeply nested of paths that are sorted by depth."""
    return [path for path in paths if len(path) == len(paths[0])]


def only_one(paths: list[Path]) -> Paths:
    """Nothing, where there are several to choose from."""
    return tuple(paths) if len(paths) == 1 else ()


def _are_scores(values: list[Any]) -> bool:
    """Allows for the few rows in which a judge wrote something else, or an error was logged."""
    strays = (value for value in values if as_number(value) is None and not is_blank(value))
    allowed = int((1 - ALWAYS) * len(values))
    first_strays = list(islice(strays, allowed + 1))
    return len(first_strays) <= allowed and all(isinstance(value, str) for value in first_strays)


def _are_model_names(names: list[str]) -> bool:
    """Beside `base_response`, `my_response` is another model's, and `raw_response` is not."""
    if all(map(run_names.names_a_model, names)):
        return True
    has_base = any(vocabulary.words(name) & {"base", "baseline"} for name in names)
    return has_base and all(names) and not any(map(response_names.names_a_text_variant, names))


def _differ_in_a_label(names: list[str], labels: list[str], count: int) -> bool:
    """As `greedy_response` and `beam_response` do, and `raw_response` and `response` do not."""
    if len(set(labels)) < count or not all(labels):
        return False
    share_a_word = frozenset.intersection(*map(vocabulary.words, names))
    are_versions = any(
        response_names.names_a_text_variant(label) or response_names.names_model_text(label)
        for label in labels
    )
    return bool(share_a_word) and not are_versions


class WordSearch(NameSearch):
    def guess(self, role: str, paths: Paths) -> Paths:
        """Returns `paths`, and notes for the report that they have no usual name."""
        if paths and not fields.best_named(list(paths), USUAL_NAMES[role]):
            self.guessed_roles.append(role)
        return paths

    def unassigned(self) -> list[Path]:
        """Outermost first, and without the fields of other lists than the responses'."""
        return [
            path
            for path in self.sample.paths
            if path[-1] != EACH
            and path not in self.assigned
            and (not self.response_path or self.is_beside_responses(path))
            and self.sample.leaves(path)
        ]

    def unassigned_scores(self) -> list[Path]:
        """Those that have a number or a flag for most responses."""
        sample = self.sample
        return [
            path
            for path in self.unassigned()
            if _are_scores(sample.leaves(path))
            and sample.numbers(path)
            and 2 * len(sample.leaves(path)) > len(sample.leaves(self.response_path))
            and not any(map(problem_names.names_a_dataset_row, path[:-1]))
        ]

    def _named_like_responses(self) -> list[Path]:
        return [
            path
            for path in self.unassigned()
            if response_names.names_a_response(path[-1])
            and not is_in_other_source(path)
            and self.sample.is_text(path)
            and fits_role(self.sample, "response", path)
        ]

    def whole_responses(self, paths: list[Path]) -> list[Path]:
        """Drops the fields that are extracts of another, or that have the prompt in front."""
        sample = self.sample
        prompts = [
            p for p in sample.paths if problem_names.names_a_prompt(p[-1]) and sample.is_text(p)
        ]
        paths = [p for p in paths if not any(sample.contains(p, q) for q in prompts)] or paths
        longest = max(paths, key=sample.mean_length)
        is_long = sample.mean_length(longest) > MAX_ANSWER_CHARS
        return [longest] + [
            path
            for path in paths
            if path != longest
            and not sample.contains(longest, path)
            and not (is_long and sample.mean_length(path) < _MAX_LABEL_CHARS)
        ]

    def choose_response(self, paths: list[Path]) -> Paths:
        if len(paths) < 2:
            return tuple(paths)
        names = [path[0] for path in paths if len(path) == 1]
        models = [vocabulary.distinguishing_words(name, names) for name in names]
        is_one_per_model = len(set(models)) == len(paths) and _are_model_names(models)
        if is_one_per_model and not any(map(verdict_names.may_be_a_verdict, names)):
            self.sections = tuple(models)
            return tuple(paths)
        with_verdicts = self._responses_with_verdicts()
        if set(with_verdicts) == set(paths):
            return with_verdicts
        self.sections = ()
        whole = self.whole_responses(paths)
        whole = [path for path in whole if not response_names.names_thinking(path[-1])] or whole
        final = [path for path in whole if "final" in vocabulary.words(path[-1])]
        try:
            return self.choose_one("response", final or whole)
        except FieldError:
            if len(whole) < len(paths) or not _differ_in_a_label(names, models, len(paths)):
                raise
        self.sections = tuple(models)
        self.assumptions.append(Assumption(AssumptionKind.RUN_PER_FIELD, ", ".join(names)))
        return tuple(paths)

    def _responses_with_verdicts(self) -> Paths:
        """`a_answer` and `b_answer`, beside `a_correct` and `b_correct`."""
        sample = self.sample
        top_level = [path for path in self.unassigned() if len(path) == 1]
        texts = [
            p for p in top_level if response_names.names_model_output(p[0]) and sample.is_text(p)
        ]
        verdicts = [
            path
            for path in top_level
            if verdict_names.names_an_outcome(path[0]) or verdict_names.names_a_score(path[0])
            if sample.numbers(path)
        ]
        responses = []
        for (verdict,) in verdicts:
            if model := verdict_names.without_verdict(verdict):
                of_model = [path for path in texts if model < vocabulary.words(path[0])]
                responses += sorted(of_model, key=sample.mean_length)[-1:]
        names = list(dict.fromkeys(path[0] for path in responses))
        if len(names) < 2:
            return ()
        self.sections = tuple(vocabulary.distinguishing_words(name, names) for name in names)
        return tuple((name,) for name in names)

    def long_answers(self) -> list[Path]:
        answers = fields.best_named(self.unassigned(), ranks("answer answers"))
        return [path for path in answers if self.sample.mean_length(path) > _MIN_WORKED_CHARS]

    def _answer_behind_prediction(self) -> Paths:
        """A long `answer` that ends with the prediction even where that is marked wrong."""
        sample = self.sample
        flags = [
            p for p in sample.paths if verdict_names.names_an_outcome(p[-1]) and sample.numbers(p)
        ]
        wrong = [r for r in sample.records if flags and as_number(fields.get(r, flags[0])) == 0]
        predictions = [p for p in sample.paths if response_names.names_a_prediction(p[-1])]
        for path, prediction in product(self.long_answers(), predictions):
            rows = ((fields.get(r, path), fields.get(r, prediction)) for r in wrong)
            matches = [ends_with(text_of(text), str(answer)) for text, answer in rows if answer]
            if len(matches) >= _MIN_WRONG_ROWS and fmean(matches) >= _ENDS_WITH_PREDICTION:
                return (path,)
        return ()

    def _response_by_words(self) -> Paths:
        sample = self.sample
        names = [path[-1] for path in sample.paths]
        has_problems = any(
            role_names.names_a_per_problem_field(name) or problem_names.names_a_problem_id(name)
            for name in names
        )
        paths = self._named_like_responses() if has_problems else []
        if not paths and any(map(response_names.names_a_prediction, names)):
            texts = [path for path in self.unassigned() if len(path) == 1 and sample.is_text(path)]
            paths = fields.best_named(texts, _CHAIN_OF_THOUGHT)
        return self.choose_response(outermost(paths)) or self._responses_with_verdicts()

    def _fuller_response(self, path: Path) -> Paths:
        """Logs often have the extracted answer under the more usual name."""
        sample = self.sample
        length = sample.mean_length(path)
        is_short = length < MAX_ANSWER_CHARS
        is_clearly_named = is_among(simple_name(path[-1]), CLEAR_RESPONSE_NAMES)
        if is_clearly_named and not is_short:
            return ()
        fuller = [
            other
            for other in self._named_like_responses()
            if sample.mean_length(other) > 2 * length
            if sample.contains(other, path) or (is_short and not is_clearly_named)
        ]
        return self.choose_response(fuller)

    def _response_beside_reference(self) -> Paths:
        """In an instruction dataset `output` is the reference, if a response was added after it."""
        sample, output = self.sample, ("output",)
        if not sample.top_fields.keys() >= {"instruction", "input", "output"}:
            return ()
        is_short = sample.mean_length(output) < MAX_ANSWER_CHARS
        added = [
            path
            for path in self.unassigned()
            if response_names.may_be_a_response(path[-1]) and precedes(sample, output, path)
            if sample.is_text(path) and not sample.contains(output, path, ALWAYS)
            if is_short or sample.mean_length(path) > MAX_ANSWER_CHARS
        ]
        if len(added) != 1 or sample.has_usual_name("gold"):
            return ()
        self.assumptions.append(Assumption(AssumptionKind.REFERENCE, "output"))
        return (added[0],)

    def find_response(self) -> Paths:
        if added := self._response_beside_reference():
            return added
        by_name = super().find_response()
        if len(by_name) > 1:
            return by_name
        if not by_name or self.sample.mean_length(by_name[0]) < MAX_ANSWER_CHARS:
            if answer := self._answer_behind_prediction():
                return self.guess("response", answer)
        if not by_name or not self.sample.leaves(by_name[0]):
            return self.guess("response", self._response_by_words()) or by_name
        return self.guess("response", self._fuller_response(by_name[0])) or by_name

    def find_gold(self) -> Paths:
        sample = self.sample
        if Assumption(AssumptionKind.REFERENCE, "output") in self.assumptions:
            return (("output",),)
        paths = [
            path
            for path in self.unassigned()
            if problem_names.names_a_gold(path[-1])
            and not isinstance(sample.leaves(path)[0], bool | dict)
        ]
        short = [path for path in paths if not problem_names.names_a_worked_solution(path[-1])]
        # A bare `answer` or `label` may be the model's; `extracted_gold_answer` cannot be.
        is_name_in_doubt = bool(short) and all(
            simple_name(path[-1]) in _GOLD_OR_PREDICTION
            and sample.mean_length(path) < MAX_ANSWER_CHARS
            for path in fields.best_named_golds(self.candidates("gold"))
        )
        by_name = () if is_name_in_doubt else super().find_gold()
        if by_name:
            return by_name
        paths = [path for path in short or paths if fits_role(sample, "gold", path)]
        paths.sort(key=lambda path: (len(path), sample.mean_length(path)))
        if paths:
            return self.guess("gold", (paths[0],))
        return super().find_gold() or self.guess("gold", self._inside_gold_object())

    def _inside_gold_object(self) -> Paths:
        """`answer.correct`, unless that is a flag: the object is then the model's answer."""
        sample = self.sample
        inside = [
            path
            for path in self.unassigned()
            if len(path) > 1 and is_among(simple_name(path[-2]), GOLD_NAMES)
            if not starts_with(self.response_path, path[:-1])
        ]
        if any(isinstance(leaf, bool) for path in inside for leaf in sample.leaves(path)):
            return ()
        return tuple(fields.best_named(inside, _INSIDE_A_GOLD)[:1])

    def prompt_by_words(self) -> Paths:
        sample = self.sample
        if self.candidates("question") or "dialogue" in self.paths:
            return ()
        paths = [
            path
            for path in self.unassigned()
            if problem_names.names_a_prompt(path[-1]) and sample.is_text(path)
            if not fits_role(sample, "task", path) and not isinstance(sample.leaves(path)[0], dict)
        ]
        inside = [
            p for p in self.unassigned() if len(p) > 1 and problem_names.names_a_prompt(p[-2])
        ]
        paths = paths or fields.best_named(inside, GENERIC_TEXT_NAMES)
        paths.sort(key=lambda path: (len(path), -sample.mean_length(path)))
        return self.guess("prompt", tuple(paths[:1]))

    def reasoning_by_words(self) -> Paths:
        """A field that is named for thinking, or the reasoning that leads to a bare answer."""
        sample, response = self.sample, self.response_path
        if self.response_count != 1:
            return ()
        is_bare = sample.mean_length(response) < MAX_ANSWER_CHARS
        paths = [
            path
            for path in self.unassigned()
            if path[:-1] == response[:-1] and sample.mean_length(path) > MAX_ANSWER_CHARS
            if len(sample.leaves(path)) <= len(sample.leaves(response))
            if response_names.names_thinking(path[-1])
            or (
                is_bare
                and response_names.may_be_reasoning(path[-1])
                and self._leads_to_answer(path)
            )
            if not sample.contains(response, path)
        ]
        return self.guess("reasoning", only_one(paths))

    def _leads_to_answer(self, path: Path) -> bool:
        """Whether the text ends with the model's wrong answers, as a dataset's solutions do not."""
        columns = (path, self.response_path, self.first_path("gold"))
        rows = ([text_of(fields.get(r, p)) for p in columns] for r in self.sample.records)
        answered = [(text, answer, gold) for text, answer, gold in rows if answer]
        matches = [ends_with(text, answer) for text, answer, gold in answered if answer != gold]
        # Where no answer equals its gold, those that differ may be right in another notation.
        are_wrong = len(matches) < len(answered) or "reasoning" in vocabulary.words(path[-1])
        return are_wrong and bool(matches) and fmean(matches) >= MOST_ROWS

    def step_by_words(self) -> Paths:
        paths = [
            path
            for path in self.unassigned()
            if run_names.names_a_training_step(path[-1])
            and all(type(leaf) is int or str(leaf).isdecimal() for leaf in self.sample.leaves(path))
            and len(self.sample.numbers(path)) > 1
        ]
        return self.guess("step", only_one(paths))

    def _holds_verdict_words(self, path: Path) -> bool:
        """Whether it has both verdicts, in words that are not answers, as "C" or "yes" may be."""
        if self.sample.numbers(path) != {0, 1}:
            return False
        may_be_answers = any(
            value in ("yes", "no") or (value.isascii() and len(value.rstrip(".0")) < 2)
            for value in {str(leaf).lower() for leaf in self.sample.leaves(path)}
        )
        return verdict_names.names_a_grade(path[-1]) or not may_be_answers

    def verdict_by_words(self) -> Paths:
        """The one field that clearly says whether the answer was accepted."""
        sample, reward = self.sample, self.first_path("reward")
        if reward and is_binary(sample.numbers(reward)):
            return ()
        scores = [path for path in self.unassigned_scores() if not is_shaping(path[-1])]
        paths = [
            path
            for path in scores
            if verdict_names.names_a_verdict(path[-1])
            if is_binary(sample.numbers(path))
            or (not reward and verdict_names.names_a_score(path[-1]))
        ]
        if reward:
            paths = [path for path in paths if verdict_names.names_only_a_verdict(path[-1])]
        elif not paths:
            results = (path for path in scores if verdict_names.names_a_result(path[-1]))
            paths = [path for path in results if self._holds_verdict_words(path)]
            rewards = [path for path in scores if verdict_names.names_a_reward(path[-1])]
            if not paths and all(is_binary(sample.numbers(path)) for path in rewards):
                paths = rewards
        all_agree = all(sample.leaves(path) == sample.leaves(paths[0]) for path in paths)
        return self.guess("accuracy", tuple(paths[:1]) if all_agree else ())
