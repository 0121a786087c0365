"""Figures. One entry in `FIGURES` puts a figure in `report --figures` and in the HTML report."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from contractbench.analysis.figures import curves, profiles, rankings, scatters
from contractbench.analysis.figures.style import house_style, render
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.files import replace_files


@dataclass(frozen=True, slots=True)
class Plot:
    draw: Callable[[Leaderboard], Figure | None]
    """Returns None if the board has nothing to draw. It is called inside `house_style()`."""
    caption: str
    on_page: bool = True
    """False where the HTML report has an interactive view of its own."""
    leads: bool = False
    """Whether the HTML report opens with it, at full width."""


FIGURES = {
    "ranking": Plot(rankings.ranking, "Pass rates with their 95% intervals", on_page=False),
    "heatmap": Plot(rankings.heat_map, "Passes by agent and task", on_page=False),
    "curves": Plot(curves.curves, "Pass rate against each dial that was swept", leads=True),
    "failures": Plot(profiles.failure_profile, "How each agent fails"),
    "axes": Plot(scatters.validity_against_integrity, "Failures on validity against failures on integrity"),
    "cost": Plot(scatters.score_against_cost, "Pass rate against cost"),
}


def write_figures(boards: Iterable[Leaderboard], folder: Path) -> list[Path]:
    """Write each figure that there is data for, as `<pack>-<version>-<figure>.pdf`, `.svg` and `.png`."""
    folder.mkdir(parents=True, exist_ok=True)
    written = {}
    stems: set[str] = set()
    with house_style():
        for number, board in enumerate(board for board in boards if not board.experimental):
            stem = re.sub(r"[^\w.]+", "-", board.title)[:100].strip("-.")
            stem = f"{stem}-{number}" if stem in stems else stem
            stems.add(stem)
            for name, plot in FIGURES.items():
                if figure := plot.draw(board):
                    for kind in ("pdf", "svg", "png"):
                        written[folder / f"{stem}-{name}.{kind}"] = render(figure, kind)
    replace_files(written)
    return list(written)
