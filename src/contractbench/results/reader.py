"""The one reader of stored episodes. `StoredEpisode.files` is its inverse."""

import codecs
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.resources.abc import Traversable

from pydantic import JsonValue, TypeAdapter, ValidationError

from contractbench.diagnosis.log import Event, Lifetime
from contractbench.errors import UsageError
from contractbench.files import is_stray
from contractbench.results.record import FORMAT_VERSION, Record, Status
from contractbench.results.trace import Trace

_EVENT: TypeAdapter[Event] = TypeAdapter(Event)
_LIFETIMES = TypeAdapter(tuple[Lifetime, ...])


class UnreadableEpisode(UsageError):
    """A stored episode is damaged or in a newer format. The message names the file."""


class ForeignEpisode(UnreadableEpisode):
    """An episode of the published runner, which has no format version and no log."""


@dataclass(frozen=True, slots=True)
class StoredEpisode:
    """The contents of one episode's folder."""

    record: Record
    """The verdict, and what was run: `reward.json`."""
    trace: Trace
    """The conversation: `agent_trace.json`."""
    events: tuple[Event, ...]
    """The log: `events.jsonl`."""
    lifetimes: tuple[Lifetime, ...]
    outputs: Mapping[str, bytes]
    path: str | None = None
    """Its folder, which may lie inside a bundle. None until it is stored."""

    def trace_heading(self) -> dict[str, JsonValue]:
        """What `agent_trace.json` says of the episode that it belongs to."""
        record = self.record
        return {"agent": record.agent, "task": record.task_id, "run_id": record.run_id, "seed": record.seed}

    def files(self) -> dict[str, bytes]:
        """The contents of the episode's folder, by relative path."""
        record = self.record
        trace = {
            **self.trace_heading(),
            "total_input_tokens": self.trace.tokens.input,
            "total_output_tokens": self.trace.tokens.output,
            **self.trace.model_dump(mode="json", exclude={"messages"}),
            "messages": [each.model_dump(mode="json", exclude_none=True) for each in self.trace.messages],
        }
        files = {f"output/{name}": content for name, content in self.outputs.items()} | {
            "agent_trace.json": json.dumps(trace, indent=1).encode(),
            "events.jsonl": b"".join(_EVENT.dump_json(event) + b"\n" for event in self.events),
            "lifetimes.json": _LIFETIMES.dump_json(self.lifetimes),
            "reward.json": record.model_dump_json(indent=1).encode(),
        }
        return files if record.reward is None else files | {"reward.txt": f"{record.reward}\n".encode()}

    @classmethod
    def read(cls, folder: Traversable) -> "StoredEpisode":
        """Read an episode's folder, on disk or in an archive."""
        record = read_record(folder)
        file = folder / "agent_trace.json"
        try:
            trace = Trace.model_validate_json(json_bytes(file))
            file = folder / "events.jsonl"
            events = tuple(_EVENT.validate_json(line) for line in json_bytes(file).splitlines() if line)
            file = folder / "lifetimes.json"
            lifetimes = _LIFETIMES.validate_json(json_bytes(file))
            file = folder / "output"
            outputs = dict(_files_under(file)) if file.is_dir() else {}
        except (OSError, KeyError, ValueError) as error:
            raise _unreadable(file, error) from error
        return cls(record, trace, events, lifetimes, outputs, str(folder))


def json_bytes(file: Traversable) -> bytes:
    """Without the byte order mark that some editors add."""
    return file.read_bytes().removeprefix(codecs.BOM_UTF8)


def read_record(folder: Traversable) -> Record:
    return parse_record(folder, record_bytes(folder))


def record_bytes(folder: Traversable) -> bytes:
    try:
        return (folder / "reward.json").read_bytes()
    except OSError as error:
        raise _unreadable(folder / "reward.json", error) from error


def parse_record(folder: Traversable, content: bytes) -> Record:
    try:
        record = Record.model_validate_json(content)
    except ValidationError:
        record = None
    if (
        not record
        or record.format_version != FORMAT_VERSION
        or "format_version" not in record.model_fields_set
    ):
        record = _parse_slowly(folder / "reward.json", content)
    scored = record.status is Status.SCORED
    if scored != (record.reward is not None) or scored != (record.label is not None):
        raise _unreadable(folder / "reward.json", "its status and its score disagree")
    if not math.isfinite(sum(record.metrics.values(), record.cost or 0.0)):
        raise _unreadable(folder / "reward.json", "its cost or a metric is not a number")
    return record


def _parse_slowly(file: Traversable, content: bytes) -> Record:
    """Python's own parser takes a byte order mark, and lets the format be checked before the fields."""
    try:
        parsed = json.loads(content)
        fields = parsed if isinstance(parsed, dict) else {}
        if (version := fields.get("format_version")) == FORMAT_VERSION:
            return Record.model_validate(fields)
    except (ValueError, RecursionError) as error:
        raise _unreadable(file, error) from error
    if "reward" in fields and not {"format_version", "status"} & fields.keys():
        raise ForeignEpisode(f"Can't read {file}: it is the published runner's, which stores no log")
    advice = "; upgrade ContractBench" if isinstance(version, int) and version > FORMAT_VERSION else ""
    raise _unreadable(
        file, f"it is in format {version}, and this release reads format {FORMAT_VERSION}{advice}"
    )


def _files_under(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    for each in folder.iterdir():
        if is_stray(each.name):
            continue
        if each.is_dir():
            yield from _files_under(each, f"{prefix}{each.name}/")
        else:
            yield prefix + each.name, each.read_bytes()


def _unreadable(file: Traversable, error: Exception | str) -> UnreadableEpisode:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return UnreadableEpisode(f"Can't read {file}: {'.'.join(map(str, first['loc']))} {first['msg']}")
    return UnreadableEpisode(f"Can't read {file}: {error}")
