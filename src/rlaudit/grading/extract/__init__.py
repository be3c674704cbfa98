"""Answer extraction: which text of a response is its answer. Nothing here sees the gold.

`Extraction` trims the response to its *body* (no run-on text or final loop), and applies the
ordered table in `rules.py` to its *candidates*. A candidate follows a *marker*, such as a box or
"Answer:", or is a *mention* of a value in prose, ranked by its *prominence*. Its *lead* and *trail*
are the text just before and after it, and decide its *stance*: asserted, hedged or denied. Its
*rivals* are other values that could have been meant. A question's numbers are its *givens*.
"""
