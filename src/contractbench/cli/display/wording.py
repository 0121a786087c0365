"""Titles and paragraphs, fitted to a terminal."""

import textwrap
from typing import TYPE_CHECKING

from contractbench.analysis.table import printable

if TYPE_CHECKING:
    from contractbench.audit.report import Breach
    from contractbench.diagnosis.log import Violation
    from contractbench.results.record import Failure

WIDEST = 100


def one_line(text: str, width: int = 300) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"


def wrapped(paragraph: str, width: int, indent: str = "") -> list[str]:
    room = max(min(width, WIDEST) - len(indent), 1)
    return [indent + line for line in textwrap.wrap(printable(paragraph), room, break_on_hyphens=False)]


def title(failure: "Failure | Violation | Breach") -> str:
    blame = f", blame: {failure.blame}" if failure.blame else ""
    return f"{failure.label} ({failure.subject}, {failure.cause}{blame})"
