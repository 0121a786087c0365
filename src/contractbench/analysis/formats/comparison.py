"""One comparison, or several, as tables and as JSON."""

from collections.abc import Sequence
from typing import Any

from contractbench.analysis.comparison import Comparison, Conclusion, TaskChange
from contractbench.analysis.groups import Group
from contractbench.analysis.stats.intervals import Estimate
from contractbench.analysis.table import Chapter, Table, decimal, estimate_cells, fraction, p_value, rate
from contractbench.analysis.tally import Tally
from contractbench.diagnosis.wording import counted

_SIDE_COLUMNS = ("Side", "Agent", "Passes", "Pass rate", "Mean reward")


def comparison_chapters(comparisons: Sequence[Comparison]) -> list[Chapter]:
    return _two_agents(comparisons[0]) if len(comparisons) == 1 else _more_agents(comparisons)


def _two_agents(comparison: Comparison) -> list[Chapter]:
    pairs = comparison.pairs
    sides = [_side_cells(*side) for side in _sides(comparison)]
    pairing = f"{counted(len(pairs), 'pair')} of episodes on {counted(len(comparison.tasks), 'task')}."
    flipped = f" Only A passed in {comparison.worse}, and only B in {comparison.better}."
    differences = [
        ["These tasks (decides the verdict)", *estimate_cells(pairs.estimate)],
        ["Tasks like these (clustered by task)", *estimate_cells(pairs.estimate_by_task)],
    ]
    tables = [
        Table("Paired episodes", _SIDE_COLUMNS, sides, notes=[pairing + flipped, *comparison.caveats()]),
        Table("Pass rate, B minus A", ["On", "Points", "95% interval", "p"], differences),
        _changes("Regressed", "B now fails with", [task for task in comparison.tasks if task.gain < 0]),
        _changes("Improved", "A failed with", [task for task in comparison.tasks if task.gain > 0]),
    ]
    title = f"{comparison.b.name} (B) against {comparison.a.name} (A)"
    return [
        Chapter(title, [table for table in tables if table.cells]),
        Chapter("Verdict", [], [verdict(comparison)]),
    ]


def _more_agents(comparisons: Sequence[Comparison]) -> list[Chapter]:
    groups = _groups(comparisons)
    agents = [_side_cells(side, group, group.tally) for side, group in groups.items()]
    header = ["Sides", "Pairs", "Points", "95% interval", "p", "Corrected p", "Clustered p", "Verdict"]
    notes = [
        f"The corrected p allows for all {len(comparisons)} comparisons (Holm's method), and decides the "
        "verdict on these tasks. The clustered p is corrected too, and is about tasks like these. The "
        "intervals are not corrected.",
        "For the tasks in which two agents differ, compare those two alone.",
    ]
    differences = Table("Differences in pass rate", header, notes=notes)
    for each in comparisons:
        sides = " − ".join(reversed(each.names))
        figures = [*estimate_cells(each.pairs.estimate), *map(p_value, each.corrected or ())]
        differences.add([sides, str(len(each.pairs)), *figures, _short_verdict(each)])
        if caveats := list(each.caveats()):
            notes.append(f"{sides}: {' '.join(caveats)}")
    return [Chapter(f"{len(groups)} agents, in pairs", [Table("Agents", _SIDE_COLUMNS, agents), differences])]


def _groups(comparisons: Sequence[Comparison]) -> dict[str, Group]:
    return dict(side for comparison in comparisons for side in comparison.sides)


def _sides(comparison: Comparison) -> list[tuple[str, Group, Tally]]:
    return [(*side, paired) for side, paired in zip(comparison.sides, comparison.pairs.sides, strict=True)]


def _side_cells(side: str, group: Group, tally: Tally) -> list[str]:
    return [side, group.title, fraction(tally), rate(tally), decimal(tally.mean_reward)]


def _short_verdict(comparison: Comparison) -> str:
    a, b = comparison.names
    return {
        Conclusion.REGRESSED: f"{a} is better",
        Conclusion.IMPROVED: f"{b} is better",
        Conclusion.SAME: "no difference seen",
        Conclusion.UNCLEAR: "unclear",
    }[comparison.conclusion]


def _changes(title: str, failure: str, tasks: list[TaskChange]) -> Table:
    cells = [[task.task, fraction(task.a), fraction(task.b), task.failure or ""] for task in tasks]
    return Table(title, ["Task", "A", "B", failure], cells)


def verdict(comparison: Comparison) -> str:
    size = f"{abs(100 * comparison.pairs.estimate.difference):.1f} points"
    match comparison.conclusion:
        case Conclusion.REGRESSED:
            return f"B is worse than A on these tasks, by {size}."
        case Conclusion.IMPROVED:
            return f"B is better than A on these tasks, by {size}."
        case Conclusion.SAME:
            return "No difference seen: A and B passed the same episodes."
        case Conclusion.UNCLEAR if runs := comparison.runs_to_settle:
            advice = f"about {runs} runs a task (--k {runs}) would show it"
            return f"Unclear. If the true difference is {size}, {advice}."
        case Conclusion.UNCLEAR:
            return "Unclear. Gains and losses cancel out, so more runs would only narrow the interval."


def comparison_data(comparisons: Sequence[Comparison]) -> dict[str, Any]:
    if len(comparisons) == 1:
        return _pair_data(comparisons[0])
    return {
        "agents": [_side_data(side, group, group.tally) for side, group in _groups(comparisons).items()],
        "correction": "holm",
        "comparisons": [_pair_data(each) for each in comparisons],
    }


def _pair_data(comparison: Comparison) -> dict[str, Any]:
    a, b = (_side_data(*side) for side in _sides(comparison))
    on_these, by_task = comparison.corrected or (None, None)
    return {
        "a": a,
        "b": b,
        "verdict": comparison.conclusion,
        "pairs": len(comparison.pairs),
        "only_a_passed": comparison.worse,
        "only_b_passed": comparison.better,
        **_estimate_data(comparison.pairs.estimate, on_these),
        "clustered": _estimate_data(comparison.pairs.estimate_by_task, by_task),
        "runs_to_settle": comparison.runs_to_settle,
        "regressed": [_change_data(task) for task in comparison.tasks if task.gain < 0],
        "improved": [_change_data(task) for task in comparison.tasks if task.gain > 0],
        "notes": list(comparison.caveats()),
    }


def _side_data(side: str, group: Group, tally: Tally) -> dict[str, Any]:
    return {
        "side": side,
        "agent": group.setup.agent,
        "submitter": group.setup.submitter,
        "pack": group.setup.pack,
        "pack_version": group.setup.pack_version,
        "configuration_key": group.setup.key,
        "episodes": group.tally.episodes,
        "errors": group.tally.errors,
        "pass_rate": tally.pass_rate,
        "mean_reward": tally.mean_reward,
    }


def _estimate_data(estimate: Estimate, corrected: float | None) -> dict[str, Any]:
    data = {"difference": estimate.difference, "ci95": estimate.interval, "p_value": estimate.p_value}
    return data if corrected is None else data | {"corrected_p_value": corrected}


def _change_data(task: TaskChange) -> dict[str, Any]:
    passes = {"a_passed": task.a.passed, "b_passed": task.b.passed}
    return {"task": task.task, "pairs": task.a.scored, **passes, "failure": task.failure}
