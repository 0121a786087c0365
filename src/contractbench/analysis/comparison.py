"""Comparing groups episode by episode. A is the reference, and B is the candidate."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import combinations, groupby
from typing import NamedTuple

from contractbench.analysis.groups import Group
from contractbench.analysis.leaderboard import letter
from contractbench.analysis.pairs import Pairs
from contractbench.analysis.stats import intervals
from contractbench.analysis.tally import Tally
from contractbench.diagnosis.wording import counted
from contractbench.errors import UsageError, unknown


class Conclusion(StrEnum):
    REGRESSED = "regressed"
    IMPROVED = "improved"
    UNCLEAR = "unclear"
    SAME = "same"
    """In every pair, both episodes passed or neither did."""


@dataclass(frozen=True, slots=True)
class TaskChange:
    task: str
    a: Tally
    b: Tally
    failure: str | None
    """The main failure of the side that did worse, in the pairs where only it failed."""

    @property
    def gain(self) -> int:
        return self.b.passed - self.a.passed


class Corrected(NamedTuple):
    p_value: float
    clustered_p_value: float


def select_group(groups: Sequence[Group], source: str, agent: str | None, pack: str | None) -> Group:
    """The one group that `source` refers to. `agent` is a name, a model or a configuration key."""
    if pack is not None:
        names = [(each.setup.pack, f"{each.setup.pack}@{each.setup.pack_version}") for each in groups]
        if not (groups := [group for group, own in zip(groups, names, strict=True) if pack in own]):
            raise unknown(f"pack in {source}:", pack, {name for own in names for name in own})
    if agent is not None:
        named = [group for group in groups if agent == group.name]
        named = named or [group for group in groups if agent in _other_names(group)]
        if not named:
            raise unknown("folder, bundle or agent", agent, {group.name for group in groups})
        groups = [group for group in named if not group.variant] or named
    if not (rated := [group for group in groups if not group.experimental]):
        raise UsageError(f"{source} has no results with a pass rate to compare. See `contractbench report`.")
    if len(rated) > 1:
        listed = "".join(
            f"\n  {each.name!r} on {each.setup.pack} {each.setup.pack_version}" for each in rated
        )
        raise UsageError(
            f"{source} matches {len(rated)} sets of results, which cannot be pooled:{listed}\n"
            "Give the folder of one, or its name with --results-dir; --pack chooses a pack or PACK@VERSION."
        )
    return rated[0]


def _other_names(group: Group) -> tuple[str, ...]:
    agent = group.setup.agent
    return agent, agent.partition("/")[2], group.setup.key


class Comparison:
    """`names` are the letters that stand for the two groups."""

    def __init__(self, a: Group, b: Group, names: tuple[str, str] = ("A", "B")) -> None:
        self.a, self.b, self.names = a, b, names
        self.pairs = Pairs.by_task(a.tally, b.tally)
        if not self.pairs:
            raise UsageError(
                f"{a.name} and {b.name} have no scored task in common. Run both on the same tasks."
            )
        self.better, self.worse = self.pairs.flips
        self.corrected: Corrected | None = None
        """Set if this is one of several comparisons."""

    @property
    def p_value(self) -> float:
        """The one that decides the conclusion."""
        return self.corrected.p_value if self.corrected else self.pairs.estimate.p_value

    @cached_property
    def tasks(self) -> list[TaskChange]:
        changes = []
        for task, found in groupby(self.pairs.pairs, key=lambda pair: pair[0].task):
            a, b = (pairs := Pairs(list(found))).sides
            only_a_failed = Tally(x for x, y in pairs.pairs if y.passed)
            only_b_failed = Tally(y for x, y in pairs.pairs if x.passed)
            loser = only_b_failed if b.passed < a.passed else only_a_failed
            changes.append(TaskChange(task, a, b, loser.main_failure))
        return sorted(changes, key=lambda change: -abs(change.gain) / change.a.scored)

    @property
    def conclusion(self) -> Conclusion:
        if not self.better and not self.worse:
            return Conclusion.SAME
        if self.p_value >= intervals.SIGNIFICANT:
            return Conclusion.UNCLEAR
        return Conclusion.IMPROVED if self.better > self.worse else Conclusion.REGRESSED

    @property
    def runs_to_settle(self) -> int | None:
        """Roughly the `--k` that would settle a lone, unclear result, if the observed difference is real."""
        pairs = intervals.pairs_to_settle(self.better, self.worse, len(self.pairs))
        if self.conclusion is not Conclusion.UNCLEAR or pairs is None or self.corrected:
            return None
        return max(math.ceil(pairs / len(self.tasks)), len(self.pairs) // len(self.tasks) + 1)

    @property
    def sides(self) -> list[tuple[str, Group]]:
        return list(zip(self.names, (self.a, self.b), strict=True))

    def objections(self) -> Iterator[str]:
        """Why `--fail-on-regression` fails: B is worse, or episodes that could show it are missing."""
        a, b = self.names
        if self.conclusion is Conclusion.REGRESSED:
            yield f"{b} is worse than {a} ({'corrected ' if self.corrected else ''}p = {self.p_value:.2g})."
        for side, group in self.sides:
            if group.deleted or group.replayed:
                yield f"{side} is not as it was played ({', '.join(group.gaps)}); run it afresh."
            elif group.tally.errors:
                yield f"{side} has {counted(group.tally.errors, 'error')}; run it again to finish it."
            elif group.unplayed or (group.gaps and group is self.b):
                yield f"{side} is incomplete ({', '.join(group.gaps)}); run it again to finish it."
            if any(len({each.passed for each in plays}) > 1 for plays in group.tally.repeats):
                yield f"{side} pools runs that disagree on the same instances; give the folder of one."
        if missing := len(self.a.tally.tasks.keys() - self.b.tally.tasks.keys()):
            yield f"{b} lacks {counted(missing, 'task')} of {a}."

    def caveats(self) -> Iterator[str]:
        for side, group in self.sides:
            if group.replayed or group.unplayed:
                yield f"{side} is incomplete: {', '.join(group.gaps)}."
            if repeats := len(group.tally.repeats):
                yield f"{side} played {counted(repeats, 'instance')} more than once. One play of each counts."
            if left_out := len(group.tally.one_play_each) - len(self.pairs):
                errors = f", of which {group.tally.errors} errored" if group.tally.errors else ""
                yield f"Left out as unpaired or unscored: {counted(left_out, 'episode')} of {side}{errors}."
        if unmatched := sum(x.seed is None or x.seed != y.seed for x, y in self.pairs.pairs):
            yield f"Paired by task, as seeds differ or are unknown: {counted(unmatched, 'pair')}."
        (a, b), ours, theirs = self.names, self.a.setup.configuration, self.b.setup.configuration
        if ours and theirs:
            for name, (x, y) in sorted(ours.differences(theirs).items()):
                yield f"The configurations differ in {name}: {a} has {_shown(x)}, {b} has {_shown(y)}."
        elif ours or theirs:
            yield "One side comes from the published runner, a different implementation of the tasks."


def compare_all(groups: Sequence[Group]) -> list[Comparison]:
    """Every pair, in the order given. With more than one, their p-values are corrected."""
    if len(groups) > 2 and len(set(map(_plays, groups))) < len(groups):
        raise UsageError("The same results are given twice, which would weaken every test. Give each once.")
    comparisons = [
        Comparison(a, b, (letter(first), letter(second)))
        for (first, a), (second, b) in combinations(enumerate(groups), 2)
    ]
    if len(comparisons) > 1:
        on_these = intervals.holm([each.pairs.estimate.p_value for each in comparisons])
        by_task = intervals.holm([each.pairs.estimate_by_task.p_value for each in comparisons])
        for comparison, *p_values in zip(comparisons, on_these, by_task, strict=True):
            comparison.corrected = Corrected(*p_values)
    return comparisons


def _plays(group: Group) -> frozenset[object]:
    """The published runner stores no duration, so its episodes are known by their folders."""
    return frozenset(
        (each.task, each.seed, each.real_seconds or str(each.folder)) for each in group.tally.outcomes
    )


def _shown(value: object) -> object:
    return "the default" if value is None else value
