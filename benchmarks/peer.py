"""Math-Verify, called as its README and TRL's accuracy reward call it."""

import logging

from math_verify import parse, verify

logging.getLogger("math_verify").setLevel(logging.CRITICAL)


def math_verify(response: str, gold: str) -> bool:
    return bool(
        verify(parse(gold if "$" in gold.replace("\\$", "") else f"${gold}$"), parse(response))
    )
