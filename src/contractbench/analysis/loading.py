"""From results folders and bundles to groups of outcomes. Of an episode, only `reward.json` is read."""

import datetime
import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.resources.abc import Traversable
from pathlib import Path, PurePosixPath

from contractbench.analysis.groups import Group, name_groups
from contractbench.analysis.outcome import Outcome, Setup
from contractbench.analysis.published import read_published
from contractbench.diagnosis.wording import counted
from contractbench.results.archive import MANIFEST
from contractbench.results.bundle_manifest import BundleManifest, lies_in
from contractbench.results.completeness import Completeness, Filed, named, place_of
from contractbench.results.reader import UnreadableEpisode, parse_record, record_bytes
from contractbench.results.record import changed_defaults
from contractbench.results.run_state import Slot, Unscored
from contractbench.results.sources import Source, Sources, no_episodes, open_sources, play_of


@dataclass(frozen=True, slots=True)
class Results:
    groups: tuple[Group, ...]
    problems: tuple[str, ...] = ()
    """A sentence for each file that could not be read."""
    copies: int = 0
    """Episodes that were found more than once, and counted once."""
    removed: tuple[str, ...] = ()
    """A sentence for each way in which an agent's folder has lost episodes, or had them replaced."""
    disputes: tuple[str, ...] = ()
    """A sentence for each run that two submitters claim."""
    notes: tuple[str, ...] = ()
    """Why an archive in a folder was left out."""


@dataclass(slots=True)
class _RunState:
    """What the files beside a group's episodes add to them."""

    expected: set[tuple[int | None, str, int]] = field(default_factory=set)
    """By run seed, task and run."""
    missing: set[tuple[int | None, str, int]] = field(default_factory=set)
    replayed: set[tuple[int | None, str, int]] = field(default_factory=set)
    retried: set[tuple[str, int, float | None]] = field(default_factory=set)
    """Errors that were tried again, by task, run and duration. An earlier bundle may still hold them."""
    unscored: dict[object, list[Unscored]] = field(default_factory=dict)
    """By run seed and content, so that the copy of a folder adds nothing."""
    lost_from_bundles: int = 0
    dates: set[datetime.date] = field(default_factory=set)


@dataclass(slots=True)
class _Episode:
    place: str
    stored: Setup
    """As its record has it, with no submitter."""
    outcome: Outcome
    play: Hashable
    filed: Filed | None = None
    time_limit: float | None = None
    manifest: BundleManifest | None = None
    counted_for: Setup | None = None
    """None if its run was first submitted by someone else, whose row it must not change."""


@contextmanager
def load_groups(*paths: Path) -> Iterator[Results]:
    """All episodes at any depth under the paths, each once. They can be read until the block ends."""
    with open_sources(paths) as sources:
        results = _Loader(sources).results()
        if not (results.groups or results.problems or results.removed):
            raise no_episodes(paths[0])
        yield results


