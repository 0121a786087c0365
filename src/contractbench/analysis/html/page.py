"""Renders the page and its tables. The page's script adds the filters and the episode view."""

import base64
import gzip
import hashlib
import json
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from contractbench.analysis import table
from contractbench.analysis.figures import FIGURES, Plot
from contractbench.analysis.figures.style import house_style, inline_svg
from contractbench.analysis.groups import Leaderboard
from contractbench.analysis.html.episode import episode_view
from contractbench.analysis.report import Report
from contractbench.analysis.tally import Tally
from contractbench.diagnosis.labels import Label
from contractbench.diagnosis.remedies import REMEDIES
from contractbench.diagnosis.wording import counted
from contractbench.version import __version__

_SCRIPTS = ("dom.js", "timeline.js", "episode.js", "browse.js")
_STYLES = ("page.css", "episode.css")


def report_html(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": table.printable, "shade": _shade}
    environment.tests["strong"] = lambda cell: isinstance(cell, table.Strong)
    script = _assets(_SCRIPTS)
    index = _index(report.boards)
    return environment.get_template("page.html").render(
        report=report,
        show=table,
        counted=counted,
        remedies=REMEDIES,
        figures={board: list(_figures(board)) for board in report.boards},
        index=index,
        # Compressed one by one, so that opening the page parses none of them.
        views=Markup("\n".join(_packed_views(report.boards))),
        style=Markup(_assets(_STYLES)),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


def _assets(names: tuple[str, ...]) -> str:
    return "\n".join((files(__package__) / "assets" / name).read_text(encoding="utf-8") for name in names)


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
        "meanings": {label: label.meaning for label in Label},
        "remedies": REMEDIES,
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
