"""A report: the chosen sections of every leaderboard, ready for any format."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from contractbench.analysis.groups import STANDARD
from contractbench.analysis.leaderboard import Leaderboard, boards_of
from contractbench.analysis.loading import Results
from contractbench.analysis.sections import SECTIONS
from contractbench.analysis.sections.baselines import baselines
from contractbench.analysis.sections.failures import remedies
from contractbench.analysis.table import Chapter, Table
from contractbench.diagnosis.wording import counted
from contractbench.errors import unknown

_FEW_AGENTS = 3


def require_sections(asked: Sequence[str]) -> None:
    for name in asked:
        if name not in (*SECTIONS, "all"):
            raise unknown("section", name, [*SECTIONS, "all"])


def choose_sections(asked: Sequence[str], format: str, results: Results) -> list[str]:
    """The sections asked for, or else those that suit the format."""
    if asked and "all" not in asked:
        return list(dict.fromkeys(asked))
    if not asked and format in ("csv", "latex-fragment"):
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
    ranked_variant: str | None = None

    def __post_init__(self) -> None:
        variants = {STANDARD, *(group.variant_name for group in self.results.groups)}
        if self.ranked_variant is not None and self.ranked_variant not in variants:
            raise unknown("variant", self.ranked_variant, variants)

    @cached_property
    def boards(self) -> list[Leaderboard]:
        return boards_of(self.results.groups, self.ks, self.ranked_variant)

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
    def baselines(self) -> dict[str, Table]:
        """The authors' own figures, by the name that CSV gives their rows."""
        return baselines() if self.with_baselines else {}

    @property
    def warnings(self) -> list[str]:
        """What was left out, is missing or was played again. Every format includes these."""
        copies = self.results.copies
        return [
            *self.results.problems,
            *self.results.removed,
            *self.results.disputes,
            *([f"Left out {counted(copies, 'copied episode')}."] if copies else []),
        ]

    def chapters(self) -> list[Chapter]:
        chapters = [Chapter(board.title, [table for _, table in self.tables(board)]) for board in self.boards]
        chapters.append(Chapter("A different implementation", list(self.baselines.values())))
        if self.warnings:
            chapters.append(Chapter("Warnings" if self.results.removed else "Left out", [], self.warnings))
        return [chapter for chapter in chapters if chapter.tables or chapter.notes]
