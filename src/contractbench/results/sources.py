"""Results from many places at once: folders, bundles, and the bundles that lie in those folders."""

import os
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.resources.abc import Traversable
from pathlib import Path

from contractbench.diagnosis.wording import listed
from contractbench.errors import UsageError
from contractbench.portability import open_files_up_to
from contractbench.results.archive import Contents, open_results, scan
from contractbench.results.privacy import public_name
from contractbench.results.reader import StoredEpisode
from contractbench.results.record import Record

_OTHER_OPEN_FILES = 256
_public_name = cache(public_name)


@dataclass(frozen=True, slots=True)
class Source:
    root: Traversable
    contents: Contents
    zipped: bool
    """Whether it is a whole archive, which must have a manifest."""


@dataclass(slots=True)
class Sources:
    opened: list[Source] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why an archive can't be opened, by its path. One bad bundle must not hide the others."""
    notes: list[str] = field(default_factory=list)
    """What a user may not expect of the archives that were found in a folder."""

    @property
    def episodes(self) -> list[Traversable]:
        return [folder for source in self.opened for folder in source.contents.episodes]


@contextmanager
def open_sources(paths: Sequence[Path], archives: bool = True) -> Iterator[Sources]:
    """Open each place once, with the `archives` in its folders or without.

    Raises UsageError if a path has no results, or the only one can't be opened.
    """
    sources, seen = Sources(), set()
    with ExitStack() as stack:

        def add(path: Path, named: bool) -> None:
            if (real := os.path.realpath(path)) in seen:
                return
            seen.add(real)
            open_files_up_to(_OTHER_OPEN_FILES + len(seen))
            try:
                root = stack.enter_context(open_results(path))
            except UsageError as error:
                if named and (len(paths) == 1 or not path.is_file()):
                    raise
                sources.unreadable[str(path)] = str(error)
                return
            contents, zipped = scan(root), path.is_file()
            if contents.episodes or contents.agents or (zipped and contents.bundles):
                sources.opened.append(Source(root, contents, zipped))
            elif not named:
                sources.notes.append(f"{path} holds no results, and is left out.")
            elif not contents.archives:
                raise no_episodes(path)
            before = len(sources.opened)
            for archive in contents.archives if archives else ():
                add(archive, named=False)
            if contents.episodes and (bundles := [str(each.root) for each in sources.opened[before:]]):
                sources.notes.append(f"Beside the episodes in {path}, these count too: {listed(bundles)}.")

        for path in paths:
            add(path, named=True)
        if not (sources.opened or sources.unreadable):
            raise no_episodes(paths[0])
        yield sources


def load_results(path: str | os.PathLike[str]) -> list[StoredEpisode]:
    """Every episode in a folder or a bundle, once, in order of path, with errored ones included.

    Raises UsageError if there is none, or if one can't be read.
    """
    episodes: dict[Hashable, StoredEpisode] = {}
    with open_sources([Path(path)]) as sources:
        for reason in sources.unreadable.values():
            raise UsageError(reason)
        for episode in map(StoredEpisode.read, sources.episodes):
            episodes.setdefault(play_of(episode.record), episode)
    if not episodes:
        raise no_episodes(path)
    return list(episodes.values())


def no_episodes(place: object) -> UsageError:
    return UsageError(f"There are no episodes in {place}. `contractbench run --outdir FOLDER` stores some.")


def play_of(record: Record) -> Hashable:
    """What the copies of an episode share, in a bundle too. Two plays of one instance differ in duration."""
    who = _public_name(record.agent), record.configuration_key
    what = record.task_id, record.run_id, record.seed, record.run_seed
    return who, what, record.real_seconds, record.reward, record.label, record.cost
