"""How each artifact got from where it was shown to where it was sent."""

from collections import Counter
from collections.abc import Iterator

from contractbench.analysis.groups import Board
from contractbench.analysis.table import Row, Table, percent

_NOTE = (
    "Episodes in which the artifact was typed (it passed through the model), piped (only commands carried "
    "it), or never sent back. The share leaves out the last."
)


def carriage(board: Board) -> Iterator[Table]:
    cells: list[list[str]] = []
    data: list[Row] = []
    for task in board.tasks:
        tallies = {group: group.tally.tasks[task] for group in board.groups if task in group.tally.tasks}
        ways = {
            group: Counter(way for each in tally.outcomes for way in each.carriage.items())
            for group, tally in tallies.items()
        }
        for artifact in sorted({artifact for counts in ways.values() for artifact, _ in counts}):
            for group, counts in ways.items():
                typed, piped = counts[artifact, "typed"], counts[artifact, "piped"]
                if typed or piped:
                    row = {"typed": typed, "piped": piped, "not_sent": tallies[group].scored - typed - piped}
                    share = percent(typed / (typed + piped))
                    cells.append([task, artifact, group.title, *map(str, row.values()), share])
                    data.append({"group": group.name, "task": task, "artifact": artifact, **row})
    header = ["Task", "Artifact", "Agent", "Typed", "Piped", "Not sent", "Share typed"]
    yield Table("Typed or piped", header, cells, data, [_NOTE])
