"""A probe's findings: a table of checks by direction, and then what is behind each cell."""

import json
from collections.abc import Iterator

from rich.text import Text

from contractbench.analysis.formats.aligned import markdown, terminal
from contractbench.analysis.table import ABSENT, Chapter, Strong, Table
from contractbench.cli.display.wording import WIDEST, wrapped
from contractbench.diagnosis.wording import counted, listed
from contractbench.probe.report import INTACT, CheckOutcome, Direction, ProbeReport, Verdict

_APIS = {"chat": "chat completions", "responses": "Responses", "messages": "Anthropic's Messages"}


def render(report: ProbeReport, format: str) -> str:
    if format == "json":
        return json.dumps(report.as_json(), indent=2) + "\n"
    if format == "table":
        return in_terminal(report, WIDEST).plain + "\n"
    findings = Table("Findings", ["Check", "What happened", "Remedy"])
    for title, outcome in _findings(report):
        findings.add([title, outcome.explanation, outcome.remedy or ""])
    tables = [_checks(report), *([findings] if findings.cells else [])]
    notes = [*_setting(report), *report.notes, *filter(None, [report.problem]), _conclusion(report)]
    return markdown([Chapter("Probe", tables, notes)])


def in_terminal(report: ProbeReport, width: int) -> Text:
    setting = [line for paragraph in _setting(report) for line in wrapped(paragraph, width)]
    text = terminal([Chapter("Probe", [_checks(report)], setting)])
    for title, outcome in _findings(report):
        text.append("\n\n" + "\n".join(wrapped(title, width)), "bold red" if outcome.damage else "bold")
        remedy = wrapped(f"Remedy: {outcome.remedy}", width, "  ") if outcome.remedy else []
        text.append("\n".join(["", *wrapped(outcome.explanation, width, "  "), *remedy]))
    for note in report.notes:
        text.append("\n\n" + "\n".join(wrapped(note, width)), "dim")
    return text.append("\n\n" + "\n".join(wrapped(_conclusion(report), width)), "bold")


def _setting(report: ProbeReport) -> list[str]:
    tool = f"the tool {report.tool}" if report.tool else "no usable tool"
    api = f"{_APIS[str(report.api)]}, {'streamed' if report.streamed else 'not streamed'}"
    if report.limits:
        limit = listed([f"{limit.size:,} {limit.unit}" for limit in report.limits])
    elif report.checks["long_output", Direction.TOOL_TO_MODEL] is INTACT:
        limit = f"none, up to {report.whole_up_to:,} characters"
    else:
        limit = "not measured"
    return [f"The agent uses {api}, and {tool}.", f"Output limit: {limit}."]


def _checks(report: ProbeReport) -> Table:
    table = Table("Checks", ["Check", *(_words(direction).capitalize() for direction in Direction)])
    for name in dict.fromkeys(name for name, _ in report.checks):
        table.add([name, *(_cell(report.checks.get((name, direction))) for direction in Direction)])
    return table


def _cell(outcome: CheckOutcome | None) -> str:
    if outcome is None:
        return ABSENT
    return Strong(outcome.verdict) if outcome.damage else _words(outcome.handling or outcome.verdict)


def _findings(report: ProbeReport) -> Iterator[tuple[str, CheckOutcome]]:
    """A title for each outcome that needs explaining, damage first. Checks that ended alike share one."""
    names: dict[tuple[Direction, CheckOutcome], list[str]] = {}
    for (name, direction), outcome in report.checks.items():
        if outcome is not INTACT:
            names.setdefault((direction, outcome), []).append(name)
    for (direction, outcome), checks in sorted(names.items(), key=lambda each: not each[0][1].damage):
        cause = f" ({outcome.cause})" if outcome.cause else ""
        yield f"{', '.join(checks)}; {_words(direction)}: {_cell(outcome)}{cause}", outcome


def _conclusion(report: ProbeReport) -> str:
    outcomes = report.checks.values()
    damaged = sum(outcome.damage for outcome in outcomes)
    unseen = sum(outcome.verdict in (Verdict.NOT_MEASURED, Verdict.REFUSED) for outcome in outcomes)
    measured = counted(len(outcomes) - unseen, "check")
    found = f"Damage in {damaged} of {measured}." if damaged else f"No damage in {measured}."
    return f"{found} Another {unseen} could not be measured." if unseen else found


def _words(name: str) -> str:
    return name.replace("_", " ")
