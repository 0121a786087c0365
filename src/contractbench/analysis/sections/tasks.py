"""Results by task, and by kind of task."""

from collections.abc import Iterator
from operator import attrgetter

from contractbench.analysis.groups import Group
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.sections.summary import count_row
from contractbench.analysis.table import (
    ABSENT,
    Row,
    Strong,
    Table,
    decimal,
    fraction,
    interval_row,
    rate,
    span,
)
from contractbench.analysis.tally import Tally
from contractbench.diagnosis.labels import Axis, Tier

FACETS = ("tier", "family", "axis")
_NAMED_COLUMNS, _NAMED_WIDTH = 4, 90
_LISTED_RUNS = 10
_ORDER = {value: place for place, value in enumerate([*Tier, *Axis])}


def runs(board: Leaderboard) -> Iterator[Table]:
    header = ["Task", "Reward by run", "Passes", "95% interval", "Mean reward", "Main failure"]
    for group in board.groups:
        table = Table(f"Tasks: {group.title}", header)
        if len(board.tasks) == 1:
            table.notes.append(
                "This interval is about more runs of the task, and a leaderboard's about other tasks."
            )
        for task, tally in group.tally.tasks.items():
            interval, failure = tally.wilson, tally.main_failure
            scores = [fraction(tally), span(interval), decimal(tally.mean_reward)]
            row = _task_row(group, task) | interval_row("ci95", interval) | {"main_failure": failure}
            table.add([task, _rewards(tally), *scores, failure or ""], row, tally.main_cause)
        yield table


def _task_row(group: Group, task: str) -> dict[str, str | float | None]:
    return {"group": group.name, "task": task, **count_row(group.tally.tasks[task])}


def _rewards(tally: Tally) -> str:
    shown = [
        # A reward just short of 1 must not be rounded to a pass.
        "error" if each.reward is None else "1.00" if each.passed else f"{min(each.reward, 0.99):.2f}"
        for each in tally.outcomes[:_LISTED_RUNS]
    ]
    return " ".join(shown + ["…"] * (tally.episodes > _LISTED_RUNS))


def _best_at(board: Leaderboard, task: str) -> tuple[list[Group], int]:
    """The groups that did best at a task, and how many groups were compared."""
    scores = {
        group: (tally.pass_rate or 0, round(tally.mean_reward or 0, 9))
        for group in board.groups
        if group.variant == board.conditions and (tally := group.tally.tasks.get(task)) and not tally.errors
    }
    top = max(scores.values(), default=(0, 0))
    return [group for group, score in scores.items() if score == top != (0, 0)], len(scores)


def matrix(board: Leaderboard) -> Iterator[Table]:
    if len(board.groups) < 2:
        return
    width = sum(len(group.title) for group in board.groups)
    lettered = len(board.groups) > _NAMED_COLUMNS or width > _NAMED_WIDTH
    names = {group: board.letter(group) if lettered else group.title for group in board.groups}
    note = "Passes out of runs; ? marks errors. Best goes by pass rate, then mean reward, ignoring variants."
    table = Table("Agents by task", ["Task", *names.values(), "Best"], notes=[note])
    for task in board.tasks:
        best, compared = _best_at(board, task)
        tied = len(best) == compared > 1
        cells = [task]
        for group in board.groups:
            tally = group.tally.tasks.get(task)
            cells.append(Strong(fraction(tally)) if group in best and not tied else fraction(tally))
            if tally:
                table.data.append(_task_row(group, task) | {"best": group in best})
        table.add([*cells, "tie" if tied else ", ".join(names[group] for group in best) or ABSENT])
    if lettered:
        table.notes.append("; ".join(f"{letter}: {group.title}" for group, letter in names.items()))
    yield table


def slices(board: Leaderboard) -> Iterator[Table]:
    for facet in FACETS:
        parts = {group: group.tally.split(attrgetter(facet)) for group in board.groups}
        values = sorted({value for part in parts.values() for value in part}, key=_natural)
        cells = [[group.title, *(rate(part.get(value)) for value in values)] for group, part in parts.items()]
        data: list[Row] = [
            {"group": group.name, "by": facet, "value": value, **count_row(tally)}
            for group, part in parts.items()
            for value, tally in part.items()
        ]
        notes = ["By what each task is built to test, whatever went wrong in it."] if facet == "axis" else []
        if values:
            yield Table(f"Pass rate by {facet}", ["Agent", *values], cells, data, notes)


def _natural(value: str) -> tuple[int, str]:
    return _ORDER.get(value, len(_ORDER)), value


def flips(board: Leaderboard) -> Iterator[Table]:
    header = ["Agent", "Task", "Passes", "Reward by run", "Main failure"]
    table = Table("Tasks that flip between runs", header)
    for group in board.groups:
        for task, tally in group.tally.tasks.items():
            if 0 < tally.passed < tally.scored:
                cells = [group.title, task, fraction(tally), _rewards(tally), tally.main_failure or ""]
                row = _task_row(group, task) | {"main_failure": tally.main_failure}
                table.add(cells, row, tally.main_cause)
    yield table
