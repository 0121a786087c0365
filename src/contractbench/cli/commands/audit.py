"""`contractbench audit`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from contractbench.cli.console import complain, stderr, stdout
from contractbench.cli.constants import EXIT_FAILED, EXIT_USAGE
from contractbench.cli.output import choose_format, deliver, refuse_folder
from contractbench.errors import UsageError

Format = Literal["table", "json", "html", "junit"]
_SUFFIXES: dict[str, Format] = {
    "": "table",
    ".txt": "table",
    ".json": "json",
    ".html": "html",
    ".xml": "junit",
}


def audit(
    *paths: Path,
    format: Format | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    reveal: Annotated[bool, Parameter(show_default=False)] = False,
) -> int:
    """Find damaged values, late ones and early retries in an agent's traces, offline and with no model.

    It reads message lists (chat completions, Responses, Anthropic, pydantic-ai, LangChain), ATIF,
    OpenTelemetry spans in OTLP JSON, HAR, Inspect logs, the transcripts of Codex CLI and Claude Code, and
    ContractBench's own results.

    Exits with 1 if there is a finding, and else with 2 if a file can't be read or no trace is found.

    Parameters
    ----------
    paths
        Trace files, or folders to search at every depth.
    format
        By default a table, or what the suffix of --output suggests.
    output
        The file to write, in place of standard output.
    reveal
        Show long excerpts of the values, and in JSON the whole values. They may be live secrets.
    """
    from contractbench.analysis.table import printable
    from contractbench.audit.auditing import run_audit
    from contractbench.audit.output.summary import NO_TRACE, unreadable
    from contractbench.cli.display.audit import in_terminal, render

    if not paths:
        raise UsageError("Give the traces to read, as in: contractbench audit traces/")
    format = choose_format(format, output, _SUFFIXES)
    refuse_folder(output)
    _refuse_input(output, paths)

    with stderr.status("Reading the traces…"):
        report = run_audit(paths)
    if output:
        # Only now is it known which of a folder's files are traces.
        _refuse_input(output, (file.path for file in report.files))
        report.passed_over = [path for path in report.passed_over if not _is_same(path, output)]
    deliver(
        output,
        lambda: render(report, format, reveal),
        (lambda: in_terminal(report, stdout.width, reveal)) if format == "table" else None,
        # What was meant for a file may not be fit for a terminal or a CI log.
        rescue=lambda: render(report, "table", reveal=False),
    )
    sys.stdout.flush()
    problems = [f"{file.path}: {file.problem}" for file in unreadable(report)] if report.files else [NO_TRACE]
    for problem in problems:
        complain(printable(problem))
    return EXIT_FAILED if any(file.breaches for file in report.files) else EXIT_USAGE if problems else 0


def _refuse_input(output: Path | None, inputs: Iterable[Path | str]) -> None:
    if output and any(_is_same(path, output) for path in inputs):
        raise UsageError(f"{output} is one of the files to audit. Give --output another name.")


def _is_same(path: Path | str, output: Path) -> bool:
    try:
        return output.samefile(path)
    except OSError:
        return False
