"""Whether being told the label of a failure helps a second attempt."""

from collections import defaultdict
from collections.abc import Iterator

from contractbench.analysis.groups import Group
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.pairs import PAIR_COLUMNS, Pairs
from contractbench.analysis.table import Table
from contractbench.contracts.seeds import retry_seed
from contractbench.diagnosis.wording import counted


def feedback(board: Leaderboard) -> Iterator[Table]:
    header = ["Agent", "Failed with", "Told nothing", "Told the label", "Gain", *PAIR_COLUMNS]
    notes = [
        "Each failed episode is retried twice on one new seed: once told nothing, once told its failure "
        f"label. Gains are in percentage points. {Pairs.NOTE}"
    ]
    table = Table("Retries with feedback", header, notes=notes)
    for first, control, told in _experiments(board):
        if not (pairs := Pairs.by_seed(control.tally, told.tally)):
            continue
        name = first.name if first else told.name
        for label, part in [(None, pairs), *_by_first_label(pairs, first)]:
            row = {"agent": name, "first_label": label, **part.row("control", "feedback")}
            table.add([name, label or "any label", *part.cells()], row)
        failed = len(first.tally.misses) if first else max(control.tally.episodes, told.tally.episodes)
        if (unpaired := failed - len(pairs)) > 0:
            table.notes.append(f"{name}: {counted(unpaired, 'failure')} with no scored pair, left out.")
    yield table


def _experiments(board: Leaderboard) -> Iterator[tuple[Group | None, Group, Group]]:
    """The groups of each experiment: first attempts (if stored), control retries and feedback retries."""
    families: dict[tuple[str, str | None, str], dict[str | None, Group]] = defaultdict(dict)
    for group in board.groups:
        if configuration := group.setup.configuration:
            key = configuration.model_copy(update={"retry": None}).key
            families[group.setup.agent, group.setup.submitter, key][configuration.retry] = group
    for arms in families.values():
        if "control" in arms and "feedback" in arms:
            yield arms.get(None), arms["control"], arms["feedback"]


def _by_first_label(pairs: Pairs, first: Group | None) -> list[tuple[str, Pairs]]:
    labels = {
        (retry_seed(each.run_seed), each.task, each.run): str(each.label)
        for each in (first.tally.misses if first else ())
        if each.run_seed is not None
    }
    parts = defaultdict(list)
    for control, told in pairs.pairs:
        if told.run_seed is not None and (label := labels.get((told.run_seed, told.task, told.run))):
            parts[label].append((control, told))
    return [
        (label, Pairs(parts[label])) for label in sorted(parts, key=lambda each: (-len(parts[each]), each))
    ]
