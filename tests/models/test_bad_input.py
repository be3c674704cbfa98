"""The same bad input to every command that reads items: a message, exit code 2, and no loss."""

import gzip

import pytest
from command_line import invoke

GOOD = b'{"question": "What is 17 times 23, less the 40 eggs that broke?", "answer": "351"}\n'
FILES = {
    "empty.jsonl": b"",
    "truncated.jsonl": GOOD + GOOD[:30],
    "truncated.jsonl.gz": gzip.compress(GOOD * 50)[:-12],
    "really-json.parquet": GOOD,
    "really-gzip.jsonl": gzip.compress(GOOD),
    "no-answers.csv": b"question\nWhat is 2 + 2?\n",
    "nested.json": b"[" * 100_000,
}
LINES = {
    "audit": "--model MODEL --bench FILE",
    "model": "MODEL --bench FILE",
    "formats": "MODEL --bench FILE",
    "circuit": "MODEL --base MODEL --bench FILE --control CONTROL",
    "plant": "MODEL --bench FILE",
    "train": "MODEL --data FILE --max-new-tokens 4",
    "probe": "MODEL --bench FILE --control CONTROL --data TRAIN",
    "calibrate": "MODEL --corpus CORPUS --bench FILE",
    "overlap": "CORPUS --bench FILE",
    "verifier": "rlaudit.rewards.verl:compute_score --bench FILE",
}


@pytest.fixture
def refusal(planted):
    def run(name, file, out, **others):
        names = {n.upper(): planted.out / f"{n}.jsonl" for n in ("control", "train", "corpus")}
        names |= {"MODEL": planted.out / "model", "FILE": file} | others
        words = [str(names.get(word, word)) for word in LINES[name].split()]
        done = invoke(name, *words, "--out", str(out))
        assert done.exit_code == 2, (file, done.output)
        return done.stderr

    return run


@pytest.mark.parametrize("name", LINES)
def test_a_damaged_file_is_named_and_earlier_results_stay(refusal, tmp_path, name):
    (tmp_path / "out").mkdir()
    (kept := tmp_path / "out" / "summary.json").write_text('{"versions": {"rlaudit": "0"}}')
    for file, content in FILES.items():
        if (name, file) == ("overlap", "no-answers.csv"):
            continue  # questions can be searched for without their answers
        (tmp_path / file).write_bytes(content)
        assert file in refusal(name, tmp_path / file, tmp_path / "out")
    assert kept.exists()


@pytest.mark.parametrize("name", LINES)
def test_an_unwritable_out_is_refused(refusal, planted, tmp_path, name):
    (tmp_path / "file").write_text("mine")
    assert "Cannot write" in refusal(name, planted.out / "bench.jsonl", tmp_path / "file" / "out")


@pytest.mark.parametrize("name", ["circuit", "probe"])
def test_a_control_that_is_the_benchmark_is_refused(refusal, planted, tmp_path, name):
    bench = planted.out / "bench.jsonl"
    assert "must hold unseen items" in refusal(name, bench, tmp_path, CONTROL=bench)
