"""Evidence from a model's weights that it has seen a benchmark."""
