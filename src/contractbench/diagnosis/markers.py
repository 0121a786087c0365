"""Markers that software leaves where it took part of a value out, such as `...[truncated]` and `***`."""

import re
from itertools import product
from urllib.parse import unquote

from contractbench.diagnosis.alignment import common_end, common_length
from contractbench.diagnosis.labels import Cause

MASK = re.compile(
    r"(?:[\[<({]|%5B|%3C){1,2}(?:secret|(?:[\w ,:-]|%20){0,24}?(?:redacted|masked|filtered|hidden|scrubbed)"
    r"(?:[\w ,:-]|%20){0,24}?)(?:[\]>)}]|%5D|%3E){1,2}"
    r"|(?-i:[*_]{0,3}REDACTED[*_]{0,3}|X{8,}|x{8,})"
    r"|(?:[*•●█]|%2A|%E2%80%A2){3,}",
    re.IGNORECASE,
)
_ELISION = re.compile(
    r"\.\.\.|…|truncated|omitted|elided|clipped|trimmed|\b(?:snip|cut\b|rest of|(?:more|[0-9]+) char)",
    re.IGNORECASE,
)
# A marker is made of words and numbers. Anything else is part of a value.
_WORD = re.compile(r"[A-Z]?[a-z]{1,14}|(?:[A-Z][a-z]{2,14}){2,3}|[A-Z]{1,14}|[0-9]{1,9}[A-Za-z]{0,2}")
_LONGEST_MARKER = 400
# Fewer characters than this may match by chance.
_FEWEST_KEPT = 4


def marker_kind(text: str) -> Cause | None:
    """ELIDED or MASKED if the whole text is a marker of that kind."""
    if len(text) > _LONGEST_MARKER:
        return None
    if MASK.fullmatch(text):
        return Cause.MASKED
    plain = unquote(text).replace("\\u2026", "…").replace("\\n", "\n")
    is_prose = all(map(_WORD.fullmatch, re.findall("[A-Za-z0-9]+", plain)))
    return Cause.ELIDED if is_prose and _ELISION.search(plain) else None


def elision_in(notice: str) -> str:
    """The words, if any, by which a notice of any length says that something was left out."""
    return found[0] if (found := _ELISION.search(notice)) else ""


def bare_marker(received: str) -> Cause | None:
    """The same, for a whole value. One that starts with a word or a path has something else in it."""
    kind = marker_kind(received)
    return kind if kind is Cause.MASKED or received.startswith(tuple(".…[<(")) else None


def find_elision(expected: str, received: str) -> tuple[int, str, int] | None:
    """If a marker replaces one stretch: how much is kept before it, the marker, and how much after."""
    same_start = len(received[: common_length(expected, received)].rstrip("."))
    same_end = common_end(expected[same_start:], received[same_start:])
    if same_end < _FEWEST_KEPT and received[: len(received) - same_end][-1:].isalnum():
        same_end = 0  # The marker's last letters are also the value's.
    if same_start + same_end >= len(expected):
        return None
    # By chance, the value may also match a part of a percent-escape in the marker.
    for head, tail in product(*(range(each, max(each - 3, -1), -1) for each in (same_start, same_end))):
        marker = received[head : len(received) - tail]
        if head + tail >= _FEWEST_KEPT and marker_kind(marker) is Cause.ELIDED:
            return head, marker, tail
    return None


def split_at_masks(received: str) -> tuple[list[str], str]:
    """The pieces between the masks, and the first mask. With no mask, both are empty."""
    return (MASK.split(received), mask[0]) if (mask := MASK.search(received)) else ([], "")


def masks_hide(expected: str, pieces: list[str]) -> int:
    """How many characters the masks between these pieces stand for; 0 unless the pieces are the value's."""
    first, *middle, last = pieces
    if (kept := sum(map(len, pieces))) < _FEWEST_KEPT:
        return 0
    if not (expected.startswith(first) and expected.endswith(last)) or MASK.search(expected):
        return 0
    at, end = len(first), len(expected) - len(last)
    for piece in middle:
        if (at := expected.find(piece, at, end)) < 0:
            return 0
        at += len(piece)
    return max(len(expected) - kept, 0)
