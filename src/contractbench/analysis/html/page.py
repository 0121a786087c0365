"""Renders the page and its tables. The page's script adds the filters and the episode view."""

import base64
import gzip
import json
from collections import defaultdict
from collections.abc import Iterator

from markupsafe import Markup

from contractbench.analysis import table
from contractbench.analysis.figures import FIGURES, Plot
from contractbench.analysis.figures.style import house_style, inline_svg
from contractbench.analysis.groups import INCOMPLETE
from contractbench.analysis.html.document import render_page
from contractbench.analysis.html.episode import episode_view
from contractbench.analysis.html.listing import listing
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.report import Report
from contractbench.analysis.sections.summary import particulars
from contractbench.analysis.series import find_series, with_sweep_interval
from contractbench.analysis.tally import Tally

_ASSETS = ("timeline.js", "conversation.js", "episode.js", "browse.js", "page.css", "episode.css")
_OF_SERIES = ("breaking_points", "contrasts", "dials")
"""The sections whose rows are named after a series, and not a group."""


def report_html(report: Report) -> str:
    return render_page(
        "page.html",
        _ASSETS,
        listing(report.boards),
        report=report,
        show=table,
        shade=_shade,
        particulars=particulars,
        row_filters=_row_filters,
        swept={
            board: with_sweep_interval(board) if "dials" in report.sections else [] for board in report.boards
        },
        figures={board: list(_figures(board)) for board in report.boards},
        # Compressed one by one, so that opening the page parses none of them.
        views=Markup("\n".join(_packed_views(report.boards))),
    )


def _row_filters(board: Leaderboard, section: str, grid: table.Table) -> list[dict[str, str | None]]:
    """For each row, the attributes by which the filters know its agent and its task."""
    if section in _OF_SERIES:
        letters: dict[str, str] = defaultdict(str)
        for series in find_series(board):
            letters[series.agent] += f" {' '.join(series.letters)}"
    else:
        letters = defaultdict(str, {group.name: board.letter(group) for group in board.groups})
    rows = []
    for cells in grid.cells:
        row = dict(zip(grid.header, cells, strict=True))
        # A table that is about one agent names it in its title.
        agent = row.get("Agent", grid.title.partition(": ")[2]).removesuffix(f" {INCOMPLETE}")
        task = table.printable(row["Task"]) if row.get("Task") in board.tasks else None
        rows.append({"data-letters": letters[agent].strip() or None, "data-task": task})
    return rows


def _packed_views(boards: list[Leaderboard]) -> Iterator[str]:
    for board in boards:
        for group in board.groups:
            for outcome in group.tally.outcomes:
                view = json.dumps(episode_view(group.setup, outcome), separators=(",", ":"))
                yield base64.b64encode(gzip.compress(view.encode(), compresslevel=6, mtime=0)).decode()


def _figures(board: Leaderboard) -> Iterator[tuple[Plot, Markup]]:
    with house_style():
        for plot in FIGURES.values() if not board.experimental else ():
            if plot.on_page and (figure := plot.draw(board)):
                yield plot, Markup(inline_svg(figure))


def _shade(tally: Tally) -> str:
    """The CSS class of a heat map's cell. The first and last shades mean exactly 0% and 100%."""
    if tally.errors:
        return "doubt"
    low = tally.bounds.low
    return f"rate{0 if low == 0 else 4 if low == 1 else 1 if low < 0.4 else 2 if low <= 0.6 else 3}"
