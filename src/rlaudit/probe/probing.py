"""Train a copy of a model briefly on other problems, and measure each item before and after."""

import shutil
from dataclasses import dataclass, replace

import numpy as np

from rlaudit.circuit.activity import Watch, activity, watches
from rlaudit.circuit.passes import Arrays, Rig
from rlaudit.contamination.likelihood import answer_readings, likelihoods
from rlaudit.contamination.paradox import losses
from rlaudit.core.output import Output
from rlaudit.data.items import Item
from rlaudit.data.questions import Sets
from rlaudit.lm.answering import attempts, correctness
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.session import Session
from rlaudit.lm.steering import Keys
from rlaudit.train.loop import run
from rlaudit.train.machinery import Machinery
from rlaudit.train.recipe import Recipe
from rlaudit.train.tasks import course


@dataclass(frozen=True)
class Probe:
    session: Session  # of the user's model, which is only ever read
    sets: Sets
    data: list[Item]
    recipe: Recipe
    prompt: str | None
    machinery: Machinery

    def _rig(self, session: Session) -> Rig:
        questions = self.sets.bench + self.sets.control
        readings = answer_readings(questions, Prompt.plain(self.prompt), session.checkpoint)
        return Rig(session, session, readings)

    def _measure(self, session: Session, watched: list[Watch]) -> Arrays:
        questions, limit = self.sets.bench + self.sets.control, self.recipe.max_new_tokens
        asked = Prompt.default(session.tokenizer, self.prompt)
        passes = likelihoods(session, "Scoring", questions, Prompt.plain(self.prompt), 0, False)
        return {
            "accuracy": correctness(attempts(session, "Answering", questions, asked, limit)),
            "answer_loss": losses(passes, "answer"),
            "prompt_loss": losses(passes, "question"),
            "anchor_activity": activity(self._rig(session), watched),
        }

    def _after(self, seed: int, watched: list[Watch]) -> Arrays:
        own, recipe = self.session, replace(self.recipe, seed=seed)
        copy = Output(own.store / "copy")

        def compute() -> Arrays:
            shutil.rmtree(copy.folder, ignore_errors=True)
            copy.work.mkdir(parents=True)
            trained = run(
                own.checkpoint,
                course(self.data, own.checkpoint, self.prompt, recipe),
                recipe,
                self.machinery,
                copy,
                lambda stage, *done: own.progress(f"{stage} (seed {seed})", *done),
            )
            checkpoint = open_checkpoint(trained.model)
            with Session(checkpoint, own.hardware, copy.work, own.progress) as session:
                found = self._measure(session, watched)
            shutil.rmtree(copy.folder)
            steps = trained.table
            return found | {
                n: steps[n].to_numpy() for n in ("mixed_groups", "entropy", "clip_rate")
            }

        keys = [watch.keys for watch in watched]
        identity = (
            "probe",
            recipe,
            self.prompt,
            self.data,
            self.sets.bench,
            self.sets.control,
            keys,
        )
        return self._rig(own).kept(identity, compute)

    def run(self, seeds: int, keys: Keys | None) -> tuple[Arrays, list[Arrays]]:
        """The measures before training, and after it for each seed."""
        count = len(self.sets.bench)
        bench = np.arange(count + len(self.sets.control)) < count
        watched = watches(self._rig(self.session), bench, keys)
        before = self._measure(self.session, watched)
        self.session.release()
        return before, [self._after(self.recipe.seed + n, watched) for n in range(seeds)]
