"""How long an audit takes, beside parsing the same file."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.audit_accuracy.ordinary import Coding, Shopping, Work, transcript
from benchmarks.figure import Bench, Figure
from benchmarks.timing import interleaved, seconds
from contractbench.audit.auditing import run_audit

Plan = Callable[[Work], list[str]]

LOADS: dict[str, tuple[type[Work], Plan]] = {
    "coding": (Coding, lambda work: [*["reading"] * 12, *work.at_random(1)]),
    "API calls": (Shopping, lambda work: [*["listing"] * 4, *work.at_random(1)]),
}
# Short results, and a look-alike or a refusal in most calls.
WORST = Shopping, lambda _: ["browsing", "ordering", "signing_in", "downloading"]


def audit(bench: Bench) -> list[Figure]:
    """An audit of one conversation of 100 MB, against `json.loads` and against one of 10 MB."""
    size, figures = bench.size(100_000_000, 100_000), []
    for name, load in LOADS.items():
        whole, tenth = (write(*load, each, bench.scratch) for each in (size, size // 10))
        audited, parsed, shorter = interleaved(bench.size(3), _audit(whole), _parse(whole), _audit(tenth))
        figures += [
            Figure(f"audit: 100 MB of {name}, against parsing", "s", audited, parsed, at_most=10),
            Figure(f"audit: 100 MB of {name}, against 10 MB", "s", audited, shorter, at_most=13),
        ]
    worst = write(*WORST, size // 10, bench.scratch)
    audited, parsed = interleaved(bench.size(3), _audit(worst), _parse(worst))
    return [*figures, Figure("audit: 10 MB of look-alikes, against parsing", "s", audited, parsed)]


def _audit(file: Path) -> Callable[[], float]:
    return partial(seconds, run_audit, [file])


def _parse(file: Path) -> Callable[[], float]:
    return partial(seconds, lambda: json.loads(file.read_bytes()))


def write(kind: type[Work], plan: Plan, size: int, folder: Path) -> Path:
    work, parts, written = kind(0), [], 0
    while written < size:
        parts.append(json.dumps(transcript(work, plan(work)))[1:-1])
        written += len(parts[-1])
    (file := folder / f"{size}.json").write_text(f"[{', '.join(parts)}]")
    return file
