"""The JSON values in a file: one document, several in a row, or one a line."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

MAX_BYTES = 512 << 20
"""Of one file, and of what a compressed one unpacks to."""

_VALUE = re.compile(r"[^\s\ufeff]")  # A file that was joined to another brings its byte order mark along.
_ONE_A_LINE = re.compile(rb"\s*+[\[{].*[\]}][ \t\r]*+\n\s*+[\[{]")
_OPENS_A_LIST = re.compile(rb"\s*+(\[\s*+\{.*\n(?!\[)|.*\[[ \t\r]*+\n)")
_OBJECT_LINE = re.compile(rb"\n[\[{].*[\]}][ \t\r]*+$", re.MULTILINE)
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

    def is_cut(self, line: int) -> bool:
        """Whether a broken line is the file's last."""
        return line == self.broken[-1] and line >= max(self.numbers[-1:], default=0)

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


def parse_records(content: bytes) -> Records:
    """Raises Unreadable for a document that is broken. A broken line of JSONL costs only itself."""
    if json.detect_encoding(content) != "utf-8":
        content = decoded(content).encode()
    try:
        records = Records([from_json(content, cache_strings="keys")], [1])
    except ValueError:
        records = _parse_several(content)
    if len(records.values) == 1 and not records.broken and type(items := records.values[0]) is list:
        records.values, records.numbers, records.unit = items, list(range(1, len(items) + 1)), "item"
    return records


def _parse_several(content: bytes) -> Records:
    records = Records()
    if not _ONE_A_LINE.match(content):
        try:
            _parse_in_a_row(content, 1, records)
            return records
        except (ValueError, RecursionError) as error:
            if _OPENS_A_LIST.match(content) or not _OBJECT_LINE.search(content):
                return _cut_short(records, error)
        records = Records()
    for number, line in enumerate(io.BytesIO(content), start=1):
        try:
            records.values.append(from_json(line, cache_strings="keys"))
            records.numbers.append(number)
        except ValueError:
            try:
                _parse_in_a_row(line, number, records)
            except (ValueError, RecursionError):
                records.broken.append(number)
    return records


def _parse_in_a_row(content: bytes, line: int, records: Records) -> None:
    """Python's own parser is slower, but takes lone surrogates, and says where a value ends."""
    text, counted, end = content.decode(errors="replace"), 0, 0
    while start := _VALUE.search(text, end):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        value, end = _DECODER.raw_decode(text, counted)
        records.values.append(value)
        records.numbers.append(line)


def _cut_short(records: Records, error: Exception) -> Records:
    """The documents before a broken one are kept."""
    if not records.values:
        raise _broken(error)
    records.broken = [getattr(error, "lineno", records.numbers[-1])]
    return records


def _broken(error: Exception) -> Unreadable:
    if isinstance(error, json.JSONDecodeError):
        fault = f"is cut short or broken at line {error.lineno}, column {error.colno}"
    else:
        fault = "is nested too deeply, or holds a number with thousands of digits"
    return Unreadable(f"Its JSON {fault}. Repair it, or export the trace again.")
