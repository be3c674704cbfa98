"""What the words in a field's name suggest, where the whole name is not a usual one.

A `names_*` function is confident about a name. A `may_be_*` function only fails to rule it out.
"""
