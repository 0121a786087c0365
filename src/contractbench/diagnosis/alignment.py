"""Diff two strings in linear time.

After each mismatch, a growing window is searched for the nearest place where the two match again, so the
cost of a search is proportional to the distance that it skips. The result is valid, if not always minimal.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

MAX_EDITS = 4000
"""After this many, all that is left of the two values counts as one change."""

_PROBES = 32


class Tag(StrEnum):
    EQUAL = "equal"
    CHANGED = "changed"
    DROPPED = "dropped"
    INSERTED = "inserted"


@dataclass(frozen=True, slots=True)
class Difference:
    """One segment of a diff, as a slice of each value."""

    tag: Tag
    expected_start: int
    expected_end: int
    received_start: int
    received_end: int

    @property
    def expected(self) -> slice:
        return slice(self.expected_start, self.expected_end)

    @property
    def received(self) -> slice:
        return slice(self.received_start, self.received_end)

    @property
    def size(self) -> int:
        """The length of its longer side."""
        return max(self.expected_end - self.expected_start, self.received_end - self.received_start)


def differences(expected: str, received: str) -> list[Difference]:
    """Segments that cover both values in order, equal ones included."""
    segments, i, j = [], 0, 0
    for at, to, length in [*_matches(expected, received), (len(expected), len(received), 0)]:
        if at > i or to > j:
            tag = Tag.INSERTED if at == i else Tag.DROPPED if to == j else Tag.CHANGED
            segments.append(Difference(tag, i, at, j, to))
        i, j = at + length, to + length
        if length:
            segments.append(Difference(Tag.EQUAL, at, i, to, j))
    return segments


def edits(expected: str, received: str) -> list[Difference]:
    return [each for each in differences(expected, received) if each.tag is not Tag.EQUAL]


def distance(expected: str, received: str) -> int:
    """How many characters differ."""
    return sum(each.size for each in edits(expected, received))


def common_length(one: str, other: str, i: int = 0, j: int = 0) -> int:
    """The length of the common prefix of `one[i:]` and `other[j:]`."""
    most, length, step = min(len(one) - i, len(other) - j), 0, 8
    while step and length < most:
        step = min(step, most - length)
        if one.startswith(other[j + length : j + length + step], i + length):
            length, step = length + step, step * 2
        else:
            step //= 2
    return length


def common_end(one: str, other: str) -> int:
    """The length of their common suffix."""
    return common_length(one[::-1], other[::-1])


def _matches(expected: str, received: str) -> Iterator[tuple[int, int, int]]:
    """Runs that the two share, each as its two starts and its length."""
    head = common_length(expected, received)
    tail = common_end(expected[head:], received[head:])
    # A truncated copy may end in the same one or two characters as the original by chance.
    if tail < 3 and abs(len(expected) - len(received)) > 16:
        tail = 0
    expected, received = expected[: len(expected) - tail], received[: len(received) - tail]
    if head:
        yield 0, 0, head
    i = j = head
    for _ in range(MAX_EDITS):
        if not (found := _next_match(expected, received, i, j)):
            break
        at, to = found
        back = common_end(expected[i:at], received[j:to])
        at, to = at - back, to - back
        length = common_length(expected, received, at, to)
        yield at, to, length
        i, j = at + length, to + length
    if tail:
        yield len(expected), len(received), tail


def _next_match(expected: str, received: str, i: int, j: int) -> tuple[int, int] | None:
    """The nearest offsets, from `i` and `j` on, at which the two values match again."""
    left = max(len(expected) - i, len(received) - j)
    # A wider window needs a longer match to rule out chance.
    window, run = 4, 2 if left <= 8 else 4
    while True:
        best, found = 2 * window + 1, None
        for skip in range(0, window + 1, max(1, window // _PROBES)):
            probe = received[j + skip : j + skip + run]
            if skip >= best or len(probe) < run:
                break
            at = expected.find(probe, i, i + window + run)
            if at >= 0 and skip + at - i < best:
                best, found = skip + at - i, (at, j + skip)
        if found or window >= left:
            return found
        window, run = window * 4, run + 2
