"""Real files from other projects. They are no part of the repository, so these tests may skip."""

import pytest
from reading_support import read_log

from rlaudit.data.items import read_items
from rlaudit.data.records import read_records
from rlaudit.data.sources import find_sources
from rlaudit.logs.reading.detection.mapper import map_fields
from rlaudit.logs.reading.questions.index import QuestionIndex
from rlaudit.logs.reading.rows.rollout import rollouts_in

MODELS = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")
SOLUTIONS, LABELS = (", ".join(f"{m}.{x}" for m in MODELS) for x in ("solution", "is_correct"))


@pytest.mark.parametrize(
    ("pattern", "count", "responses", "gold", "score"),
    [
        ("verl_gsm8k", 128, {"output"}, None, "score"),
        ("mip_longcot", 2588, {"model_answer", "deepseek-reasoner (question)"}, "answer", None),
        ("zeroeval", 2761, {"output"}, "answer", None),
        ("qwen_math_eval", 2461, {"code"}, "gt", "score"),
        ("lm_eval", 10, {"resps"}, "target", "exact_match"),
        ("verifiers", 150, {"completion"}, "answer", "correct_answer_reward_func"),
        ("nemo_gym", 5, {"response"}, "expected_answer", "reward"),
        ("tora", 1319, {"code"}, "gt", None),
        ("gsm8k/example*", 5276, {SOLUTIONS}, "ground_truth", LABELS),
    ],
)
def test_fields_chosen(shared, pattern, count, responses, gold, score):
    rollouts = []
    for source in find_sources(str(shared / "samples" / pattern)):
        records = list(read_records(source, {}))
        mapping = map_fields(source.path, records[:200], {})
        chosen = mapping.describe()
        assert chosen["response"] in responses
        assert (chosen.get("gold"), chosen.get("accuracy", chosen.get("reward"))) == (gold, score)
        rollouts += [rollout for record in records for rollout in rollouts_in(record, mapping)]
    assert len(rollouts) == count
    assert all((rollout.gold is None) == (gold is None) for rollout in rollouts)


def index_of(path):
    return QuestionIndex(read_items([str(path)]).items)


def test_every_verl_prompt_joins_its_own_split_and_no_other(shared):
    prompts = [rollout.prompt for rollout in read_log(shared / "samples/verl_gsm8k")]
    train, test = (index_of(shared / "samples/gsm8k" / name) for name in ("train*", "test*"))
    assert all(train.find(prompt).question in prompt for prompt in prompts)
    assert not any(map(test.find, prompts))


def test_zeroeval_prompts_join_gsm8k(shared):
    index = index_of(shared / "samples/gsm8k/test*")
    for rollout in read_log(shared / "samples/zeroeval/gsm*"):
        assert index.find(rollout.prompt).question == rollout.request


def test_both_copies_of_math500_agree(shared):
    items = read_items([str(shared / "samples/math500/math500_test.json.gz")]).items
    verl = read_items([str(shared / "samples/math500/math500_verl.parquet")]).items
    index = QuestionIndex(items)
    assert len(verl) == 500
    assert [index.find(f"user\n{item.question}\nassistant\n").gold for item in verl] == [
        item.gold for item in verl
    ]
