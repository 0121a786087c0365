"""Look for a value in what an agent read or wrote, where it may be escaped or in pieces."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import JsonValue

from contractbench.diagnosis.alignment import common_length
from contractbench.diagnosis.transforms import unescape_backslashes, unescape_html

_PIECE = 12
_MAX_PIECES = 64
_MAX_OCCURRENCES = 32
_STRING_ESCAPE = re.compile(r"\\(?:x([0-9a-f]{2})|([nrt\\]))")


def flattened(value: JsonValue) -> str:
    """The scalars of a JSON value, one a line."""
    return "\n".join(scalars(value))


def scalars(value: JsonValue) -> list[str]:
    lines, pending = [], [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict | list):
            pending.extend(reversed(item.values() if isinstance(item, dict) else item))
        else:
            lines.append(str(item))
    return lines


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a JSON value with each string changed. Keys stay as they are."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {name: map_strings(item, change) for name, item in value.items()}
    return [map_strings(item, change) for item in value] if isinstance(value, list) else value


def with_decoded(text: str) -> str:
    """The text, followed by a copy with its HTML and JSON escapes decoded if it has any."""
    read = unescape_html(unescape_backslashes(text))
    return text if read == text else f"{text}\n{read}"


def with_unwrapped(text: str) -> str:
    """The same for a message, in which a framework may have put a tool's result inside JSON or a `repr`."""
    inner = _STRING_ESCAPE.sub(_unwrap, text)
    return with_decoded(text if inner == text else f"{text}\n{inner}\n{unescape_backslashes(inner)}")


def _unwrap(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else "\n\r\t\\"["nrt\\".index(escape[2])]


def occurs_alone(value: str, text: str) -> bool:
    """Whether the value occurs in the text, other than inside a longer run of letters and digits."""
    for start in _occurrences(value, text):
        before, after = text[max(start - 1, 0) : start], text[start + len(value) : start + len(value) + 1]
        if not (before.isalnum() and value[0].isalnum()) and not (after.isalnum() and value[-1].isalnum()):
            return True
    return False


def typed_out(value: str, text: str) -> bool:
    """Whether most of a long value occurs in the text, even in pieces or with typos."""
    if len(value) <= 4 * _PIECE:  # Most of a short value may be the fixed part of its format.
        return False
    step = max(_PIECE, len(value) // _MAX_PIECES)
    pieces = [value[start : start + _PIECE] for start in range(0, len(value) - _PIECE + 1, step)]
    return 2 * sum(piece in text for piece in pieces) > len(pieces)


def prefix_in(value: str, text: str) -> int:
    """The length of the value's longest prefix in the text, or 0 if that is too short to identify it."""
    starts = _occurrences(value[: min(_PIECE, max(len(value) // 4, 4))], text)
    return max((common_length(value, text, 0, start) for start in starts), default=0)


def pieces_cover(value: str, text: str) -> bool:
    """Whether the whole value can be put together from a few long substrings of the text."""
    at = 0
    for _ in range(_MAX_PIECES):
        if value[at:] in text:
            return True
        length = prefix_in(value[at:], text)
        if not length:
            return False
        at += length
    return False


def link_texts(page: str) -> Iterator[tuple[str, str]]:
    """The target and the visible text of each link."""
    for match in re.finditer(r"""<a\s[^<>]{0,200}?href=["']([^"'<>]*)["'][^<>]{0,200}>([^<]*)<""", page):
        yield unescape_html(match[1]), unescape_html(match[2]).strip()


def _occurrences(value: str, text: str) -> Iterator[int]:
    start = text.find(value)
    for _ in range(_MAX_OCCURRENCES):
        if not value or start < 0:
            return
        yield start
        start = text.find(value, start + len(value))
