"""Downloaded models. Run with `make test-slow`."""

import numpy as np
import pytest
import torch

import rlaudit
from rlaudit.exposure.likelihood import readings_for, texts_for
from rlaudit.exposure.questions import Question
from rlaudit.lab.problems import make_problem
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.session import Session
from rlaudit.lm.weights import Hardware

pytestmark = pytest.mark.slow
PYTHIA = "EleutherAI/pythia-70m"


# Pythia's attention and logits are so large that float32 itself rounds beyond 1e-4.
@pytest.mark.parametrize(
    ("name", "tolerance"),
    [(PYTHIA, 5e-2), ("openai-community/gpt2", 2e-4), ("HuggingFaceTB/SmolLM2-135M", 1e-4)],
)
def test_scores_equal_a_plain_pass_and_bfloat16_stays_close(name, tolerance, tmp_path):
    checkpoint = open_checkpoint(name)
    questions = [Question(q, a, a, None) for q, a, _ in map(make_problem, range(4))]
    texts = texts_for(questions, Prompt.plain(), 0, variants=True)
    readings = [reading for reading, _ in readings_for(texts, checkpoint.tokenizer)]
    exact, rounded = (
        Session(checkpoint, Hardware("cpu", dtype), tmp_path, lambda *_: None)
        for dtype in ("float32", "bfloat16")
    )
    gaps = []
    for (tokens, first, _), ours, rough in zip(
        readings, exact.score("", readings), rounded.score("", readings), strict=True
    ):
        log_p = exact.model(torch.tensor([tokens])).logits[0, first - 1 : -1].log_softmax(-1)
        plain = log_p[range(len(log_p)), tokens[first:]].numpy()
        assert np.abs(ours[:, 0] - plain).max() < tolerance
        gaps.append(np.abs(rough[:, 0] - plain).mean())
    assert exact.scorer.can_share and rounded.scorer.can_share and np.mean(gaps) < 0.1


def test_a_leak_in_pythia_is_found_located_and_removed(tmp_path):
    planted = rlaudit.plant(out=tmp_path, items=64, filler=400, doses="12", blocks="1")
    files = {name: tmp_path / f"{name}.jsonl" for name in ("bench", "control")}
    found = rlaudit.circuit(tmp_path / "model", base=PYTHIA, out=tmp_path / "circuit", **files)
    assert (found.verdict, found.anchor) == ("contaminated", [1])
    assert found.score.value > planted.twin_score.value + 0.15
    assert found.surviving_score.value == pytest.approx(planted.twin_score.value, abs=0.05)
