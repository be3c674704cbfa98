"""Choosing which field of a log has which role, from a sample of its rows.

`mapper` tries the --field options, then the layout, then four searches, each of which builds on
the last: `by_name`, `by_words`, `by_values` and `last_resorts`. `checked_search` then
replaces a choice that belongs to a judge or the dataset, and `problem_identity` decides what tells
problems apart.
"""
