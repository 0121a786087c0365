"""The sections of a report. One entry in `SECTIONS` puts a section in every format."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.sections import carriage, failures, feedback, summary, sweeps, tasks
from contractbench.analysis.table import Table


@dataclass(frozen=True, slots=True)
class Section:
    tables: Callable[[Leaderboard], Iterable[Table]]
    """Empty tables are dropped, so a section needn't check whether it applies."""
    long: bool = False
    """Whether a terminal report leaves it out by default when there are more than a few agents."""
    experimental: bool = False
    """Whether it holds no pass rate, and so may be shown for an experimental pack."""


SECTIONS = {
    "breaking_points": Section(sweeps.breaking_points),
    "contrasts": Section(sweeps.contrasts),
    "leaderboard": Section(summary.leaderboard),
    "metrics": Section(summary.metrics, experimental=True),
    "dials": Section(sweeps.dials),
    "feedback": Section(feedback.feedback),
    "reliability": Section(summary.reliability, experimental=True),
    "matrix": Section(tasks.matrix),
    "slices": Section(tasks.slices),
    "labels": Section(failures.labels),
    "causes": Section(failures.causes, long=True),
    "blame": Section(failures.blame, long=True),
    "flips": Section(tasks.flips, long=True),
    "tasks": Section(tasks.runs, long=True),
    "carriage": Section(carriage.carriage, long=True),
    "error_causes": Section(failures.errors, experimental=True),
}
