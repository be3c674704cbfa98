"""Logs that are one object, whose keys or header hold part of the data."""

import json

import pytest
from reading_support import write_lines

from rlaudit.core.errors import InputError
from rlaudit.data.json_tables import records_in_object
from rlaudit.logs.reading.files.json_logs import records_in_log

NUMBERS = range(6)


def question(n):
    return f"What is {n} + 10?"


def response(n):
    return f"We add ten to {n}, one at a time, and so the answer is {n + 10}."


def row(n):
    return {"question": question(n), "response": response(n), "gold": str(n + 10)}


@pytest.fixture
def saved(tmp_path):
    def save(document, name="log.json"):
        return write_lines(tmp_path / "run" / name, [document]).parent

    return save


def test_responses_under_their_prompts(saved, audit):
    document = {question(n): [response(n), response(n + 1)] for n in NUMBERS}
    assert audit(saved(document), "row sample") == [(n, i) for n in NUMBERS for i in (0, 1)]
    assert records_in_object(document) is None  # as item files and corpora are read


def test_columns_are_joined_by_key_and_not_by_order(saved, audit):
    document = {
        "generations": {f"p_{n}": [response(n), "No."] for n in NUMBERS},
        "scored_generations": {f"p_{n}": [n < 2, False] for n in reversed(NUMBERS)},
        "pass_at_1": 0.2,
    }
    assert [reward for (reward,) in audit(saved(document), "reward")] == [1, 0, 1, 0] + [0] * 8


@pytest.mark.parametrize(
    "document",
    [
        {question(n): str(n + 10) for n in NUMBERS},
        {f"p_{n}": response(n) for n in NUMBERS},  # nothing says that a model wrote them
        {"id": "p_1", "result": [{"add": "1"}, {"add": "2"}]},
        {"task": "a", "final_score": 1, "turns": [{"text": "Go."}, {"text": "Stop."}]},
    ],
)
def test_what_is_no_table_of_responses(document):
    assert records_in_log(document, "data.json") is None


def test_lists_by_outcome_are_one_run_and_task(saved, audit):
    document = {"correct": list(map(row, NUMBERS)), "wrong_format": list(map(row, range(6, 12)))}
    assert audit(saved(document), "run task") == [("run", None)] * 12


def test_rows_under_a_header_with_an_instruction(saved, audit):
    document = {"prompt": "Add the numbers.", "example": list(map(row, NUMBERS))}
    assert audit(saved(document), "row verdict") == [(n, "correct") for n in NUMBERS]


def test_a_header_names_the_model_and_the_step(saved, audit):
    for name, model, step in (("a", "tiny-1b", 10), ("b", "tiny-1b", 20), ("c", "tiny-4b", 30)):
        header = {"model_key": model, "adapter_revision": f"step-{step}"}
        run = saved(header | {"results": list(map(row, NUMBERS))}, f"results_{name}.json")
    assert set(audit(run, "run step split")) == {
        ("tiny-1b", 10, "eval"),
        ("tiny-1b", 20, "eval"),
        ("tiny-4b", 30, "eval"),
    }


def test_a_hidden_log_is_read_unless_it_is_a_copy(saved, audit):
    run = saved(list(map(row, NUMBERS)), "._models_a.json")
    (run / "b.json").write_text(json.dumps(list(map(row, range(6, 9)))))
    (run / "._b.json").write_bytes(b"\0\5\x16\7")
    assert len(audit(run)) == 9


def test_plain_containers_in_a_torch_file(tmp_path, audit):
    torch = pytest.importorskip("torch")
    (run := tmp_path / "run").mkdir()
    rows = {n: row(n) | {"reward": torch.tensor(1.0)} for n in NUMBERS}
    torch.save({"right_answer": rows}, run / "responses.pt")
    assert audit(run, "verdict reward") == [("correct", 1)] * 6
    torch.save([row(1) | {"path": tmp_path}], run / "responses.pt")
    with pytest.raises(InputError, match="holds Python objects"):
        audit(run / "responses.pt")


def test_verdicts_in_a_file_of_their_own_are_joined_by_id(tmp_path, audit):
    run = write_lines(tmp_path / "run/out.jsonl", [row(n) | {"id": n} for n in NUMBERS]).parent
    for passing in (2, 4):  # the stored grades follow the verdicts' file too
        verdicts = [{"id": n, "passed": n < passing} for n in reversed(NUMBERS)]
        write_lines(run / "out_results.jsonl", verdicts)
        assert audit(run, "reward") == [(float(n < passing),) for n in NUMBERS]
        assert "out_results.jsonl" in audit.result.reading.joined_files[0]
    write_lines(run / "out_results.jsonl", verdicts * 2)
    assert audit(run, "reward") == [(None,)] * 6
    assert audit.result.reading.verdict_files


def test_the_baseline_s_file_still_marks_it_where_headers_name_the_models(saved, audit):
    for name, model in (("a.json", "/home/out/tuned/final"), ("baseline.json", "org/m")):
        run = saved({"model": model, "results": list(map(row, NUMBERS))}, name)
    audit(run)
    assert list(audit.result.statistics.runs) == ["org/m (base)", "tuned"]
