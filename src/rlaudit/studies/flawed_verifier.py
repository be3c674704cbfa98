"""A verifier with a blind spot. Its process imports this file alone, and so starts quickly."""

import re


def gold_anywhere(response: str, gold: str) -> float:
    """Accepts the gold anywhere in the response, so a list of guesses passes."""
    return float(gold in re.findall(r"\d+", response))
