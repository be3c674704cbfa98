"""Templated benchmarks, and what `overlap` says when it could not search everything."""

import json
import random

import pytest
from command_line import invoke

import rlaudit
from rlaudit.overlap.search import searcher
from rlaudit.overlap.text.normalize import blank_markup, canonical_forms, compact, compact_offsets

KILN = "A kiln fires 36 glazed bowls every morning, and 7 of them crack. How many bowls are sound?"
ASK = "Think carefully, and put your final answer in a box."


def numbers(rng, count, high, gap=" "):
    return gap.join(str(rng.randint(0, high)) for _ in range(count))


def countdown(rng):
    return f"Using the numbers [{numbers(rng, 4, 99, ', ')}], make {rng.randint(9, 99)}. {ASK}"


def knights(rng):
    names = rng.sample(["Ava", "Bo", "Cy", "Di", "Eli", "Flo"], 3)
    said = (
        f"{n} says that {rng.choice(names)} is a {rng.choice(['knight', 'liar'])}." for n in names
    )
    return f"You meet three islanders. {' '.join(said)} Who is a knight?"


def arithmetic(rng):
    terms = [f"{rng.randint(1, 9)} {rng.choice('+-*')}" for _ in range(rng.randint(2, 3))]
    text = f"{' '.join(terms)} {rng.randint(1, 9)}"
    return "Work out this expression: " + rng.choice([text, f"({text[:5]}){text[5:]}"])


def walk(rng):
    steps = (
        f"Take {rng.randint(1, 9)} steps {rng.choice(['north', 'east'])}."
        for _ in range(rng.randint(2, 4))
    )
    return f"Where do these moves end? {' '.join(steps)} {ASK}"


TEMPLATES = {
    "countdown": countdown,
    "knights": knights,
    "arithmetic": arithmetic,
    "walk": walk,
    "brackets": lambda rng: (
        "Close these brackets in order: " + " ".join(rng.choices("([{<", k=rng.randint(3, 6)))
    ),
    "grid": lambda rng: (
        "Count the islands in this map:\n" + "\n".join(numbers(rng, 4, 1) for _ in "123")
    ),
}


def write(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def search(tmp_path):
    def run(items, pages, **options):
        bench = write(tmp_path / "bench.jsonl", ({"question": q, "answer": a} for q, a in items))
        corpus = write(tmp_path / "corpus" / "web.jsonl", ({"text": page} for page in pages))
        return rlaudit.overlap(corpus.parent, bench=bench, out=tmp_path / "out", **options)

    return run


def drawn(template, count):
    rng = random.Random(0)
    return list(dict.fromkeys(template(rng) for _ in range(4 * count)))[:count]


@pytest.mark.parametrize("names", [[name] for name in TEMPLATES] + [[*TEMPLATES]], ids=str)
def test_copies_are_found_and_siblings_are_not_accused(search, names):
    pools = [drawn(TEMPLATES[name], 240) for name in names]
    bench = [question for pool in pools for question in pool[:40]]
    copies = [q.replace(" ", "&nbsp;").upper() if n % 2 else q for n, q in enumerate(bench[::2])]
    pages = copies + [question for pool in pools for question in pool[40:]]
    found = search([(q, None) for q in bench], (f"Homework. {q}\nSee below." for q in pages)).items
    assert found.select("match", "count").rows() == [("exact", 1), ("none", 0)] * len(copies)


def test_a_templated_item_is_found_reworded_or_without_its_instruction(search):
    bench = drawn(countdown, 40)
    pages = [bench[0].removesuffix(ASK), bench[1].replace("make", "reach")]
    pages.append(bench[2].replace(f". {ASK}", ".512"))  # the answer, with no space before it
    found = search([(q, 512) for q in bench], pages, fail_on="template>0")
    assert found.items["match"].to_list() == ["exact", "near", "exact", *["none"] * 37]
    assert found.conditions == {"template>0": False}


def test_siblings_are_seldom_aligned(search, monkeypatch):
    read, could_match = [], searcher.could_match
    monkeypatch.setattr(searcher, "could_match", lambda *a: read.append(1) or could_match(*a))
    pool = drawn(countdown, 3_000)
    findings = search([(q, 1) for q in pool[:1_000]], pool[1_000:]).findings
    assert [(f.topic, f.severity) for f in findings] == [("templated", "note"), ("none", "clear")]
    assert len(read) < len(pool)


@pytest.mark.parametrize(
    "pasted",
    [" 29", "\nAnswer: 29", " #### 29", " The answer is $\\boxed{29}$.", " 36-7=29. #### 29"],
)
def test_an_answer_pasted_on_the_question_hides_no_copy(search, pasted):
    assert (
        search([(KILN + pasted, 29.0 if "box" in pasted else 29)], [KILN]).items["match"][0]
        == "exact"
    )


def test_a_puzzle_whose_answer_is_its_input_keeps_it(search):
    grids = drawn(lambda rng: "\n".join(numbers(rng, 5, 9) for _ in range(5)), 2)
    ask = "Rotate the square matrix below by 360 degrees:\n"
    assert search([(ask + grids[0], grids[0])], [ask + grids[1]]).items["match"][0] != "exact"


def test_rows_without_an_answer_are_searched_and_floats_are_answers(search):
    for gold, is_answered in ((None, False), (29.0, True)):
        found = search([(KILN, gold)], [f"{KILN} #### 29"]).items
        assert found.select("match", "with_answer").row(0) == ("exact", is_answered)


@pytest.mark.parametrize(
    ("question", "page", "match", "too_short"),
    [
        ("What is 2 + 2?", "So, what is 2+2? Nobody knows.", "none", True),
        ("What is 2 + 2?", "What is 2 + 2 * 3? What is 2 + 21?", "none", False),
        ("What is 214 + 29?", "Homework. What is 214 + 29? Solution: 243", "exact", False),
        ("2+2", "Nothing of note.", "none", True),
    ],
)
def test_a_short_question_is_found_absent_or_in_doubt(search, question, page, match, too_short):
    result = search([(question, 243)], [page], fail_on="any>0")
    assert result.items.select("match", "too_short").row(0) == (match, too_short)
    assert result.conditions["any>0"] is (None if too_short else match == "exact")
    assert (result.findings[0].severity == "clear") == (match == "none" and not too_short)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("shard.bin", b"\x01\0\x02\0"),
        ("ids.jsonl", json.dumps({"source": "web", "input_ids": [*range(50)]}).encode()),
        ("numbers.jsonl", b'{"ids": [1, 2]}\n'),
        ("broken.jsonl", b'{"text": "a"}\n{"text": \n'),
    ],
)
def test_nothing_unread_is_clear_or_passes_a_gate(search, tmp_path, name, content):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus" / name).write_bytes(content)
    result = search([(KILN, 29)], ["Nothing of note."], skip_bad_rows=True)
    assert "clear" not in [finding.severity for finding in result.findings]
    assert "not known" in result.statement and "0 of" not in result.statement
    command = ["overlap", tmp_path / "corpus", "--bench", tmp_path / "bench.jsonl"]
    command += ["--out", tmp_path / "out", "--skip-bad-rows", "--fail-on", "any>0"]
    assert invoke(*command).exit_code == 2
    assert search([(KILN, 29)], [KILN], skip_bad_rows=True, fail_on="any>0").conditions["any>0"]


