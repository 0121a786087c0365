"""JUnit XML, in the form that Jenkins, GitLab and GitHub's actions read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from contractbench.analysis.table import printable


@dataclass(frozen=True, slots=True)
class Case:
    group: str
    name: str
    fault: Literal["failure", "error", "skipped"] | None = None
    kind: str = ""
    message: str = ""
    lines: Sequence[str] = ()
    """The details of the fault, or else what the case printed."""


def junit(name: str, cases: Sequence[Case], notes: Sequence[str] = ()) -> str:
    """One suite. Characters that XML forbids are spelt out."""
    faults = Counter(case.fault for case in cases)
    counts = {"tests": len(cases), "failures": faults["failure"], "errors": faults["error"]}
    attributes = {"name": printable(name)} | {key: str(count) for key, count in counts.items()}
    root = Element("testsuites", attributes)
    suite = SubElement(root, "testsuite", attributes, skipped=str(faults["skipped"]))
    seen: Counter[tuple[str, str]] = Counter()
    for case in cases:
        group, title = key = printable(case.group), printable(case.name)
        seen[key] += 1
        # CI systems merge the cases that have one name.
        title += f" #{seen[key]}" if seen[key] > 1 else ""
        element = SubElement(suite, "testcase", classname=group, name=title, time="0")
        if case.fault == "skipped":
            SubElement(element, "skipped", message=printable(case.message))
        if case.fault in ("failure", "error"):
            fault = SubElement(
                element, case.fault, type=printable(case.kind), message=printable(case.message)
            )
            fault.text = _text(case.lines)
        elif case.lines:
            SubElement(element, "system-out").text = _text(case.lines)
    if notes:
        SubElement(suite, "system-out").text = _text(notes)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _text(lines: Sequence[str]) -> str:
    return "\n".join(map(printable, lines))
