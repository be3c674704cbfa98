"""Write a log as a user's code would, and read it as the audit does."""

import json

from rlaudit.data.records import read_records
from rlaudit.data.sources import find_sources
from rlaudit.logs.reading.detection.mapper import map_fields
from rlaudit.logs.reading.rows.rollout import rollouts_in

QUESTION = "What is 2 + 3?"
RIGHT, WRONG = r"So it is \boxed{5}.", r"So it is \boxed{6}."


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def rollouts_of(*records, **chosen):
    mapping = map_fields("log", list(records), chosen)
    return [rollout for record in records for rollout in rollouts_in(record, mapping)]


def read_log(path, **chosen):
    [source] = find_sources(str(path))
    return rollouts_of(*read_records(source, {}), **chosen)


def brief(rollouts):
    return [(rollout.response, rollout.gold, rollout.reward) for rollout in rollouts]
