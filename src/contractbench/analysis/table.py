"""Tables, independent of the output format, and how their numbers are written."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from contractbench.diagnosis.labels import Cause

if TYPE_CHECKING:  # They load SciPy, which `probe` and `audit` don't need.
    from contractbench.analysis.stats.intervals import Estimate, Interval
    from contractbench.analysis.tally import Tally, Total

Row = Mapping[str, str | int | float | bool | None]

ABSENT = "–"
_NUMERIC = re.compile(r"[\[≥<$+− ]*\d|–$|$")


class Strong(str):
    """A cell that stands out, such as the best of its row."""

    __slots__ = ()


@dataclass(slots=True)
class Table:
    title: str
    header: Sequence[str]
    cells: list[list[str]] = field(default_factory=list)
    """For readers: plain text, which each format escapes."""
    data: list[Row] = field(default_factory=list)
    """For programs: the same facts unrounded. In JSON, a row with a `group` is nested under that group."""
    notes: list[str] = field(default_factory=list)
    causes: dict[int, Cause] = field(default_factory=dict)
    """The cause that a row names, by the row's index in `data`."""
    prose: bool = False
    """Whether the last column holds sentences, which a terminal must wrap."""
    details: Sequence[str] = ()
    """The titles of the columns that a paper has no room for."""

    def add(self, cells: list[str], data: Row | None = None, cause: Cause | None = None) -> None:
        """Add a row of cells, with the data that it shows and the cause that it names."""
        self.cells.append(cells)
        if data:
            if cause:
                self.causes[len(self.data)] = cause
            self.data.append(data)

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers and so is aligned to the right."""
        return [all(_NUMERIC.match(row[at]) for row in self.cells) for at in range(len(self.header))]


@dataclass(frozen=True, slots=True)
class Chapter:
    """The tables under one heading."""

    title: str
    tables: Sequence[Table]
    notes: Sequence[str] = ()


def interval_row(name: str, interval: Interval | None) -> dict[str, float | None]:
    low, high = interval or (None, None)
    return {f"{name}_low": low, f"{name}_high": high}


def printable(text: str) -> str:
    """Escape control characters, line breaks and direction marks, so that a cell is one safe line."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def percent(rate: float | None) -> str:
    return ABSENT if rate is None else f"{100 * rate:.1f}%"


def points(difference: float) -> str:
    """A difference of rates, in percentage points."""
    return f"{100 * difference:+.1f}".replace("-", "−")


def span_of_points(interval: Interval) -> str:
    return f"[{points(interval.low)}, {points(interval.high)}]"


def estimate_cells(estimate: Estimate) -> list[str]:
    """The difference, its interval and its p-value."""
    return [points(estimate.difference), span_of_points(estimate.interval), p_value(estimate.p_value)]


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else decimal(p)


def decimal(value: float | None) -> str:
    return ABSENT if value is None else f"{value:.3f}"


def span(interval: Interval) -> str:
    return f"[{100 * interval.low:.1f}, {100 * interval.high:.1f}]"


def rate(tally: Tally | None, strict: bool = False) -> str:
    """The pass rate or the strict one, or its bounds if some episodes have no score."""
    if tally is None:
        return ABSENT
    low, high = tally.bounds_of(tally.strict if strict else tally.passed)
    return f"{100 * low:.3g}% to {100 * high:.3g}%" if tally.errors else percent(low)


def fraction(tally: Tally | None) -> str:
    """Passes out of runs, with a question mark if some have no score."""
    return ABSENT if tally is None else f"{tally.passed}/{tally.episodes}{'?' if tally.errors else ''}"


def amount(total: Total, template: str = "{:,.0f}") -> str:
    if total.value is None:
        return ABSENT
    return ("" if total.complete else "≥ ") + template.format(total.value)


def dollars(total: Total) -> str:
    return amount(total, "${:,.4f}" if 0 < (total.value or 0) < 1 else "${:,.2f}")
