"""Answer equivalence: whether an answer and a gold say the same thing.

Start at `compare.py`. `parsing/` turns a text into trees of `syntax.Node`, `numeric/` evaluates and
compares scalars, and the modules here compare each type of answer. Whatever cannot be parsed or
decided raises `Undecidable`, and is graded `undecided`.
"""
