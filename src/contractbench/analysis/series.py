"""Sweeps, found in stored results: groups of one agent whose configurations differ in one dial alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from contractbench.analysis.groups import INCOMPLETE, Group, departures
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.outcome import LABEL_AXES, Outcome
from contractbench.analysis.stats.fitting import Curve, Trial
from contractbench.analysis.stats.intervals import Interval
from contractbench.analysis.stats.levels import LevelCurve
from contractbench.analysis.tally import Tally
from contractbench.episode.configuration import Configuration, DialValue, spell_dial
from contractbench.episode.result import StopReason

LEVELS = (0.5, 0.9)
FAILURE_KINDS = ("validity", "integrity", "out_of_time", "other")


@dataclass(frozen=True)
class Series:
    """One agent's episodes at each value of one dial."""

    agent: str
    """The agent's name, with the settings that distinguish this series from its others."""
    dial: str
    tallies: Mapping[DialValue, Tally]
    """In rising order of value, but `on` before `off`."""
    stretched: bool
    cut_short: bool
    """Whether the run at some value still has unplayed episodes."""
    letters: tuple[str, ...]
    """Of the groups that it is drawn from, in their leaderboard."""

    @property
    def numeric(self) -> bool:
        return not any(isinstance(value, bool | str) for value in self.tallies)

    @cached_property
    def of_levels(self) -> bool:
        """Whether the dial is its pack's level, on which the work already grows by a factor at each step."""
        outcomes = (each for tally in self.tallies.values() for each in tally.outcomes)
        return self.numeric and any(each.level_dial == self.dial for each in outcomes)

    @cached_property
    def tasks(self) -> list[str]:
        return sorted({task for tally in self.tallies.values() for task in tally.tasks})

    @property
    def title(self) -> str:
        """The agent, marked if episodes errored or are unplayed, or a task's runs differ between values."""
        tallies = self.tallies.values()
        runs = {(name, task.episodes) for tally in tallies for name, task in tally.tasks.items()}
        even = len(runs) == len(self.tasks)
        if self.of_levels:  # With more runs, a climb may stop at a lower level than it did before.
            even = all(len({task.episodes for task in tally.tasks.values()}) == 1 for tally in tallies)
        whole = even and not any(tally.errors for tally in tallies)
        return self.agent if whole and not self.cut_short else f"{self.agent} {INCOMPLETE}"

    def interval(self, tally: Tally) -> Interval:
        """Of the pass rate at one value. That of a level is about these tasks, and not tasks like them."""
        return tally.wilson if self.of_levels or len(tally.tasks) == 1 else tally.interval

    def on(self, task: str) -> "Series":
        tallies = {value: tally.tasks[task] for value, tally in self.tallies.items() if task in tally.tasks}
        return replace(self, tallies=tallies)

    @cached_property
    def balanced(self) -> Mapping[DialValue, Tally]:
        """The values at which every task has a score. A missing task would look like a dial's effect."""
        return {
            value: tally
            for value, tally in self.tallies.items()
            if len(tally.tasks) == len(self.tasks) and tally.depth
        }

    @cached_property
    def curve(self) -> Curve | None:
        """The fit, clustered by task. With one task it is clustered by seed, as the values share seeds."""
        if not self.numeric or self.of_levels or len(self.balanced) < 2:
            return None
        return Curve(
            Trial(float(value), each.passed, each.task if len(self.tasks) > 1 else each.seed)
            for value, tally in self.balanced.items()
            for each in tally.outcomes
            if each.reward is not None
        )

    @cached_property
    def level_curve(self) -> LevelCurve | None:
        """What a series of levels has in place of `curve`."""
        if not self.of_levels or len(self.balanced) < 2:
            return None
        tallies = self.balanced.values()
        levels = [float(value) for value in self.balanced]
        return LevelCurve(levels, [each.passed for each in tallies], [each.scored for each in tallies])


def failures_by_kind(tally: Tally) -> dict[str, int]:
    """The episodes that didn't pass, by the axis of their label."""
    counts = dict.fromkeys(FAILURE_KINDS, 0)
    for each in tally.misses:
        unlabelled = "out_of_time" if each.stop_reason == StopReason.TIMEOUT else "other"
        counts[LABEL_AXES.get(str(each.label)) or unlabelled] += 1
    return counts


