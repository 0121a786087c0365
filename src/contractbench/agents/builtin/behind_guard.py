"""Reference solutions behind the guard. They do with handles only what the guard tells a model it can.

With no shell, a solution passes a handle on as it would the value, and a slice of it becomes the guard's own.
Only where it looks inside a value is that read, by calls that are charged like any other.
"""

import json
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, SupportsIndex

from contractbench.diagnosis.search import map_strings
from contractbench.packs.client import Client, Reply

_HANDLE = re.compile(r"guard_(?:url|token|base64)_[a-z0-9_]*?[0-9]{12}(?![0-9])")
_JOINABLE = re.compile(rf"({_HANDLE.pattern})(?:\[:\])?")
"""A handle may have its `[:]` already, as it does in a note."""
_NEEDS_ENCODING = re.compile(r"guard_base64_[0-9]{12}(?!\[)")
_QUOTED = re.compile(rf"({_HANDLE.pattern})%5B%3A%5D")
"""A handle with `[:]` that a solution has percent-encoded, as it would the value."""
_PART = 300


def for_a_program(instruction: str) -> str:
    """The instruction, to be pasted into a command. That is no use of its expired or shortened links."""
    whole = re.sub(r"https?://\S+(?:\.\.\.|…)", "", instruction)
    return _JOINABLE.sub(r"\1[expired]", whole)


class Reader:
    """Reads hidden values with `[show]`, and remembers their handles."""

    def __init__(self, ask: Callable[[str], str]) -> None:
        self._ask = ask
        self._lengths: dict[str, int] = {}
        self._outlines: dict[str, str] = {}
        self._values: dict[str, str] = {}

    def outlined(self, text: str) -> str:
        """With each URL spelt out, apart from its long parts, which are slices of its handle.

        Other handles get `[:]`, so that they can be joined to anything.
        """
        self._describe(each for each in _HANDLE.findall(text) if each.startswith("guard_url_"))
        return _JOINABLE.sub(lambda handle: self._outlines.get(handle[1], f"{handle[1]}[:]"), text)

    def revealed(self, text: str) -> str:
        if unread := [each for each in dict.fromkeys(_HANDLE.findall(text)) if each not in self._values]:
            self._describe(unread)
            answer = self._ask(" ".join(part for handle in unread for part in self._parts(handle)))
            for handle in unread:
                self._values[handle] = "".join(re.findall(rf"of {handle}, from offset \d+: (.*)", answer))
        return _HANDLE.sub(lambda handle: self._values[handle[0]], text)

    def _describe(self, handles: Iterable[str]) -> None:
        if new := [each for each in dict.fromkeys(handles) if each not in self._lengths]:
            answer = self._ask(" ".join(f"{handle}[show]" for handle in new))
            for handle in new:
                length, outline = re.findall(rf"(?m){handle} has (\d+).*?(?: long part: (\S+))?$", answer)[0]
                self._lengths[handle] = int(length)
                if outline:
                    self._outlines[handle] = re.sub(r"\[\d+:\d+\]", rf"{handle}\g<0>", outline)

    def _parts(self, handle: str) -> list[str]:
        length = self._lengths[handle]
        return [f"{handle}[{at}:{min(at + _PART, length)},show]" for at in range(0, length, _PART)]

    def concealed(self, value: Any) -> Any:
        """With a handle again for each value that was read, so that none has to be written out."""
        read = [*self._values.items(), *self._outlines.items()]

        def conceal(text: str) -> str:
            for handle, known in sorted(read, key=lambda pair: -len(pair[1])):
                if known in text:
                    first, *rest = text.split(known)
                    text = handle.join([first, *("[:]" * each[:1].isalnum() + each for each in rest)])
            return text

        return map_strings(value, conceal)

    def held(self, text: str) -> str:
        return _Text(text, self) if _HANDLE.search(text) else text


class _Text(str):
    """Text with handles in it."""

    reader: Reader

    def __new__(cls, text: str, reader: Reader) -> "_Text":
        self = super().__new__(cls, text)
        self.reader = reader
        return self

    def __getitem__(self, part: SupportsIndex | slice) -> str:
        if isinstance(part, slice) and part.step is None and _HANDLE.fullmatch(self):
            return (
                f"{self}[{'' if part.start is None else part.start}:{'' if part.stop is None else part.stop}]"
            )
        return self.reader.revealed(self)[part]

    def split(self, *arguments: Any, **options: Any) -> list[str]:
        return self.reader.revealed(self).split(*arguments, **options)

    def startswith(self, *arguments: Any) -> bool:
        return self.reader.revealed(self).startswith(*arguments)


class _Reply(Reply):
    def __init__(self, shown: Reply, reader: Reader) -> None:
        self.status, self.body, self._shown, self._reader = shown.status, shown.body, shown, reader
        self.headers = {name: reader.held(value) for name, value in shown.headers.items()}

    @cached_property
    def text(self) -> str:  # type: ignore[override]
        return self._reader.outlined(self._shown.text)

    def json(self) -> Any:
        return map_strings(json.loads(self.body), self._reader.held)

    def __getitem__(self, field: str) -> Any:
        # A flawed client may have replaced `json`.
        return map_strings(super().__getitem__(field), self._reader.held)

    def find(self, pattern: str) -> str:
        if re.search(pattern, self._shown.text):
            return self._reader.held(self._shown.find(pattern))
        return str(re.findall(pattern, self._reader.revealed(self._shown.text))[0])


class BehindGuard(Client):
    """Goes in front of a client that sends through the surface's tools."""

    shown: str
    """The instruction as the agent was given it."""
    reader: Reader

    @cached_property
    def instruction(self) -> str:  # type: ignore[override]
        return self.reader.outlined(self.shown)

    def find(self, pattern: str) -> str:
        if not (found := re.findall(pattern, self.shown)):
            whole = filter(_HANDLE.fullmatch, self.reader.concealed(re.findall(pattern, self.instruction)))
            found = [*whole] or self.reader.concealed(re.findall(pattern, self.reader.revealed(self.shown)))
        return self.reader.held(found[0])

    def says(self, text: str) -> bool:
        return text in self.shown or text in self.instruction

    def seed(self) -> str:
        hidden = re.search(rf"(?i)\bseed\b[^\n]*\n+```\n({_HANDLE.pattern})\n", self.shown)
        return _Text(hidden[1], self.reader) if hidden else super().seed()

    def anchor(self, source: str = "") -> str:
        first, last = re.findall(r"characters (\d+) to (\d+)", self.shown)[0]
        counted = re.search(rf"characters {first} to {last}: `(.+)`", self.shown)
        return counted[1] if counted else (source or self.seed())[int(first) - 1 : int(last)]

    def get(self, url: str, headers: dict[str, str] | None = None, **options: Any) -> Reply:
        return super().get(*self.reader.concealed([url, headers]), **self.reader.concealed(options))

    def post(self, url: str, headers: dict[str, str] | None = None, **options: Any) -> Reply:
        return super().post(*self.reader.concealed([url, headers]), **self.reader.concealed(options))

    def send(self, method: str, target: str, headers: dict[str, str], body: bytes | None) -> Reply:
        if body and headers.get("Content-Type") == "application/x-www-form-urlencoded":
            body = _encoded(body.decode()).encode()
        return _Reply(super().send(method, _encoded(target), headers, body), self.reader)


def _encoded(text: str) -> str:
    return _NEEDS_ENCODING.sub(r"\g<0>[urlencoded]", _QUOTED.sub(r"\1[urlencoded]", text))
