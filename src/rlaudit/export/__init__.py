"""`rlaudit export`: save a model with chosen MLP neurons scaled."""
