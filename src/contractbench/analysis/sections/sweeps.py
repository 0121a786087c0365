"""What a sweep shows: the pass rate at each value, breaking points, and paired differences."""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations

from contractbench.analysis.groups import INCOMPLETE
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.pairs import PAIR_COLUMNS, Pairs
from contractbench.analysis.sections.summary import score_row
from contractbench.analysis.series import LEVELS, Series, failures_by_kind, find_series
from contractbench.analysis.stats.fitting import Crossing, Curve, Position
from contractbench.analysis.stats.levels import LevelCurve
from contractbench.analysis.stats.thresholds import Floats
from contractbench.analysis.table import Row, Table, fraction, interval_row, rate, span
from contractbench.analysis.tally import Tally
from contractbench.episode.configuration import spell_dial

ALL_TASKS = "all tasks"


def dials(board: Leaderboard) -> Iterator[Table]:
    header = ["Agent", "Dial", "Value", "Tasks", "Passes", "Pass rate", "95% interval"]
    header += ["Validity", "Integrity", "Out of time", "Other"]
    note = "The last four columns count the episodes that didn't pass, by the axis of their label."
    table = Table("Pass rate by dial", header, notes=[note])
    found = find_series(board)
    for series in found:
        for value, tally in series.tallies.items():
            failures = failures_by_kind(tally)
            interval = series.interval(tally)
            scores = [str(len(tally.tasks)), fraction(tally), rate(tally), span(interval)]
            table.add(
                [series.title, series.dial, spell_dial(value), *scores, *map(str, failures.values())],
                {"agent": series.agent, "dial": series.dial, "value": value, "task_count": len(tally.tasks)}
                | score_row(tally)
                | interval_row("ci95", interval)
                | {f"failed_{kind}": number for kind, number in failures.items()},
            )
    if any(series.stretched for series in found):
        table.notes.append("For values longer than the default, lifetimes were extended to match.")
    if any(series.interval(tally) != tally.interval for series in found for tally in series.tallies.values()):
        table.notes.append(
            "The interval of a level, or of a single task, is for more runs of the same tasks. "
            "One that is clustered by task, as on a leaderboard, is for other tasks like them."
        )
    yield table


def breaking_points(board: Leaderboard) -> Iterator[Table]:
    found = list(_pooled_and_by_task(board))
    yield _half_levels(found)
    yield _fitted_points(found)


def _half_levels(found: Iterable[tuple[str | None, Series]]) -> Table:
    header = ["Agent", "Task", "Levels tried", "Passes", "50% level", "95% interval"]
    table = Table("Level at which the pass rate falls to 50%", header)
    for task, series in sorted(found, key=lambda pair: pair[0] is not None):
        if curve := series.level_curve:
            least, most = curve.values[[0, -1]].tolist()
            played = Tally(each for tally in series.balanced.values() for each in tally.outcomes)
            cells = [series.title, task or ALL_TASKS, f"{least:g} to {most:g}", fraction(played)]
            row = _crossing_row(series, task, curve.values, curve.crossing())
            table.add([*cells, *level_cells(curve)], row)
    if any(row["value"] is None or None in (row["lower"], row["upper"]) for row in table.data):
        table.notes.append("Nothing is extrapolated: below, above, < and > mean outside the levels tried.")
    if any(row["lower"] is row["upper"] is None and not row["excluded"] for row in table.data):
        table.notes.append("An interval that is open at both ends needs a larger --k, or more levels.")
    if any(row[1] == ALL_TASKS for row in table.cells):
        table.notes.append(
            "The row of all tasks pools their episodes, and skips levels at which any is missing."
        )
    table.notes += _incomplete(table.cells)
    return table


