"""`rlaudit audit`: runs the other commands as its parts, and gives one answer from them."""
