"""A report's unrounded data, as JSON and as CSV."""

import csv
import io
import json
from collections.abc import Iterable
from typing import Any

from contractbench.analysis.groups import Group
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.report import Report
from contractbench.analysis.sections.summary import group_row
from contractbench.analysis.table import Row, printable
from contractbench.diagnosis.remedies import REMEDIES

_LAST = (
    *("replayed", "surface", "submitter", "date", "run_seeds", "same_instances"),
    *("next", "ahead_of_next", "ahead_p_value", "printed_mean_reward", "remedy"),
)
"""The columns of CSV that release 1.0.0 lacks. They come last, so that its own keep their positions."""


def report_json(report: Report) -> str:
    document: dict[str, Any] = {"groups": []}
    remedies: dict[str, str] = {}
    for board in report.boards:
        groups = {group.name: _group(board, group) for group in board.groups}
        for section, table in report.tables(board):
            remedies |= {cause: REMEDIES[cause] for cause in table.causes.values()}
            for row in table.data if section != "leaderboard" else ():
                fields = _join_intervals(row)
                if "group" in fields:
                    groups[fields.pop("group")].setdefault(section, []).append(fields)
                else:
                    document.setdefault(section, []).append(_pack(board) | fields)
        for group in board.groups:
            fields = groups[group.name]
            for task in fields.get("tasks", ()):  # No flat row can hold a list.
                task["rewards"] = [each.reward for each in group.tally.tasks[task["task"]].outcomes]
            fields |= {
                name: [] for name in report.sections if name not in {"leaderboard", *fields, *document}
            }
        document["groups"] += groups.values()
    for name, table in report.baselines.items():
        document[name] = {"note": " ".join(table.notes), "rows": [_join_intervals(row) for row in table.data]}
    left_out = {name: getattr(report.results, name) for name in ("problems", "copies", "removed", "disputes")}
    return to_json(document | {"remedies": remedies} | left_out)


def _group(board: Leaderboard, group: Group) -> dict[str, Any]:
    configuration = group.setup.configuration
    stated = configuration.model_dump(mode="json") if configuration else None
    return _join_intervals(group_row(board, group)) | {"run_seeds": group.run_seeds, "configuration": stated}


def _join_intervals(row: Row) -> dict[str, Any]:
    """Join each `x_low` and `x_high` into `x: [low, high]`."""
    fields: dict[str, Any] = {}
    for name, value in row.items():
        if name.endswith("_low"):
            stem = name.removesuffix("_low")
            fields[stem] = None if value is None else [value, row[f"{stem}_high"]]
        elif not name.endswith("_high"):
            fields[name] = value
    return fields


def to_json(document: object) -> str:
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def report_csv(report: Report) -> str:
    """All sections as one table. The `section` column says which other columns a row fills."""
    rows: list[Row] = [
        {"section": section, **_pack(board), **row}
        | ({"remedy": REMEDIES[table.causes[at]]} if at in table.causes else {})
        for board in report.boards
        for section, table in report.tables(board)
        for at, row in enumerate(table.data)
    ]
    rows += [{"section": name, **row} for name, table in report.baselines.items() for row in table.data]
    rows += [{"section": "warnings", "warning": warning} for warning in report.warnings]
    return _to_csv(rows)


def _pack(board: Leaderboard) -> dict[str, Any]:
    return {"pack": board.pack, "pack_version": board.pack_version}


def _to_csv(rows: Iterable[Row]) -> str:
    escaped = [{name: _escape_formula(value) for name, value in row.items()} for row in rows]
    text = io.StringIO()
    columns = dict.fromkeys(name for row in escaped for name in row)
    in_order = [name for name in columns if name not in _LAST] + [name for name in _LAST if name in columns]
    writer = csv.DictWriter(text, in_order, lineterminator="\n")
    writer.writeheader()
    writer.writerows(escaped)
    return text.getvalue()


def _escape_formula(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
