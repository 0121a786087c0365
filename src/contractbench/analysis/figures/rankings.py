"""Pass rates by agent, overall and task by task."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from contractbench.analysis.figures.style import BLUE, INK, MUTED, PAPER, as_percent, canvas, caption
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.table import fraction, rate


def ranking(board: Leaderboard) -> Figure:
    figure, axes = canvas(board, "Pass rate", 4.2, 0.3 * len(board.groups) + 0.2)
    for row, group in enumerate(board.groups):
        tally, ranked = group.tally, group in board.ranked
        colour = BLUE if ranked else MUTED
        axes.plot(tally.interval, [row, row], "|-" if ranked else "|--", color=colour, linewidth=1.3)
        ends = sorted(set(tally.bounds))
        face = colour if ranked else PAPER
        axes.plot(
            ends, [row] * len(ends), "o-", color=colour, markerfacecolor=face, linewidth=3, clip_on=False
        )
        axes.text(1.04, row, rate(tally), va="center")
    axes.set_yticks(range(len(board.groups)), [caption(group.title) for group in board.groups])
    axes.set(xlim=(-0.02, 1.02), ylim=(len(board.groups) - 0.4, -0.6))
    unranked = "\nHollow: a variant, incomplete (†) or on fewer tasks; not ranked"
    axes.set_xlabel("With 95% intervals, clustered by task" + unranked * (board.ranked != board.groups))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    as_percent(axes.xaxis)
    return figure


def heat_map(board: Leaderboard) -> Figure:
    tallies = [[group.tally.tasks.get(task) for group in board.groups] for task in board.tasks]
    rates = np.array(
        [[each.bounds.low if each and each.scored else np.nan for each in row] for row in tallies]
    )
    widest = max(len(fraction(each)) for row in tallies for each in row)
    width = max(0.45, 0.075 * widest + 0.1) * len(board.groups)
    figure, axes = canvas(board, "Passes out of runs", width, 0.21 * len(board.tasks))
    # Shades of one hue keep their order in greyscale and under colour blindness.
    shades = colormaps["Blues"].with_extremes(bad=PAPER)
    axes.pcolormesh(rates, cmap=shades, vmin=-0.1, vmax=1.1, edgecolors=PAPER, linewidth=0.8)
    for (row, column), value in np.ndenumerate(rates):
        colour = "white" if value > 0.6 else INK
        text = fraction(tallies[row][column])
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", fontsize=7, color=colour)
    axes.set_yticks(np.arange(len(board.tasks)) + 0.5, [caption(task) for task in board.tasks], fontsize=8)
    names = [caption(group.title) for group in board.groups]
    axes.set_xticks(np.arange(len(names)) + 0.5, names, rotation=40, ha="right", rotation_mode="anchor")
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure
