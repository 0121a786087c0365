"""What went wrong, counted by episode and by request."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeVar

from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.outcome import LABEL_AXES
from contractbench.analysis.table import ABSENT, Row, Table, percent
from contractbench.diagnosis.labels import Blame
from contractbench.diagnosis.remedies import REMEDIES
from contractbench.diagnosis.wording import clipped

_Key = TypeVar("_Key")
_COUNTS = ("Episodes", "Share", "Requests", "Share")
_NOTE = (
    "Episodes: those that didn't pass, by the label that decided the outcome. "
    "Requests: every violation, including those that the agent recovered from."
)
_UNKNOWN = (
    "unknown: the agent's model, its tools or its framework. An outside agent's model is named only on a "
    "transcript that shows its mistake."
)


def labels(board: Leaderboard) -> Iterator[Table]:
    table = Table("Failure labels", ["Agent", "Label", "Axis", *_COUNTS], notes=[_NOTE])
    for group in board.groups:
        episodes = Counter(str(each.label) for each in group.tally.misses)
        requests = Counter(label for each in group.tally.outcomes for label, _ in each.violations)
        for label, shown, counts in _distribution(episodes, requests):
            axis = LABEL_AXES.get(label)
            row = {"group": group.name, "label": label, "axis": axis, **counts}
            table.add([group.title, label, axis or ABSENT, *shown], row)
    yield table


def causes(board: Leaderboard) -> Iterator[Table]:
    table = Table("Failure causes", ["Agent", "Label", "Cause", *_COUNTS])
    for group in board.groups:
        episodes = Counter((str(each.label), each.cause) for each in group.tally.misses)
        requests = Counter(violation for each in group.tally.outcomes for violation in each.violations)
        for (label, cause), shown, counts in _distribution(episodes, requests):
            if cause:
                row = {"group": group.name, "label": label, "cause": cause, **counts}
                table.add([group.title, label, cause, *shown], row, cause)
    yield table


def remedies(tables: Iterable[Table]) -> Table:
    """What to do about each cause that these tables name, in order. JSON and CSV have it from `causes`."""
    table = Table("Remedies", ["Cause", "Remedy"], prose=True)
    for cause in dict.fromkeys(cause for each in tables for cause in each.causes.values()):
        table.add([cause, REMEDIES[cause]])
    return table


def blame(board: Leaderboard) -> Iterator[Table]:
    table = Table("Who damaged the values", ["Agent", "Blame", *_COUNTS])
    for group in board.groups:
        episodes = Counter(each.blame for each in group.tally.misses if each.blame)
        requests = Counter(party for each in group.tally.outcomes for party in each.blames)
        for party, shown, counts in _distribution(episodes, requests):
            table.add([group.title, party, *shown], {"group": group.name, "blame": party, **counts})
            if party == Blame.UNKNOWN and _UNKNOWN not in table.notes:
                table.notes.append(_UNKNOWN)
    yield table


def _distribution(episodes: Counter[_Key], requests: Counter[_Key]) -> Iterator[tuple[_Key, list[str], Row]]:
    """Each key, most frequent first, with its counts as cells and as data."""
    for key in sorted({*episodes, *requests}, key=lambda key: (-episodes[key], -requests[key], str(key))):
        shown = []
        for counts in (episodes, requests):
            shown += [str(counts[key]), percent(counts[key] / counts.total() if counts else None)]
        yield key, shown, {"episodes": episodes[key], "requests": requests[key]}


def errors(board: Leaderboard) -> Iterator[Table]:
    table = Table("Errors", ["Agent", "Episodes", "Cause"])
    for group in board.groups:
        counts = Counter(each.explanation for each in group.tally.outcomes if each.reward is None)
        for error, n in counts.items():
            short = clipped(error, 100)
            table.add([group.name, str(n), short], {"group": group.name, "error": error, "episodes": n})
    yield table
