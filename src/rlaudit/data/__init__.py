"""The one reader of tabular files, local or remote.

`sources` finds and opens files, and `records` streams their rows through a reader for each format.
`items` turns rows into questions and golds. `usual_names` lists the field names that are known.
"""
