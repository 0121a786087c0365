"""The counts and rates of any set of episodes: a group, a task, a tier."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from contractbench.analysis.outcome import Outcome
from contractbench.analysis.stats import intervals
from contractbench.analysis.stats.intervals import Interval
from contractbench.diagnosis.labels import Cause


class Total(NamedTuple):
    """A sum over the episodes that report a figure; None if none does."""

    value: float | None
    complete: bool


class Tally:
    """Rates are over the scored episodes. `bounds` and the intervals allow for the errors."""

    def __init__(self, outcomes: Iterable[Outcome]) -> None:
        self.outcomes = tuple(outcomes)
        rewards = [each.reward for each in self.outcomes if each.reward is not None]
        self.episodes = len(self.outcomes)
        self.scored = len(rewards)
        self.errors = self.episodes - self.scored
        self.passed = rewards.count(1)
        self.strict = sum(each.strict for each in self.outcomes)
        self.failed = rewards.count(0)
        self.partial = self.scored - self.passed - self.failed
        self.pass_rate = self.passed / self.scored if rewards else None
        self.mean_reward = math.fsum(rewards) / self.scored if rewards else None

    @property
    def bounds(self) -> Interval:
        """The pass rate if every error were to fail, and if every one were to pass."""
        return self.bounds_of(self.passed)

    def bounds_of(self, passes: int) -> Interval:
        return Interval(passes / self.episodes, (passes + self.errors) / self.episodes)

    @property
    def strict_rate(self) -> float | None:
        return self.strict / self.scored if self.scored else None

    @cached_property
    def tasks(self) -> dict[str, "Tally"]:
        return self.split(lambda outcome: outcome.task)

    def split(self, key: Callable[[Outcome], str | None]) -> dict[str, "Tally"]:
        """A tally for each value of `key`, in order; episodes that have none are left out."""
        parts = defaultdict(list)
        for outcome in self.outcomes:
            if (value := key(outcome)) is not None:
                parts[value].append(outcome)
        return {value: Tally(parts[value]) for value in sorted(parts)}

    @cached_property
    def repeats(self) -> list[list[Outcome]]:
        """The plays of each instance that was played more than once."""
        plays = defaultdict(list)
        for outcome in self.outcomes:
            if outcome.seed is not None:
                plays[outcome.task, outcome.seed].append(outcome)
        return [each for each in plays.values() if len(each) > 1]

    @cached_property
    def one_play_each(self) -> list[Outcome]:
        """One play of each instance, drawn by lot. Repeats are not independent, and would inflate a test."""
        others = {id(each) for plays in self.repeats for each in sorted(plays, key=_lot)[1:]}
        return [each for each in self.outcomes if id(each) not in others]

    @cached_property
    def interval(self) -> Interval:
        """The 95% interval, clustered by task."""
        tasks = self.tasks.values()
        runs = [task.episodes for task in tasks]
        return Interval(
            intervals.clustered([task.passed for task in tasks], runs).low,
            intervals.clustered([task.passed + task.errors for task in tasks], runs).high,
        )

    @property
    def wilson(self) -> Interval:
        """The 95% interval for the runs of one task."""
        return Interval(
            intervals.wilson(self.passed, self.episodes).low,
            intervals.wilson(self.passed + self.errors, self.episodes).high,
        )

    @cached_property
    def depth(self) -> int:
        """The fewest scored runs that any task has, which is the largest k of pass^k."""
        return min(task.scored for task in self.tasks.values())

    def pass_hat(self, k: int) -> float | None:
        return intervals.pass_hat(*self._passes_and_runs, k)

    def pass_at(self, k: int) -> float | None:
        return intervals.pass_at(*self._passes_and_runs, k)

    @cached_property
    def _passes_and_runs(self) -> tuple[list[int], list[int]]:
        return [task.passed for task in self.tasks.values()], [task.scored for task in self.tasks.values()]

    @cached_property
    def misses(self) -> list[Outcome]:
        return [each for each in self.outcomes if each.missed]

    @cached_property
    def main_failure(self) -> str | None:
        """The most frequent label and cause among the episodes that didn't pass."""
        counts = Counter(each.failure for each in self.misses)
        return max(counts, key=counts.__getitem__, default=None)

    @cached_property
    def main_cause(self) -> Cause | None:
        """The cause that `main_failure` names."""
        return next((each.cause for each in self.misses if each.failure == self.main_failure), None)

    @cached_property
    def metrics(self) -> dict[str, list[float]]:
        """The values of each metric, from the episodes that report it."""
        values = defaultdict(list)
        for outcome in self.outcomes:
            for name, value in outcome.metrics.items():
                values[name].append(value)
        return dict(sorted(values.items()))

    @cached_property
    def input_tokens(self) -> Total:
        return _total([each.input_tokens for each in self.outcomes])

    @cached_property
    def output_tokens(self) -> Total:
        return _total([each.output_tokens for each in self.outcomes])

    @cached_property
    def cost(self) -> Total:
        return _total([each.cost for each in self.outcomes])


def _lot(outcome: Outcome) -> tuple[bool, bytes]:
    """An order that depends neither on the reward nor on the order of reading. Errors come last."""
    return outcome.reward is None, hashlib.sha256(repr(outcome.real_seconds).encode()).digest()


def _total(values: list[float | None]) -> Total:
    known = [value for value in values if value is not None]
    return Total(round(sum(known), 9) if known else None, len(known) == len(values))
