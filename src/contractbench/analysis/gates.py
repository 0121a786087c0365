"""What a report tells a CI system: who falls short of a rate, and each task as a test case."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from contractbench.analysis.formats.junit import Case, junit
from contractbench.analysis.groups import Group
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.outcome import Outcome
from contractbench.analysis.report import Report
from contractbench.analysis.table import percent
from contractbench.diagnosis.remedies import REMEDIES
from contractbench.diagnosis.wording import counted
from contractbench.errors import UsageError


@dataclass(frozen=True, slots=True)
class Gate:
    rate: float
    strict: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.rate <= 1:
            raise UsageError(f"{self.flag} goes from 0 to 1, so 0.8 means 80%; got {self.rate:g}.")

    @property
    def flag(self) -> str:
        return "--min-strict-rate" if self.strict else "--min-pass-rate"

    def shortfalls(self, report: Report) -> Iterator[str]:
        """A sentence for each group that isn't certain to reach the rate, and each run that lost episodes."""
        rated = (board for board in report.boards if not board.experimental)
        groups = [(board, group) for board in rated for group in board.groups if not group.retry]
        if not (groups or report.results.problems or report.results.removed):
            raise UsageError(f"{self.flag} needs results that have a pass rate, and there are none here.")
        for board, group in groups:
            if (assured := group.assured_rate(self.strict)) < self.rate:
                what = "the strict rate of " if self.strict else ""
                why = f" (incomplete: {', '.join(group.gaps)})" if group.gaps else ""
                below = f"{percent(assured)} is below {percent(self.rate)}"
                yield f"{group.name} on {board.title}: {what}{below}{why}."
        yield from (*report.results.removed, *report.results.disputes)


def report_junit(report: Report, strict: bool, shortfalls: Sequence[str]) -> str:
    """A case for each task of each group. Under a strict gate, a pass with a violation on the way fails."""
    cases = [
        case
        for board in report.boards
        for group in board.groups
        if not group.retry
        for case in _cases(board, group, strict)
    ]
    faults = (*report.results.problems, *report.results.removed, *report.results.disputes)
    if not (cases or faults):  # A suite with no cases would pass.
        faults = ("There are only second attempts here, which are not tests.",)
    cases += [Case("results", "are whole", "error", "incomplete", fault, [fault]) for fault in faults]
    return junit("contractbench report", cases, list(dict.fromkeys([*shortfalls, *report.warnings])))


def _cases(board: Leaderboard, group: Group, strict: bool) -> Iterator[Case]:
    suite, unplayed = f"{board.title}: {group.name}", Counter(group.unplayed_tasks)
    for task in sorted({*group.tally.tasks, *unplayed}):
        runs = tally.outcomes if (tally := group.tally.tasks.get(task)) else ()
        lines = [line for each in runs for line in _run_lines(each, rated=not board.experimental)]
        failed = [each for each in runs if each.missed or (strict and each.passed and not each.strict)]
        unscored = [each.explanation for each in runs if each.reward is None]
        unscored += ["It was planned, and is not stored."] * unplayed[task]
        planned = counted(len(runs) + unplayed[task], "run")
        if failed and not board.experimental:
            label, why = _fault(failed[0])
            how = "strict pass" if strict else "pass"
            yield Case(suite, task, "failure", label, f"No {how} in {len(failed)} of {planned}. {why}", lines)
        elif unscored:
            message = f"No score in {len(unscored)} of {planned}. {unscored[0]}"
            yield Case(suite, task, "error", "no score", message, lines or [message])
        elif board.experimental:
            yield Case(
                suite, task, "skipped", message="An experimental task has no pass or fail.", lines=lines
            )
        else:
            yield Case(suite, task, lines=lines)


def _fault(outcome: Outcome) -> tuple[str, str]:
    """The label and the explanation of an episode that is no strict pass."""
    if outcome.missed:
        return str(outcome.label), outcome.explanation or outcome.failure
    kinds = dict.fromkeys(f"{label} ({cause})" if cause else label for label, cause in outcome.violations)
    label = outcome.violations[0][0] if outcome.violations else str(outcome.label)
    return label, f"It passed after {counted(len(outcome.violations), 'violation')}: {', '.join(kinds)}."


def _run_lines(outcome: Outcome, rated: bool) -> Iterator[str]:
    run = f"Run {outcome.run}"
    if outcome.reward is None:
        yield f"{run}: error. {outcome.explanation}"
    elif not rated:
        yield f"{run}: {', '.join(f'{name} {value:g}' for name, value in outcome.metrics.items())}"
    elif outcome.strict:
        yield f"{run}: passed."
    else:
        verdict = "" if outcome.passed else f"{outcome.failure}, reward {outcome.reward:g}. "
        yield f"{run}: {verdict}{_fault(outcome)[1]}"
        if outcome.cause:
            yield f"  Remedy: {REMEDIES[outcome.cause]}"
        yield f"  contractbench show {shlex.quote(str(outcome.folder))}"
