"""The part of the `curves` figure that shows levels: all agents on one linear axis, and then each task."""

import math
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from contractbench.analysis.figures import style
from contractbench.analysis.figures.style import MUTED, PAPER, as_percent, belong_to, caption
from contractbench.analysis.sections.sweeps import level_cells
from contractbench.analysis.series import Series
from contractbench.analysis.stats.levels import HALF
from contractbench.diagnosis.wording import counted

_WIDTH, _MAIN, _TASK_ROW, _LEGEND_ROW = 7.6, 3.3, 1.6, 0.2
_COLUMNS, _MOST_TASKS, _MOST_SERIES, _LONGEST_NAME = 4, 12, 12, 84
_COLOURS = (style.BLUE, style.VERMILION, style.GREEN, style.PURPLE, style.ORANGE, style.SKY, style.GREY)
_MARKERS = "os^vPX"


def size_of_levels(found: Sequence[Series]) -> tuple[float, float]:
    """In inches."""
    rows = math.ceil(len(_task_panels(found)) / _COLUMNS)
    return _WIDTH, _MAIN + _TASK_ROW * rows + _LEGEND_ROW * (2 + len(found[:_MOST_SERIES]))


def draw_levels(figure: Figure | SubFigure, found: Sequence[Series], pack: str) -> None:
    shown, tasks = sorted(found, key=_height, reverse=True)[:_MOST_SERIES], _task_panels(found)
    rows, columns = math.ceil(len(tasks) / _COLUMNS), min(_COLUMNS, len(tasks)) or 1
    grid = figure.add_gridspec(1 + rows, columns, height_ratios=[_MAIN, *[0.7 * _TASK_ROW] * rows])
    main = figure.add_subplot(grid[0, :])
    panels = {task: figure.add_subplot(grid[divmod(at + columns, columns)]) for at, task in enumerate(tasks)}
    levels = [float(level) for series in shown for level in series.balanced]
    extent = max(levels) - min(levels)

    handles = []
    for place, (series, colour, marker) in enumerate(zip(shown, cycle(_COLOURS), cycle(_MARKERS))):
        look = Line2D([], [], color=colour, marker=marker, markersize=5, label=_legend_text(series))
        handles.append(look)
        # Agents are set a little apart, so that equal rates don't hide each other.
        aside = (place - (len(shown) - 1) / 2) * min(0.012 * extent, 0.4 / len(shown))
        _draw_curve(main, series, look, aside, detailed=True)
        for task in panels.keys() & series.tasks:
            _draw_curve(panels[task], series.on(task), look, aside, detailed=False)

    for axes in (main, *panels.values()):
        axes.axhline(HALF, color=MUTED, linewidth=0.8, linestyle=(0, (4, 3)), zorder=1)
        axes.set(xlim=(min(levels) - 0.07 * extent, max(levels) + 0.07 * extent), ylim=(-0.06, 1.06))
        axes.xaxis.set_major_locator(
            MaxNLocator(16 if axes is main else 7, integer=True, steps=[1, 2, 5, 10])
        )
        as_percent(axes.yaxis)
    for at, (task, axes) in enumerate(panels.items()):
        axes.set_title(caption(task), fontsize=8.5, fontweight="normal", pad=4)
        axes.set_yticks([0, HALF, 1])
        axes.tick_params(labelsize=8, labelleft=at % columns == 0)

    every = sorted({task for series in shown for task in series.tasks})
    scope = caption(every[0]) if len(every) == 1 else counted(len(every), "task")
    some = f" ({len(shown)} of {len(found)} series)" if len(shown) < len(found) else ""
    main.set_title(f"Pass rate by level, {pack}, {scope}{some}")
    main.set(
        xlabel=caption(shown[0].dial), yticks=np.linspace(0, 1, 5), ylabel="Pass rate, with 95% interval"
    )
    legend = figure.legend(
        handles=handles,
        loc="outside lower left",
        title="◇ Level at which the pass rate falls to 50%, with 95% interval",
        alignment="left",
        fontsize=9,
    )
    for series, text in zip(shown, legend.texts, strict=True):
        belong_to(series.letters, text)


def _task_panels(found: Sequence[Series]) -> list[str]:
    tasks = sorted({task for series in found for task in series.tasks})
    return tasks if 1 < len(tasks) <= _MOST_TASKS else []


def _height(series: Series) -> float:
    """The area under the curve, by which the legend lists the curves as they lie, top first."""
    assert series.level_curve
    return float(series.level_curve.rates.sum())


def _legend_text(series: Series) -> str:
    assert series.level_curve
    level, interval = level_cells(series.level_curve)
    number = level if interval == level else f"{level} {interval}"
    return f"{caption(series.title, _LONGEST_NAME)}:  {number}"


def _draw_curve(axes: Axes, series: Series, look: Line2D, aside: float, *, detailed: bool) -> None:
    if not (curve := series.level_curve):
        return
    colour, tallies, places = look.get_color(), series.balanced.values(), curve.values + aside
    rates = [tally.passed / tally.scored for tally in tallies]
    earlier = set(axes.get_children())
    axes.plot(places, curve.rates, color=colour, linewidth=1.8 if detailed else 1.2)
    size = 5 if detailed else 3
    axes.plot(places, rates, linestyle="", marker=look.get_marker(), color=colour, markersize=size)
    if detailed:
        lows, highs = np.array([series.interval(tally) for tally in tallies]).T
        axes.vlines(places, lows, highs, color=colour, linewidth=0.9, alpha=0.55)
        if (level := curve.crossing().value) is not None:
            axes.plot(level + aside, HALF, "D", color=colour, markerfacecolor=PAPER, markersize=7, zorder=5)
    belong_to(series.letters, *set(axes.get_children()) - earlier)
