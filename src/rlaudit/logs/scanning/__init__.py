"""Grading log files in shards, storing the facts, and accounting for what was not read."""
