"""Changes that are plain from the two values as wholes, and that a comparison of characters would misname."""

import re
from decimal import Decimal

from contractbench.diagnosis.labels import Cause
from contractbench.diagnosis.transforms import Description

_LINE_END = re.compile(r"\r\n?|\n")
# A double holds every integer of up to 15 digits.
_BIG_INTEGER = re.compile(r"-?[1-9][0-9]{15,38}")
_FLOAT = re.compile(r"-?[0-9]{1,39}(?:\.[0-9]{1,20}(?:[eE]\+?[0-9]{1,2})?|[eE]\+?[0-9]{1,2})")
_FEWEST_IN_COMMON = 8
_CONTROL_ESCAPES = {r"\n": "\n", r"\r": "\r", r"\t": "\t"}


def name_whole_change(expected: str, received: str, named: Cause) -> Description | None:
    """A better description than that of the cause `named`, if there is one."""
    if _is_rounded(expected, received):
        return Cause.RETYPED, f"it was rounded to a floating-point number, {received}"
    if _LINE_END.sub("\n", expected) == _LINE_END.sub("\n", received):
        return Cause.WHITESPACE, "its line ends were changed, as between CRLF and LF"
    if received.strip() == expected.strip() and received in expected:
        return Cause.WHITESPACE, "whitespace was trimmed from its ends"
    if len(words := expected.split()) > 1 and words == received.split():
        return Cause.WHITESPACE, "the whitespace between its words was changed"
    if named is not Cause.NORMALISED and _only_unicode_differs(expected, received):
        return Cause.NORMALISED, "its characters outside ASCII were dropped, replaced or decoded wrongly"
    if (
        named is not Cause.BACKSLASH_ESCAPE
        and "\\" in expected + received
        and _without_escapes(expected) == _without_escapes(received)
    ):
        if received.count("\\") > expected.count("\\"):
            return Cause.BACKSLASH_ESCAPE, "a backslash escape was left in"
        return Cause.BACKSLASH_ESCAPE, "a backslash that belongs to it was read as an escape"
    return None


def _is_rounded(expected: str, received: str) -> bool:
    if not _BIG_INTEGER.fullmatch(expected):
        return False
    double = float(expected)
    # Python prints a double's exact value, and JavaScript its shortest digits followed by zeros.
    as_integers = (str(int(double)), str(int(Decimal(repr(double)))))
    return received in as_integers or bool(_FLOAT.fullmatch(received) and float(received) == double)


def _only_unicode_differs(expected: str, received: str) -> bool:
    if expected.isascii() or expected.startswith(received):
        return False
    one, other = (value.encode("ascii", "ignore").replace(b"?", b"") for value in (expected, received))
    return one == other and len(one) >= _FEWEST_IN_COMMON


def _without_escapes(value: str) -> str:
    """The same text however many times its `\\n`, `\\t` and other escapes were written or read."""
    value = re.sub(r"(?<!\\)\\++u([0-9A-Fa-f]{4})", lambda match: chr(int(match[1], 16)), value)
    value = re.sub(r"(?<!\\)\\++([nrt])", lambda match: _CONTROL_ESCAPES[f"\\{match[1]}"], value)
    return value.replace("\\", "")
