"""A report's figures as LaTeX macros, so that a paper's text needs no number typed by hand."""

import hashlib
import re
from collections.abc import Iterator
from operator import attrgetter
from statistics import fmean

from contractbench.analysis.formats.latex import escape
from contractbench.analysis.groups import INCOMPLETE, Group
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.report import Report
from contractbench.analysis.sections.tasks import FACETS
from contractbench.analysis.table import (
    ABSENT,
    amount,
    decimal,
    dollars,
    fraction,
    percent,
    printable,
    rate,
    span,
)

# An unknown name stops the compilation, where \csname alone would print nothing.
_DEFINITIONS = r"""% Input this in the preamble. Then \contractbench{AGENT}{FIGURE} gives a figure from below.
\providecommand{\contractbenchset}[3]{\expandafter\def\csname contractbench/\detokenize{#1/#2}\endcsname{#3}}
\providecommand{\contractbench}[2]{\ifcsname contractbench/\detokenize{#1/#2}\endcsname
  \csname contractbench/\detokenize{#1/#2}\expandafter\endcsname
  \else\PackageError{contractbench}{No figure \detokenize{#2} for \detokenize{#1}}{}\fi}"""
_UNSAFE = re.compile(r"[^A-Za-z0-9 ()/.,:=+@_-]|(?<= ) ")


def report_macros(report: Report) -> str:
    lines = [_DEFINITIONS, *(f"% {printable(warning)}" for warning in report.warnings)]
    for board in report.boards:
        prefix = f"{board.pack}@{board.pack_version}/" if len(report.boards) > 1 else ""
        for group in board.groups:
            lines.append("")
            for name, value in _figures(board, group):
                lines.append(
                    rf"\contractbenchset{{{_key(prefix + group.name)}}}{{{_key(name)}}}{{{escape(value)}}}"
                )
    return "\n".join(lines) + "\n"


def _key(name: str) -> str:
    """A name that TeX would not read back as it is gets a digest, so that it stays its own."""
    if not _UNSAFE.search(name):
        return name
    return f"{_UNSAFE.sub('-', name)}+{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


def _figures(board: Leaderboard, group: Group) -> Iterator[tuple[str, str]]:
    tally = group.tally
    yield from {
        "tasks": str(len(tally.tasks)),
        "episodes": str(tally.episodes),
        "errors": str(tally.errors),
        "tokens-in": amount(tally.input_tokens),
        "tokens-out": amount(tally.output_tokens),
        "cost": dollars(tally.cost),
    }.items()
    mark = INCOMPLETE if group.gaps else ""
    scores = _metrics(group) if board.experimental else _scores(board, group)
    yield from ((name, value + mark) for name, value in scores)


def _scores(board: Leaderboard, group: Group) -> Iterator[tuple[str, str]]:
    tally = group.tally
    yield from {
        "rank": str(board.rank(group) or ABSENT),
        "passed": str(tally.passed),
        "pass-rate": rate(tally),
        "interval": span(tally.interval),
        "strict-rate": rate(tally, strict=True),
        "mean-reward": decimal(tally.mean_reward),
    }.items()
    for k in board.ks:
        yield f"pass-hat-{k}", percent(tally.pass_hat(k))
        yield f"pass-at-{k}", percent(tally.pass_at(k))
    for facet in FACETS:
        yield from (
            (f"{facet}/{value}", rate(part)) for value, part in tally.split(attrgetter(facet)).items()
        )
    yield from ((f"task/{task}", fraction(part)) for task, part in tally.tasks.items())


def _metrics(group: Group) -> Iterator[tuple[str, str]]:
    for task, tally in group.tally.tasks.items():
        yield from ((f"{task}/{name}", decimal(fmean(values))) for name, values in tally.metrics.items())
