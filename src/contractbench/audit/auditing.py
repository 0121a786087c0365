"""Read the files, and check each conversation."""

from collections.abc import Sequence
from pathlib import Path

from contractbench.audit.checks.walk import Walk
from contractbench.audit.conversation import TraceFile
from contractbench.audit.reading import read_traces
from contractbench.audit.report import AuditedFile, AuditReport


def run_audit(paths: Sequence[Path]) -> AuditReport:
    report = AuditReport()
    for trace in read_traces(paths):
        if trace.format or trace.problem:
            report.files.append(audit_trace(trace))
        else:
            report.passed_over.append(trace.path)
    return report


def audit_trace(trace: TraceFile) -> AuditedFile:
    audited = AuditedFile(trace.path, trace.format, len(trace.conversations), problem=trace.problem)
    unchecked = dict.fromkeys(trace.notes)
    for conversation in trace.conversations:
        walk = Walk(conversation)
        audited.breaches += walk.breaches()
        audited.calls += len(walk.calls)
        audited.uses += walk.uses
        unchecked |= dict.fromkeys(walk.unchecked())
    audited.unchecked = list(unchecked)
    return audited