def find_series(board: Leaderboard) -> list[Series]:
    first_attempts = [
        (group, group.setup.configuration)
        for group in board.groups
        if group.setup.configuration and not group.retry
    ]
    dials = sorted({dial for _, configuration in first_attempts for dial in configuration.dials})
    return [series for dial in dials for series in _series_of(dial, first_attempts, board)]


def with_sweep_interval(board: Leaderboard) -> list[Group]:
    """The groups that are one value of a sweep, which gives their episodes an interval of another kind.

    Ranked groups are compared by their intervals, so these include either all of them or none.
    """
    points = {
        frozenset(map(id, tally.outcomes))
        for series in find_series(board)
        for tally in series.tallies.values()
        if series.interval(tally) != tally.interval
    }
    swept = [group for group in board.groups if frozenset(map(id, group.tally.outcomes)) in points]
    if all(group in swept for group in board.ranked):
        return swept
    return [group for group in swept if group not in board.ranked]


def _series_of(
    dial: str, groups: Sequence[tuple[Group, Configuration]], board: Leaderboard
) -> Iterator[Series]:
    members, held = defaultdict(list), {}
    for group, configuration in groups:
        others = {name: value for name, value in configuration.dials.items() if name != dial}
        rest = configuration.model_copy(update={"dials": others})
        held[rest.key] = rest
        members[group.setup.agent, group.setup.submitter, rest.key].append(group)
    found = {family: tallies for family in members if len(tallies := _by_value(dial, members[family])) > 1}
    named = []
    for family, tallies in found.items():
        agent, submitter, key = family
        siblings = [held[other] for *who, other in found if who == [agent, submitter]]
        marks = _distinguishing_settings(held[key], siblings, tallies)
        if submitter and any(name == agent and by != submitter for name, by, _ in found):
            marks = [*marks, f"by {submitter}"]
        name = f"{agent} ({', '.join(marks)})" if marks else agent
        cut_short = any(group.unplayed for group in members[family])
        letters = tuple(board.letter(group) for group in members[family])
        named.append(Series(name, dial, tallies, held[key].stretch, cut_short, letters))
    yield from sorted(named, key=lambda series: (len(series.agent), series.agent))


def _by_value(dial: str, groups: Sequence[Group]) -> dict[DialValue, Tally]:
    """The episodes of the tasks that were played at more than one value."""
    # A task whose default is a swept value can be stored under two configurations. Count it once.
    episodes: dict[str, dict[tuple[DialValue, int | None], Outcome]] = defaultdict(dict)
    for group in groups:
        assert group.setup.configuration
        for each in group.tally.outcomes:
            if dial in each.dials:
                value = group.setup.configuration.dials.get(dial, _default_value(dial, each))
                episodes[each.task][value, each.seed] = each
    outcomes = defaultdict(list)
    for played in episodes.values():
        if len({value for value, _ in played}) > 1:
            for (value, _), outcome in played.items():
                outcomes[value].append(outcome)
    return {value: Tally(outcomes[value]) for value in sorted(outcomes, key=_order)}


def _default_value(dial: str, outcome: Outcome) -> DialValue:
    """The value of a dial that the configuration leaves at its default."""
    return 1 if dial == "ttl_scale" else outcome.dials[dial]


def _order(value: DialValue) -> tuple[float, str]:
    return (0, value) if isinstance(value, str) else (-value if isinstance(value, bool) else value, "")


def _distinguishing_settings(
    ours: Configuration, siblings: Sequence[Configuration], tallies: Mapping[DialValue, Tally]
) -> list[str]:
    """The settings to show in a series' name: its variant, and how it differs from the agent's others."""
    settings: dict[str, object] = {f"dials.{name}": value for name, value in ours.dials.items()}
    variant = departures(ours.model_copy(update={"dials": {}, "stretch": False}))
    for sibling in siblings:
        settings |= {name: value for name, (value, _) in ours.differences(sibling).items()}
    marks = []
    for name, value in sorted(settings.items()):
        if name in variant or name.startswith("tool_faults."):
            continue
        short = name.rpartition(".")[2]
        if value is None:
            outcomes = (each for tally in tallies.values() for each in tally.outcomes)
            defaults = {_default_value(short, each) for each in outcomes if short in each.dials}
            value = defaults.pop() if len(defaults) == 1 else "default"
        marks.append(f"{short}={spell_dial(value) if isinstance(value, DialValue) else value}")
    return [*marks, *variant.values()]
