"""One agent's folder of episodes: what it holds already, and adding to it safely."""

import json
import logging
import os
import shutil
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from contractbench.episode.configuration import Configuration
from contractbench.episode.spec import EpisodeSpec
from contractbench.errors import UsageError
from contractbench.files import append_lines, replace_files, write_file
from contractbench.results.archive import HISTORY, PLAN, UNPLAYED, UNSCORED, scan
from contractbench.results.completeness import Completeness, Filed, named
from contractbench.results.folders import folder_name, locked, require_writable, unwritable
from contractbench.results.reader import StoredEpisode, UnreadableEpisode, read_record
from contractbench.results.record import Record, Status
from contractbench.results.redaction import configuration_without_keys
from contractbench.results.run_state import HistoryEntry, Slot, Spending, StoredPlan, Unscored

logger = logging.getLogger("contractbench")

SECONDS_FOR_ANOTHER_WRITER = 30
_MOST_RUNS = 1 << 32
_RESERVE_BYTES = 1 << 16


def stored_records(folder: Path) -> Iterator[Record]:
    """The records in an agent's folder, in no order. Reading the first takes constant time.

    One that can't be read is an error, since it may have been paid for.
    """
    for run in _subfolders(folder, "run_"):
        for episode in (each for place in _subfolders(run) for each in scan(place).episodes):
            try:
                yield read_record(episode)
            except UnreadableEpisode as error:
                raise UsageError(
                    f"{error}. Restore it, or give another --outdir. If you move {episode} away, it is "
                    "played again, and the run has no rank."
                ) from error


def _subfolders(folder: Path, prefix: str = "") -> Iterator[Path]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(prefix) and entry.name[0] != "." and entry.is_dir():
                yield Path(entry.path)


