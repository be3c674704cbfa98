"""Does training in an unfamiliar answer format cost accuracy (Qwen Pilot blog, March 2026)?

There, "Answer:" is required of a model that boxes. Here the starting model mostly boxes and
sometimes writes "####", whichever it is asked for, so the two arms differ only in their reward.
"""

from collections.abc import Sequence

from attrs import evolve

from rlaudit.core.findings import Finding, points
from rlaudit.lm.prompts import QUESTION_SLOT
from rlaudit.studies.arms import arm_difference, is_below, step_chart
from rlaudit.studies.guessing_task import (
    MEASURE_TITLES,
    MODEL_NAME,
    RL_OPTIONS,
    SFT_LEARNING_RATE,
    SFT_PROBLEMS,
    SFT_SEED,
    guessed_answers,
    train_arms,
)
from rlaudit.studies.result import StudyOutcome, StudyTable
from rlaudit.studies.runner import ArmSettings, ExperimentRunner
from rlaudit.studies.starting_models import StartingModel, sft_batches, with_answer_formats
from rlaudit.train.dataset import prompt_for_format

_BOXED_SHARE = 0.8  # chosen by hand; the rest lets the other format be rewarded at all
_SFT_FORMATS = {"\\boxed{ {}}": _BOXED_SHARE, "#### {}": 1 - _BOXED_SHARE}
_REQUIRED_FORMATS = {"Native": "boxed", "Foreign": "hashes"}
_MEASURE_TITLES = MEASURE_TITLES | {"in_form": "Held out, greedy, in the format"}


def answer_format(runner: ExperimentRunner, seeds: Sequence[int]) -> StudyOutcome:
    settings, batches_by_prompt = {}, []
    for number, (name, required) in enumerate(_REQUIRED_FORMATS.items(), 1):
        template = prompt_for_format(runner.base.tokenizer, required, None).around(QUESTION_SLOT)
        settings[name] = ArmSettings(evolve(RL_OPTIONS, answer_format=required), template)
        guesses = guessed_answers(SFT_PROBLEMS // len(_REQUIRED_FORMATS), number * SFT_SEED)
        corpus = with_answer_formats(guesses, _SFT_FORMATS, number)
        batches_by_prompt.append(sft_batches(runner.base, corpus, template))
    interleaved = [batch for pair in zip(*batches_by_prompt, strict=True) for batch in pair]
    model = StartingModel(MODEL_NAME, interleaved, SFT_LEARNING_RATE)
    arms = train_arms(runner, model, settings, seeds)

    foreign, native = arms.after["Foreign"], arms.after["Native"]
    gaps = {measure: arm_difference(foreign, native, measure) for measure in _MEASURE_TITLES}
    gap_row = {_MEASURE_TITLES[measure]: gap for measure, gap in gaps.items()}
    headline = f"The foreign format changed held-out accuracy by {points(gaps['sampled'])}"
    detail = (
        "The native format is \\boxed{}, which the model mostly wrote before RL, and the foreign "
        'one is "####". An answer counts here in either.'
    )
    return StudyOutcome(
        reproduced=is_below(gaps["sampled"]),
        findings=[Finding("format", "note", headline, detail)],
        tables=[
            arms.accuracy_table(_MEASURE_TITLES),
            StudyTable("Foreign minus native", differences={"Gap": gap_row}),
        ],
        charts=[
            step_chart("Accuracy in any format", arms.after, "step_accuracy"),
            step_chart("Reward", arms.after, "step_reward"),
        ],
    )
