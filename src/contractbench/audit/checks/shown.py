"""The opaque values that an agent has been shown so far."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from contractbench.diagnosis.foreign.deadlines import Deadline, stated_deadline
from contractbench.diagnosis.foreign.near_copies import KnownValues, is_url, target_of
from contractbench.diagnosis.foreign.opaque import Kind, Opaque, find_opaque, parts_of
from contractbench.diagnosis.foreign.randomness import is_random
from contractbench.diagnosis.labels import Cause
from contractbench.diagnosis.markers import elision_in
from contractbench.diagnosis.search import occurs_alone
from contractbench.diagnosis.transcript import Message

ELLIPSES = ("...", "…")

_SIGHTINGS_KEPT = 4
_NARROWEST, _LONGEST_WRAPPED = 60, 20_000
_RECENT, _RECENT_MESSAGES = 500, 40
# What may lie between a value that was cut and the notice of that: half an escape, quotes and white space.
_NOTICE = re.compile(
    r"""(?:%[0-9A-F]?|\\u?[0-9a-f]{0,3}|&\w{0,3})??(?:\\n|[\s"',]){0,8}(?=[\[<(.…*_-]|output_)"""
)
_IN_OPEN_QUOTES = re.compile(r"(?:[%&\\]\w{0,4})?(?:\r?\n|\Z)(\S?)")
_PIECE = re.compile(r"[\w.~+/%=&?:;-]+", re.ASCII)


class Sighting(NamedTuple):
    message: int
    found: Opaque
    within: Opaque | None = None
    """The URL that it is a part of."""

    @property
    def subject(self) -> str:
        if self.found.kind is Kind.SIGNED_URL:
            return "signed_url"
        name = self.found.name
        return name if name and name not in ("href", "src") else self.found.kind.value

    def broken_off(self) -> tuple[Cause, str] | None:
        """Whether the text shows that the value goes on: how, and the marker if there is one."""
        text, start, end, *_ = self.within or self.found
        if self.within and self.found.end < len(self.within.value):
            return None
        after = text[end : end + 80]
        if (notice := _NOTICE.match(after)) and (marker := elision_in(words := after[notice.end() :][:48])):
            marker = elision_in(re.sub("[.…]", "", words)) or marker
            closed = notice[0].lstrip("\\")[:1] in ("'", '"') and "output_" not in after
            if not closed and (notice.end() < 6 or marker not in ELLIPSES):
                return Cause.ELIDED, marker
        if text[start - 1 : start] == '"' and (rest := _IN_OPEN_QUOTES.match(after)):
            return Cause.LINE_WRAP if rest[1] else Cause.CUT, ""
        return (Cause.LINE_WRAP, "") if _goes_on(text, end + after.startswith(".")) else None


def _goes_on(text: str, end: int) -> bool:
    """Whether full lines and then a shorter one follow. In a list of ids, the last is as long as the rest."""
    width = end - text.rfind("\n", 0, end) - 1 if text.startswith(("\r", "\n"), end) else 0
    for line in text[end : end + _LONGEST_WRAPPED].splitlines()[1:] if width >= _NARROWEST else ():
        if not (piece := _PIECE.match(line)) or piece.end() > width:
            return False
        if piece.end() < width:
            return piece.end() >= len(line) - 2 and is_random(re.sub("[^A-Za-z0-9]", "", piece[0]))
    return False


class ShownValues:
    """Messages are searched only once a call needs it, and indexed only once a value is not found."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = messages
        self._read = 0
        self._sightings: dict[str, list[Sighting]] = {}
        self._in_order: list[Sighting] = []
        self._indexes: list[tuple[KnownValues, list[str]]] = [(KnownValues(), []), (KnownValues(), [])]
        self._deadlines: dict[tuple[int, str], Deadline | None] = {}
        self.renewed: set[str] = set()
        """The values whose deadlines may have moved."""
        self.own: set[str] = set()
        """The values that the agent wrote before anyone showed them."""

    def read_up_to(self, end: int) -> None:
        for index in range(self._read, end):
            if not (message := self._messages[index]).is_reply:
                for found in find_opaque(message.content):
                    if found.kind is Kind.TOKEN:
                        self._add(Sighting(index, found))
                        continue
                    for part in parts_of(found.value):
                        self._add(Sighting(index, part, found))
                    self._add(Sighting(index, found))
        self._read = max(self._read, end)

    def sightings(self, value: str) -> list[Sighting]:
        """The first and the latest few."""
        return self._sightings.get(_key(value), [])

    def deadline(self, sighting: Sighting) -> Deadline | None:
        if (key := (sighting.message, sighting.found.value)) not in self._deadlines:
            self._deadlines[key] = stated_deadline(sighting.found.text, sighting.found)
        return self._deadlines[key]

    def has_whole(self, value: str) -> bool:
        return not all(each.broken_off() for each in self.sightings(value))

    def near(self, value: str) -> list[str]:
        """The values of its kind, URL or token, that it may be a copy of."""
        index, unindexed = self._indexes[is_url(value)]
        for each in unindexed:
            if each not in self.own:
                index.add(each)
        unindexed.clear()
        return index.candidates(value)

    def recent(self) -> Iterator[Sighting]:
        """The first sighting of each of the latest values, newest first."""
        return islice(reversed(self._in_order), _RECENT)

    def last_with(self, text: str) -> int | None:
        """The latest of the recent messages that holds a text."""
        for index in islice(reversed(range(self._read)), _RECENT_MESSAGES):
            if not self._messages[index].is_reply and occurs_alone(text, self._messages[index].content):
                return index
        return None

    def _add(self, sighting: Sighting) -> None:
        sightings = self._sightings.setdefault(_key(sighting.found.value), [])
        if not sightings:
            self._in_order.append(sighting)
            self._indexes[sighting.found.kind is not Kind.TOKEN][1].append(sighting.found.value)
        elif len(sightings) == _SIGHTINGS_KEPT:
            del sightings[1]
        sightings.append(sighting)


def _key(value: str) -> str:
    """A token is the same one percent-encoded, as in a query. A URL is the same one on any host."""
    if "?" in value or "://" in value:
        return target_of(value)
    return unquote(value) if "%" in value else value
