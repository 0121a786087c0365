"""What one guard remembers, within its limits."""

import hashlib
import re
from collections import OrderedDict
from dataclasses import dataclass, field

from contractbench.diagnosis.damage import Finding
from contractbench.diagnosis.foreign.near_copies import KnownValues
from contractbench.guard import handles

# What Python spends around the characters: on an entry with its keys in the index, on a spelling, on a note.
_ENTRY, _SPELLING, _NOTE = 2500, 200, 200
_NOTES_SHARE = 8


@dataclass(slots=True)
class Entry:
    identity: str
    """The value itself, unless this is a second entry for it, or stands for text that looks like a handle."""
    value: str
    handle: str
    hidden: bool = True
    """A short credential stays in view, and is only checked."""
    deadline: float | None = None
    stated_by: str = ""
    lag: float = 0
    """How far its server's clock is behind ours."""
    spellings: dict[str, str] = field(default_factory=dict)
    """By its surroundings, how it was written in a text. Empty where that was the value itself."""

    @property
    def size(self) -> int:
        spelt = sum(_SPELLING + len(each) for each in self.spellings.values())
        return _ENTRY + len(self.value) + len(self.identity) * (self.identity != self.value) + spelt


def surroundings(before: str, after: str) -> str:
    return f"{before[-6:]}\0{after[:2]}"


class Memory:
    """The value that was used or shown longest ago goes first."""

    def __init__(self, key: bytes, max_bytes: int, max_values: int) -> None:
        self.key, self.max_bytes, self.max_values = key, max_bytes, max_values
        self.entries: OrderedDict[str, Entry] = OrderedDict()
        self.notes: OrderedDict[str, None] = OrderedDict()
        """Digests of the texts that the model was shown, and of the values that were left in them."""
        self.forgotten = 0
        self.room = max_bytes - max_bytes // _NOTES_SHARE
        self.size = 0
        self._by_number: dict[str, Entry] = {}
        self._index = KnownValues()
        # Most calls hold no typed value, so indexing waits for the first that does.
        self._unindexed: dict[str, None] = {}

    def enter(self, identity: str, value: str, stem: str) -> Entry:
        if entry := self.entries.get(identity):
            self.touch(entry)
            return entry
        number = handles.number_for(self.key, identity)
        while number in self._by_number:
            number = handles.number_for(self.key, number + identity)
        return self.add(Entry(identity, value, stem + number))

    def add(self, entry: Entry) -> Entry:
        self.entries[entry.identity] = self._by_number[entry.handle[-handles.DIGITS :]] = entry
        self.size += entry.size
        if entry.identity == entry.value:
            self._unindexed[entry.value] = None
        return entry

    def touch(self, entry: Entry) -> None:
        self.entries.move_to_end(entry.identity)

    def spell(self, entry: Entry, around: str, written: str) -> bool:
        """Record a spelling, unless these surroundings already have another."""
        written = "" if written == entry.value else written
        if around not in entry.spellings:
            entry.spellings[around] = written
            self.size += _SPELLING + len(written)
        return entry.spellings[around] == written

    def cost(self, written: str) -> int:
        """The most that one more place in a text can take."""
        return _ENTRY + _SPELLING + 2 * len(written)

    def trim(self) -> None:
        while len(self.entries) > self.max_values or self.size > self.room:
            identity, entry = self.entries.popitem(last=False)
            del self._by_number[entry.handle[-handles.DIGITS :]]
            self.size -= entry.size
            self.forgotten += 1
            if identity in self._index:
                self._index.discard(identity)
            self._unindexed.pop(identity, None)
        while len(self.notes) * _NOTE > self.max_bytes - self.room:
            self.notes.popitem(last=False)

    def note(self, text: str) -> None:
        self.notes[digest := _digest(text)] = None
        self.notes.move_to_end(digest)

    def was_shown(self, text: str) -> bool:
        return _digest(text) in self.notes

    def numbered(self, handle: str) -> Entry | None:
        return self._by_number.get(handle[-handles.DIGITS :])

    def mentions(self, text: str) -> list[re.Match[str]]:
        """All that could be meant as a handle: what looks like one, and the bare number of one of ours."""
        found = handles.lookalikes(text)
        if not (numbers := [each for each in handles.NUMBER.finditer(text) if each[0] in self._by_number]):
            return found
        ends = {each.end() for each in found}
        return sorted([*found, *(each for each in numbers if each.end() not in ends)], key=re.Match.start)

    def copied_from(self, value: str) -> Finding | None:
        for waiting in self._unindexed:
            self._index.add(waiting)
        self._unindexed.clear()
        return self._index.copied_from(value)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]