def test_a_gate_is_decided_only_if_the_doubtful_items_cannot_change_it(search):
    gates = ["any>10%", "any>50%", "any>70%"]
    result = search([(KILN, 29), ("2+2", 4), ("What is 3 + 5?", 8)], [KILN], fail_on=gates)
    assert [*result.conditions.values()] == [True, None, False]
    assert search([(KILN, 29), ("", 1)], ["A page."], fail_on="any>0").conditions["any>0"] is None


def test_compacting_keeps_offsets_and_markup_changes_no_canonical_form():
    rng = random.Random(0)
    same = [("×", r"\times "), ("<", "&lt;"), ("3/4", r"\dfrac{3}{4}"), ("x²", "x^{2}")]
    same += [("1,240", "<b>1240</b>"), ("it’s", "**It's**"), ("π", r"\(\pi\)"), ("é", "&eacute;")]
    for _ in range(200):
        pairs = rng.choices(same, k=4)
        one, other = (" ".join(pair[side] for pair in pairs).encode() for side in (0, 1))
        assert canonical_forms(blank_markup(one)) & canonical_forms(blank_markup(other))
        plain = blank_markup(other)
        assert len(plain) == len(other)
        assert bytes(plain[at] for at in compact_offsets(plain)).lower() == compact(plain)


def test_a_question_under_many_prompts_is_found_under_none(search):
    questions = [KILN, "Nine herons stand in a weir, and 14 more land. How many wade there now?"]
    questions.append("A loom weaves 12 metres of tweed in an hour. How long do 84 metres take?")
    prompts = [f"Reply in the manner of {name}." for name in "ABCDEF"]
    items = [
        (f"{first} {q} {last}", 29)
        for q in questions
        for first in prompts[:3]
        for last in prompts[3:]
    ]
    items += [
        (f"{one} Name prime number {n}. {two}", 2)
        for n in range(9)
        for one in prompts[:3]
        for two in prompts[3:]
    ]
    found = search(items, [f"{KILN} #### 29"]).items["match"].to_list()
    assert found == ["exact"] * 9 + ["none"] * (len(items) - 9)


@pytest.mark.parametrize(
    "template",
    [
        lambda rng: f'This SVG element <path d="M {numbers(rng, 4, 99)}"/> draws a',
        lambda rng: f"Is step {numbers(rng, 3, 99)} of this proof sound?\n- valid\n- invalid",
    ],
)
def test_what_looks_like_markup_or_an_answer_may_be_the_question(search, template):
    pool = drawn(template, 60)
    found = search([(q, "valid") for q in pool[:20]], pool[10:]).items
    assert found["match"].to_list() == ["none"] * 10 + ["exact"] * 10