class Store:
    """The episodes of one agent, under one configuration and one run seed.

    An episode appears whole or not at all, and a scored one is never replaced.
    """

    def __init__(self, outdir: Path, agent: str, configuration: Configuration, run_seed: int | None) -> None:
        self.folder = outdir / folder_name(agent)
        self.agent, self._run_seed = agent, run_seed
        self.configuration = configuration_without_keys(configuration)
        self._partial = self.folder / ".partial"
        # Waiting for the disk would be most of the cost of a built-in agent's episode, which is free to redo.
        self._durable = configuration.conduct.adapter != "builtin"
        self._locked = False
        self._unsaved_plan: Collection[Slot] = ()

    @classmethod
    def of(cls, outdir: Path, spec: EpisodeSpec) -> Self:
        return cls(outdir, spec.agent, spec.configuration, spec.run_seed)

    def records(self) -> Iterator[Record]:
        """What is stored. Raises UsageError if it belongs to another agent, seed or configuration."""
        ours = self.agent, self._run_seed, self.configuration.key
        for record in stored_records(self.folder):
            if (record.agent, record.run_seed, record.configuration_key) != ours:
                raise self._conflict(record)
            yield record

    def check(self) -> None:
        """Raise UsageError now if an episode could not be added later."""
        require_writable(self.folder)
        next(self.records(), None)

    def plan(self) -> StoredPlan:
        """The plan of earlier runs."""
        return StoredPlan.read(self.folder) if self._begun() else StoredPlan(episodes=[])

    def unscored_spending(self) -> Spending:
        """The cost of errored and interrupted episodes, including those that have since been run again."""
        try:
            return sum((Spending(each.tokens, each.cost) for each in Unscored.read(self.folder)), Spending())
        except UnreadableEpisode as error:
            raise UsageError(f"{error}. Fix its permissions, or give another --outdir.") from error

    def require_vacant(self, task: str, run_id: int, advice: str = "Give another --outdir.") -> None:
        if ((place := self._place(task, run_id)) / "reward.txt").exists():
            raise UsageError(f"{place} holds a scored episode already. {advice}")

    @contextmanager
    def writing(self, patience: float = 0) -> Iterator[None]:
        """Lock the folder, waiting up to `patience` seconds for another writer. Blocks may be nested."""
        if not self._locked:
            require_writable(self.folder)
        with self._lock(patience):
            yield

    def expect(self, slots: Collection[Slot]) -> None:
        """Store a run's plan. In an empty folder this waits for the first episode, since none may come."""
        with self.writing(SECONDS_FOR_ANOTHER_WRITER):
            if self._begun():
                self._begin_run(slots)
            else:
                self._unsaved_plan = slots
            # Room in which to note what was paid for, should the disk fill up during the run.
            with suppress(OSError):
                self._partial.mkdir(exist_ok=True)
                (self._partial / "reserve").write_bytes(os.urandom(_RESERVE_BYTES))

    def add(self, episode: StoredEpisode) -> StoredEpisode:
        """Store an episode, and return it as stored. One that is part of no run gets a free `run_id`."""
        with ExitStack() as stack:
            record, task = episode.record, episode.record.task_id
            with self._counting_if_lost(record):
                stack.enter_context(self._lock(SECONDS_FOR_ANOTHER_WRITER))
            if record.run_seed is None:
                free = bisect_left(
                    range(_MOST_RUNS), True, key=lambda run: not self._place(task, run).exists()
                )
                episode = replace(episode, record=record.model_copy(update={"run_id": free}))
            return replace(episode, path=str(self.add_files(episode.record, episode.files())))

    def add_files(self, record: Record, files: Mapping[str, bytes]) -> Path:
        """Store the `files` that another process made of an episode. Call it inside `writing`."""
        slot = record.task_id, record.run_id
        with self._counting_if_lost(record):
            self.require_vacant(*slot)
            if slots := self._unsaved_plan:
                self._begin_run(slots)
                self._unsaved_plan = ()
            self._put(place := self._place(*slot), files)
        if record.run_seed is not None:
            with suppress(OSError):  # The episode is safe, and the next run adds the line.
                append_lines(self.folder / HISTORY, HistoryEntry.of(record).line())
        if record.status is Status.ERROR:
            self.note_unscored(*slot, Spending.of(record))
        return place

    def note_unscored(self, task: str, run_id: int, spending: Spending) -> None:
        """Note a cost that bought no score. If even that can't be written, it is printed."""
        if not spending:
            return None
        line = Unscored(task_id=task, run_id=run_id, tokens=spending.tokens, cost=spending.dollars).line()
        with suppress(OSError):
            return append_lines(self.folder / UNSCORED, line)
        try:
            (self._partial / "reserve").unlink(missing_ok=True)
            append_lines(self.folder / UNSCORED, line)
        except OSError as error:
            cost = "an unknown price" if spending.dollars is None else f"${spending.dollars:.4f}"
            logger.warning(
                f"run_{run_id}/{task} of {self.agent} used {spending.tokens or 0:,} tokens, at {cost}. "
                f"That can't be recorded ({error.strerror}), so reports and --max-cost will leave it out."
            )

    @contextmanager
    def _counting_if_lost(self, record: Record) -> Iterator[None]:
        try:
            yield
        except UsageError:
            self.note_unscored(record.task_id, record.run_id, Spending.of(record))
            raise

    @contextmanager
    def _lock(self, patience: float) -> Iterator[None]:
        if self._locked:
            yield
            return
        with locked(self.folder, patience):
            next(self.records(), None)  # Another writer may have been here since the last check.
            shutil.rmtree(self._partial, ignore_errors=True)
            self._locked = True
            try:
                yield
            finally:
                self._locked = False
                shutil.rmtree(self._partial, ignore_errors=True)

    def _put(self, place: Path, files: Mapping[str, bytes]) -> None:
        new, old = self._partial / "new", self._partial / "old"
        try:
            write_episode(new, files, self._durable)
            place.parent.mkdir(exist_ok=True)
            if place.exists():
                place.rename(old)
            new.rename(place)
        except OSError as error:
            shutil.rmtree(new, ignore_errors=True)
            raise unwritable(place, error) from error
        if self._durable:
            _sync_folder(place.parent)
        shutil.rmtree(old, ignore_errors=True)

    def _begun(self) -> bool:
        """Whether an episode of this run was ever stored here. If not, what another run left is dropped."""
        ours = self._run_seed, self.configuration.key
        return any(stored_records(self.folder)) or any(
            (entry.run_seed, entry.configuration_key) == ours for entry in HistoryEntry.read(self.folder)
        )

    def _begin_run(self, slots: Collection[Slot]) -> None:
        """The earlier plan stays, except for unplayed episodes of these tasks: a smaller k drops those."""
        earlier, tasks = self.plan(), {task for task, _ in slots}
        try:
            stored = self._update_history(slots)
            others = (slot for slot in earlier.episodes if slot[0] not in tasks)
            plan = StoredPlan(episodes=sorted({*slots, *stored, *others}))
            if plan != earlier or (self.folder / UNPLAYED).exists():
                replace_files({self.folder / PLAN: plan.content()}, self._durable)
                (self.folder / UNPLAYED).unlink(missing_ok=True)
        except OSError as error:
            raise unwritable(self.folder, error) from error

    def _update_history(self, slots: Collection[Slot]) -> set[Slot]:
        """Add what a kill, or a release that keeps no history, left out. Give every slot that it has."""
        if not self._begun():
            (self.folder / HISTORY).unlink(missing_ok=True)
            return set()
        found = [(HistoryEntry.of(each), Filed.of(each)) for each in self.records()]
        history = HistoryEntry.read(self.folder)
        lines = {entry.line() for entry in history}
        added = [entry for entry, _ in found if entry.run_seed is not None and entry.line() not in lines]
        missing = Completeness(self.folder, {entry.slot: filed for entry, filed in found}).missing
        ours = {"status": "missing", "run_seed": self._run_seed, "configuration_key": self.configuration.key}
        added += [
            HistoryEntry.model_validate(ours | {"task_id": task, "run_id": run})
            for task, run in missing - {entry.slot for entry in history}
        ]
        if added:
            content = b"".join(entry.line() for entry in history + sorted(added, key=lambda each: each.slot))
            replace_files({self.folder / HISTORY: content}, self._durable)
        if again := {each.slot for each in history + added if each.status != "error"} & missing & {*slots}:
            logger.warning(
                f"{self.folder} has lost scored episodes: {named(again)}. They are played again, so the "
                "run will not verify or be ranked. To avoid that, give another --outdir."
            )
        return {entry.slot for entry in history + added}

    def _place(self, task: str, run_id: int) -> Path:
        return self.folder / f"run_{run_id}" / task

    def _conflict(self, record: Record) -> UsageError:
        pairs = {
            "agent": (record.agent, self.agent),
            "seed": (record.run_seed, self._run_seed),
            **record.configuration.differences(self.configuration),
        }
        lines = [
            f"  {name}: {json.dumps(there)} there, {json.dumps(here)} now"
            for name, (there, here) in pairs.items()
            if there != here
        ] or [f"  configuration key: {record.configuration_key} there, {self.configuration.key} now"]
        return UsageError(
            f"{self.folder} holds episodes that were run differently:\n"
            + "\n".join(lines)
            + "\nGive another --outdir, or use the same settings to add to them. `run` and `sweep` can set "
            "them aside, with --afresh. Nothing was changed."
        )


def write_episode(folder: Path, files: Mapping[str, bytes], durable: bool = False) -> None:
    for parent in sorted({folder / "output", *((folder / name).parent for name in files)}):
        parent.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        write_file(folder / name, content, durable)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows can't open a folder, and some disks can't sync one.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
