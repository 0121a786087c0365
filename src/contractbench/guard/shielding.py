"""Swap the long values in a prompt or a tool's output for handles."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from contractbench.diagnosis.foreign.deadlines import stated_deadline, unix_time
from contractbench.diagnosis.foreign.opaque import Kind, Opaque, parts_of
from contractbench.guard import handles
from contractbench.guard.choosing import Treatment, shortest_credential, treatment
from contractbench.guard.finding import candidates, is_shortened
from contractbench.guard.memory import Entry, Memory, surroundings
from contractbench.guard.walking import JsonPlace

_DATE = re.compile(r"\n[Dd]ate: (.{29})")
_MEDIA_KEYS = ("data", "blob", "base64", "b64_json")
_MEDIA_TYPES = ("mimeType", "mime_type", "media_type")


class _Swap(NamedTuple):
    start: int
    end: int
    entry: Entry


class Shielding:
    """One call of `Guard.shield`."""

    def __init__(self, memory: Memory, shortest: int, now: float) -> None:
        self.memory, self.shortest, self.now = memory, shortest, now
        # What this call hides must fit, or it would hand out handles that are already forgotten.
        self.bytes_left, self.values_left = memory.room, memory.max_values
        self.counted: set[str] = set()
        self.objects: dict[int, tuple[Mapping[Any, Any], dict[str, Opaque]]] = {}

    def __call__(self, text: Any, place: JsonPlace) -> str | None:
        if not isinstance(text, str) or len(text) < handles.DIGITS or _is_media(place):
            return None
        swaps, at = [], 0
        for swap in self._values(text, place):
            swaps += [*self._lookalikes(text, at, swap.start), swap]
            at = swap.end
        swaps += self._lookalikes(text, at, len(text))
        starts, ends = [*(swap.start for swap in swaps), len(text)], [0, *(swap.end for swap in swaps)]
        gaps = [text[end:start] for end, start in zip(ends, starts, strict=True)]
        pieces = gaps[:1]
        for (start, end, entry), before, after in zip(swaps, gaps, gaps[1:], strict=False):
            handle = self._handle(entry, text[start:end], before, after)
            pieces += [handle, "[:]" * handles.runs_on(after, 0), after]
        self.memory.note(shielded := "".join(pieces))
        return shielded

    def _values(self, text: str, place: JsonPlace) -> Iterator[_Swap]:
        lag = self._lag(text)
        for found in candidates(text, shortest_credential(self.shortest)):
            known = self.memory.entries.get(found.value)
            if not known and is_shortened(found):
                continue
            stated = self._in_object(place).get(text, found) if found.value == text else found
            how = Treatment.HIDE if self._is_hidden(found) else treatment(stated, self.shortest)
            if (how is Treatment.LEAVE and not known) or not self._fits(found):
                self.memory.note(found.value)
                continue
            stem = handles.token_stem if found.kind is Kind.TOKEN else handles.url_stem
            entry = self.memory.enter(found.value, found.value, stem(found.value))
            entry.hidden = how is Treatment.HIDE
            entry.lag = lag or entry.lag
            # A URL's own deadline can wait until the URL is used, which few on a page ever are.
            dated = found.kind is Kind.SIGNED_URL and ("xpires=" in found.value or "&se=" in found.value)
            if not dated and (deadline := stated_deadline(stated.text, stated)):
                start = self.now if deadline.relative else lag
                entry.deadline, entry.stated_by = start + deadline.seconds, deadline.stated_by
            if entry.hidden:
                yield _Swap(found.start, found.end, entry)

    def _is_hidden(self, found: Opaque) -> bool:
        """Whether it was hidden before, or is a URL with such a token in it."""
        parts = parts_of(found.value) if found.kind is Kind.URL else ()
        values = [found.value, *(part.value for part in parts)]
        return any(entry.hidden for entry in map(self.memory.entries.get, values) if entry)

    def _lookalikes(self, text: str, start: int, end: int) -> Iterator[_Swap]:
        """They get handles of their own, which stand for nothing but that text."""
        for found in self.memory.mentions(text[start:end]):
            entry = self.memory.enter(f"\0{found[0]}", found[0], "guard_text_")
            yield _Swap(start + found.start(), start + found.end(), entry)

    def _handle(self, entry: Entry, written: str, before: str, after: str) -> str:
        """A second handle is needed only where nothing else tells two spellings of a value apart."""
        around = surroundings(before, after)
        if not (before or after or written == entry.value) or not self.memory.spell(entry, around, written):
            value = entry.value if before or after else written
            entry = self.memory.enter(f"{value}\0{written}", value, entry.handle[: -handles.DIGITS])
            self.memory.spell(entry, around, written)
        return entry.handle

    def _fits(self, found: Opaque) -> bool:
        new = found.value not in self.counted
        cost = self.memory.cost(found.text[found.start : found.end])
        if cost > self.bytes_left or new > self.values_left:
            return False
        self.counted.add(found.value)
        self.bytes_left, self.values_left = self.bytes_left - cost, self.values_left - new
        return True

    def _in_object(self, place: JsonPlace) -> dict[str, Opaque]:
        """The values of an object's fields as they stand in its text, beside their names and deadlines."""
        if id(place.siblings) not in self.objects:
            fields = {
                str(key): item
                for key, item in place.siblings.items()
                if isinstance(item, int | float | str) and str(item).count(" ") < 6
            }
            found = {each.value: each for each in candidates(json.dumps(fields), 0)}
            self.objects[id(place.siblings)] = place.siblings, found  # Kept, so that its id isn't used again.
        return self.objects[id(place.siblings)][1]

    def _lag(self, text: str) -> float:
        """How far behind ours the server's clock is, if the text is a response that says."""
        sent = unix_time(found[1]) if (found := _DATE.search(text, 0, 1000)) else None
        return max(self.now - sent, 0) if sent else 0


def _is_media(place: JsonPlace) -> bool:
    """A picture or a sound, which goes to the provider and not to the model as text."""
    return place.key in _MEDIA_KEYS and any(key in place.siblings for key in _MEDIA_TYPES)
