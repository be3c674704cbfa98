"""Load, score and generate: the only code that knows about model architectures."""
