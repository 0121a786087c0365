"""Pack a results folder into one archive that anyone can verify."""

import datetime
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from contractbench.errors import UsageError, unknown
from contractbench.files import replacing
from contractbench.origin import commit
from contractbench.results.archive import MANIFEST, PLAN, scan
from contractbench.results.bundle_manifest import BundleManifest, Listed, entries
from contractbench.results.folders import folder_name
from contractbench.results.publishable import publishable
from contractbench.results.reader import StoredEpisode
from contractbench.results.run_state import HistoryEntry, StoredPlan, Unscored
from contractbench.results.sources import no_episodes
from contractbench.results.verify import Mismatch, Packs, Verification, is_wanted, verify_results
from contractbench.version import __version__


class Unverified(Exception):
    """The episodes would not pass `verify`, so no bundle was written."""

    def __init__(self, verification: Verification) -> None:
        self.verification = verification


def write_bundle(
    results: Path,
    output: Path,
    agents: Collection[str] = (),
    packs: Sequence[str] = (),
    submitter: str | None = None,
    date: datetime.date | None = None,
) -> tuple[BundleManifest, Verification]:
    """Bundle the episodes of `agents`, or of all. The archive appears only once it has been verified."""
    if not results.is_dir():
        raise UsageError(f"There is no results folder at {results}.")
    if output.exists() and not _is_bundle(output):
        raise UsageError(f"{output} exists and is not a bundle. Give another --output.")
    # Episodes are written anew and filed by their records, which would hide some of what is wrong with them.
    if not (verification := verify_results([results], packs, agents, archives=False)).sound:
        raise Unverified(verification)
    try:
        with replacing(output) as draft:
            with zipfile.ZipFile(draft, "w") as archive:
                listed = entries(_add_episodes(archive, results, agents, Packs(packs)))
                manifest = BundleManifest(
                    contractbench_version=__version__,
                    commit=commit(),
                    submitter=submitter,
                    date=date,
                    results=listed,
                )
                _add(archive, MANIFEST, manifest.model_dump_json(indent=1).encode())
            if not (verification := verify_results([draft], packs)).sound:
                verification.mismatches = [
                    Mismatch(each.place.replace(str(draft), str(results)), each.problems)
                    for each in verification.mismatches
                ]
                raise Unverified(verification)
    except OSError as error:
        raise UsageError(f"Can't write {output}: {error.strerror}.") from error
    return manifest, verification


def _add_episodes(
    archive: zipfile.ZipFile, results: Path, agents: Collection[str], packs: Packs
) -> Iterator[Listed]:
    found, places, homes = set(), set(), set()
    for folder in map(Path, map(str, scan(results).episodes)):
        record = (episode := StoredEpisode.read(folder)).record
        found |= {record.agent, folder_name(record.agent)}
        if not is_wanted(record.agent, agents):
            continue
        episode = publishable(
            episode, None if record.reward is None else packs.of(record).task(record.task_id)
        )
        parts = folder.relative_to(results).parts
        home = "/".join([*parts[:-3], folder_name(episode.record.agent)])
        place = f"{home}/run_{record.run_id}/{record.task_id}"
        if place in places:
            raise UsageError(f"{folder} is a second copy of {place}. Remove one of them.")
        places.add(place)
        for name, content in sorted(episode.files().items()):
            _add(archive, f"{place}/{name}", content)
        if len(parts) >= 2 and home not in homes:
            homes.add(home)
            _add_run_state(archive, folder.parents[1], home)
        yield Listed.of(episode.record)
    if not found:
        raise no_episodes(results)
    for agent in set(agents) - found:
        raise unknown("agent", agent, found)


def _add_run_state(archive: zipfile.ZipFile, folder: Path, home: str) -> None:
    """Without it, a run that was cut short or played again would look whole once it is bundled."""
    if (plan := StoredPlan.read(folder)).episodes:
        _add(archive, f"{home}/{PLAN}", plan.content())
    for kind in (HistoryEntry, Unscored):
        if lines := kind.read(folder):
            _add(archive, f"{home}/{kind.FILE}", b"".join(entry.line() for entry in lines))


def _add(archive: zipfile.ZipFile, name: str, content: bytes) -> None:
    """Add a file with no date or owner, so that the same results give the same bytes."""
    member = zipfile.ZipInfo(name)
    member.external_attr = 0o100644 << 16
    archive.writestr(member, content, zipfile.ZIP_DEFLATED)


def _is_bundle(path: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return MANIFEST in archive.namelist()
    return False
