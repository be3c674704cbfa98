"""Load, score, generate and intervene: the only code that knows about model architectures."""
