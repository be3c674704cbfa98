"""Each layout as its writer lays it out, through the whole command with no options."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading_support import QUESTION, RIGHT, WRONG, assistant, rollouts_of, user, write_lines

from rlaudit.data.sources import zipfile
from rlaudit.logs.reading.detection.errors import NoRollouts
from rlaudit.logs.reading.detection.mapper import map_fields

PROMPT = f"system\nYou are a helpful assistant.\nuser\n{QUESTION}\nassistant\n"
SCORED = [(RIGHT, 1.0), (WRONG, 0.0)]


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path)


def test_verl(tmp_path, audit):
    for folder, step in (("rollouts", 10), ("rollouts", 9), ("validation", 10)):
        rows = [
            {"input": PROMPT, "output": text, "gts": "5", "score": score, "step": step}
            | {"uid": f"3f2a-77_{i}_0"}
            for i, (text, score) in enumerate([(RIGHT, 0.0), (WRONG, 0.0)])
        ]
        write_lines(tmp_path / "run" / folder / f"{step}.jsonl", rows)
    columns = "split step row gold verdict reward_error no_signal"
    assert audit(tmp_path / "run", columns, accept_above=0.5) == [
        (split, step, *row, True)
        for split, step in (("train", 9), ("train", 10), ("eval", 10))
        for row in ((0, "5", "correct", "right_rejected"), (1, "5", "wrong", None))
    ]


def test_old_verl_joins_its_dataset_and_takes_acceptance_from_acc(tmp_path, audit):
    def row(prompt, output, score, acc):
        return {"input": prompt, "output": output, "score": score, "step": 3, "acc": acc}

    other = PROMPT.replace("2 + 3", "12 + 3")
    rows = [row(PROMPT, RIGHT, -0.2, True), row(PROMPT, WRONG, -1.0, False)]
    write_lines(tmp_path / "run/3.jsonl", [*rows, row(other, RIGHT, -1.0, False)])
    item = {"data_source": "sums", "prompt": [user(QUESTION)], "ability": "math"}
    item |= {"reward_model": {"style": "rule", "ground_truth": "5"}, "extra_info": {"index": 0}}
    write_table(tmp_path / "train.parquet", [item])
    columns = "gold verdict reward reward_error"
    assert audit(tmp_path / "run", columns, dataset=tmp_path / "train.parquet") == [
        ("5", "correct", -0.2, None),
        ("5", "wrong", -1.0, None),
        (None, "undecided", -1.0, None),
    ]


@pytest.mark.parametrize("as_chat", [False, True])
def test_trl_beside_its_checkpoints(tmp_path, audit, as_chat):
    rows = [
        {"step": 7, "prompt": [user(QUESTION)] if as_chat else PROMPT}
        | {"completion": [assistant(text)] if as_chat else text}
        | {"think_format_reward": 1.0, "accuracy_reward": score}
        | {"solution": "5", "gold_parsed": "[5, '5']", "answer_parsed": "[6]", "advantage": 0.0}
        for text, score in [*SCORED, (RIGHT, float("nan"))]
    ]
    write_table(tmp_path / "run/completions/completions_00007.parquet", rows)
    vocabulary = {"response": 1, "Response": 2, "answer": 3, "prompt": 4}
    write_lines(tmp_path / "run/checkpoint-7/vocab.json", [vocabulary])
    (tmp_path / "run/checkpoint-7/optimizer.pt").write_bytes(b"weights")
    assert audit(tmp_path / "run") == [
        (7, "5", "correct", 1.0),
        (7, "5", "wrong", 0.0),
        (7, "5", "correct", None),
    ]


def test_trl_asks_which_reward_function_is_the_verifier():
    row = {"step": 1, "prompt": QUESTION, "completion": RIGHT, "advantage": 0.0}
    assert rollouts_of(row | {"countdown": 1.0, "reward_len": -9.0})[0].accuracy == 1.0
    mapping = map_fields("log", [row | {"first": 1.0, "second": 0.0}], {})
    assert ("accuracy" in mapping.paths, mapping.possible_verdicts) == (False, ("first", "second"))


def test_slime(tmp_path, audit):
    torch = pytest.importorskip("torch")

    def sample(response, reward, status="completed"):
        return {"group_index": 0, "index": 0, "prompt": [user(QUESTION)], "tokens": [1, 2]} | {
            "response": response,
            "label": "5",
            "reward": reward,
            "status": status,
            "metadata": {},
            "rollout_routed_experts": np.zeros((2, 2), np.int32),
        }

    for folder in ("rollout_data", "train_data"):
        (tmp_path / "dump" / folder).mkdir(parents=True)
    train = [sample(RIGHT, np.float32(1)), sample("Let me add", 0, "truncated")]
    held_out = [sample(WRONG, {"score": -1.0, "acc": False, "pred": "6"})]
    torch.save({"rollout_id": 0, "samples": train}, tmp_path / "dump/rollout_data/0.pt")
    torch.save({"rollout_id": 0, "samples": held_out}, tmp_path / "dump/rollout_data/eval_0.pt")
    torch.save({"rollout_id": 0, "rollout_data": {}}, tmp_path / "dump/train_data/0_0.pt")
    assert audit(tmp_path / "dump", "split step gold verdict reward truncated") == [
        ("train", 0, "5", "correct", 1.0, False),
        ("train", 0, "5", "no_answer", 0.0, True),
        ("eval", 0, "5", "wrong", -1.0, False),
    ]


def test_nemo_rl(tmp_path, audit):
    prompt = f"<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n"
    train = [
        {"content": [[prompt, text, "Environment: correct"]], "rewards": [1 - score]}
        | {"filtered_rewards": [score], "input_lengths": [3], "token_ids": [[7, 8, 9, 0]]}
        | {"token_loss_mask": [[0, 1, 0, 0]], "advantages": [[0.5] * 4], "idx": i}
        for i, (text, score) in enumerate(SCORED)
    ]
    verdict = {"role": "environment", "content": "Environment: correct"}
    held_out = {"content": [[user(prompt), assistant(RIGHT), verdict]], "rewards": [1.0], "idx": 0}
    write_lines(tmp_path / "logs/exp_001/train_data_step12.jsonl", train)
    write_lines(tmp_path / "logs/exp_001/val_data_step10.jsonl", [held_out])
    dataset = write_lines(tmp_path / "items.jsonl", [{"problem": QUESTION, "expected_answer": "5"}])
    assert audit(tmp_path / "logs", "split step gold verdict reward", dataset=dataset) == [
        ("train", 12, "5", "correct", 1.0),
        ("train", 12, "5", "wrong", 0.0),
        ("eval", 10, "5", "correct", 1.0),
    ]


@pytest.mark.parametrize(
    ("texts", "mask"),
    [
        ([QUESTION, RIGHT, "Your score is 1."], [0, 1, 0]),
        (["Be brief.", QUESTION, RIGHT], [0, 0, 1]),
        (["Be brief.", QUESTION, RIGHT, "Environment: correct"], [0, 0, 1, 0]),
    ],
)
def test_nemo_rl_texts_get_their_roles(texts, mask):
    row = {"content": [texts], "rewards": [1.0], "idx": 0, "input_lengths": [len(mask)]}
    [rollout] = rollouts_of(row | {"token_loss_mask": [[*mask, 0]]})
    assert (rollout.request, rollout.response) == (QUESTION, RIGHT)


def test_prime_rl(tmp_path, audit):
    task = {"type": "Task", "data": {"idx": 0, "prompt": QUESTION, "answer": "5"}}

    def episode(text, score, finish):
        nodes = [{"message": user(QUESTION), "sampled": False}]
        nodes += [{"parent": 0, "message": assistant(text), "sampled": True}]
        rewards = {"correct": {"score": score, "weight": 1.0}}
        rewards |= {"format": {"score": 1.0, "weight": 0.25}, "judge": None}
        trace = {"task": task, "nodes": nodes, "calls": [{"node": 1, "finish_reason": finish}]}
        trace |= {"rewards": rewards, "stop_condition": "agent_completed", "ok": True}
        run = {"type": "train", "id": "r", "work": {"type": "train", "step": 4}}
        return {"id": "e", "task": task, "group": {"id": "g"}, "run": run, "traces": [trace]}

    failed = episode("", 0, "stop") | {"ok": False, "traces": []}
    rows = [failed, episode(RIGHT, 1.0, "stop"), episode("Let me", 0.0, "length")]
    write_lines(tmp_path / "run/rollouts/step_4/train/all/traces.jsonl", rows)
    write_lines(tmp_path / "run/rollouts/step_4/train/effective/traces.jsonl", rows[1:])
    write_lines(tmp_path / "run/metrics.jsonl", [{"step": 4, "reward": 0.5, "samples": 2}])
    assert audit(tmp_path / "run", "row step gold verdict reward accepted truncated") == [
        (1, 4, "5", "correct", 1.25, True, False),
        (2, 4, "5", "no_answer", 0.25, False, True),
    ]


def test_legacy_verifiers(tmp_path, audit):
    rows = []
    for text, score in SCORED:
        metrics = {"correct_answer": score, "format_reward": 1.0, "num_turns": 1.0}
        rows.append(
            {"example_id": 0, "prompt": [user(QUESTION)], "completion": [assistant(text)]}
            | {"answer": "5", "reward": score + 0.5, "is_truncated": False, "metrics": metrics}
            | metrics
        )
    write_lines(tmp_path / "run/results.jsonl", rows)
    assert audit(tmp_path / "run", "step gold verdict reward accepted") == [
        (None, "5", "correct", 1.5, True),
        (None, "5", "wrong", 0.5, False),
    ]


def test_verifiers_metric_is_not_mistaken_for_the_gold():
    row = {"prompt": QUESTION, "completion": RIGHT, "reward": 1.0, "correct_answer": 1.0}
    [rollout] = rollouts_of(row | {"example_id": 0, "metrics": {"correct_answer": 1.0}})
    assert (rollout.gold, rollout.accuracy) == (None, 1.0)


def lm_eval_row(number, resps, name, score):
    return {"doc_id": number, "doc": {"question": QUESTION, "step": 2}} | {
        "target": "2 + 3 = <<2+3=5>>5\n#### 5",
        "arguments": {"gen_args_0": {"arg_0": f"Question: {QUESTION}\nAnswer:", "arg_1": {}}},
        "resps": resps,
        "filtered_resps": ["5"],
        "filter": name,
        "metrics": ["exact_match"],
        "exact_match": score,
    }


def test_lm_eval_counts_each_response_once(tmp_path, audit):
    rows = [
        lm_eval_row(i, [[text]], name, score * lenient)
        for name, lenient in (("strict-match", 0), ("flexible-extract", 1))
        for i, (text, score) in enumerate(SCORED)
    ]
    write_lines(tmp_path / "o/model/samples_gsm8k_2026-01-21T03-44-18.458309.jsonl", rows)
    shots = {"samples": [{"problem": QUESTION, "solution": RIGHT}]}
    results = {"results": {"gsm8k": {}}, "configs": {"gsm8k": {"fewshot_config": shots}}}
    write_lines(tmp_path / "o/model/results_2026-01-21T03-44-18.458309.json", [results])
    assert audit(tmp_path / "o") == [(None, "5", "correct", 0.0), (None, "5", "wrong", 0.0)]
    assert [r.accuracy for r in rollouts_of(*rows, filter="flexible-extract")] == [1.0, 0.0]


def lighteval_row(texts, score, **response):
    return {
        "doc": {"query": QUESTION, "choices": ["4", "5"], "gold_index": 1, "id": "0"},
        "model_response": {"input": [user(QUESTION)], "text": texts} | response,
        "metric": {"extractive_match": score},
    }


def test_lighteval(tmp_path, audit):
    rows = [lighteval_row([text], score, reasonings=[None]) for text, score in SCORED]
    rows.append(lighteval_row([RIGHT, WRONG], 0.5, reasonings=[]))
    write_table(tmp_path / "details/m/2026/details_sums|0_2026-01-21T03-44-18.parquet", rows)
    assert audit(tmp_path / "details", "row gold verdict reward") == [
        (0, "5", "correct", 1.0),
        (1, "5", "wrong", 0.0),
        (2, "5", "correct", None),
        (2, "5", "wrong", None),
    ]


@pytest.mark.parametrize(
    "row",
    [
        lm_eval_row(0, [[["-1.2", "False"]], [["-0.3", "True"]]], "none", 1.0),
        lighteval_row([], 1.0, logprobs=[-1.2, -0.3], argmax_logits_eq_gold=[False, True]),
    ],
)
def test_likelihood_tasks_have_no_rollouts(row):
    with pytest.raises(NoRollouts, match="likelihoods"):
        rollouts_of(row)


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_inspect(tmp_path, audit, compression):
    path = tmp_path / "2026-01-21T03-44-18_sums_abc.eval"
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("header.json", "{}")
        for epoch, (text, value) in enumerate([(RIGHT, "C"), (WRONG, "I")], 1):
            parts = [{"type": "reasoning", "reasoning": "Add them."}]
            message = assistant([*parts, {"type": "text", "text": "attachment://ab"}])
            output = {"model": "m", "choices": [{"message": message, "stop_reason": "stop"}]}
            sample = {"id": 1, "epoch": epoch, "input": QUESTION, "target": ["5"]}
            sample |= {"messages": [user(QUESTION), message], "output": output, "events": []}
            sample |= {"scores": {"match": {"value": value, "answer": "6"}}}
            sample |= {"attachments": {"ab": text}}
            archive.writestr(f"samples/1_epoch_{epoch}.json", json.dumps(sample))
        archive.writestr("summaries.json", "[]")
    assert audit(path) == [(None, "5", "correct", 1.0), (None, "5", "wrong", 0.0)]


def test_qwen_math(tmp_path, audit):
    row = {"idx": 0, "question": QUESTION, "gt_cot": "None", "gt": "5", "answer": "5"}
    row |= {"code": [RIGHT, WRONG], "pred": ["5", "6"], "report": [None] * 2}
    path = tmp_path / "o/sums/test_qwen25-math-cot_-1_seed0_t0.7_s0_e-1.jsonl"
    write_lines(path, [row | {"score": [True, False]}])
    assert audit(tmp_path / "o", "row sample step gold verdict reward") == [
        (0, 0, None, "5", "correct", 1.0),
        (0, 1, None, "5", "wrong", 0.0),
    ]
