"""Two aligned values, or as much of them as may be shown. Both the terminal and the web pages draw it."""

from collections.abc import Sequence
from typing import NamedTuple

from contractbench.diagnosis.alignment import Tag, differences


class Shown(NamedTuple):
    """A text whose middle may be hidden. If nothing is, all of it is in `head`."""

    head: str
    hidden: int = 0
    tail: str = ""

    @classmethod
    def ends(cls, text: str, head: int, tail: int = 0) -> "Shown":
        hidden = len(text) - head - tail
        return cls(text[:head], hidden, text[len(text) - tail :]) if hidden > 0 else cls(text)

    @property
    def length(self) -> int:
        return len(self.head) + self.hidden + len(self.tail)

    @property
    def end(self) -> str:
        return self.tail if self.hidden else self.head

    @property
    def text(self) -> str:
        return f"{self.head}…{self.tail}" if self.hidden else self.head


class Stretch(NamedTuple):
    tag: Tag
    offset: int
    """In the expected value."""
    expected: Shown
    received: Shown


class Excerpt(NamedTuple):
    stretches: Sequence[Stretch]
    """From the start of the values, equal ones included."""
    lengths: tuple[int, int]
    more: int = 0
    """How many differences come after the last stretch."""

    @classmethod
    def whole(cls, expected: str, received: str) -> "Excerpt":
        stretches = [
            Stretch(
                each.tag, each.expected_start, Shown(expected[each.expected]), Shown(received[each.received])
            )
            for each in differences(expected, received)
        ]
        return cls(stretches, (len(expected), len(received)))

    @property
    def edits(self) -> list[int]:
        """The indices of the stretches that differ."""
        return [index for index, each in enumerate(self.stretches) if each.tag is not Tag.EQUAL]


def in_hex(text: str) -> str:
    return text.encode(errors="surrogatepass").hex(" ")
