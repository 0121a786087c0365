"""An audit as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from contractbench.analysis.excerpt import Excerpt, Shown, in_hex
from contractbench.audit.output import summary
from contractbench.audit.output.masking import MaskedBreach
from contractbench.audit.report import AuditReport
from contractbench.version import __version__

_FIELDS = ("label", "cause", "blame", "explanation", "remedy", "place", "subject", "source", "tool")


def audit_data(report: AuditReport, findings: Sequence[MaskedBreach]) -> dict[str, Any]:
    files = [
        {name: getattr(file, name) for name in ("path", "format", "conversations", "calls", "uses")}
        | {"findings": len(file.breaches)}
        for file in summary.traces(report)
    ]
    return {
        "version": __version__,
        "summary": summary.conclusion(report),
        "findings": [_finding(each) for each in findings],
        "files": files,
        "unchecked": [{"reason": why, "files": paths} for why, paths in summary.unchecked(report).items()],
        "unreadable": [{"path": file.path, "problem": file.problem} for file in summary.unreadable(report)],
        "passed_over": report.passed_over,
    }


def _finding(found: MaskedBreach) -> dict[str, Any]:
    breach, excerpt = found.breach, found.excerpt
    return {
        "file": found.file,
        **{name: getattr(breach, name) for name in (*_FIELDS, "conversation", "times")},
        "lengths": excerpt and excerpt.lengths,
        "differences": list(_differences(excerpt)) if excerpt else [],
        "more_differences": excerpt.more if excerpt else 0,
        "value": found.value and {"text": found.value.text, "length": found.value.length},
        "expected": breach.expected,
        "received": breach.received,
    }


def _differences(excerpt: Excerpt) -> Iterator[dict[str, Any]]:
    stretches = excerpt.stretches
    for index in excerpt.edits:
        yield {
            "kind": stretches[index].tag,
            "offset": stretches[index].offset,
            "before": stretches[index - 1].expected.end if index else "",
            "expected": _side(stretches[index].expected),
            "received": _side(stretches[index].received),
            "after": stretches[index + 1].expected.head if index + 1 < len(stretches) else "",
        }


def _side(shown: Shown) -> dict[str, Any]:
    return {"text": shown.head, "hex": in_hex(shown.head), "length": shown.length}
