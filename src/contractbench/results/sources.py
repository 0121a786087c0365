"""Results from many places at once: folders, bundles, and the bundles that lie in those folders."""

import os
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.resources.abc import Traversable
from pathlib import Path

from contractbench.errors import UsageError
from contractbench.portability import open_files_up_to
from contractbench.results.archive import Contents, open_results, scan
from contractbench.results.bundle_manifest import lies_in
from contractbench.results.privacy import public_name
from contractbench.results.reader import StoredEpisode
from contractbench.results.record import Record

_OTHER_OPEN_FILES = 256
_public_name = cache(public_name)


@dataclass(frozen=True)
class Source:
    root: Traversable
    contents: Contents
    zipped: bool
    """Whether it is a whole archive, which must have a manifest."""

    @property
    def has_results(self) -> bool:
        return bool(self.contents.episodes or self.contents.agents or (self.zipped and self.contents.bundles))

    @cached_property
    def loose_agents(self) -> set[str]:
        """The names of the agents' folders that are in no bundle."""
        bundles = self.contents.bundles
        return {
            each.name for each in self.contents.agents if not any(lies_in(top, str(each)) for top in bundles)
        }


@dataclass(slots=True)
class Sources:
    opened: list[Source] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why an archive can't be opened, by its path. One bad bundle must not hide the others."""
    notes: list[str] = field(default_factory=list)
    """Why an archive in a folder was left out."""

    @property
    def episodes(self) -> list[Traversable]:
        return [folder for source in self.opened for folder in source.contents.episodes]

    def add_found(self, archive: Source, folder: Source) -> None:
        """An old bundle beside an agent's new run would be pooled with it, and could pass a gate for it."""
        if not archive.has_results:
            self.notes.append(
                f"{archive.root} is no bundle, and is left out. If it holds bundles, unpack it."
            )
        elif folder.loose_agents & {each.name for each in archive.contents.agents}:
            self.notes.append(
                f"{archive.root} is left out, since {folder.root} has its own results of the same agent. "
                "To read both, give both."
            )
        else:
            self.opened.append(archive)


@contextmanager
def open_sources(paths: Sequence[Path], archives: bool = True) -> Iterator[Sources]:
    """Open each place once, with the `archives` in its folders or without.

    Raises UsageError if a path has no results, or the only one can't be opened.
    """
    sources, named = Sources(), {os.path.realpath(path): path for path in paths}
    seen = set(named)
    with ExitStack() as stack:

        def open_source(path: Path) -> Source | None:
            open_files_up_to(_OTHER_OPEN_FILES + len(seen))
            try:
                root = stack.enter_context(open_results(path))
            except UsageError as error:
                if path in paths and (len(named) == 1 or not path.is_file()):
                    raise
                sources.unreadable[str(path)] = str(error)
                return None
            return Source(root, scan(root), path.is_file())

        for source in filter(None, map(open_source, named.values())):
            if source.has_results:
                sources.opened.append(source)
            elif not source.contents.archives:
                raise no_episodes(source.root)
            for path in source.contents.archives if archives else ():
                if (real := os.path.realpath(path)) not in seen:
                    seen.add(real)
                    if found := open_source(path):
                        sources.add_found(found, source)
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
