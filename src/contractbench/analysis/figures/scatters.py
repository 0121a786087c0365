"""One measure against another, a point for each agent."""

import math
import textwrap
from collections.abc import Container, Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from contractbench.analysis.figures.style import (
    BLUE,
    INK,
    MUTED,
    PAPER,
    RULE,
    as_percent,
    belong_to,
    canvas,
    caption,
)
from contractbench.analysis.groups import Group
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.series import failures_by_kind
from contractbench.diagnosis.labels import Axis

_CROWDED = 0.05
"""Points closer together than this fraction of the plot share one label."""
_LETTERS_WIDTH = 16
_READING = (
    "Shares of all scored episodes, by the one label of each failure. The key counts the failures. "
    "0% is no proof of skill: the tasks may not test that axis, or the agent may fail sooner."
)
_SQUARES = " A square has other failures too, which are on neither axis."
_READING_WIDTH = 62
"""In characters. Any wider, and a long key would run into it."""


def validity_against_integrity(board: Leaderboard) -> Figure | None:
    """The share of episodes that failed on each axis, by label: the sums of the failure profile's bars.

    The shares that didn't fail would read as skill, which an agent that does nothing would have in full.
    """
    points, counts, otherwise = {}, {}, set()
    for group in board.groups:
        if scored := group.tally.scored:
            kinds = failures_by_kind(group.tally)
            time, content = kinds[Axis.VALIDITY], kinds[Axis.INTEGRITY]
            neither = len(group.tally.misses) - time - content
            points[group] = time / scored, content / scored
            counts[group] = f"{time} validity, {content} integrity, {neither} other, of {scored}"
            if neither:
                otherwise.add(group)
    if not (most := max((share for point in points.values() for share in point), default=0)):
        return None
    figure, axes = canvas(board, "Validity against integrity", 3.1, 3.1)
    top = math.ceil(10 * most) / 10
    axes.plot([0, top], [0, top], ":", color=MUTED, linewidth=0.8)
    axes.set(xlim=(-0.05 * top, 1.05 * top), ylim=(-0.05 * top, 1.1 * top))
    axes.set(xlabel="Failed on validity (time)", ylabel="Failed on integrity (bytes)")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        as_percent(axis)
    _scatter(axes, board, points, counts, otherwise)
    reading = textwrap.fill(_READING + (_SQUARES if otherwise else ""), _READING_WIDTH)
    place = {"xycoords": "axes fraction", "textcoords": "offset points"}
    axes.annotate(reading, (0, 0), (-38, -40), va="top", fontsize=8, color=MUTED, **place)  # type: ignore[arg-type]
    return figure


def score_against_cost(board: Leaderboard) -> Figure | None:
    points = {
        group: (tally.cost.value / tally.episodes, tally.pass_rate)
        for group in board.groups
        if (tally := group.tally).cost.value and tally.cost.complete and tally.pass_rate is not None
    }
    if not points:
        return None
    figure, axes = canvas(board, "Pass rate against cost", 4.2, 3.3)
    for group, (cost, _) in points.items():
        line = axes.plot([cost, cost], group.tally.interval, "_-", color=MUTED, linewidth=0.8)
        belong_to([board.letter(group)], *line)
    costs = [cost for cost, _ in points.values()]
    axes.set(xscale="log", xlim=(min(costs) / 2, max(costs) * 2), ylim=(-0.05, 1.1))
    axes.set(xlabel="Cost of an episode (US dollars, log scale)", ylabel="Pass rate, with 95% interval")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if max(costs) < 100 * min(costs) else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda cost, _: f"${cost:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.grid(color=RULE)
    as_percent(axes.yaxis)
    _scatter(axes, board, points)
    return figure


def _scatter(
    axes: Axes,
    board: Leaderboard,
    points: Mapping[Group, tuple[float, float]],
    details: Mapping[Group, str] | None = None,
    squares: Container[Group] = (),
) -> None:
    """Mark each point with its group's letter, and list the letters beside the plot. Set the limits first."""
    to_share = (axes.transScale + axes.transLimits).transform
    clusters: dict[tuple[float, float], list[str]] = {}
    for group, point in points.items():
        colour, face = (BLUE, BLUE) if group in board.ranked else (MUTED, PAPER)
        mark = axes.plot(*point, "s" if group in squares else "o", color=colour, markerfacecolor=face)
        belong_to([board.letter(group)], *mark)
        near = (other for other in clusters if abs(to_share(other) - to_share(point)).max() < _CROWDED)
        clusters.setdefault(next(near, point), []).append(board.letter(group))
    for point, letters in clusters.items():
        leftward = to_share(point)[0] > 0.8
        offset, side = ((-4, 5), "right") if leftward else ((4, 5), "left")
        text = textwrap.fill(" ".join(letters), _LETTERS_WIDTH)
        label = axes.annotate(text, point, offset, textcoords="offset points", ha=side, fontweight="bold")
        belong_to(letters, label)
    for line, group in enumerate(points):
        y = -10 - (24 if details else 13) * line
        key = [(board.letter(group), 16, y, "bold", INK), (caption(group.title), 30, y, "normal", INK)]
        key += [(details[group], 30, y - 10, "normal", MUTED)] if details else []
        for text, *offsets, weight, colour in key:
            place = {"xycoords": "axes fraction", "textcoords": "offset points"}
            entry = axes.annotate(text, (1, 1), offsets, fontsize=8, fontweight=weight, color=colour, **place)  # type: ignore[arg-type]
            belong_to([board.letter(group)], entry)
