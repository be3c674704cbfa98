"""Choosing which field of a log has which role, from a sample of its rows.

`mapper` tries the --field options, then the layout, then three searches, each of which builds on
the last: `by_name`, `by_words` and `by_values`.
"""
