"""`rlaudit verifier`, and how any command calls a user's verifier and interprets its scores."""
