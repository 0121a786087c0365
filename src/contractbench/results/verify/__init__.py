"""Check every episode of some results folders and bundles, running none of its commands."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.resources.abc import Traversable
from pathlib import Path

from pydantic_core import from_json

from contractbench import diagnosis
from contractbench.errors import HarnessError, UsageError
from contractbench.multicore import cores, worker_pool
from contractbench.packs import Pack, load_pack, pack_names
from contractbench.results.archive import MANIFEST
from contractbench.results.bundle_manifest import BundleManifest, Entry, Listed, entries, lies_in
from contractbench.results.completeness import Completeness, Filed, place_of
from contractbench.results.folders import folder_name
from contractbench.results.reader import ForeignEpisode, StoredEpisode, UnreadableEpisode, json_bytes
from contractbench.results.record import Record, Status
from contractbench.results.run_state import Slot
from contractbench.results.sources import Source, open_sources, play_of
from contractbench.results.verify.episode import disagreements, inconsistencies
from contractbench.results.verify.trace import foreign_trace

_EPISODES_WORTH_A_PROCESS = 100


@dataclass(frozen=True, slots=True)
class Mismatch:
    place: str
    problems: tuple[str, ...]


@dataclass(slots=True)
class Verification:
    verified: int = 0
    errors: int = 0
    """Episodes that are stored as errors, and so have no score to check."""
    copies: int = 0
    """Episodes that were found again. They are checked too, but counted once."""
    chosen_seeds: int = 0
    """Verified episodes whose seed does not come from a run's."""
    other_diagnosis: int = 0
    """Verified episodes whose causes were not checked, as another version of the diagnosis named them."""
    mismatches: list[Mismatch] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    """A sentence for each run that was cut short, which is no fault of its episodes."""
    notes: list[str] = field(default_factory=list)
    refusals: Counter[str] = field(default_factory=Counter)
    """Why episodes could not be checked, with how many for each reason."""

    @property
    def sound(self) -> bool:
        return not self.mismatches and not self.refusals


@dataclass(frozen=True, slots=True)
class _Checked:
    place: str
    listed: Listed | None = None
    filed: Filed | None = None
    play: Hashable = None
    problems: tuple[str, ...] = ()
    refusal: str | None = None
    other_diagnosis: bool = False


