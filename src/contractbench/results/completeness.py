"""Whether an agent's folder holds the episodes that were played for it: all, each once, and no others."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from importlib.resources.abc import Traversable
from typing import NamedTuple, Self

from contractbench.diagnosis.wording import counted
from contractbench.results.folders import folder_name, names_an_agent
from contractbench.results.record import Record
from contractbench.results.run_state import HistoryEntry, Slot, StoredPlan

_PLACE = re.compile(r"(?:(.*)[/\\])?run_([0-9]+)[/\\]([^/\\]+)", re.DOTALL)
_NAMED = 50
_LARGEST_GAP = 10_000


class Filed(NamedTuple):
    """What these checks need of a record."""

    agent: str
    run_id: int
    run_seed: int | None
    real_seconds: float
    second_attempt: bool
    adapter: str

    @classmethod
    def of(cls, record: Record) -> Self:
        asked = record.configuration
        facts = record.agent, record.run_id, record.run_seed, record.real_seconds
        return cls(*facts, bool(asked.retry), asked.conduct.adapter)


def place_of(episode: str) -> tuple[str, Slot] | None:
    """The agent's folder and the slot that an episode's path gives, if it has the usual form."""
    found = _PLACE.fullmatch(episode)
    return (found[1] or ".", (found[3], int(found[2]))) if found else None


class Completeness:
    """`held` has what the folder holds in each slot: None if it can't be read, or is known to be wrong.

    Raises UnreadableEpisode if the plan or the history can't be read.
    """

    def __init__(self, folder: Traversable, held: Mapping[Slot, Filed | None]) -> None:
        plan, history = set(StoredPlan.read(folder).episodes), HistoryEntry.read(folder)
        self.misfiled = dict(_misfiled(folder.name, held))
        """A sentence for each episode that belongs in another place."""
        own = {slot: None if slot in self.misfiled else filed for slot, filed in held.items()}
        lacking = set() if history else gaps(held) - plan
        # Under Inspect, release 1.0.0 lists no unplayed episodes, so an eval that was killed leaves gaps.
        if any(filed and filed.adapter.startswith("inspect") for filed in held.values()):
            plan, lacking = plan | lacking, set()
        lacking |= {entry.slot for entry in history} - held.keys()
        self.missing = {slot for slot in lacking if not _holds(folder, slot)}
        """Stored once, and gone."""
        self.unplayed = {slot for slot in plan - held.keys() - lacking if not _holds(folder, slot)}
        self.replayed = dict(_replayed(history, own))
        """Scored, then deleted or replaced, with the reward that it first had."""
        self.retried = {
            (*entry.slot, entry.real_seconds)
            for entry in history
            if entry.status == "error"
            and (now := own.get(entry.slot))
            and now.real_seconds != entry.real_seconds
        }
        """The task, run and duration of each error that a later attempt has replaced."""
        self.expected = plan | self.missing | self.misfiled.keys()

    def faults(self) -> Iterator[str]:
        if self.missing:
            yield (
                f"{counted(len(self.missing), 'stored episode')} can't be found: {named(self.missing)}. "
                "Restore them, or run afresh with another --outdir."
            )
        if self.replayed:
            first = {
                slot: f" (first scored {was:g})" for slot, was in self.replayed.items() if was is not None
            }
            yield (
                f"Deleted and played again: {named(self.replayed, first)}. Only an error gets a second try, "
                "so these results have no rank. For one, run afresh with another --outdir."
            )

    def unfinished(self) -> str | None:
        if not self.unplayed:
            return None
        lacking = f"{counted(len(self.unplayed), 'planned episode')}: {named(self.unplayed)}"
        return f"The run is unfinished, and lacks {lacking}. The same command plays the rest."


def gaps(held: Mapping[Slot, Filed | None]) -> set[Slot]:
    """The runs that a task lacks below its last one. Second attempts and chosen seeds have such gaps."""
    runs = defaultdict(set)
    for (task, run), filed in held.items():
        if filed and filed.run_id == run and filed.run_seed is not None and not filed.second_attempt:
            runs[task].add(run)
    below = {task: range(min(max(own), len(own) + _LARGEST_GAP)) for task, own in runs.items()}
    return {(task, run) for task, earlier in below.items() for run in earlier} - held.keys()


def named(slots: Collection[Slot], remarks: Mapping[Slot, str] = {}) -> str:
    shown = sorted(slots, key=lambda slot: slot[::-1])[:_NAMED]
    names = ", ".join(f"run_{run}/{task}{remarks.get((task, run), '')}" for task, run in shown)
    return names + (f" and {len(slots) - _NAMED:,} more" if len(slots) > _NAMED else "")


def _misfiled(name: str, held: Mapping[Slot, Filed | None]) -> Iterator[tuple[Slot, str]]:
    """One agent's folder may be given any name but another agent's, and any suffix."""
    homes = {agent: folder_name(agent) for agent in {filed.agent for filed in held.values() if filed}}
    claimed = len(homes) > 1 or (names_an_agent(name) and not name.startswith(tuple(homes.values())))
    for slot, filed in held.items():
        # Windows drops the dots that end a name.
        if filed and claimed and homes[filed.agent].rstrip(".") != name.rstrip("."):
            yield slot, f"It is an episode of {filed.agent}, whose folder is {homes[filed.agent]}."
        elif filed and filed.run_id != slot[1]:
            yield slot, f"It is filed under run_{slot[1]}, but is of run {filed.run_id}."


def _replayed(
    history: Iterable[HistoryEntry], held: Mapping[Slot, Filed | None]
) -> Iterator[tuple[Slot, float | None]]:
    scored: dict[Slot, HistoryEntry] = {}
    for entry in history:
        if first := scored.get(slot := entry.slot):
            if first != entry:
                yield slot, first.reward
        elif entry.status != "error":
            scored[slot] = entry
    for slot, first in scored.items():
        if (filed := held.get(slot)) and first.real_seconds not in (None, filed.real_seconds):
            yield slot, first.reward


def _holds(folder: Traversable, slot: Slot) -> bool:
    """A search misses a folder that it has reached under another name, through a link."""
    task, run_id = slot
    return folder.joinpath(f"run_{run_id}", task, "reward.json").is_file()
