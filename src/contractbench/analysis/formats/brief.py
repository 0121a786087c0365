"""A report on one screen: each agent's rates, and one failure of each, explained."""

import textwrap
from collections.abc import Iterator

from rich.text import Text

from contractbench.analysis.formats.aligned import PROSE_WIDTH, terminal_table
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.report import Report
from contractbench.analysis.sections.summary import metrics, provisos
from contractbench.analysis.table import Table, printable, rate
from contractbench.diagnosis.remedies import REMEDIES
from contractbench.diagnosis.wording import counted

_EXAMPLES = 3
_LINES_OF_EXPLANATION = 2


def brief(report: Report) -> Text:
    text = Text()
    for board in report.boards:
        for table in metrics(board) if board.experimental else [_scores(board)]:
            text.append(terminal_table(table))
        for example in () if board.experimental else _examples(board):
            text.append(example)
    text.append("".join(f"{printable(warning)}\n" for warning in report.warnings), "yellow")
    text.rstrip()
    return text


def _scores(board: Leaderboard) -> Table:
    cells = [
        [group.title, rate(group.tally), rate(group.tally, strict=True), group.tally.main_failure or ""]
        for group in board.groups
    ]
    title = f"{board.title}: {counted(len(board.tasks), 'task')}"
    notes = [
        f"{group.name} has no rank: {'; '.join(why)}."
        for group in board.groups
        if (why := board.objections(group))
    ]
    return Table(
        title, ["Agent", "Pass rate", "Strict", "Main failure"], cells, notes=[*notes, *provisos(board)]
    )


def _examples(board: Leaderboard) -> Iterator[Text]:
    """For each of the agents that failed most, the shortest explanation of its main failure."""
    for group in [group for group in board.groups if group.tally.misses][-_EXAMPLES:]:
        typical = (each for each in group.tally.misses if each.failure == group.tally.main_failure)
        example = min(typical, key=lambda each: len(each.explanation))
        text = Text().append(printable(f"{group.name} on {example.task}") + "\n", "bold")
        text.append(_paragraph(example.explanation or example.failure, _LINES_OF_EXPLANATION))
        if example.cause:
            text.append(_paragraph(f"Remedy: {REMEDIES[example.cause]}"), "green")
        yield text


def _paragraph(sentences: str, most: int | None = None) -> str:
    lines = textwrap.wrap(
        printable(sentences), PROSE_WIDTH - 2, break_on_hyphens=False, max_lines=most, placeholder=" …"
    )
    return "".join(f"  {line}\n" for line in lines)
