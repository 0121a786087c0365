"""Whether the model typed each artifact itself, or piped it from one command to the next."""

from collections import Counter
from collections.abc import Iterator

from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.table import ABSENT, Table, percent

_NOTE = (
    "Episodes in which the artifact was typed (it passed through the model), piped (only commands or tools "
    "carried it), sent back in a way that no transcript shows, or never sent back. Share typed counts only "
    "the typed and the piped."
)


def carriage(board: Leaderboard) -> Iterator[Table]:
    header = ["Task", "Artifact", "Agent", "Typed", "Piped", "Unknown", "Not sent", "Share typed"]
    table = Table("Typed or piped", header, notes=[_NOTE])
    # The published runner keeps no log, so its episodes can't be classified.
    logged = [group for group in board.groups if group.setup.configuration]
    for task in board.tasks:
        tallies = {group: group.tally.tasks[task] for group in logged if task in group.tally.tasks}
        ways = {
            group: Counter(way for each in tally.outcomes for way in each.carriage.items())
            for group, tally in tallies.items()
        }
        artifacts: list[str | None] = [*sorted({name for counts in ways.values() for name, _ in counts})]
        for artifact in artifacts or [None]:
            for group, counts in ways.items():
                typed, piped, unknown = (counts[artifact or "", way] for way in ("typed", "piped", "unknown"))
                not_sent = tallies[group].scored - typed - piped - unknown
                row = {"typed": typed, "piped": piped, "unknown": unknown, "not_sent": not_sent}
                share = percent(typed / (typed + piped) if typed or piped else None)
                cells = [task, artifact or ABSENT, group.title, *map(str, row.values()), share]
                if not unknown:  # Programs that read the rows of earlier results find them as they were.
                    del row["unknown"]
                table.add(cells, {"group": group.name, "task": task, "artifact": artifact, **row})
    yield table
