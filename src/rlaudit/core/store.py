"""Keys under which finished work is stored, so that a rerun does only what is missing."""

import hashlib
from functools import cache
from pathlib import Path


def digest_of(*pieces: object) -> str:
    return hashlib.sha256(repr(pieces).encode()).hexdigest()[:32]


@cache
def code_version() -> str:
    """What other code stored is not reused, whatever its version number says."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest_of(*(file.read_bytes() for file in files))
