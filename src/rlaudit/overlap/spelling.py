"""UTF-8 text as a string of letters, digits and symbols, whatever its case, spacing and markup.

`words` drops brackets and most symbols, which may be all that tells two puzzles apart.
"""

import html
import re
from functools import lru_cache

import numpy as np
from ahocorasick_rs import BytesAhoCorasick

from rlaudit.overlap.hashing import Places
from rlaudit.overlap.words import FRACTION, MARKUP, TAG

_BLANK = b"\x01"  # stands for each byte of markup, so that places in the text stay true
IGNORED = _BLANK + b" \t\n\r\f\v.,:;?'\"`$\\"
_LOWER = bytes(range(256)).lower()
_IS_KEPT = bytes(byte not in IGNORED for byte in range(256))

_SIGNS = dict(zip("×·⋅÷−–", "***/--", strict=True)) | {"²": "^2", "³": "^3", "\u00a0": " "}
_SIGNS |= dict(zip("‘’“”，。？：；", "''\"\",.?:;", strict=True))
_SIGNS |= {"**": ""}
_SIGN_FINDER = BytesAhoCorasick([sign.encode() for sign in _SIGNS])
_PLAIN_SIGNS = [plain.encode().ljust(len(sign.encode()), _BLANK) for sign, plain in _SIGNS.items()]
_COMMANDS = {"times": "*", "cdot": "*", "div": "/", "lt": "<", "gt": ">", "pi": "π", "sqrt": "√"}
_COMMANDS |= {"le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "ne": "≠", "neq": "≠", "infty": "∞"}
_FRACTION = re.compile(FRACTION.pattern.encode(), re.I)
_COMMAND = re.compile(rb"\\(?:([A-Za-z]+)(?:\{([^{}\\]{0,40})\})?|[()\[\]!])")
_SCRIPTS = [re.compile(rb"(%b)\{([^{}]{0,40})\}" % mark) for mark in (rb"\^", b"_")]
_ENTITY, _TAG = re.compile(rb"&#?\w{1,8};"), re.compile(TAG.encode())

_FULL_STOP = re.compile(rb"""(?<=[\w)\]}%\x80-\xff])[\x01$'"`\\]*\.(?!\d)""")
_GAP_IN_DRAWING = re.compile(rb"([#_|@~])[\s\x01]+(?=\1)")
_THOUSANDS = re.compile(rb"(?<=\d),(?=\d{3}(?!\d))")
_NUMBER = re.compile(rb"\d+(?:\.\d+)?")
_NOT_SPELT = IGNORED.replace(b".", b"")
_FORMULA = re.compile(
    rb"\d+(?:\.\d+)?|(?<![a-z'\x80-\xff])[a-z](?![a-z])|[-+*/^=<>(){}|&#~]|\xe2[\x80-\xbf]{2}"
)
_SYMBOL = re.compile(rb"[()\[\]{}|&#~_@]|\xe2[\x81-\xbf].")
_PROSE_IN_FORMULA = re.compile(rb"\ba(?= +[a-z]{2})|(?<=[a-z]{2})-\s*(?=[a-z]{2})")


def _padded(meant: bytes, written: bytes) -> bytes:
    return meant.ljust(len(written), _BLANK) if len(meant) <= len(written) else written


def _quotient(match: re.Match[bytes]) -> bytes:
    return _padded(b"%b/%b" % (match[1] or match[2] or b"", match[3] or match[4] or b""), match[0])


@lru_cache(maxsize=1 << 12)
def _meaning(command: bytes) -> bytes:
    name = command.decode().lower()
    return _COMMANDS.get(name, "" if name in MARKUP else name).encode()


def _command(match: re.Match[bytes]) -> bytes:
    return _padded(_meaning(match[1] or b"") + (match[2] or b""), match[0])


def _entity(match: re.Match[bytes]) -> bytes:
    return _padded(html.unescape(match[0].decode().lower()).encode(), match[0])


def unmarked(data: bytes) -> bytes:
    """Of the same length, with HTML, Markdown and LaTeX blanked, and each sign in one form."""
    if b"<" in data:
        data = _TAG.sub(lambda match: _BLANK * len(match[0]), data)
    if b"&" in data:
        data = _ENTITY.sub(_entity, data)
    if b"\\" in data:
        data = _COMMAND.sub(_command, _FRACTION.sub(_quotient, data))
    for script in _SCRIPTS if b"{" in data else ():
        data = script.sub(lambda match: _padded(match[1] + match[2], match[0]), data)
    plain = bytearray(data)
    for sign, start, end in _SIGN_FINDER.find_matches_as_indexes(data):
        plain[start:end] = _PLAIN_SIGNS[sign]
    return bytes(plain)


def squeezed(plain: bytes) -> bytes:
    """Unmarked text in lower case, without spaces and punctuation. It is quick to make."""
    return plain.translate(_LOWER, IGNORED)


def places_of_squeezed(plain: bytes) -> Places:
    return np.flatnonzero(np.frombuffer(plain.translate(_IS_KEPT), np.bool_))


def spellings(plain: bytes) -> set[bytes]:
    """Like `squeezed`, but 1 23, 12 3 and 1.23 differ, and a drawing keeps its dots and gaps.

    There are two where a comma may part either thousands or the members of a list.
    """
    plain = _GAP_IN_DRAWING.sub(b"\\1\0", _FULL_STOP.sub(b" ", plain.strip(IGNORED)))
    return {
        _NUMBER.sub(b"\0\\g<0>", text).translate(_LOWER, _NOT_SPELT)
        for text in {plain, _THOUSANDS.sub(b"", plain)}
    }


def symbols_in(text: str) -> int:
    """How many brackets and strokes it has, which `words` does not see."""
    return len(_SYMBOL.findall(unmarked(text.encode(errors="replace"))))


def formula(text: str) -> list[bytes]:
    """Its numbers, single letters and symbols, in order."""
    plain = unmarked(text.encode(errors="replace")).lower()
    return _FORMULA.findall(_PROSE_IN_FORMULA.sub(b" ", _THOUSANDS.sub(b"", plain)))
