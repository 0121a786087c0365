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
from contractbench.diagnosis.wording import clipped, counted

_EXAMPLES = 3
_LONGEST_EXPLANATION = 160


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
        remedy = f" Remedy: {REMEDIES[example.cause]}" if example.cause else ""
        explanation = printable(clipped(example.explanation or example.failure, _LONGEST_EXPLANATION))
        lines = textwrap.wrap(explanation + remedy, PROSE_WIDTH - 2, break_on_hyphens=False)
        body = Text("".join(f"  {line}\n" for line in lines))
        body.highlight_regex(r"(?s)Remedy:.*", "green")
        yield Text.assemble((printable(f"{group.name} on {example.task}") + "\n", "bold"), body)
