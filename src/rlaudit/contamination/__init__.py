"""`rlaudit model`: a model's score against its base, and whether it has seen the benchmark."""
