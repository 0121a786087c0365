"""An audit's findings in each format. JUnit's failures hold the terminal's text."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.text import Text

from contractbench.analysis.formats.aligned import terminal_table
from contractbench.analysis.formats.junit import Case, junit
from contractbench.analysis.table import printable
from contractbench.audit.output import summary
from contractbench.audit.output.data import audit_data
from contractbench.audit.output.masking import MaskedBreach, mask
from contractbench.audit.report import AuditReport
from contractbench.cli.display.difference import alone, compared
from contractbench.cli.display.wording import WIDEST, one_line, title, wrapped
from contractbench.diagnosis.wording import counted, listed

_FINDINGS, _UNCHECKED = 20, 10
_INDENT = "    "


def render(report: AuditReport, format: str, reveal: bool) -> str:
    if format == "table":
        return in_terminal(report, WIDEST, reveal).plain + "\n"
    findings = mask(report, reveal=reveal)
    if format == "json":
        return json.dumps(audit_data(report, findings), indent=2) + "\n"
    if format == "junit":
        gaps = [f"Not checked: {line}" for line in summary.unchecked_lines(report)]
        notes = [*summary.coverage(report), *gaps, summary.conclusion(report)]
        return junit("contractbench audit", list(_cases(report, findings)), notes)
    from contractbench.audit.output.page import audit_html

    return audit_html(report, findings, reveal)


def in_terminal(report: AuditReport, width: int, reveal: bool) -> Text:
    width = min(width, WIDEST)
    findings = mask(report, reveal=reveal)
    chosen = _choose(findings)
    blocks = []
    for path, of_file in groupby(chosen, lambda found: found.file):
        blocks.append([Text(printable(path), "bold underline")])
        for found in of_file:
            lines = _details(found, width - len(_INDENT))
            heading = _paragraph(
                f"{found.breach.place}: {one_line(title(found.breach))}", width, "bold red", "  "
            )
            blocks.append([*heading, *(Text.assemble(_INDENT, line) for line in lines)])
    if len(chosen) < len(findings):
        rest = (
            f"Showed {len(chosen)} of {len(findings):,} findings. For all of them, add `--output audit.html`"
        )
        blocks += [[terminal_table(summary.tally(report))], _paragraph(f"{rest} or `--format json`.", width)]
    gaps = summary.unchecked_lines(report)
    if len(gaps) > _UNCHECKED:
        gaps[_UNCHECKED:] = [f"And {len(gaps) - _UNCHECKED:,} more, which the other formats list."]
    blocks += [
        _bulleted(
            "Could not be read",
            [f"{file.path}: {file.problem}" for file in summary.unreadable(report)],
            width,
        ),
        _bulleted("Not checked", gaps, width),
        [line for text in summary.coverage(report) for line in _paragraph(text, width)]
        + _paragraph(summary.conclusion(report), width, "bold"),
    ]
    for line in (line for block in blocks for line in block):
        line.rstrip()
    return Text("\n\n").join(Text("\n").join(block) for block in blocks if block)


def _choose(findings: Sequence[MaskedBreach]) -> list[MaskedBreach]:
    """The first of each cause, so that every remedy is given, and then the earliest."""
    firsts = {found.breach.cause: index for index, found in reversed(list(enumerate(findings)))}.values()
    indices = list(dict.fromkeys([*firsts, *range(min(len(findings), _FINDINGS))]))
    return [findings[index] for index in sorted(indices[: max(_FINDINGS, len(firsts))])]


def _details(found: MaskedBreach, width: int) -> Iterator[Text]:
    yield from _paragraph(found.breach.explanation, width)
    yield from _paragraph(summary.circumstances(found.breach), width, "dim")
    if excerpt := found.excerpt:
        offsets = [f"{excerpt.stretches[index].offset:,}" for index in excerpt.edits]
        where = f"offset{'s' * (len(offsets) > 1)} {listed(offsets + ['later'] * bool(excerpt.more))}"
        sizes = f"Expected {counted(excerpt.lengths[0], 'character')} and received {excerpt.lengths[1]:,}"
        yield from _paragraph(f"{sizes}, differing at {where}.", width, "dim")
        if any(each.expected.head or each.expected.tail or each.received.head for each in excerpt.stretches):
            yield from compared(excerpt, width)
        else:
            yield from _paragraph("No more of this value is shown without --reveal.", width, "dim")
    elif found.value:
        yield alone(found.value, width)
    remedy = _paragraph(f"Remedy: {found.breach.remedy}", width)
    remedy[0].stylize("bold green", 0, len("Remedy:"))
    yield from remedy


def _paragraph(text: str, width: int, style: str = "", indent: str = "") -> list[Text]:
    return [Text(line, style) for line in wrapped(text, width, indent)]


def _bulleted(heading: str, items: Sequence[str], width: int) -> list[Text]:
    lines = [
        Text(f"  {' ' if number else '-'} {line}")
        for item in items
        for number, line in enumerate(wrapped(item, width - len(_INDENT)))
    ]
    return [Text(heading, "bold yellow"), *lines] if lines else []


def _cases(report: AuditReport, findings: Sequence[MaskedBreach]) -> Iterator[Case]:
    for found in findings:
        breach, lines = found.breach, [line.plain.rstrip() for line in _details(found, WIDEST)]
        name = f"{breach.place}: {one_line(title(breach))}"
        yield Case(found.file, name, "failure", breach.label, breach.explanation, lines)
    for file in report.files:
        if file.problem:
            yield Case(file.path, "can be read", "error", "unreadable", file.problem, [file.problem])
        elif not file.breaches:
            lines = [summary.what_was_read([file]), *(f"Not checked: {each}" for each in file.unchecked)]
            yield Case(file.path, "has no findings", lines=lines)
    if not report.files:  # A suite with no cases would pass.
        yield Case("audit", "finds a trace", "error", "no trace", summary.NO_TRACE, [summary.NO_TRACE])
