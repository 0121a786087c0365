"""Renders the page and its tables. The page's script adds the filters and the episode view."""

import base64
import gzip
import json
from collections.abc import Iterator
from typing import Any

from markupsafe import Markup

from contractbench.analysis import table
from contractbench.analysis.figures import FIGURES, Plot
from contractbench.analysis.figures.style import house_style, inline_svg
from contractbench.analysis.groups import Leaderboard
from contractbench.analysis.html.document import render_page
from contractbench.analysis.html.episode import episode_view
from contractbench.analysis.report import Report
from contractbench.analysis.tally import Tally

_ASSETS = ("timeline.js", "episode.js", "browse.js", "page.css", "episode.css")


def report_html(report: Report) -> str:
    return render_page(
        "page.html",
        _ASSETS,
        _index(report.boards),
        report=report,
        show=table,
        shade=_shade,
        figures={board: list(_figures(board)) for board in report.boards},
        # Compressed one by one, so that opening the page parses none of them.
        views=Markup("\n".join(_packed_views(report.boards))),
    )


def _index(boards: list[Leaderboard]) -> dict[str, Any]:
    groups = [(board, group) for board in boards for group in board.groups]
    return {
        "groups": [
            {"name": table.printable(group.name), "pack": board.title, "rated": not board.experimental}
            for board, group in groups
        ],
        "episodes": [
            [
                number,
                each.task,
                each.run,
                each.reward,
                each.label or "error",
                each.cause,
                each.explanation[:160],
            ]
            for number, (_, group) in enumerate(groups)
            for each in group.tally.outcomes
        ],
    }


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
