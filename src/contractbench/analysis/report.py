"""A report: the chosen sections of every leaderboard, ready for any format."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from contractbench.analysis.groups import Leaderboard, boards_of
from contractbench.analysis.loading import Results
from contractbench.analysis.sections import SECTIONS
from contractbench.analysis.sections.failures import remedies
from contractbench.analysis.sections.summary import baselines
from contractbench.analysis.table import Chapter, Table, percent
from contractbench.diagnosis.wording import counted
from contractbench.errors import UsageError, unknown

_FEW_AGENTS = 3


def choose_sections(asked: Sequence[str], format: str, results: Results) -> list[str]:
    """The sections asked for, or else those that suit the format."""
    for name in asked:
        if name not in (*SECTIONS, "all"):
            raise unknown("section", name, [*SECTIONS, "all"])
    if asked and "all" not in asked:
        return list(dict.fromkeys(asked))
    if not asked and format == "csv":
        return ["leaderboard", "metrics"]
    agents = {group.name for group in results.groups}
    brief = not asked and format == "table" and len(agents) > _FEW_AGENTS
    return [name for name, section in SECTIONS.items() if not (brief and section.long)]


@dataclass(frozen=True)
class Report:
    results: Results
    sections: Sequence[str] = tuple(SECTIONS)
    ks: Sequence[int] = ()
    with_baselines: bool = False

    @cached_property
    def boards(self) -> list[Leaderboard]:
        return boards_of(self.results.groups, self.ks)

    def tables(self, board: Leaderboard) -> list[tuple[str, Table]]:
        """Each table of a leaderboard with its section's name, and last the remedies for their causes."""
        names = [name for name in self.sections if SECTIONS[name].experimental or not board.experimental]
        tables = [(name, table) for name in names for table in SECTIONS[name].tables(board)]
        tables.append(("remedies", remedies(table for _, table in tables)))
        return [(name, table) for name, table in tables if table.cells]

    @property
    def omitted(self) -> list[str]:
        return [name for name in SECTIONS if name not in self.sections]

    @property
    def baselines(self) -> Table | None:
        return baselines() if self.with_baselines else None

    @property
    def warnings(self) -> list[str]:
        """What was left out, is missing or was played again. Every format includes these."""
        copies = self.results.copies
        return [
            *self.results.problems,
            *self.results.removed,
            *([f"Left out {counted(copies, 'copied episode')}."] if copies else []),
        ]

    def chapters(self) -> list[Chapter]:
        chapters = [Chapter(board.title, [table for _, table in self.tables(board)]) for board in self.boards]
        if table := self.baselines:
            chapters.append(Chapter("A different implementation", [table]))
        if self.warnings:
            chapters.append(Chapter("Warnings" if self.results.removed else "Left out", [], self.warnings))
        return [chapter for chapter in chapters if chapter.tables or chapter.notes]

    def shortfalls(self, min_pass_rate: float) -> list[str]:
        """A sentence for each group that isn't certain to reach the rate, and each run that lost episodes."""
        groups = [(board, group) for board in self.boards if not board.experimental for group in board.groups]
        if not (groups or self.results.problems or self.results.removed):
            raise UsageError("--min-pass-rate needs results that have a pass rate, and there are none here.")
        return [
            f"{group.name} on {board.title}: {percent(group.assured_rate)} is below {percent(min_pass_rate)}"
            + (f" (incomplete: {', '.join(group.gaps)})." if group.gaps else ".")
            for board, group in groups
            if group.assured_rate < min_pass_rate and not group.retry
        ] + list(self.results.removed)
