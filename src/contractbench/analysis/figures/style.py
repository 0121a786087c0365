"""The style that all figures share. Colour is always backed up by a shape, a hatch or a number."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.table import printable

INK, MUTED, RULE, PAPER = "#1b2230", "#5d6778", "#dde1e8", "#ffffff"
# From the Okabe-Ito palette, which stays distinct under each common colour blindness.
BLUE, SKY, ORANGE, VERMILION, GREY = "#0072b2", "#56b4e9", "#e69f00", "#d55e00", "#999999"
GREEN, PURPLE = "#009e73", "#cc79a7"
_THEMED = {INK: "ink", MUTED: "muted", RULE: "rule", PAPER: "card"}
_LONGEST_NAME = 56

_SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,
    "text.usetex": False,
    "figure.facecolor": PAPER,
    "axes.facecolor": PAPER,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlepad": 10,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": RULE,
    "hatch.linewidth": 0.7,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
    "svg.fonttype": "none",
    "svg.hashsalt": "contractbench",
}
_UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


@contextmanager
def house_style() -> Iterator[None]:
    with rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def canvas(board: Leaderboard, title: str, width: float, height: float) -> tuple[Figure, Axes]:
    """A figure whose plotting area has the given size in inches; labels extend it, however long they are."""
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_title(f"{title}, {caption(board.title)}")
    return figure, axes


def caption(text: str, longest: int = _LONGEST_NAME) -> str:
    """Shorten a name to fit a figure. The middle is cut, since variants differ at the end."""
    text, half = printable(text), longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[-half:]}"


def as_percent(axis: Axis) -> None:
    axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axis.grid(visible=True)


def belong_to(letters: Iterable[str], *artists: Artist) -> None:
    """Say which groups the artists stand for. SVG has it as `data-letters`, which the page's filters read."""
    gid = f"letters:{' '.join(letters)}"
    for artist in artists:
        artist.set_gid(gid)


def render(figure: Figure, kind: str) -> bytes:
    """The figure as a file, with no date in it, so that the same figure always gives the same bytes."""
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=200, bbox_inches="tight", pad_inches=0.12, metadata=_UNDATED[kind])
    content = file.getvalue()
    return content.replace(b'<g id="letters:', b'<g data-letters="') if kind == "svg" else content


def inline_svg(figure: Figure) -> str:
    """An `<svg>` element whose neutral colours follow the page's theme."""
    svg = render(figure, "svg").decode()
    svg = re.sub(r"<metadata>.*?</metadata>|<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    for colour, variable in _THEMED.items():
        svg = re.sub(rf"(fill|stroke): {colour}(?=[^<>]*>)", rf"\1: var(--{variable})", svg)
    return svg
