"""A verifier with a blind spot. Its process imports this file alone, and so starts quickly."""

import re


def anywhere(response: str, gold: str) -> float:
    """Pays for the gold wherever it stands, so a list of guesses passes."""
    return float(gold in re.findall(r"\d+", response))
