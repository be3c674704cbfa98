"""Find a field by the shape of its values, where its name says little or nothing."""

from collections import defaultdict
from statistics import StatisticsError, correlation, fmean
from typing import Any

from rlaudit.data import fields
from rlaudit.data.chat import role_of, text_of
from rlaudit.data.fields import Path
from rlaudit.logs.reading import name_words
from rlaudit.logs.reading.layouts import HOME_MADE
from rlaudit.logs.reading.other_files import WORDS_IN_A_RESPONSE, WORDS_IN_PROSE, mean_words
from rlaudit.logs.reading.own_answers import ends_with
from rlaudit.logs.reading.scores import is_shaping, is_verdict
from rlaudit.logs.reading.usual_names import Paths
from rlaudit.logs.reading.values import as_number
from rlaudit.logs.reading.word_search import BARE_ANSWER, WordSearch, mean_length

_FEWEST_ROWS = 12  # for a correlation to mean anything
# With "the response ends with the gold", which is itself a rough test.
_MAY_BE_A_VERDICT, _IS_A_VERDICT = 0.3, 0.7
_MAX_TRIED = 12  # fields of each kind, outermost first, since every combination is tested
_SELDOM, _NEARLY_ALWAYS = 0.15, 0.85


class ValueSearch(WordSearch):
    def _texts(self, words: int) -> list[Path]:
        """The unused fields with prose that differs from row to row."""
        return [
            path
            for path in self._unused()
            if not self.is_not_the_models(path) and not name_words.names_a_remark(path[-1])
            if isinstance(self.survey.leaves(path)[0], str)
            and mean_words(self.survey, path) >= words
        ]

    def _agreement(self, flag: Path, response: Path, gold: Path) -> float | None:
        """How well a flag follows whether the response ends with the gold. None: cannot tell."""
        pairs = []
        for record in self.survey.records:
            marks, texts, answer = (fields.get(record, path) for path in (flag, response, gold))
            if not isinstance(marks, list):
                marks, texts = [marks], [texts]
            if isinstance(answer, str | int | float) and isinstance(texts, list):
                final = str(answer).rpartition("####")[2].strip()
                pairs += [
                    (number, float(ends_with(text_of(text), final)))
                    for mark, text in zip(marks, texts, strict=False)
                    if (number := as_number(mark)) is not None
                ]
        try:
            flags, ends = [flag for flag, _ in pairs], [end for _, end in pairs]
            return correlation(flags, ends) if len(pairs) >= _FEWEST_ROWS else None
        except StatisticsError:
            return None

    def _flags(self) -> list[Path]:
        levels = self.survey.levels
        return [
            path
            for path in self._scores()
            if len(levels(path)) == 2 and is_verdict(levels(path)) and not is_shaping(path[-1])
        ]

    def dialogue_by_shape(self) -> Paths:
        """A chat in which the assistant speaks. In a prompt its turns are worked examples."""

        def is_dialogue(path: Path) -> bool:
            chats = self.survey.leaves(path)
            if not all(map(fields.is_chat, filter(None, chats))):
                return False
            turns = slice(-1, None) if name_words.names_a_prompt(path[-1]) else slice(None)
            spoke = ["assistant" in map(role_of, chat[turns]) for chat in chats if chat]
            return 2 * sum(spoke) > len(spoke)

        found = [
            path
            for path in self._unused()
            if not name_words.is_not_the_models(path[-1]) and not self.is_not_the_models(path)
            if is_dialogue(path)
        ]
        outermost = [path for path in found if len(path) == len(found[0])]
        return self.guess("dialogue", tuple(outermost) if len(outermost) == 1 else ())

    def _short_values(self) -> list[Path]:
        survey = self.survey
        return [
            path
            for path in self._unused()
            if isinstance(survey.values(path)[0], str | int | float)
            and mean_length(survey, path) < BARE_ANSWER
            and not name_words.names_a_prediction(path[-1])
        ]

    def _golds_marked_against(self, text: Path, golds: list[Path], flags: list[Path]) -> list[Path]:
        """Those with which `text` ends just where one of `flags` is set."""
        golds, flags = golds[:_MAX_TRIED], flags[:_MAX_TRIED]
        return [
            gold
            for gold in golds
            if gold not in flags
            and any((self._agreement(flag, text, gold) or 0) >= _IS_A_VERDICT for flag in flags)
        ]

    def _is_sometimes_right(self, text: Path, gold: Path) -> bool:
        """A dataset's solution always ends with the gold, and its other texts hardly ever."""
        rows = ((fields.get(r, text), fields.get(r, gold)) for r in self.survey.records)
        ends = [ends_with(said, str(answer)) for said, answer in rows if isinstance(said, str)]
        return len(ends) >= _FEWEST_ROWS and _SELDOM < fmean(ends) < _NEARLY_ALWAYS

    def response_by_shape(self) -> Paths:
        """The long text, in rows that show it to be an attempt, as no dataset's do."""
        survey = self.survey
        if len(survey.records) < 2:  # settings, totals, or a table keyed by id
            return ()
        short, flags = self._short_values(), self._flags()
        texts = [
            path
            for path in self._texts(WORDS_IN_A_RESPONSE)
            if not name_words.is_not_the_models(path[-1]) and not name_words.names_a_part(path[-1])
        ]
        golds = fields.named_golds(short) or [p for p in short if name_words.names_a_gold(p[-1])]
        found = [
            text
            for text in texts[:_MAX_TRIED]
            if self._golds_marked_against(text, golds or short, flags)
        ]
        is_asked = any(name_words.names_a_prompt(path[-1]) for path in survey.paths)
        unexplained = [path for path in texts if not any(map(name_words.describes_a_problem, path))]
        is_scored = any(name_words.names_an_outcome(path[-1]) for path in self._scores())
        is_predicted = any(name_words.names_a_prediction(path[-1]) for path in survey.paths)
        if not found and (golds or is_asked) and (is_scored or is_predicted):
            found = unexplained
        if not found and is_asked and is_scored and not is_predicted:
            # What was marked must be in the row, unless it is GSM8K's own solution.
            answers = self.long_answers()
            found = [p for p in answers if not any("<<" in str(v) for v in survey.leaves(p))]
        if not found and golds and is_asked:
            attempts = unexplained + [path for path in texts if path[-1].lower() == "answer"]
            found = [text for text in attempts if self._is_sometimes_right(text, golds[0])]
        if len(found) > 1 and all(len(p) == 1 and name_words.names_a_model(p[0]) for p in found):
            return self.guess("response", self.settle(found))
        whole = self.whole(found) if found else []
        return self.guess("response", tuple(whole) if len(whole) == 1 else ())

    def gold_by_values(self) -> Paths:
        if self.layout is not HOME_MADE or len(self.paths.get("response", ())) > 1:
            return ()
        found = self._golds_marked_against(self.source, self._short_values(), self._flags())
        found = [path for path in found if not name_words.may_be_the_models(path[-1])]
        return self.guess("gold", tuple(found) if len(found) == 1 else ())

    def prompt_by_shape(self) -> Paths:
        """The one other text, if most of its values ask something."""
        if "dialogue" in self.paths or self.free("question"):
            return ()
        found = [
            path
            for path in self._texts(WORDS_IN_PROSE)
            if fmean("?" in str(leaf) for leaf in self.survey.leaves(path)) > 0.5
            and not name_words.may_be_a_response(path[-1])
        ]
        return self.guess("prompt", tuple(found) if len(found) == 1 else ())

    def _follows_the_gold(self, flag: Path) -> float | None:
        gold = self.paths.get("gold")
        return self._agreement(flag, self.source, gold[0]) if gold else None

    def _is_of_the_problem(self, path: Path) -> bool:
        """Whether it never differs between the responses to one question, of which some repeat."""
        asked = (self.paths.get("question") or self.paths.get("prompt") or ((),))[0]
        values: dict[str, list[Any]] = defaultdict(list)
        for record in self.survey.records if asked else ():
            values[text_of(fields.get(record, asked))].append(repr(fields.get(record, path)))
        repeated = [own for own in values.values() if len(own) > 1]
        is_constant = all(len(set(own)) == 1 for own in repeated)
        return len(repeated) >= _FEWEST_ROWS and is_constant

    def verdict_by_values(self) -> Paths:
        """The one flag that is set where the response ends with the gold, and not elsewhere."""
        if {"reward"} & (self.paths.keys() | self.chosen.keys()):
            return ()
        found = [p for p in self._flags() if (self._follows_the_gold(p) or 0) >= _IS_A_VERDICT]
        found = [p for p in found if not name_words.names_a_state(p[-1])]
        if not found and "dialogue" in self.paths and "gold" not in self.paths:
            found = [path for path in self._flags() if name_words.names_a_win(path[-1])]
        return self.guess("accuracy", tuple(found) if len(found) == 1 else ())

    def reward_by_words(self) -> Paths:
        """The one score that each response has, such as `judge.avg_score`."""
        survey = self.survey
        count = len(survey.leaves(self.source))
        scores = [path for path in self._scores() if not any(map(is_shaping, path))]
        rewards = [path for path in scores if name_words.names_a_reward(path[-1])]
        if len(rewards) == 1 and not any(name_words.names_only_a_score(p[-1]) for p in scores):
            return self.guess("reward", tuple(rewards))
        found = [
            path
            for path in scores
            if name_words.names_only_a_score(path[-1])
            if len(survey.levels(path)) > 1 and len(survey.leaves(path)) <= count
            if not isinstance(survey.values(self.source)[0], list)
            or len(survey.leaves(path)) == count
            or fields.is_chat(survey.values(self.source)[0])
            if not self._is_of_the_problem(path)
        ]
        outermost = [path for path in found if len(path) == len(found[0])]
        return self.guess("reward", tuple(outermost) if len(outermost) == 1 else ())

    def possible_verdicts(self) -> tuple[str, ...]:
        def is_possible(path: Path) -> bool:
            name = path[-1]
            if name_words.names_a_score(name) or name_words.names_a_reward(name):
                return not name_words.words(name) & {"weight", "coef", "scale"}
            if name_words.names_a_verdict(name, surely=False):
                return is_verdict(self.survey.levels(path))
            if not self._is_true_and_false(path) or is_shaping(name):
                return False
            if (agreement := self._follows_the_gold(path)) is not None:
                return agreement >= _MAY_BE_A_VERDICT
            is_other = name_words.names_a_state(name) or name_words.describes_a_problem(name)
            return not is_other and not self._is_of_the_problem(path)

        found = sorted(filter(is_possible, self._scores()), key=lambda path: is_shaping(path[-1]))
        return tuple(map(fields.shown, found))
