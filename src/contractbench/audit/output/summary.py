"""What an audit read, passed over and could not check, in the words that every format uses."""

import re
from collections import Counter
from collections.abc import Sequence

from contractbench.analysis.table import Table
from contractbench.audit.report import AuditedFile, AuditReport, Breach
from contractbench.diagnosis.labels import Cause
from contractbench.diagnosis.wording import clipped, counted, listed

_NAMED, _LONGEST_NAME = 3, 120
NO_TRACE = "No trace was found. `contractbench audit --help` lists the formats that can be read."


def traces(report: AuditReport) -> list[AuditedFile]:
    return [file for file in report.files if not file.problem]


def unreadable(report: AuditReport) -> list[AuditedFile]:
    return [file for file in report.files if file.problem]


def unchecked(report: AuditReport) -> dict[str, list[str]]:
    """Each sentence on what could not be checked, with its files, the most frequent first."""
    paths: dict[str, list[str]] = {}
    for file in report.files:
        for sentence in dict.fromkeys(file.unchecked):
            paths.setdefault(sentence, []).append(file.path)
    return dict(sorted(paths.items(), key=lambda each: -len(each[1])))


def unchecked_lines(report: AuditReport) -> list[str]:
    return [f"{sentence} ({_some(paths)})" for sentence, paths in unchecked(report).items()]


def circumstances(breach: Breach) -> str:
    tool = f" of {clipped(breach.tool, _LONGEST_NAME)}" if breach.tool else ""
    calls = f"In {breach.times:,} calls{tool}, from here on" if breach.times > 1 else f"In a call{tool}"
    name = clipped(breach.conversation, _LONGEST_NAME)
    conversation = f", in the conversation {name}" if name else ""
    if breach.source == breach.place or re.search(rf"{re.escape(breach.source)}(?!\w)", breach.explanation):
        return f"{calls}{conversation}."
    origin = "The wait was announced" if breach.cause is Cause.EARLY else "The value was shown"
    return f"{calls}{conversation}. {origin} at {breach.source}."


def what_was_read(files: Sequence[AuditedFile]) -> str:
    if not files:
        return "Read no trace."
    formats = Counter(file.format for file in files)
    kinds = ", ".join(f"{name}: {count:,}" for name, count in formats.most_common())
    amounts = [
        counted(sum(file.conversations for file in files), "conversation"),
        counted(sum(file.calls for file in files), "call"),
        f"{counted(sum(file.uses for file in files), 'use')} of a value",
    ]
    return f"Read {counted(len(files), 'file')} ({kinds}), with {listed(amounts)}."


def coverage(report: AuditReport) -> list[str]:
    lines = [what_was_read(traces(report))]
    if report.passed_over:
        lines.append(f"Passed over what is no trace ({_some(report.passed_over)}).")
    return lines


def tally(report: AuditReport) -> Table:
    table = Table("Findings by cause", ["Findings", "Label", "Cause", "Blame"])
    kinds = Counter((each.label, each.cause, each.blame) for file in report.files for each in file.breaches)
    for (label, cause, blame), count in kinds.most_common():
        table.add([f"{count:,}", label, cause, blame or ""])
    return table


def conclusion(report: AuditReport) -> str:
    """It says how much was looked at, so that no result seems cleaner than it is."""
    read, failed = traces(report), unreadable(report)
    if broken := [file for file in report.files if file.breaches]:
        findings = counted(sum(len(file.breaches) for file in broken), "finding")
        found = f"{findings} in {len(broken):,} of {counted(len(read), 'file')}."
    elif not read:
        found = "Nothing was checked."
    elif uses := sum(file.uses for file in read):
        found = f"No findings in {counted(uses, 'use')} of a value."
    else:
        found = "No findings, but no call used a value that had been shown, so no value was checked."
    partly = sum(bool(file.unchecked) for file in read)
    gaps = [f"{counted(partly, 'file')} could be checked only in part."] if partly else []
    gaps += [f"{counted(len(failed), 'file')} could not be read."] if failed else []
    return " ".join([found, *gaps])


def _some(paths: Sequence[str]) -> str:
    if len(paths) <= _NAMED:
        return ", ".join(paths)
    return f"{len(paths):,} files, such as {paths[0]}"
