"""The JSON values in a file: one document, several in a row, or one a line."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

MAX_BYTES = 512 << 20
"""Of one file, and of what a compressed one unpacks to."""

_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


class Unreadable(Exception):
    """A file can't be read at all. The message says why and what to do, and quotes nothing."""


@dataclass(slots=True)
class Records:
    values: list[Any] = field(default_factory=list)
    """Those of the file, or the items of the list that is its only value."""
    numbers: list[int] = field(default_factory=list)
    """The line at which each value starts, or its position in that list."""
    unit: str = "line"
    broken: list[int] = field(default_factory=list)
    """The lines that are not JSON."""
    last_is_cut: bool = False

    def placed(self) -> Iterator[tuple[str, Any]]:
        unit = self.unit
        return zip([f"{unit} {number}" for number in self.numbers], self.values, strict=True)

    def documents(self) -> Iterator[tuple[str, Any]]:
        """Each value with what starts the places inside it, which is nothing if it is the only one."""
        return ((f"{place}, " if len(self.values) > 1 else "", value) for place, value in self.placed())


def too_large() -> Unreadable:
    return Unreadable(f"It holds more than {MAX_BYTES >> 20} MiB, the limit for one file. Split it.")


def decoded(content: bytes) -> str:
    return content.decode(json.detect_encoding(content), "replace")


def parse_records(text: str) -> Records:
    """Raises Unreadable for a document that is broken. A broken line of JSONL costs only itself."""
    records, line, counted, end = Records(), 1, 0, 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            # An error costs a pass over all that precedes it, so from here on each line is parsed alone.
            lines = text[start:].split("\n")
            if not records.values and not _is_jsonl(lines):
                raise _broken(error) from None
            _parse_lines(lines, line, records)
            break
        records.values.append(value)
        records.numbers.append(line)
    if len(records.values) == 1 and type(items := records.values[0]) is list:
        records.values, records.numbers, records.unit = items, list(range(1, len(items) + 1)), "item"
    return records


def _is_jsonl(lines: list[str]) -> bool:
    """Whether a line after the broken first one is an object, and no item of a list that it opened."""
    opens_list = lines[0].rstrip().endswith("[") or lines[0].startswith("[{")
    return not opens_list and any(line.startswith("{") and line.rstrip().endswith("}") for line in lines[1:])


def _parse_lines(lines: list[str], first: int, records: Records) -> None:
    for number, line in enumerate(lines, start=first):
        if not line or line.isspace():
            continue
        try:
            # A file that was joined to another brings its byte order mark along.
            records.values.append(_DECODER.decode(line.removeprefix("\ufeff")))
        except (ValueError, RecursionError):
            records.broken.append(number)
            records.last_is_cut = True
        else:
            records.numbers.append(number)
            records.last_is_cut = False


def _broken(error: Exception) -> Unreadable:
    if isinstance(error, json.JSONDecodeError):
        fault = f"is cut short or broken at line {error.lineno}, column {error.colno}"
    else:
        fault = "is nested too deeply, or holds a number with thousands of digits"
    return Unreadable(f"Its JSON {fault}. Repair it, or export the trace again.")