def level_cells(curve: LevelCurve) -> tuple[str, str]:
    """The 50% level and its interval, whose ends are rounded outwards."""
    crossing, (least, most) = curve.crossing(), curve.values[[0, -1]]
    below = crossing.position is Position.ALWAYS_BELOW
    outside = f"below {least:g}" if below else f"above {most:g}"
    if crossing.excluded:
        return outside, outside
    lower = f"<{least:g}" if crossing.lower is None else f"{math.floor(10 * crossing.lower) / 10:.1f}"
    upper = f">{most:g}" if crossing.upper is None else f"{math.ceil(10 * crossing.upper) / 10:.1f}"
    return outside if crossing.value is None else f"{crossing.value:.1f}", f"[{lower}, {upper}]"


def _fitted_points(found: Iterable[tuple[str | None, Series]]) -> Table:
    cells: list[list[str]] = []
    data: list[Row] = []
    for task, series in found:
        if curve := series.curve:
            crossings = [curve.crossing(level) for level in LEVELS]
            least, most = curve.values[[0, -1]].tolist()
            shown = [cell for crossing in crossings for cell in _crossing_cells(crossing, curve)]
            cells.append([series.title, series.dial, task or ALL_TASKS, f"{least:,g} to {most:,g}", *shown])
            data += [_crossing_row(series, task, curve.values, crossing) for crossing in crossings]
    header = ["Agent", "Dial", "Task", "Tried"]
    header += [name for level in LEVELS for name in (f"{level:.0%} point", "95% interval")]
    notes = [
        "Where the fitted pass rate is 50% and 90%. < and > mark an interval that goes past the range tried."
    ]
    if any(cell.endswith("?") for row in cells for cell in row[4:]):
        notes.append("? marks a curve that might still cross the level in the range tried; add runs to tell.")
    if any(row[2] == ALL_TASKS for row in cells):
        notes.append("The fit of all tasks is clustered by task, and skips values at which any is missing.")
    return Table("Breaking points", header, cells, data, notes + _incomplete(cells))


def _crossing_row(series: Series, task: str | None, tried: Floats, crossing: Crossing) -> Row:
    about = {"agent": series.agent, "dial": series.dial, "task": task}
    ends = {"tried_low": float(tried[0]), "tried_high": float(tried[-1])}
    found = {name: getattr(crossing, name) for name in Crossing.__slots__}
    return {**about, "complete": series.title == series.agent, **ends, **found}


def _crossing_cells(crossing: Crossing, curve: Curve) -> list[str]:
    if crossing.value is None:
        side = "above" if crossing.position is Position.ALWAYS_ABOVE else "below"
        return ["outside the range", f"stays {side}{'' if crossing.excluded else '?'}"]
    lower = f"<{curve.values[0]:,g}" if crossing.lower is None else three_digits(crossing.lower)
    upper = f">{curve.values[-1]:,g}" if crossing.upper is None else three_digits(crossing.upper)
    return [three_digits(crossing.value), f"[{lower}, {upper}]"]


def three_digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def contrasts(board: Leaderboard) -> Iterator[Table]:
    header = ["Agent", "Dial", "Task", "A", "B", "A passes", "B passes", "B − A", *PAIR_COLUMNS]
    table = Table("Paired differences", header)
    for task, series in _pooled_and_by_task(board):
        for a, b in () if series.numeric else combinations(series.tallies, 2):
            if pairs := Pairs.by_seed(series.tallies[a], series.tallies[b]):
                cells = [series.title, series.dial, task or ALL_TASKS, spell_dial(a), spell_dial(b)]
                about = {"agent": series.agent, "dial": series.dial, "task": task, "a": a, "b": b}
                table.add(cells + pairs.cells(), {**about, **pairs.row()})
    note = f"Episodes are paired by seed. Differences are in percentage points. {Pairs.NOTE}"
    table.notes += [note, *_incomplete(table.cells)]
    yield table


def _pooled_and_by_task(board: Leaderboard) -> Iterator[tuple[str | None, Series]]:
    for series in find_series(board):
        if len(series.tasks) > 1:
            yield None, series
        yield from ((task, series.on(task)) for task in series.tasks)


def _incomplete(cells: list[list[str]]) -> list[str]:
    note = f"{INCOMPLETE} Incomplete: episodes errored or are missing. Run the same command again."
    return [note] if any(row[0].endswith(INCOMPLETE) for row in cells) else []
