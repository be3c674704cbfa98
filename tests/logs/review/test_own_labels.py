import csv

import polars as pl
import pytest
from mock_judge import ROLLOUTS, TRUTH, is_right, write_run

import rlaudit
from rlaudit.core.errors import InputError
from rlaudit.logs.review.estimates import allocate


@pytest.fixture
def log(tmp_path):
    return write_run(tmp_path / "run.jsonl")


@pytest.fixture
def sheet(log):
    """The rows that --review writes, as a user fills them in."""
    result = rlaudit.logs(log, out=log.parent / "out", review=True, judge_budget=160)
    rows = pl.read_parquet(result.out / "reviews.parquet").to_dicts()
    assert len(rows) == 160 and {row["correct"] for row in rows} == {None}
    return [row | {"correct": is_right(row["row"])} for row in rows]


def reviewed(log, rows, encoding="utf-8", delimiter=",", review=True, **options):
    file = log.parent / "labels.csv"
    with file.open("w", newline="", encoding=encoding) as stream:
        writer = csv.DictWriter(stream, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    result = rlaudit.logs(log, out=log.parent / "out", labels=file, review=review, **options)
    return result.reviews[0]


def holds_the_truth(review):
    return all(review.rates[n].low <= truth <= review.rates[n].high for n, truth in TRUTH.items())


def own(rows, **more):
    return [{"row": row, "correct": is_right(row)} | more for row in rows]


def test_the_round_trip_corrects_our_rates(log, sheet):
    review = reviewed(log, sheet)
    assert holds_the_truth(review) and review.rates["accuracy"].low > 0.6
    assert review.rates["oops"] is None and review.notes == []


def test_labels_need_no_other_option(log, sheet):
    assert reviewed(log, sheet, review=False).rates == reviewed(log, sheet).rates


def test_labels_as_a_spreadsheet_saves_them(log, sheet):
    spelled = [
        {
            "File": row["file"].replace("/", "\\") if i % 2 else "run.jsonl",
            "Row ": f"{row['row']},0",
            "Response": f'{row["response"]}\n"two; lines"',
            "Correct": (("FALSE", "no", "0", "N"), ("TRUE", "Yes ", "1", "y"))[row["correct"]][
                i % 4
            ],
            "Moment": "None",
            "Wrong reasoning": "no" if row["correct"] else "",
        }
        for i, row in enumerate(sheet)
    ]
    review = reviewed(log, spelled[::-1], "utf-8-sig", ";")
    assert review.rates["accuracy"] == reviewed(log, sheet).rates["accuracy"]
    assert review.rates["oops"].value == review.rates["wrong_reasoning"].value == 0


def test_labelling_can_stop_anywhere(log, sheet):
    blank = [row | {"correct": None} for row in sheet[64:]]
    review = reviewed(log, sheet[:64] + blank)
    assert holds_the_truth(review) and review.notes == []
    assert review.rates == reviewed(log, sheet[:64]).rates


def test_skipped_rows_widen_the_interval(log, sheet):
    kept = [row for row in sheet if row["row"] % 20 != 0]
    whole, gapped = (reviewed(log, rows).rates["accuracy"] for rows in (sheet, kept))
    assert gapped.low < whole.low - 0.03 and gapped.low <= 0.7 <= gapped.high


def test_picked_labels_are_not_weighted_up(log):
    review = reviewed(log, own(row for row in range(ROLLOUTS) if row % 20 in (0, 9, 14, 15)))
    assert review.rates["accuracy"] is None and review.rates["wrong_accepted"] is None
    assert review.strata["wrong_accepted"] == {"rollouts": 100, "reviewed": 20, "confirmed": 20}
    assert "not randomly sampled: 60 labels" in review.notes[1]


def test_picked_labels_do_not_bend_a_random_sample(log, sheet):
    drawn = own(row["row"] for row in sheet)
    review = reviewed(log, drawn + own(range(14, ROLLOUTS, 20)))
    assert holds_the_truth(review) and review.rates["wrong_accepted"].value < 0.1


def test_a_user_can_vouch_for_a_sample_of_their_own(log):
    review = reviewed(log, own(range(0, ROLLOUTS, 3), random="yes"))
    assert holds_the_truth(review) and review.notes == []


def test_labels_for_every_rollout_leave_no_doubt(log):
    rate = reviewed(log, own(range(ROLLOUTS)), review=False).rates["accuracy"]
    assert (rate.low, rate.value, rate.high) == pytest.approx((0.7, 0.7, 0.7))


def test_reward_errors_are_withheld_where_no_reward_is_logged(log):
    pl.read_ndjson(log).drop("reward").write_ndjson(log)
    rates = reviewed(log, own(range(ROLLOUTS))).rates
    assert rates["wrong_accepted"] is None and rates["accuracy"].value == pytest.approx(0.7)


def test_labels_written_into_the_result_are_not_destroyed(log, sheet):
    file = log.parent / "out" / "reviews.parquet"
    pl.DataFrame(sheet).write_parquet(file)
    with pytest.raises(InputError, match="another name"):
        rlaudit.logs(log, out=file.parent, labels=file)
    assert pl.read_parquet(file)["correct"].null_count() == 0


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"row": 1, "correct": "maybe"}], "label 1: correct must be true or false"),
        ([{"row": -1, "correct": 1}], "needs the 'row'"),
        ([{"row": 400, "correct": 1}], "row 400, sample 0, which is no rollout"),
        ([{"row": 1, "moment": "eureka"}], "moment must be one of"),
        ([{"row": 1, "correct": 1, "moment": "oops"}], "ends right cannot be 'oops'"),
        ([{"row": 1, "correct": 1}, {"row": 1, "correct": 0}], "label 2 contradicts"),
        ([{"row": 1, "correct": 1, "file": "other.jsonl"}], "exactly one of the audited files"),
        ([{"row": 1, "correct": ""}], "has no labels"),
    ],
)
def test_a_bad_label_is_named(log, rows, message):
    with pytest.raises(InputError, match=message):
        reviewed(log, rows)


def test_the_budget_reaches_every_stratum_and_exceeds_none():
    sizes = {"oops": 2, "undecided": 50, "unflagged_right": 1_000}
    assert set(allocate(sizes, 3)) == set(sizes)
    assert [allocate(sizes, 42).count(name) for name in sizes] == [2, 10, 30]
    assert len(allocate(sizes, 10**9)) == 1_052
