import json
import sys
from types import SimpleNamespace

import pytest

from rlaudit.core.errors import InputError
from rlaudit.data.items import read_items

Q = "How many are two and three?"
ROWS = {
    "openai/gsm8k": {"question": Q, "answer": "2 + 3 = 5\n#### 5"},
    "HuggingFaceH4/MATH-500": {"problem": Q, "solution": "It is $\\boxed{5}$.", "answer": "5"},
    "HuggingFaceH4/aime_2024": {"id": 60, "problem": Q, "solution": "Add.", "answer": "005"},
    "math-ai/OlympiadBench": {"question": Q, "solution": ["Add."], "final_answer": ["$5$"]}
    | {"answer_type": "Numerical", "is_multiple_answer": False, "context": None},
}


@pytest.fixture
def asked(monkeypatch, tmp_path):
    class Split(list):
        split, _fingerprint = "test", "abc"

    def load_dataset(repository, config, split, revision):
        calls.append((repository, revision))
        return Split([ROWS[repository]])

    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "datasets", SimpleNamespace(load_dataset=load_dataset))
    return calls


@pytest.mark.parametrize(
    ("name", "repository", "gold"),
    [
        ("GSM8K", "openai/gsm8k", "2 + 3 = 5\n#### 5"),
        ("MATH-500", "HuggingFaceH4/MATH-500", "5"),
        ("aime_2024", "HuggingFaceH4/aime_2024", "005"),
        ("olympiad_bench", "math-ai/OlympiadBench", ["$5$"]),
    ],
)
def test_a_usual_name_loads_a_pinned_revision_and_records_it(asked, name, repository, gold):
    found = read_items([name])
    ((loaded, revision),) = asked
    assert (loaded, len(revision), found.items[0].gold) == (repository, 40, gold)
    assert [*found.digests] == [f"{repository}@{revision}:test"]


def test_a_local_folder_wins_and_an_unknown_name_lists_the_known(asked, tmp_path):
    (tmp_path / "gsm8k").mkdir()
    (tmp_path / "gsm8k" / "test.jsonl").write_text(json.dumps({"question": Q, "answer": "7"}))
    assert (read_items(["gsm8k"]).items[0].gold, asked) == ("7", [])
    with pytest.raises(InputError, match=r"does not exist.*math500, aime24"):
        read_items(["math50"])
