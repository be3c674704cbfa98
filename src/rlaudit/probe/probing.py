"""Train a copy of a model briefly on other problems, and measure each item before and after."""

import shutil
from dataclasses import dataclass, replace

import numpy as np

from rlaudit.circuit.activity import WatchedNeurons, log_activations, neurons_to_watch
from rlaudit.circuit.passes import Arrays, ModelPair
from rlaudit.contamination.likelihood import gold_scoring_requests, likelihoods
from rlaudit.contamination.paradox import losses
from rlaudit.core.output import Output
from rlaudit.data.item_sets import ItemSets
from rlaudit.data.items import Item
from rlaudit.lm.answering import correctness, greedy_responses
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.session import Session
from rlaudit.lm.steering import Neurons
from rlaudit.train.loop import run
from rlaudit.train.machinery import Machinery
from rlaudit.train.recipe import Recipe
from rlaudit.train.tasks import course


@dataclass(frozen=True)
class Probe:
    session: Session  # of the user's model, which is only ever read
    sets: ItemSets
    data: list[Item]
    recipe: Recipe
    prompt: str | None
    machinery: Machinery

    def _rig(self, session: Session) -> ModelPair:
        questions = self.sets.bench + self.sets.control
        readings = gold_scoring_requests(questions, Prompt.plain(self.prompt), session.checkpoint)
        return ModelPair(session, session, readings)

    def _measure(self, session: Session, watched: list[WatchedNeurons]) -> Arrays:
        questions, limit = self.sets.bench + self.sets.control, self.recipe.max_new_tokens
        asked = Prompt.default(session.tokenizer, self.prompt)
        passes = likelihoods(session, "Scoring", questions, Prompt.plain(self.prompt), 0, False)
        return {
            "accuracy": correctness(
                greedy_responses(session, "Answering", questions, asked, limit)
            ),
            "answer_loss": losses(passes, "answer"),
            "prompt_loss": losses(passes, "question"),
            "anchor_activity": log_activations(self._rig(session), watched),
        }

    def _after(self, seed: int, watched: list[WatchedNeurons]) -> Arrays:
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

    def run(self, seeds: int, keys: Neurons | None) -> tuple[Arrays, list[Arrays]]:
        """The measures before training, and after it for each seed."""
        count = len(self.sets.bench)
        bench = np.arange(count + len(self.sets.control)) < count
        watched = neurons_to_watch(self._rig(self.session), bench, keys)
        before = self._measure(self.session, watched)
        self.session.release()
        return before, [self._after(self.recipe.seed + n, watched) for n in range(seeds)]
