"""Two values, one above the other, with their differences coloured and marked underneath."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from contractbench.analysis.excerpt import Excerpt, Shown, Stretch
from contractbench.diagnosis import Tag
from contractbench.diagnosis.wording import counted

_LABEL = len("expected ")
_CONTEXT = 20
_LONGEST_EDIT = 24
_BLOCKS = 2


def compared(excerpt: Excerpt, width: int) -> Iterator[Text]:
    """The values around their first few differences, in lines of at most `width` columns."""
    stretches, edits = excerpt.stretches, excerpt.edits
    for _ in range(_BLOCKS):
        if not edits:
            break
        block = _Block(max(width - _LABEL, 40))
        end = block.fill(stretches, edits[0])
        yield from block.lines(stretches[edits[0]].offset)
        edits = [index for index in edits if index >= end]
    if more := len(edits) + excerpt.more:
        yield Text(f"and {counted(more, 'more difference')}", "dim")


def alone(value: Shown, width: int) -> Text:
    """A value with nothing to compare it with."""
    length = f" ({counted(value.length, 'character')})"
    shown = _shortened(value, max(width - _LABEL - len(length), 20))
    return Text.assemble(("value".ljust(_LABEL), "dim"), shown, (length, "dim"))


def unrelated(expected: str | None, received: str, width: int) -> Iterator[Text]:
    """Two values that are too different to align."""
    for name, value in (("expected ", expected), ("received ", received)):
        if value is not None:
            yield Text.assemble((name, "dim"), _shortened(Shown(value), max(width - _LABEL, 40)))


class _Block:
    def __init__(self, room: int) -> None:
        self._room = room
        self._above, self._below, self._marks = Text(), Text(), ""

    def fill(self, stretches: Sequence[Stretch], first: int) -> int:
        """Add stretches, from the edit at `first`, while they fit. Returns the index of the next one."""
        if first:
            same = stretches[first - 1].expected
            before = _escaped(same.end[-_CONTEXT:])[-_CONTEXT:]
            self._add_equal(f"…{before}" if first > 1 or same.hidden or same.length > _CONTEXT else before)
        for index, stretch in enumerate(stretches[first:], first):
            left = self._room - len(self._marks)
            if stretch.tag is Tag.EQUAL:
                self._add_equal(_shortened(stretch.expected, left - 1))
                if len(_shortened(stretch.expected, left)) >= left:
                    return index + 1
                continue
            limit = min(_LONGEST_EDIT, self._room - _CONTEXT - 3)
            was, now = _shortened(stretch.expected, limit), _shortened(stretch.received, limit)
            size = max(len(was), len(now))
            if size > left - 2 and index > first:
                self._add_equal("…")
                return index
            self._above.append(was, "bold green").append(" " * (size - len(was)))
            self._below.append(now, "bold red reverse").append(" " * (size - len(now)))
            self._marks += {Tag.CHANGED: "^", Tag.DROPPED: "-", Tag.INSERTED: "+"}[stretch.tag] * size
        return len(stretches)

    def lines(self, offset: int) -> Iterator[Text]:
        yield Text.assemble(("expected ", "dim"), self._above)
        yield Text.assemble(("received ", "dim"), self._below)
        where, marks = f"offset {offset:,} ", self._marks.rstrip()
        indent = _LABEL + len(marks) - len(marks.lstrip())
        yield Text.assemble(
            (where.ljust(indent) if len(where) <= indent else " " * indent, "dim"), (marks.lstrip(), "red")
        )

    def _add_equal(self, text: str) -> None:
        if self._above.plain.endswith("…") and self._below.plain.endswith("…"):
            text = text.removeprefix("…")
        self._above.append(text)
        self._below.append(text)
        self._marks += " " * len(text)


def _escaped(text: str) -> str:
    """Escape to ASCII, so that columns line up and look-alike characters stand out."""
    return text.encode("unicode_escape").decode().replace("\\\\", "\\")


def _shortened(shown: Shown, room: int) -> str:
    escaped = _escaped(shown.head[: room + 1]) + "…" * bool(shown.hidden) + _escaped(shown.tail)
    return escaped if len(escaped) <= room else f"{escaped[: room - 1]}…"
