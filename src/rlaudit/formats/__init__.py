"""`rlaudit formats`: what a demanded answer format costs a model."""
