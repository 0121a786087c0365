"""A sweep that plays its levels from the lowest up, and stops for each agent once it has plainly failed."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from contractbench.runs.plan import Plan
from contractbench.runs.progress import PlanProgress
from contractbench.runs.scheduler import Progress, Schedule, Watcher, execute, survey

_CHANCE = Fraction(1, 100)
_FEWEST_LEVELS = 2
"""A curve needs two points."""


class Score(NamedTuple):
    """Of one task at one level."""

    passes: int
    runs: int


class FailureEvidence(NamedTuple):
    """The episodes of the last few levels, too few of which passed."""

    levels: int
    passes: int
    runs: int


def plain_failure(levels: Sequence[Sequence[Score]]) -> FailureEvidence | None:
    """Why to climb no further, given each task's score at each level so far, lowest first.

    Every task must be under 50% at the last level. And over the last level, or the last few, an agent with
    a pass rate of 50% must have at most a 1% chance of passing so few.
    """
    if len(levels) < _FEWEST_LEVELS or any(2 * task.passes >= task.runs for task in levels[-1]):
        return None
    passes = runs = 0
    for count, tasks in enumerate(reversed(levels), start=1):
        passes += sum(task.passes for task in tasks)
        runs += sum(task.runs for task in tasks)
        if sum(math.comb(runs, few) for few in range(passes + 1)) <= _CHANCE * 2**runs:
            return FailureEvidence(count, passes, runs)
    return None


@dataclass(frozen=True, slots=True)
class Halt:
    """Where one agent stopped climbing, under one setting of any other dials."""

    climber: str
    dial: str
    played: Sequence[PlanProgress]
    above: Sequence[PlanProgress]
    """The higher levels, as earlier commands left them."""
    evidence: FailureEvidence | None
    """None if the decision depends on episodes that errored."""


def climb(
    plans: Sequence[Plan], dial: str, schedule: Schedule, watch: Watcher | None = None
) -> tuple[Progress, list[Halt]]:
    """Play one level at a time, under one cap on cost. The progress leaves out the levels above a halt.

    A level that is not reached is never planned, so nothing counts it as missing.
    """
    tallies = survey(plans)
    levels = [level_of(plan, dial) for plan in plans]
    ladders = defaultdict(list)
    for place in sorted(range(len(plans)), key=levels.__getitem__):
        ladders[_climber(plans[place], dial)].append(place)

    progress, halts, skipped = Progress([]), [], set[int]()
    for level in sorted(set(levels)):
        now = [place for place, its in enumerate(levels) if its == level and place not in skipped]
        others = [tally for place, tally in enumerate(tallies) if place not in now]
        progress = execute([plans[place] for place in now], replace(schedule, other_plans=others), watch)
        for place, tally in zip(now, progress.tallies, strict=True):
            tallies[place] = tally
        if progress.stop:
            break
        for place in now:
            ladder = ladders[_climber(plans[place], dial)]
            height = ladder.index(place) + 1
            rungs = [tallies[each] for each in ladder]
            if halt := _halt(dial, rungs[:height], rungs[height:]):
                halts.append(halt)
                skipped.update(ladder[height:])
    kept = [tally for place, tally in enumerate(tallies) if place not in skipped]
    return replace(progress, tallies=kept), halts


def level_of(plan: Plan, dial: str) -> float:
    level: float = getattr(plan.spec(plan.tasks[0], 0).dials, dial)
    return level


def _climber(plan: Plan, dial: str) -> str:
    """The plan's title without its level, which is the same for all plans of one climb."""
    others = [setting for setting in plan.part.split(",") if not setting.startswith(f"{dial}=")]
    return replace(plan, part=",".join(others)).title


def _halt(dial: str, played: Sequence[PlanProgress], above: Sequence[PlanProgress]) -> Halt | None:
    """An agent climbs on, or stops for good, only if playing its errors again could not change that."""
    if not above or not plain_failure(_scores(played, errors_pass=False)):
        return None
    evidence = plain_failure(_scores(played, errors_pass=True))
    return Halt(_climber(played[0].plan, dial), dial, played, above, evidence)


def _scores(played: Sequence[PlanProgress], *, errors_pass: bool) -> list[list[Score]]:
    return [
        [Score(task.passed + errors_pass * task.errors, tally.plan.k) for task in tally.tasks.values()]
        for tally in played
    ]
