"""Put the values back into a tool's arguments, or say why the call must not be sent."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from contractbench.errors import GuardError
from contractbench.guard.checking import Checks
from contractbench.guard.destinations import (
    Destination,
    destination,
    file_written,
    is_argv,
    is_data,
    names_a_command,
    program_beside,
)
from contractbench.guard.handles import HandleOptions
from contractbench.guard.memory import Memory, surroundings
from contractbench.guard.shell.filling import fill_argv, fill_command, fill_source
from contractbench.guard.shell.syntax import SLOT, Unproved
from contractbench.guard.walking import JsonPlace, rebuild


class Restoring:
    """One call of `Guard.restore`."""

    def __init__(
        self, memory: Memory, checks: Checks, shell: bool | None, in_shown_json: bool = False
    ) -> None:
        self.memory, self.checks, self.shell = memory, checks, shell
        self.commands = 0
        self.in_shown_json = in_shown_json

    def __call__(self, item: Any, place: JsonPlace) -> Any:
        try:
            if isinstance(item, str):
                return self._text(item, place)
            return self._argv(item, place) if is_argv(item, place, self.shell) else None
        except Unproved as where:
            raise GuardError(
                f"Not sent: a handle stands {where}, so its value might not stay plain data. Give the handle "
                "straight to the program that needs it, as an argument: curl 'HANDLE', or "
                "python3 script.py 'HANDLE' and read it from sys.argv."
            ) from None

    def _text(self, text: str, place: JsonPlace) -> str:
        shown = self.in_shown_json or self.memory.was_shown(text)
        # Writing a page back whole is no use of the links in it.
        page = shown and ("\n" in text.strip() or text.startswith("<")) and not text.startswith(("{", "["))
        saved = self.shell is not True and bool(file_written(place))
        if not (page or saved or self.shell is not None) and (restored := self._json(text, place, shown)):
            return restored
        values: dict[int, str] = {}
        gaps, spelt = self._split(text, values, shown=shown, stored=page or saved)
        if not values:
            return text
        template = _joined(gaps, {slot: f"\0{slot}\0" for slot in values})
        guess = Destination.SHELL if self.shell else Destination.DATA
        if (goal := destination(template, place, shown) if self.shell is None else guess) is Destination.DATA:
            return _joined(gaps, spelt)
        self._count_command(text)
        if goal is Destination.SOURCE:
            return _joined(gaps, fill_source(template, values))
        return _joined(gaps, fill_command(f"{program_beside(place)} {template}", values))

    def _argv(self, words: Sequence[str], place: JsonPlace) -> Sequence[str]:
        values: dict[int, str] = {}
        templates = []
        for word in words:
            gaps, spelt = self._split(word, values, shown=self.memory.was_shown(word), stored=False)
            templates.append(_joined(gaps, {slot: f"\0{slot}\0" for slot in spelt}))
        if values:
            self._count_command("".join(words))
            filled = fill_argv([*program_beside(place).split(), *templates], values)
            templates = [SLOT.sub(lambda slot: filled[int(slot[1])], each) for each in templates]
        return templates if isinstance(words, list) else tuple(templates)

    def _json(self, text: str, place: JsonPlace, shown: bool) -> str | None:
        """Arguments that are still JSON text, if there is a command among them."""
        if not re.match(r"\s*[{\[]", text) or not self.memory.mentions(text):
            return None
        if shown and not names_a_command(text):
            return None
        try:
            parsed = json.loads(text)
        except (ValueError, RecursionError):
            return None
        inner = Restoring(self.memory, self.checks, None, in_shown_json=shown)
        restored = rebuild(parsed, inner, JsonPlace("body" if shown or is_data(place) else ""))
        self.commands += inner.commands
        return json.dumps(restored, ensure_ascii=False) if inner.commands else None

    def _split(
        self, text: str, values: dict[int, str], *, shown: bool, stored: bool
    ) -> tuple[list[str], dict[int, str]]:
        """The text between the handles, and each value as these surroundings had it. Adds to `values`."""
        gaps, uses, at = [], [], 0
        for handle in self.memory.mentions(text):
            if handle.start() >= at:
                entry, options = self.checks.entry_of(handle[0]), HandleOptions.after(handle)
                gaps.append(text[at : handle.start()])
                uses.append((entry, options))
                at = options.end
        gaps.append(text[at:])
        self.checks.shows(uses)
        if not shown:
            self.checks.typed(" ".join(gaps), stored)
        spelt = {}
        for (entry, options), before, after in zip(uses, gaps, gaps[1:], strict=False):
            value = options.part_of(entry.value, entry.handle)
            if value == entry.value and not (stored or options.expired):
                self.checks.in_time(entry)
            value = quote(value, safe="") if options.urlencoded else value
            original = entry.spellings.get(surroundings(before, after)) if value == entry.value else None
            spelt[len(values)] = original or value
            values[len(values)] = value
        return gaps, spelt

    def _count_command(self, text: str) -> None:
        if "\0" in text:
            raise Unproved("in a command with a NUL character")
        self.commands += 1


def _joined(gaps: Sequence[str], fillings: Mapping[int, str]) -> str:
    return "".join(gap + filling for gap, filling in zip(gaps, [*fillings.values(), ""], strict=True))
