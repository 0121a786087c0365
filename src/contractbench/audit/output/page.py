"""An audit as a web page. Its script draws each finding as the report's page draws a violation."""

from collections.abc import Sequence
from typing import Any

from contractbench.analysis.html.damage import damage_view
from contractbench.analysis.html.document import render_page
from contractbench.audit.output import summary
from contractbench.audit.output.masking import MaskedBreach
from contractbench.audit.report import AuditReport


def audit_html(report: AuditReport, findings: Sequence[MaskedBreach], reveal: bool) -> str:
    index = {"findings": [_view(each) for each in findings]}
    return render_page(
        "audit.html", ["audit.js", "audit.css"], index, report=report, summary=summary, reveal=reveal
    )


def _view(found: MaskedBreach) -> dict[str, Any]:
    breach = found.breach
    return {name: getattr(breach, name) for name in ("label", "cause", "blame", "subject", "explanation")} | {
        "file": found.file,
        "place": breach.place,
        "circumstances": summary.circumstances(breach),
        "damage": found.excerpt and damage_view(found.excerpt),
        "value": found.value,
    }
