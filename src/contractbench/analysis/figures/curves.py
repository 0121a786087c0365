"""Pass rate against each dial that was swept."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import NullLocator

from contractbench.analysis.figures.levels import draw_levels, size_of_levels
from contractbench.analysis.figures.style import (
    GREY,
    INK,
    MUTED,
    ORANGE,
    PAPER,
    SKY,
    as_percent,
    belong_to,
    caption,
)
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.sections.sweeps import three_digits
from contractbench.analysis.series import LEVELS, Series, failures_by_kind, find_series
from contractbench.analysis.stats.fitting import Curve
from contractbench.diagnosis.wording import counted
from contractbench.episode.configuration import spell_dial

_PANEL, _COLUMNS, _MOST_PANELS, _MOST_TICKS = (4.1, 3.1), 3, 24, 7
_FAILURES = {
    "validity": ("Failed on validity", ORANGE, "////"),
    "integrity": ("Failed on integrity", SKY, "xxx"),
    "out_of_time": ("Out of time", GREY, "---"),
    "other": ("Failed otherwise", GREY, ".."),
}


def curves(board: Leaderboard) -> Figure | None:
    found = [series for series in find_series(board) if len(series.balanced) > 1]
    levels = [series for series in found if series.of_levels]
    others = [series for series in found if not series.of_levels]
    parts = [
        (draw, kind, size(kind))
        for kind, draw, size in (
            (levels, draw_levels, size_of_levels),
            (others, _draw_panels, _size_of_panels),
        )
        if kind
    ]
    if not parts:
        return None
    widths, heights = zip(*(size for *_, size in parts), strict=True)
    figure = Figure(figsize=(max(widths), sum(heights)), layout="constrained")
    places = figure.add_gridspec(len(parts), height_ratios=heights)
    for row, (draw, kind, _) in enumerate(parts):
        draw(figure.add_subfigure(places[row]) if len(parts) > 1 else figure, kind, caption(board.title))
    return figure


def _rows_and_columns(found: Sequence[Series]) -> tuple[int, int]:
    panels = min(len(found), _MOST_PANELS)
    columns = 2 if panels == 4 else min(_COLUMNS, panels)
    return math.ceil(panels / columns), columns


def _size_of_panels(found: Sequence[Series]) -> tuple[float, float]:
    rows, columns = _rows_and_columns(found)
    return max(_PANEL[0] * columns, 5), _PANEL[1] * rows + 0.7


def _draw_panels(figure: Figure | SubFigure, found: Sequence[Series], pack: str) -> None:
    # A grid sweep can have more series than there are panels, so numeric dials come first.
    shown = sorted(found, key=lambda series: not series.numeric)[:_MOST_PANELS]
    rows, columns = _rows_and_columns(found)
    legend: dict[str, Artist] = {}
    for place, series in enumerate(shown, start=1):
        axes = figure.add_subplot(rows, columns, place)
        _panel(axes, series)
        belong_to(series.letters, axes)
        legend |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    some = f" ({len(shown)} of {len(found)} series)" if len(shown) < len(found) else ""
    title = f"Pass rate against a dial, {pack}{some}"
    figure.suptitle(title, x=0.01, ha="left", fontsize=10, fontweight="bold")
    figure.legend(list(legend.values()), list(legend), loc="outside lower center", ncols=2 * columns)


def _panel(axes: Axes, series: Series) -> None:
    curve, tallies = series.curve, list(series.balanced.values())
    places = np.log(curve.values + curve.shift) if curve else np.arange(len(tallies), dtype=float)
    width = min(0.5 * np.diff(places).min(), np.ptp(places) / (12 if curve else 3))
    tops = np.ones(len(tallies))
    for kind, (label, colour, hatch) in _FAILURES.items():
        shares = np.array([failures_by_kind(tally)[kind] / tally.scored for tally in tallies])
        if shares.any():
            tops = tops - shares
            look = {"color": colour, "hatch": hatch, "edgecolor": PAPER, "linewidth": 0, "alpha": 0.6}
            axes.bar(places, shares, width, tops, label=label, **look)  # type: ignore[arg-type]
    for place, tally in zip(places, tallies, strict=True):
        axes.plot([place, place], series.interval(tally), color=MUTED, linewidth=0.8)
    rates = [tally.passed / tally.scored for tally in tallies]
    axes.plot(places, rates, "o", color=INK, markersize=4, zorder=4, label="Pass rate, with 95% interval")
    if curve:
        _draw_fit(axes, curve)

    step = math.ceil(len(places) / _MOST_TICKS)
    axes.set_xticks(places[::step], [caption(spell_dial(value)) for value in series.balanced][::step])
    axes.xaxis.set_minor_locator(NullLocator())
    margin = width if curve else 0.6
    axes.set(xlim=(places[0] - margin, places[-1] + margin), ylim=(-0.05, 1.05))
    axes.set_xlabel(caption(series.dial) + (" (log scale)" if curve else ""))
    tasks = caption(series.tasks[0]) if len(series.tasks) == 1 else counted(len(series.tasks), "task")
    axes.set_title(
        f"{caption(series.title)}\n{tasks}{_half_point_text(curve)}", fontsize=8.5, fontweight="normal"
    )
    as_percent(axes.yaxis)


def _draw_fit(axes: Axes, curve: Curve) -> None:
    ends = curve.values[[0, -1]].tolist()
    fine = np.log(np.geomspace(ends[0] + curve.shift, ends[1] + curve.shift, 200))
    axes.plot(fine, curve.rate(np.exp(fine) - curve.shift), color=INK, linewidth=1.2, label="Fit")
    for level in LEVELS:
        crossing = curve.crossing(level)
        if crossing.value is not None:
            lower = ends[0] if crossing.lower is None else crossing.lower
            upper = ends[1] if crossing.upper is None else crossing.upper
            left, at, right = np.log(np.add([lower, crossing.value, upper], curve.shift))
            axes.plot([left, right], [level, level], color=INK, linewidth=0.9)
            axes.plot(left, level, "<" if crossing.lower is None else "|", color=INK, markersize=5)
            axes.plot(right, level, ">" if crossing.upper is None else "|", color=INK, markersize=5)
            label = "50% and 90% points, with 95% interval"
            axes.plot(at, level, "D", color=INK, markerfacecolor=PAPER, markersize=5, zorder=5, label=label)


def _half_point_text(curve: Curve | None) -> str:
    if curve is None:
        return ""
    value = curve.crossing(0.5).value
    return "; 50% point out of range" if value is None else f"; 50% at {three_digits(value)}"