def verify_results(
    paths: Sequence[Path],
    pack_folders: Sequence[str] = (),
    agents: Collection[str] = (),
    archives: bool = True,
) -> Verification:
    """Score each episode again. `pack_folders` are packs beyond those that are installed.

    With `agents`, each a name or a folder's name, the episodes of other agents are left out.
    """
    Packs(pack_folders)  # A wrong folder is refused here, and not in every process.
    wanted = {*agents, *map(folder_name, agents)}
    with open_sources(paths, archives) as sources:
        shares = min(cores(), len(sources.episodes) // _EPISODES_WORTH_A_PROCESS)
        if shares <= 1:
            checked = _check_all(sources.episodes, pack_folders, wanted)
        else:
            checked = _check_in_processes(
                partial(_check_share, paths, archives, pack_folders, wanted), shares
            )
        verification, plays = Verification(notes=sources.notes), set[Hashable]()
        claims: dict[Hashable, tuple[str, str]] = {}
        for source in sources.opened:
            own = [checked[place] for place in map(str, source.contents.episodes) if place in checked]
            for each in _check_homes(source.contents.agents, own, wanted, verification):
                _count(each, plays, verification)
            verification.mismatches += _check_manifests(source, own, wanted, claims)
    verification.mismatches += [Mismatch(place, (reason,)) for place, reason in sources.unreadable.items()]
    verification.mismatches = sorted(
        set(verification.mismatches), key=lambda each: (each.place, each.problems)
    )
    return verification


def is_wanted(agent: str, wanted: Collection[str]) -> bool:
    return not wanted or agent in wanted or folder_name(agent) in wanted


def _check_homes(
    folders: Iterable[Traversable], checked: Sequence[_Checked], wanted: Collection[str], found: Verification
) -> list[_Checked]:
    """Note in `found` what each agent's folder lacks. Give `checked`, with the misfiled ones marked."""
    held: dict[str, dict[Slot, int]] = defaultdict(dict)
    marked = list(checked)
    for index, each in enumerate(checked):
        if place := place_of(each.place):
            held[place[0]][place[1]] = index
    for folder in folders:
        if not (own := held[str(folder)]) and wanted and folder.name not in wanted:
            continue
        try:
            home = Completeness(folder, {slot: checked[index].filed for slot, index in own.items()})
        except UnreadableEpisode as error:
            found.mismatches.append(Mismatch(str(folder), (str(error),)))
            continue
        for slot, problem in home.misfiled.items():
            marked[own[slot]] = replace(each := checked[own[slot]], problems=(*each.problems, problem))
        if faults := tuple(home.faults()):
            found.mismatches.append(Mismatch(str(folder), faults))
        if unfinished := home.unfinished():
            found.unfinished.append(f"{folder}: {unfinished}")
    return marked


class Packs:
    """A record names its pack, but only the user may name a folder: a pack is code."""

    def __init__(self, folders: Sequence[str]) -> None:
        self._loaded = [load_pack(folder) for folder in folders]

    def of(self, record: Record) -> Pack:
        if not (named := [pack for pack in self._loaded if pack.manifest.name == record.pack]):
            if record.pack not in pack_names():
                raise UsageError(f"The pack {record.pack!r} is not installed. Give its folder with --pack.")
            self._loaded += (named := [load_pack(record.pack)])
        for pack in named:
            if record.pack_version in pack.versions:
                return pack.at(record.pack_version)
        raise UsageError(
            f"Can't verify results on {record.pack} {record.pack_version}: the pack here plays only "
            f"{', '.join(version for pack in named for version in pack.versions)}. Give --pack the "
            f"folder of that version, or use ContractBench {record.contractbench_version}, which made them."
        )


def _check_in_processes(check: Callable[[slice], dict[str, _Checked]], shares: int) -> dict[str, _Checked]:
    try:
        with worker_pool(shares) as pool:
            parts = pool.map(check, [slice(share, None, shares) for share in range(shares)])
            return {place: each for part in parts for place, each in part.items()}
    except BrokenExecutor as error:
        raise HarnessError(
            "A worker process died, perhaps for lack of memory. Nothing is verified."
        ) from error


def _check_share(
    paths: Sequence[Path], archives: bool, pack_folders: Sequence[str], wanted: Collection[str], share: slice
) -> dict[str, _Checked]:
    with open_sources(paths, archives) as sources:
        return _check_all(sources.episodes[share], pack_folders, wanted)


def _check_all(
    folders: Iterable[Traversable], pack_folders: Sequence[str], wanted: Collection[str]
) -> dict[str, _Checked]:
    packs = Packs(pack_folders)
    return {checked.place: checked for folder in folders if (checked := _check(folder, packs, wanted))}


def _check(folder: Traversable, packs: Packs, wanted: Collection[str]) -> _Checked | None:
    place, reward = str(folder), folder / "reward.txt"
    try:
        episode = StoredEpisode.read(folder)
        reward_text = json_bytes(reward) if reward.is_file() else None
        heading = from_json(json_bytes(folder / "agent_trace.json"))
    except ForeignEpisode:
        return _Checked(
            place, refusal="The published runner stores no log, so its results can't be verified."
        )
    except (UnreadableEpisode, OSError) as error:
        return _Checked(place, problems=(str(error),))
    record, filed = episode.record, place_of(place)
    if not is_wanted(record.agent, wanted) and not (filed and Path(filed[0]).name in wanted):
        return None
    problems = [*inconsistencies(record, reward_text), *foreign_trace(episode, heading)]
    checked = _Checked(place, Listed.of(record), Filed.of(record), play_of(record))
    if filed and filed[1] != (record.task_id, record.run_id):
        task, run = filed[1]
        problems.append(f"It is filed as run_{run}/{task}, but is run {record.run_id} of {record.task_id}.")
        checked = replace(checked, filed=None)
    if record.status is Status.ERROR or record.site is None or record.virtual_seconds is None:
        return replace(checked, problems=tuple(problems))
    try:
        pack = packs.of(record)
    except UsageError as error:
        return replace(checked, problems=tuple(problems), refusal=str(error))
    try:
        problems += disagreements(episode, pack.task(record.task_id))
    except Exception as error:  # A forged log can hold anything, and must not hide the other mismatches.
        problems.append(f"It can't be replayed: {type(error).__name__}: {error}")
    other_diagnosis = record.diagnosis_version != diagnosis.VERSION
    return replace(checked, problems=tuple(problems), other_diagnosis=other_diagnosis)


def _count(each: _Checked, plays: set[Hashable], verification: Verification) -> None:
    if each.problems:
        verification.mismatches.append(Mismatch(each.place, each.problems))
    elif each.refusal:
        verification.refusals[each.refusal] += 1
    elif each.play in plays:
        verification.copies += 1
    elif each.listed is None or each.listed.success is None:
        plays.add(each.play)
        verification.errors += 1
    else:
        plays.add(each.play)
        verification.verified += 1
        verification.chosen_seeds += each.listed.run_seed is None
        verification.other_diagnosis += each.other_diagnosis


def _check_manifests(
    source: Source,
    checked: Sequence[_Checked],
    wanted: Collection[str],
    claims: dict[Hashable, tuple[str, str]],
) -> Iterator[Mismatch]:
    """`claims` has the submitter and the place of each play so far, and gains those of this source."""
    for bundle in source.contents.bundles or ([source.root] if source.zipped else []):
        inside = [each for each in checked if each.listed and lies_in(bundle, each.place)]
        try:
            manifest = BundleManifest.read(bundle)
        except (OSError, ValueError) as error:
            reason = f"It is missing, damaged or in a newer format: {' '.join(str(error).split())[:200]}"
            problems = [reason] if inside or source.zipped else []  # Or it is some other program's file.
        else:
            stated = [each for each in manifest.results if is_wanted(each.agent, wanted)]
            problems = list(_differences(stated, entries(each.listed for each in inside if each.listed)))
            if name := manifest.submitter:
                rivals = dict(claims.setdefault(each.play, (name, each.place)) for each in inside)
                problems += [
                    f"{name} claims episodes that {rival} claims too, such as {place}. Keep one bundle."
                    for rival, place in rivals.items()
                    if rival != name
                ]
        if problems:
            yield Mismatch(str(bundle / MANIFEST), tuple(problems))


def _differences(stated: list[Entry], found: list[Entry]) -> Iterator[str]:
    if [(e.agent, e.configuration_key) for e in stated] != [(e.agent, e.configuration_key) for e in found]:
        yield "It lists other agents or configurations than the episodes have."
        return
    for theirs, ours in zip(stated, found, strict=True):
        for name, value in ours:
            if getattr(theirs, name) != value:
                yield f"{name} of {ours.agent} is {getattr(theirs, name)}, but its episodes give {value}."