class _Loader:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._problems = list(sources.unreadable.values())
        self._removed: list[str] = []
        self._disputes: list[str] = []
        self._outcomes: dict[Setup, list[Outcome]] = defaultdict(list)
        self._states: dict[Setup, _RunState] = defaultdict(_RunState)
        self._counted: dict[Hashable, _Episode] = {}
        self._first_of_task: dict[tuple[Setup, str], _Episode] = {}
        self._copies = 0

    def results(self) -> Results:
        found = [(source, self._read_episodes(source)) for source in self._sources.opened]
        bundles = [each for source, episodes in found for each in self._read_manifests(source, episodes)]
        runs: dict[tuple[str, Setup], list[_Episode]] = defaultdict(list)
        for episode in (each for _, episodes in found for each in episodes.values() if each):
            runs[_home(episode), episode.stored].append(episode)
        for run in sorted(runs.values(), key=_precedence):
            self._count(run)
        for source, episodes in found:
            self._read_homes(source, episodes)
        for setup, outcomes in self._outcomes.items():
            if retried := self._states[setup].retried:
                kept = [each for each in outcomes if (each.task, each.run, each.real_seconds) not in retried]
                self._outcomes[setup] = kept or outcomes
        for bundle in bundles:
            self._note_losses(*bundle)
        groups = name_groups(_by_published_folder(self._outcomes))
        return Results(
            tuple(_with_run_state(group, self._states[group.setup]) for group in groups),
            tuple(dict.fromkeys(self._problems)),
            self._copies,
            tuple(dict.fromkeys(self._removed)),
            tuple(self._disputes),
            tuple(self._sources.notes),
        )

    def _read_episodes(self, source: Source) -> dict[str, _Episode | None]:
        """By place, with None for one that can't be read."""
        episodes: dict[str, _Episode | None] = {}
        for folder in source.contents.episodes:
            try:
                episodes[str(folder)] = _read_episode(folder)
            except UnreadableEpisode as error:
                episodes[str(folder)] = None
                self._problems.append(str(error))
        return episodes

    def _read_manifests(
        self, source: Source, episodes: Mapping[str, _Episode | None]
    ) -> Iterator[tuple[Traversable, BundleManifest, list[_Episode]]]:
        """Each bundle with its manifest and its episodes, which are given that manifest."""
        for bundle in source.contents.bundles:
            try:
                manifest = BundleManifest.read(bundle)
            except (OSError, ValueError):
                if source.zipped or BundleManifest.seems_ours(bundle):
                    self._problems.append(f"Can't read {bundle / MANIFEST}. `contractbench verify` says why.")
                continue
            inside = [each for place, each in episodes.items() if each and lies_in(bundle, place)]
            for episode in inside:
                episode.manifest = manifest
            yield bundle, manifest, inside

    def _count(self, run: Sequence[_Episode]) -> None:
        """Count an agent's folder. If it shares an episode with an earlier folder, it is the same run."""
        manifest = run[0].manifest
        claimed = replace(run[0].stored, submitter=manifest.submitter if manifest else None)
        original = next((self._counted[each.play] for each in run if each.play in self._counted), None)
        setup = (original and original.counted_for) or claimed
        if original and manifest and claimed.submitter != setup.submitter:
            if claimed.submitter or any(each.play not in self._counted for each in run):
                self._disputes.append(
                    f"{_home(run[0])} has episodes that {setup.submitter} submitted, such as "
                    f"{original.place}. Only the run of {setup.submitter} counts."
                )
            else:
                self._copies += len(run)
            return
        for episode in run:
            episode.counted_for = setup
            if self._counted.setdefault(episode.play, episode) is not episode:
                self._copies += 1
            elif problem := self._unlike_the_first(setup, episode):
                self._problems.append(problem)
            else:
                self._outcomes[setup].append(episode.outcome)
                if manifest and manifest.date:
                    self._states[setup].dates.add(manifest.date)

    def _unlike_the_first(self, setup: Setup, episode: _Episode) -> str | None:
        if (outcome := episode.outcome).reward is None:
            return None
        first = self._first_of_task.setdefault((setup, outcome.task), episode)
        ours, theirs = (outcome.dials, episode.time_limit), (first.outcome.dials, first.time_limit)
        if ours == theirs or not (changed := changed_defaults(ours, theirs)):
            return None
        return (
            f"Can't pool {episode.place} with the other episodes of its task: they differ in "
            f"{', '.join(changed)}, so the pack changed a default without a new version. "
            "Report the two runs separately"
        )

    def _read_homes(self, source: Source, episodes: Mapping[str, _Episode | None]) -> None:
        homes: dict[str, dict[Slot, _Episode | None]] = defaultdict(dict)
        for place, episode in episodes.items():
            if found := place_of(place):
                homes[found[0]][found[1]] = episode if episode and episode.filed else None
        for folder in source.contents.agents:
            try:
                self._removed += [f"{folder}: {each}" for each in self._read_home(folder, homes[str(folder)])]
            except UnreadableEpisode as error:
                self._problems.append(str(error))

    def _read_home(self, folder: Traversable, held: Mapping[Slot, _Episode | None]) -> Iterator[str]:
        """Add an agent's folder to the state of its group, and say what is wrong with it."""
        home = Completeness(folder, {slot: each.filed if each else None for slot, each in held.items()})
        yield from home.faults()
        if home.misfiled:
            yield f"Filed in the wrong place: {named(home.misfiled)}. {home.misfiled[min(home.misfiled)]}"
        rightly_filed_first = sorted(held, key=home.misfiled.__contains__)
        if (owner := next(filter(None, map(held.get, rightly_filed_first)), None)) and owner.counted_for:
            state, run_seed = self._states[owner.counted_for], owner.outcome.run_seed
            state.expected |= {(run_seed, *slot) for slot in home.expected}
            state.missing |= {(run_seed, *slot) for slot in home.missing}
            state.replayed |= {(run_seed, *slot) for slot in home.replayed}
            state.retried |= home.retried
            spent = Unscored.read(folder)
            state.unscored[run_seed, *map(Unscored.line, spent)] = spent

    def _note_losses(self, bundle: Traversable, manifest: BundleManifest, inside: Sequence[_Episode]) -> None:
        """Add the episodes that a bundle has lost to the states of their groups."""
        counts = Counter(each.stored for each in inside)
        counted_for = {each.stored: each.counted_for for each in inside}
        for entry in manifest.results:
            setup = Setup(
                entry.agent, entry.pack, entry.pack_version, entry.configuration_key, entry.track, None
            )
            if (lost := entry.episodes - counts[setup]) > 0:
                if own := counted_for.get(setup, replace(setup, submitter=manifest.submitter)):
                    self._states[own].lost_from_bundles += lost
                self._removed.append(
                    f"{bundle / MANIFEST} lists {counted(lost, 'more episode')} of {entry.agent}."
                )


