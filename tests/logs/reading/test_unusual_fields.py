import pytest
from reading_support import QUESTION as Q
from reading_support import RIGHT, WRONG, assistant, brief, rollouts_of, user

from rlaudit.logs.reading.detection.errors import NoRollouts

LONG = f"Two, and then three more, are counted on the fingers. {RIGHT}"


@pytest.mark.parametrize(
    "fields",
    [
        {"teacher_full_output": LONG, "gtruth_answer": "5"},
        {"model_answers_text": [LONG], "extracted_model_answers": ["5"], "gold_value": "5"},
        {"model_answer": "5", "full_model_response": LONG, "expected_answer": "5"},
        {"output": "5", "raw_generation": LONG, "answer": "5"},
        {"response": LONG[-12:], "raw_response": LONG, "answer": "5"},
        {"response": LONG, "full_response": f"{Q} {LONG}", "answer": "5"},
        {"response": LONG, "answer": "6", "extracted_gold_answer": "5"},
        {"response": LONG, "answer": "5", "num_correct": 3, "gold_passages": "None."},
        {"final_output": LONG, "generator_output": LONG, "answer": "5"},
        {"response": LONG, "solution": "5", "gold_parsed": "[unparseable]"},
        {"chain-of-thought": LONG, "pred": "5", "answer": "5"},
        {"policy_text": LONG, "judge_output": "It is right.", "answer": "5"},
    ],
)
def test_the_whole_response_and_its_gold(fields):
    assert brief(rollouts_of({"question": Q} | fields)) == [(LONG, "5", None)]


def test_the_outputs_of_a_test_suite_are_no_responses():
    with pytest.raises(NoRollouts):
        rollouts_of({"question": Q, "unit_tests": {"inputs": ["a b"], "outputs": ["b a"]}})


def test_a_prompt_that_was_decoded_with_its_response():
    rows = [{"prompt": Q, "output": Q + text, "gold": "5"} for text in (RIGHT, WRONG)]
    assert [rollout.response for rollout in rollouts_of(*rows)] == [RIGHT, WRONG]


def test_ms_swift_logs_a_batch_to_a_line():
    batch = {"step": ["3", "3"], "prompt": [Q, Q], "completion": [RIGHT, WRONG]}
    batch |= {"solution": ["5", "5"], "Format": [1, 1], "MathAccuracy": [1, 0]}
    found = [(r.step, r.gold, r.accuracy) for r in rollouts_of(batch | {"advantages": [1, -1]})]
    assert found == [(3, "5", 1), (3, "5", 0)]


def test_opencompass_and_evalscope():
    asked = [{"role": "HUMAN", "prompt": Q}]
    score = {"score": {"value": {"acc": 1.0}, "extracted_prediction": "5", "prediction": RIGHT}}
    found = rollouts_of({"origin_prompt": asked, "prediction": RIGHT, "gold": "5"})
    found += rollouts_of({"index": 0, "input": Q, "target": "5", "sample_score": score})
    reviewed = {"message": assistant(RIGHT), "review": {"gold": "5", "pred": "5", "result": 1.0}}
    older = {
        "choices": [reviewed],
        "answer_id": "a",
        "review_id": "r",
        "raw_input": {"question": Q},
    }
    found += rollouts_of(older)
    assert [(r.request, r.response, r.gold, r.accuracy) for r in found] == [
        (Q, RIGHT, "5", None),
        (Q, RIGHT, "5", 1),
        (Q, RIGHT, "5", 1),
    ]


def test_a_harness_s_only_metric_and_a_mangled_gold():
    doc = {"query": Q, "choices": [r"\frac{1}{6}", "frac16"], "gold_index": [0, 1]}
    row = {"doc": doc, "metric": {"pass@1_answer_tag": 1}, "model_response": {"text": [RIGHT]}}
    assert [(r.gold, r.accuracy) for r in rollouts_of(row)] == [((r"\frac{1}{6}",), 1)]


@pytest.mark.parametrize("gold", [{"target": 16, "numbers": [3, 5, 8]}, [[1, None], [3, 4]]])
def test_a_structured_gold_is_handed_on_whole(gold):
    assert rollouts_of({"question": Q, "response": RIGHT, "ground_truth": gold})[0].gold == gold


def test_rules_and_tasks():
    row = {"prompt": Q, "responses": [RIGHT, WRONG], "target": 5, "nums": [2, 3]}
    found = rollouts_of(row | {"extra_info": {"data_source": "countdown"}})
    assert [(r.task, r.rules) for r in found] == [("countdown", [2, 3])] * 2
    [asked] = rollouts_of({"task": f"Tell me this: {Q}", "response": RIGHT})
    assert (asked.task, asked.request) == (None, f"Tell me this: {Q}")


@pytest.mark.parametrize(
    ("question", "options", "golds", "expected"),
    [
        (Q, ["7", "5"], [0, 1], [("A", "7"), ("B", "5")]),
        (Q, ["7", "5"], ["1", "2"], [("A", "7"), ("B", "5")]),
        (Q, [1, 0], [0, 1], [0, 1]),
        (Q, ["7", "5"], ["7", "5"], ["7", "5"]),
        (Q, ["B", "A"], [0, 1], ["A", "B"]),
        (f"{Q}\n1. 7\n2. 5", ["7", "5"], [1, 2], [1, 2]),
    ],
)
def test_a_gold_that_is_a_position(question, options, golds, expected):
    row = {"question": question, "choices": options, "response": RIGHT}
    assert [r.gold for r in rollouts_of(*(row | {"answer": gold} for gold in golds))] == expected


@pytest.mark.parametrize("whole", [False, True])
def test_every_turn_of_an_episode_is_the_model_s(whole):
    def episode(guess):
        turns = [assistant(guess), user(f"Not {guess}."), assistant(RIGHT)]
        return {"messages": [user(Q), *turns]} if whole else {"prompt": Q, "completion": turns}

    found = [(r.request, r.response) for r in rollouts_of(episode("4"), episode("6"))]
    assert found == [(Q, f"4\n\n{RIGHT}"), (Q, f"6\n\n{RIGHT}")]


def test_worked_examples_are_not():
    shots = [user("1 + 1?"), assistant("2")]
    rows = [{"messages": [*shots, user(f"{n} + 3?"), assistant(RIGHT)]} for n in (1, 2)]
    assert [(r.request, r.response) for r in rollouts_of(*rows)] == [
        ("1 + 3?", RIGHT),
        ("2 + 3?", RIGHT),
    ]


@pytest.mark.parametrize(
    ("scores", "total"), [([0, 0, 1.0], 1), ([0] * 9 + [0.5] + [0] * 9 + [1], 1.5)]
)
def test_a_reward_for_each_token(scores, total):
    row = {"input_prompt": Q, "output_response": RIGHT, "score": scores}
    assert brief(rollouts_of(row | {"extras": {"ground_truth": "5"}})) == [(RIGHT, "5", total)]


def test_lighteval_s_flat_tables():
    row = {"example": Q, "full_prompt": f"Think. {Q}", "predictions": [RIGHT], "gold": ["5"]}
    [found] = rollouts_of(row | {"truncated": [1], "metrics": {"extractive_match": 1.0}})
    assert (found.request, found.gold, found.accuracy, found.truncated) == (Q, ["5"], 1, None)
