"""`rlaudit plant`: train a model that has seen known items, and its clean twin."""
