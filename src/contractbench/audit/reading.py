"""Find the traces in files and folders, and read each by its content."""

import gzip
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.resources.abc import Traversable
from pathlib import Path

from contractbench.audit.conversation import Conversation, TraceFile
from contractbench.audit.formats import (
    atif,
    claude_code,
    codex,
    episodes,
    har,
    inspect_logs,
    message_lists,
    otel,
)
from contractbench.audit.formats.draft import MALFORMED, Notes
from contractbench.audit.formats.records import MAX_BYTES, Unreadable, decoded, parse_records, too_large
from contractbench.errors import UsageError
from contractbench.files import is_stray
from contractbench.results.archive import EARLIER, HISTORY, PLAN, UNPLAYED, UNSCORED, open_results, scan

UNKNOWN_FORMAT = (
    "It is no trace in a known format. These are read: message lists (chat completions, Responses, "
    "Anthropic, pydantic-ai, LangChain), ATIF, OpenTelemetry GenAI spans in OTLP JSON, HAR, Inspect logs, "
    "transcripts of Codex CLI and Claude Code, and ContractBench's own results."
)

_FORMATS = (atif, claude_code, codex, har, inspect_logs, otel, message_lists)
_HEAD = 1 << 16
_NO_TRACES_INSIDE = frozenset({".git", ".partial", EARLIER, ".venv", "node_modules"})
_TRACE_NAME = re.compile(r".*\.(json|jsonl|ndjson|har|eval|traj)(\.(gz|zst))?", re.IGNORECASE)
# A log may start with a line of prose, or with half a line.
_JSON_START = re.compile(r'\s*(\[\s*)*\{\s*"|.*\n\{"')
_TRACE_FIELD = re.compile(
    r'"(role|messages|tool_calls|call_id|resourceSpans|entries|eval|session_meta|parentUuid)"|"ATIF-v'
)

_Read = tuple[str, list[Conversation]] | None


def read_traces(paths: Sequence[Path]) -> Iterator[TraceFile]:
    """Each file at or under `paths`, once, and one at a time. Raises UsageError for a missing path."""
    for path in paths:
        if not os.path.lexists(path) and not any(map(zipfile.is_zipfile, filter(Path.is_file, path.parents))):
            raise UsageError(f"There is no file or folder at {path}.")
    return _read_all(paths)


def _read_all(paths: Sequence[Path]) -> Iterator[TraceFile]:
    named = {os.path.realpath(path) for path in paths}
    seen: set[str] = set()
    pending = list(reversed(paths))
    while pending:
        if (real := os.path.realpath(path := pending.pop())) in seen:
            continue
        seen.add(real)
        try:
            if path.is_dir():
                pending += reversed(_children(path))
                continue
            for found in _read_path(path, real in named):
                if real in named and not found.format and not found.problem:
                    found.problem = UNKNOWN_FORMAT
                yield found
        except OSError as error:
            yield TraceFile(str(path), problem=f"It can't be opened: {error.strerror}.")
        except UsageError as error:  # A bundle is past its limits.
            yield TraceFile(str(path), problem=str(error))


def _children(folder: Path) -> list[Path]:
    names = {each.name for each in folder.iterdir() if not is_stray(each.name)} - _NO_TRACES_INSIDE
    if episodes.TRACE in names:
        names -= episodes.OTHER_FILES
    if PLAN in names or any(re.fullmatch("run_[0-9]+", name) for name in names):
        names -= {PLAN, HISTORY, UNPLAYED, UNSCORED}
    return [folder / name for name in sorted(names)]


def _read_path(path: Path, named: bool) -> Iterator[TraceFile]:
    expected = named or _TRACE_NAME.fullmatch(path.name) is not None
    if not os.path.lexists(path):
        yield from _read_bundle(path)
    elif not path.is_file():  # Opening a pipe would wait for a writer.
        problem = "It is a pipe, a device or a link to nothing. Save the trace in a file, and give that."
        yield TraceFile(str(path), problem=problem if expected else None)
    elif (members := _zipped(path)) is None:
        yield _traced(str(path), partial(_read_file, path, named))
    elif inspect_logs.is_archive(members):
        yield _traced(str(path), lambda notes: (inspect_logs.NAME, inspect_logs.read_archive(path, notes)))
    elif any(name.endswith(episodes.TRACE) for name in members):
        yield from _read_bundle(path)
    else:
        may_hold_traces = path.suffix.lower() == ".zip" and any(map(_TRACE_NAME.fullmatch, members))
        problem = "It is an archive, but no bundle or Inspect log. Unpack it, and give the folder."
        yield TraceFile(str(path), problem=problem if expected or may_hold_traces else None)


def _zipped(path: Path) -> list[str] | None:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return None


def _read_bundle(path: Path) -> Iterator[TraceFile]:
    with open_results(path) as root:
        for folder in scan(root).episodes:
            yield _traced(str(folder / episodes.TRACE), partial(_read_episode, folder))


def _read_episode(folder: Traversable, notes: Notes) -> _Read:
    return _read_json((folder / episodes.TRACE).read_bytes(), folder, notes)


def _traced(path: str, read: Callable[[Notes], _Read]) -> TraceFile:
    notes = Notes()
    try:
        if (found := read(notes)) is None:
            return TraceFile(path)
    except Unreadable as error:
        return TraceFile(path, problem=str(error))
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or "its compressed data is cut short or damaged"
        return TraceFile(path, problem=f"It can't be opened: {reason}.")
    except MALFORMED:
        return TraceFile(path, problem="It looks like a trace, but is damaged. Copy or export it again.")
    name, conversations = found
    if not conversations and not notes.sentences():
        notes.say("It holds no messages, so nothing was checked.")
    return TraceFile(path, name, conversations, notes.sentences())


def _read_file(path: Path, named: bool, notes: Notes) -> _Read:
    with path.open("rb") as file:
        magic = file.read(4)
    trace_name = _TRACE_NAME.fullmatch(path.name) is not None
    if magic == b"PK\x03\x04" and (named or trace_name or path.suffix.lower() == ".zip"):
        raise Unreadable("It is an archive that is cut short or damaged. Copy or export it again.")
    if magic == b"\x28\xb5\x2f\xfd" and (named or trace_name):
        raise Unreadable("It is compressed with Zstandard. Unpack it with `zstd -d`.")
    with gzip.open(path) if magic.startswith(b"\x1f\x8b") else path.open("rb") as file:
        head = decoded(file.read(_HEAD))
        if not (named or trace_name or _JSON_START.match(head)):
            return None
        if path.stat().st_size > MAX_BYTES:
            raise too_large()
        file.seek(0)
        if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise too_large()
    if trace_name and len(content) <= _HEAD and not head.strip():
        raise Unreadable("It is empty. Export the trace again.")
    looks_like_one = _TRACE_FIELD.search(head) or (named and _JSON_START.match(head))
    try:
        return _read_json(content, path.parent, notes)
    except Unreadable:
        if trace_name or looks_like_one:
            raise
        return None


def _read_json(content: bytes, folder: Traversable, notes: Notes) -> _Read:
    records = parse_records(content)
    for line in records.broken:
        notes.left_out(f"line {line}", "cut short" if records.is_cut(line) else "not JSON")
    if len(records.values) == 1 and type(trace := records.values[0]) is dict and episodes.recognises(trace):
        return episodes.NAME, episodes.read(trace, folder, notes)
    for value in records.values:
        for form in _FORMATS:
            if form.recognises(value):
                return form.NAME, form.read(records, notes)
    if records.broken:
        raise Unreadable(f"Line {records.broken[0]} is not JSON, and no other line is part of a trace.")
    return None
