"""Tables in aligned columns, for terminals and for Markdown.

Rich's own tables cut cells to fit the width, which loses digits, and take a millisecond a row.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.cells import cell_len
from rich.text import Text

from contractbench.analysis.table import Chapter, Strong, Table, printable

# An underscore inside a word isn't emphasis, so it is not escaped. Labels have many.
_MARKDOWN = re.compile(r"[\\`*<>|&~$]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])")
PROSE_WIDTH = 80


def _aligned(rows: list[list[str]], numeric: list[bool], least: int = 0) -> list[list[str]]:
    widths = [max(least, *map(cell_len, column)) for column in zip(*rows, strict=True)]
    return [
        [
            " " * (width - cell_len(cell)) + cell if right else cell + " " * (width - cell_len(cell))
            for cell, width, right in zip(row, widths, numeric, strict=True)
        ]
        for row in rows
    ]


def terminal(chapters: Sequence[Chapter]) -> Text:
    text = Text()
    for chapter in chapters:
        text.append(f"{printable(chapter.title)}\n", "bold underline")
        text.append("".join(f"{printable(note)}\n" for note in chapter.notes) + "\n")
        for table in chapter.tables:
            text.append(terminal_table(table))
    text.rstrip()
    return text


def _wrapped(table: Table) -> Table:
    """The table with each sentence of its last column spread over as many rows as it needs."""
    taken = sum(
        max(map(cell_len, column)) + 2 for column in [*zip(table.header, *table.cells, strict=True)][:-1]
    )
    cells = [
        [*([""] * len(first) if number else first), line]
        for *first, last in table.cells
        for number, line in enumerate(textwrap.wrap(last, PROSE_WIDTH - taken, break_on_hyphens=False))
    ]
    return replace(table, cells=cells)


def terminal_table(table: Table) -> Text:
    table, text = _wrapped(table) if table.prose else table, Text()
    plain = [[printable(cell) for cell in row] for row in (table.header, *table.cells)]
    header, *rows = _aligned(plain, table.numeric)
    text.append(f"{printable(table.title)}\n", "bold")
    text.append("  ".join(header).rstrip() + "\n", "cyan")
    text.append("  ".join("─" * cell_len(cell) for cell in header) + "\n", "dim")
    for cells, row in zip(table.cells, rows, strict=True):
        start = len(text)
        text.append("  ".join(row).rstrip() + "\n")
        for cell, padded in zip(cells, row, strict=True):
            if isinstance(cell, Strong):
                text.stylize("bold", start, start + len(padded))
            start += len(padded) + 2
    text.append("".join(f"{printable(note)}\n" for note in table.notes), "dim")
    return text.append("\n")


def markdown(chapters: Sequence[Chapter]) -> str:
    blocks = []
    for chapter in chapters:
        blocks += [f"## {_escape(chapter.title)}", *map(_escape, chapter.notes)]
        for table in chapter.tables:
            blocks += [
                f"### {_escape(table.title)}",
                "\n".join(_pipe_rows(table)),
                *map(_escape, table.notes),
            ]
    return "\n\n".join(blocks) + "\n"


def _pipe_rows(table: Table) -> Iterator[str]:
    numeric = table.numeric
    header, *rows = _aligned(
        [[_escape(cell) for cell in row] for row in (table.header, *table.cells)], numeric, 3
    )
    rule = [
        "-" * (cell_len(cell) - 1) + (":" if right else "-")
        for cell, right in zip(header, numeric, strict=True)
    ]
    return (f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _escape(text: str) -> str:
    escaped = _MARKDOWN.sub(r"\\\g<0>", printable(text))
    return f"**{escaped}**" if isinstance(text, Strong) else escaped
