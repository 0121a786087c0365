"""How each agent fails."""

from collections import Counter
from itertools import cycle

from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from contractbench.analysis.figures.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PAPER,
    SKY,
    VERMILION,
    as_percent,
    belong_to,
    canvas,
    caption,
)
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.outcome import LABEL_AXES
from contractbench.diagnosis.labels import Axis

_HATCHES = {
    Axis.VALIDITY: ["", "////", "\\\\\\\\", "----"],
    Axis.INTEGRITY: ["xxx", "..", "|||", "++", "oo"],
    None: ["**", "//", "\\\\"],
}
_COLOURS = {Axis.VALIDITY: [VERMILION, ORANGE], Axis.INTEGRITY: [BLUE, SKY], None: [GREY]}


def failure_profile(board: Leaderboard) -> Figure | None:
    groups = [group for group in board.groups if group.tally.misses]
    if not groups:
        return None
    counts = [Counter(str(each.label) for each in group.tally.misses) for group in groups]
    seen = {label for each in counts for label in each}
    figure, axes = canvas(board, "Failures by label", 4.4, 0.34 * len(groups) + 0.2)
    starts = [0.0] * len(groups)
    for axis, hatches in _HATCHES.items():
        # Styles are assigned over all labels, so that a label looks the same in every report.
        labels = [
            label for label in [*LABEL_AXES, *sorted(seen - {*LABEL_AXES})] if LABEL_AXES.get(label) is axis
        ]
        for label, colour, hatch in zip(labels, cycle(_COLOURS[axis]), cycle(hatches)):
            if label in seen:
                shares = [
                    each[label] / group.tally.scored for each, group in zip(counts, groups, strict=True)
                ]
                look = {"color": colour, "hatch": hatch, "edgecolor": PAPER, "linewidth": 0.6}
                bars = axes.barh(range(len(groups)), shares, 0.72, starts, label=caption(label), **look)  # type: ignore[arg-type]
                for group, bar in zip(groups, bars, strict=True):
                    belong_to([board.letter(group)], bar)
                starts = [start + share for start, share in zip(starts, shares, strict=True)]
    axes.set_yticks(range(len(groups)), [caption(group.title) for group in groups])
    for row, (group, end, name) in enumerate(zip(groups, starts, axes.get_yticklabels(), strict=True)):
        text = f"{len(group.tally.misses)}/{group.tally.scored}"
        count = axes.annotate(
            text, (end, row), (4, 0), textcoords="offset points", va="center", fontsize=8, color=INK
        )
        belong_to([board.letter(group)], name, count)
    axes.set(xlim=(0, max(starts) * 1.001), ylim=(len(groups) - 0.4, -0.6))
    axes.set_xlabel("Share of scored episodes. Warm: validity; blue: integrity")
    axes.tick_params(axis="y", length=0)
    as_percent(axes.xaxis)
    below = axes.transAxes + ScaledTranslation(0, -0.5, figure.dpi_scale_trans)
    axes.legend(loc="upper right", bbox_to_anchor=(1, 0), bbox_transform=below, ncols=3, handleheight=1.4)
    return figure