def _read_episode(folder: Traversable) -> _Episode:
    content, place = record_bytes(folder), str(folder)
    if b'"format_version"' not in content:
        path = Path(os.path.normpath(Path.cwd() / place)).as_posix()
        return _Episode(place, *read_published(folder, PurePosixPath(path), content), os.path.realpath(place))
    record = parse_record(folder, content)
    outcome = Outcome.of(record, folder)
    return _Episode(place, Setup.of(record), outcome, play_of(record), Filed.of(record), record.time_limit)


def _home(episode: _Episode) -> str:
    """The agent's folder."""
    return os.path.dirname(os.path.dirname(episode.place))  # noqa: PTH120 (it may lie in a bundle)


def _precedence(run: Sequence[_Episode]) -> tuple[bool, datetime.date]:
    """Of the copies of a run, the one that counts has a submitter, and then the earliest date."""
    manifest = run[0].manifest
    return not (manifest and manifest.submitter), (manifest and manifest.date) or datetime.date.max


def _with_run_state(group: Group, state: _RunState) -> Group:
    outcomes, spent = group.tally.outcomes, [entry for each in state.unscored.values() for entry in each]
    unplayed = state.expected - {(each.run_seed, each.task, each.run) for each in outcomes}
    # An error that is still stored is in `spent` too, and in the group's own totals already.
    errors = [each for each in outcomes if each.reward is None]
    tokens = sum(entry.tokens or 0 for entry in spent)
    tokens -= sum((each.input_tokens or 0) + (each.output_tokens or 0) for each in errors)
    cost = round(sum(entry.cost or 0 for entry in spent) - sum(each.cost or 0 for each in errors), 9)
    return replace(
        group,
        unplayed=max(len(unplayed), state.lost_from_bundles),
        unplayed_tasks=tuple(sorted(task for _, task, _ in unplayed)),
        date=max(state.dates, default=None),
        deleted=max(len(unplayed & state.missing), state.lost_from_bundles),
        replayed=len(state.replayed),
        discarded_tokens=max(0, tokens),
        discarded_cost=max(0, cost),
    )


def _by_published_folder(episodes: dict[Setup, list[Outcome]]) -> dict[Setup, list[Outcome]]:
    """The published runner records no configuration, so each of its output folders counts as a version."""
    folders = {setup: PurePosixPath(setup.key) for setup in episodes if setup.configuration is None}
    if not folders:
        return episodes
    shared = os.path.commonpath([folder.parent for folder in folders.values()])
    renamed = {
        setup: replace(setup, pack_version="/".join(folder.parent.relative_to(shared).parts), key=folder.name)
        for setup, folder in folders.items()
    }
    return {renamed.get(setup, setup): outcomes for setup, outcomes in episodes.items()}
