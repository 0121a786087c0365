"""The ways in which a model can read a text that a framework escaped."""

import html
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from contractbench.diagnosis.labels import Cause

_ESCAPE = re.compile(
    r"""((?:\\u[0-9a-fA-F]{4})+)|((?:\\x[0-9a-fA-F]{2})+)|\\U(00[01][0-9a-fA-F]{5})|\\([nrt"'/\\])"""
)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_MOST_BRACKETS_TRIED = 8


def readings(text: str) -> Iterator[tuple[str, Cause | None]]:
    """The text as it is, and then with each kind of escaping undone."""
    yield text, None
    if (once := _unescape(text)) != text:
        yield once, Cause.BACKSLASH_ESCAPE
        yield _unescape(once), Cause.BACKSLASH_ESCAPE
    if "&" in once:
        yield from ((html.unescape(each), Cause.HTML_ENTITY) for each in dict.fromkeys([text, once]))


def in_json_field(part: str, text: str) -> bool:
    """Whether a JSON object or list in the text holds the part, as JSON libraries write it by default."""
    forms = [json.dumps(part, ensure_ascii=only_ascii)[1:-1] for only_ascii in (False, True)]
    for bracket in islice(re.finditer(r"[{\[]", text), _MOST_BRACKETS_TRIED):
        with suppress(ValueError, RecursionError):
            end = json.JSONDecoder().raw_decode(text, bracket.start())[1]
            if any(form in text[bracket.start() : end] for form in forms):
                return True
    return False


def _unescape(text: str) -> str:
    """Undo the escapes of JSON and of Python's `repr`, even in a text that is cut or has more around it."""
    return _ESCAPE.sub(_character, text)


def _character(escape: re.Match[str]) -> str:
    units, octets, point, single = escape.groups()
    if units:
        return bytes.fromhex(units.replace("\\u", "")).decode("utf-16-be", errors="replace")
    if octets:
        raw = bytes.fromhex(octets.replace("\\x", ""))
        return raw.decode("latin-1" if len(raw) == 1 else "utf-8", errors="replace")
    return chr(min(int(point, 16), 0x10FFFF)) if point else _CONTROLS.get(single, single)
