"""`bundle.json`: what a bundle says about the episodes in it."""

import datetime
import operator
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from importlib.resources.abc import Traversable
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field

from contractbench.diagnosis.log import Frozen
from contractbench.episode.configuration import Configuration
from contractbench.results.archive import MANIFEST
from contractbench.results.reader import json_bytes
from contractbench.results.record import Record

_LONGEST_NAME = 100


def submitter_name(name: str) -> str:
    """One spelling for each name, since rows are told apart by it. Raises ValueError."""
    name = " ".join(unicodedata.normalize("NFC", name).split())
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise ValueError(f"A submitter's name is 1 to {_LONGEST_NAME} printable characters.")
    return name


class Listed(NamedTuple):
    """The fields of a record that the manifest is made from."""

    agent: str
    model: str | None
    track: str
    contractbench_version: str
    run_seed: int | None
    task_id: str
    success: bool | None
    configuration: Configuration
    configuration_key: str

    @classmethod
    def of(cls, record: Record) -> "Listed":
        fields = {name: getattr(record, name) for name in cls._fields}
        return cls(**fields)


class Entry(Frozen):
    """One agent's episodes under one configuration."""

    agent: str = Field(description="The agent's name.")
    models: list[str] = Field(description="The model identifiers that the provider reported.")
    adapter: str = Field(description="How the agent was driven.")
    pack: str = Field(description="The pack's name.")
    pack_version: str = Field(description="The pack's version.")
    track: str = Field(description="The pack's track.")
    releases: list[str] = Field(description="The releases of ContractBench that ran the episodes.")
    run_seeds: list[int] = Field(description="The seeds of the runs.")
    runs: int = Field(description="The most episodes of any one task.")
    tasks: list[str] = Field(description="The tasks that were played.")
    episodes: int = Field(description="Episodes in all.")
    errors: int = Field(description="Episodes without a score.")
    passed: int = Field(description="Episodes with a reward of 1.")
    configuration: Configuration = Field(description="Every setting that can change a score.")
    configuration_key: str = Field(description="A digest of the configuration.")


class BundleManifest(Frozen):
    format_version: Literal[1] = Field(1, description="The version of the bundle format.")
    suite: Literal["public"] = Field("public", description="Anyone can read these tasks, and train on them.")
    contractbench_version: str = Field(description="The release that made the bundle.")
    commit: str | None = Field(description="That release's commit, if known; `-dirty` marks local changes.")
    submitter: Annotated[str, AfterValidator(submitter_name)] | None = Field(
        None,
        exclude_if=operator.not_,
        description="Who made the results, in their own words. Absent if it wasn't given.",
    )
    date: datetime.date | None = Field(
        None, exclude_if=operator.not_, description="As YYYY-MM-DD. Absent if it wasn't given."
    )
    results: list[Entry] = Field(description="One entry for each agent and configuration.")

    @classmethod
    def read(cls, bundle: Traversable) -> Self:
        """Raises OSError or ValueError."""
        return cls.model_validate_json(json_bytes(bundle / MANIFEST))

    @staticmethod
    def seems_ours(bundle: Traversable) -> bool:
        """For one that can't be read. On disk, it may be some other program's file of that name."""
        with suppress(OSError):
            return b'"contractbench_version"' in (bundle / MANIFEST).read_bytes()
        return False


def lies_in(bundle: Traversable, place: str) -> bool:
    """Whether a folder that the same search found is inside the bundle's."""
    top = str(bundle)
    return top == "." or place.startswith((f"{top}/", f"{top}\\"))


def entries(records: Iterable[Listed]) -> list[Entry]:
    groups: dict[tuple[str, str], list[Listed]] = {}
    for record in records:
        groups.setdefault((record.agent, record.configuration_key), []).append(record)
    return [_entry(groups[key]) for key in sorted(groups)]


def _entry(records: list[Listed]) -> Entry:
    first, tasks = records[0], [record.task_id for record in records]
    return Entry(
        agent=first.agent,
        models=sorted({record.model for record in records if record.model}),
        adapter=first.configuration.conduct.adapter,
        pack=first.configuration.pack,
        pack_version=first.configuration.pack_version,
        track=first.track,
        releases=sorted({record.contractbench_version for record in records}),
        run_seeds=sorted({record.run_seed for record in records if record.run_seed is not None}),
        runs=max(map(tasks.count, set(tasks))),
        tasks=sorted(set(tasks)),
        episodes=len(records),
        errors=sum(record.success is None for record in records),
        passed=sum(bool(record.success) for record in records),
        configuration=first.configuration,
        configuration_key=first.configuration_key,
    )
