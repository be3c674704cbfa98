"""Whether an answer and a gold say the same: a parser, an evaluator, and rules by type."""
