"""Read the files, and check each conversation."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from contractbench.audit.checks.walk import Walk
from contractbench.audit.conversation import TraceFile
from contractbench.audit.reading import read_traces
from contractbench.audit.report import AuditedFile, AuditReport


def run_audit(paths: Sequence[Path]) -> AuditReport:
    report = AuditReport()
    with _no_garbage_collection():
        for trace in read_traces(paths):
            if trace.format or trace.problem:
                report.files.append(_audited(trace))
            else:
                report.passed_over.append(trace.path)
    return report


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """A trace is millions of objects with no cycles, and searching them takes a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _audited(trace: TraceFile) -> AuditedFile:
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
