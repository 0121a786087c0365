"""Groups of episodes that may be pooled, and their names."""

import datetime
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from statistics import fmean

from contractbench.analysis.outcome import Outcome, Setup
from contractbench.analysis.tally import Tally
from contractbench.episode.configuration import Configuration, SurfaceKind, default_max_turns
from contractbench.episode.surfaces.interface import NO_SANDBOX

INCOMPLETE = "†"
STANDARD = "standard"


@dataclass(frozen=True)
class Group:
    """The episodes of one agent, on one pack version, under one configuration."""

    setup: Setup
    name: str
    """The agent, with its variant and whatever else distinguishes it within its leaderboard."""
    tally: Tally
    unplayed: int = 0
    """Episodes that a run was asked for and never stored, or that are gone."""
    unplayed_tasks: tuple[str, ...] = ()
    """The task of each of them, where it is known."""
    deleted: int = 0
    """Those of them that are gone."""
    replayed: int = 0
    """Episodes that were scored, and then deleted and played again."""
    discarded_tokens: int = 0
    discarded_cost: float = 0
    """The cost of episodes that are not stored: interrupted ones, and errors that were played again."""
    date: datetime.date | None = None
    """The latest that its bundles state."""

    @cached_property
    def variant(self) -> tuple[str, ...]:
        return variant_of(self.setup.configuration)

    @property
    def variant_name(self) -> str:
        return ", ".join(self.variant) or STANDARD

    @cached_property
    def gaps(self) -> tuple[str, ...]:
        """Why the group is incomplete, if it is."""
        tally = self.tally
        errors: tuple[str, ...] = (f"{tally.scored} of {tally.episodes} scored",) if tally.errors else ()
        if self.replayed:
            errors += (f"{self.replayed} deleted and played again",)
        if self.unplayed:
            return (*errors, f"{tally.episodes} of {tally.episodes + self.unplayed} played")
        if self.retry:
            return errors
        runs = sorted(task.episodes for task in tally.tasks.values())
        if runs[0] != runs[-1]:
            return (*errors, f"{runs[0]} to {runs[-1]} runs a task")
        return (*errors, "the tasks have different runs") if _has_holes(tally.outcomes) else errors

    @property
    def title(self) -> str:
        return f"{self.name} {INCOMPLETE}" if self.gaps else self.name

    @property
    def retry(self) -> bool:
        """Whether these are second attempts. They follow failures only, so their runs are uneven."""
        return bool(self.setup.configuration and self.setup.configuration.retry)

    @property
    def experimental(self) -> bool:
        return self.setup.track == "experimental"

    @property
    def surface(self) -> str | None:
        """`tools` stands for a pack whose tasks bring their own, such as an MCP server."""
        if not (configuration := self.setup.configuration):
            return None
        own_tools = configuration.surface is SurfaceKind.SHELL and configuration.sandbox == NO_SANDBOX
        return "tools" if own_tools else configuration.surface.value

    @cached_property
    def run_seeds(self) -> tuple[int, ...]:
        return tuple(sorted({each.run_seed for each in self.tally.outcomes if each.run_seed is not None}))

    @property
    def has_chosen_seeds(self) -> bool:
        return any(each.run_seed is None for each in self.tally.outcomes)

    def assured_rate(self, strict: bool = False) -> float:
        """A lower bound on the pass rate: errors and unplayed episodes fail, and tasks weigh the same."""
        passes, tasks = attrgetter("strict" if strict else "passed"), self.tally.tasks.values()
        of_all: float = passes(self.tally) / (self.tally.episodes + self.unplayed)
        if not self.gaps:
            return of_all
        return min(of_all, fmean(passes(task) / task.episodes for task in tasks))


def _has_holes(outcomes: Iterable[Outcome]) -> bool:
    """Whether a task lacks a run that another has on the same seed, as when failures were deleted."""
    slots = defaultdict(set)
    for each in outcomes:
        if each.run_seed is not None:
            slots[each.run_seed].add((each.task, each.run))
    return any(
        len(played) < len({task for task, _ in played}) * len({run for _, run in played})
        for played in slots.values()
    )


def variant_of(configuration: Configuration | None) -> tuple[str, ...]:
    """How the conditions differ from the standard ones. Sampling settings count as part of the agent."""
    return tuple(departures(configuration).values()) if configuration else ()


def departures(configuration: Configuration) -> dict[str, str]:
    """A short description of each setting that is not the standard one, by its dotted name."""
    conduct = configuration.conduct
    standard = Configuration(
        pack=configuration.pack,
        pack_version=configuration.pack_version,
        sandbox=configuration.sandbox,
        conduct=conduct,
    )
    changed = configuration.differences(standard)
    marks = {name: _setting(name, changed[name][0]) for name in sorted(changed)}
    if configuration.sandbox == "local":
        marks["sandbox"] = "no isolation"
    if conduct.external:
        marks["conduct.external"] = "external agent"
    if conduct.turns_fixed or conduct.max_turns not in (None, default_max_turns(configuration.surface)):
        marks["conduct.max_turns"] = f"max_turns={conduct.max_turns}"
    return marks


def _setting(name: str, value: object) -> str:
    for prefix in ("dials.", "tool_faults.", "conduct.", "sampling."):
        name = name.removeprefix(prefix)
    if isinstance(value, bool):
        return name if value else f"{name}=off"
    return f"{name}={'default' if value is None else str(value).removesuffix('.0')}"


def name_groups(episodes: Mapping[Setup, list[Outcome]]) -> tuple[Group, ...]:
    namesakes = defaultdict(list)
    submitters = defaultdict(set)
    for setup in episodes:
        who = setup.agent, setup.pack, setup.pack_version, variant_of(setup.configuration)
        namesakes[who, setup.submitter].append(setup)
        submitters[who].add(setup.submitter)
    groups = []
    for (who, submitter), setups in namesakes.items():
        variant = variant_of(setups[0].configuration)
        credit = [f"by {submitter}"] if submitter and len(submitters[who]) > 1 else []
        traits = [_traits(setup, setups) for setup in setups]
        for setup, own in zip(setups, traits, strict=True):
            marks = [*variant, *own, *([setup.key] if traits.count(own) > 1 else []), *credit]
            name = f"{setup.agent} ({', '.join(marks)})" if marks else setup.agent
            ordered = sorted(episodes[setup], key=lambda each: (each.run_seed or 0, each.run, each.task))
            groups.append(Group(setup, name, Tally(ordered)))
    return tuple(sorted(groups, key=lambda group: _in_order(group.name)))


def _in_order(name: str) -> list[str | float]:
    """A key that puts `size=256` before `size=1024`."""
    parts = re.split(r"(?<==)(\d+(?:\.\d+)?)", name)
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]


def _traits(setup: Setup, namesakes: Iterable[Setup]) -> list[str]:
    """The settings in which `setup` differs from other groups of the same agent and variant."""
    return sorted(
        {
            _setting(name, ours)
            for other in namesakes
            if setup.configuration and other.configuration
            for name, (ours, _) in setup.configuration.differences(other.configuration).items()
        }
    )
