"""What the studies share: starting models, and training runs that are measured once and kept."""

import random
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec
import numpy as np
import torch

from rlaudit.contamination.likelihood import likelihoods
from rlaudit.contamination.paradox import losses
from rlaudit.core.config import OnProgress
from rlaudit.core.output import Output, write_lines, write_whole
from rlaudit.data.items import Item
from rlaudit.formats.conditions import INSTRUCTIONS, follows_format
from rlaudit.lm.answering import greedy_responses
from rlaudit.lm.checkpoints import Checkpoint, open_checkpoint
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.sampling import sample
from rlaudit.lm.session import Session
from rlaudit.lm.training import TrainingBatch
from rlaudit.lm.weights import Hardware
from rlaudit.plant.corpus import Entry
from rlaudit.plant.planting import text_of, train_and_save, training_steps
from rlaudit.plant.problems import Problem, make_problem
from rlaudit.train.run import train
from rlaudit.train.speaking import Listener

Measures = dict[str, list[float]]  # each has a value for every item, or for every step
Start = Callable[[], Path]  # gives the model, which is made only if some run is missing

BY_ITEM = ("greedy", "in_form", "sampled")  # the measures of accuracy on held-out items
_SAMPLES, _SAMPLED_AT_ONCE = 8, 32
_SOLVABLE = ("look-up", "last")


def solvable(count: int, start: int) -> list[Problem]:
    """Problems that a small model can learn. Sets whose starts lie far apart share none."""
    made = map(make_problem, range(start, start + 2 * count))
    return [problem for problem in made if problem.kind in _SOLVABLE]


def in_habits(corpus: list[Entry], habits: dict[str, float], seed: int) -> list[Entry]:
    """Writes each answer in one of the `habits`, such as `#### {}`, drawn by its weight."""
    drawn = random.Random(seed).choices([*habits], [*habits.values()], k=len(corpus))
    return [
        Entry(problem._replace(answer=habit.replace("{}", problem.answer or "")), item)
        for (problem, item), habit in zip(corpus, drawn, strict=True)
    ]


@dataclass(frozen=True)
class Workshop:
    output: Output
    base: Checkpoint
    hardware: Hardware
    size: int  # of the held-out set
    steps: int
    progress: OnProgress
    runs: list[dict[str, Any]] = field(default_factory=list)  # each one's mean measures

    def kept(self, name: str, compute: Callable[[], Any]) -> Any:
        path = self.output.cache("study") / f"{name}.json"
        if not path.exists():
            write_whole(path, msgspec.json.encode(compute()))
        return msgspec.json.decode(path.read_bytes())

    def items(self, name: str, problems: Sequence[Problem]) -> Path:
        path = self.output.cache("study") / f"{name}.jsonl"
        rows = [{"question": problem.question, "answer": problem.answer} for problem in problems]
        write_lines(path, rows)
        return path

    def lessons(
        self, corpus: list[Entry], prompt: str | None = None, style: str | None = None
    ) -> list[TrainingBatch]:
        forms = Prompt.plain(prompt), Prompt.plain(style or prompt)
        return training_steps(corpus, [text_of(entry, *forms) for entry in corpus], self.base)

    def taught(self, name: str, steps: list[TrainingBatch], rate: float) -> Path:
        """The base after supervised training."""
        path, exact = self.output.cache("study") / name, Hardware(self.hardware.device, "float32")
        train_and_save(self.base, exact, steps, rate, (), path, self.progress)
        return path

    def _measure(self, model: Path, problems: Sequence[Problem], run: dict[str, Any]) -> Measures:
        questions = [Item(p.question, p.answer) for p in problems]
        asked, limit = Prompt.plain(run.get("prompt")), run["max_new_tokens"]
        form, store = INSTRUCTIONS[run.get("answer_format", "free")][0], self.output.passes
        with Session(open_checkpoint(model), self.hardware, store, self.progress) as session:
            greedy = [
                a for a in greedy_responses(session, "Answering", questions, asked, limit) if a
            ]
            passes = likelihoods(session, "Scoring", questions, asked, 0, variants=False)
            ends = session.model.generation_config.eos_token_id
            listener, sampled = Listener(asked, session.tokenizer, ends), []
            generator = torch.Generator().manual_seed(0)
            for start in range(0, len(questions), _SAMPLED_AT_ONCE):
                some = [q for q in questions[start:][:_SAMPLED_AT_ONCE] for _ in range(_SAMPLES)]
                prompts = asked.tokens(session.tokenizer, [question.question for question in some])
                written = sample(session.model, prompts, limit, 1, listener.has_ended, generator)
                sampled += [
                    bool(said.attempt.correct) for said in map(listener.said, some, written)
                ]
        return {
            "greedy": [float(bool(a.correct)) for a in greedy],
            "in_form": [float(bool(a.correct) and follows_format(a.ending, form)) for a in greedy],
            "sampled": np.reshape(sampled, (-1, _SAMPLES)).mean(1).tolist(),
            "answer_loss": losses(passes, "answer").tolist(),
            "question_loss": losses(passes, "question").tolist(),
        }

    def measured(
        self, name: str, model: Start, problems: Sequence[Problem], run: dict[str, Any]
    ) -> Measures:
        """A model on held-out problems, asked as the training `run` asks."""
        found: Measures = self.kept(name, lambda: self._measure(model(), problems, run))
        return found

    def trial(
        self,
        arm: str,
        model: Start,
        data: Path,
        problems: Sequence[Problem],
        run: dict[str, Any],
        also: Callable[[Path], dict[str, Any]] = lambda folder: {},
    ) -> Measures:
        """Trains with the options in `run`. The rollouts stay in `runs/`, and the weights go."""
        name = re.sub(r"[^\w.]+", "-", f"{arm} seed {run['seed']}").lower()
        folder = self.output.folder / "runs" / name

        def compute() -> Measures:
            result = train(
                model(),
                steps=self.steps,
                data=data,
                out=folder,
                freeze_embeddings=True,
                save_every=0,
                on_progress=lambda stage, *done: self.progress(f"{name}: {stage}", *done),
                **vars(self.hardware) | run,
            )
            steps = {f"step_{column.name}": column.to_list() for column in result.table}
            return self._measure(result.model, problems, run) | steps | also(folder)

        found: Measures = self.kept(name, compute)
        shutil.rmtree(folder / "model", ignore_errors=True)
        means = {key: fmean(x) for key, x in found.items() if isinstance(x, list) and None not in x}
        self.runs.append({"arm": arm, "seed": run["seed"], **means})
        return found
