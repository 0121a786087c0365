"""Inspect's logs, as `.json` or `.eval`. Importing Inspect would take seconds, and it may be missing."""

import copy
import json
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from contractbench.audit.conversation import Conversation
from contractbench.audit.formats.draft import MALFORMED, Draft, Notes
from contractbench.audit.formats.history import History, Run
from contractbench.audit.formats.records import MAX_BYTES, Records, Unreadable, too_large
from contractbench.audit.formats.times import Time, read_time
from contractbench.diagnosis.foreign.opaque import find_opaque
from contractbench.diagnosis.search import map_strings
from contractbench.errors import missing_extra
from contractbench.results.archive import MAX_BUNDLE_BYTES

NAME = "Inspect"

_HEADERS = ("header.json", "_journal/start.json")
_ZSTANDARD = 93
_MAX_REPEATS = 100_000
"""Of messages within one request. A small file could refer to billions."""
_ATTACHMENT = "attachment://"
_WHOLE_SAMPLE = re.compile(r"samples/.*_epoch_\d+\.json", re.DOTALL)
_CHUNK = re.compile(r"(samples/.*_epoch_\d+)/(messages|events|attachments)/(\d{1,12})\.json", re.DOTALL)

_Clock = Callable[[object], Time | None]


def recognises(value: object) -> bool:
    return type(value) is dict and type(value.get("eval")) is dict and ("plan" in value or "samples" in value)


def is_archive(members: list[str]) -> bool:
    return any(name in _HEADERS for name in members)


def read(records: Records, notes: Notes) -> list[Conversation]:
    conversations = []
    for prefix, log in records.documents():
        with notes.reading(prefix.removesuffix(", ") or "the samples"):
            clock = _clock(log, notes)
            for number, sample in enumerate(log.get("samples") or (), start=1):
                with notes.reading(f"{prefix}sample {number}"):
                    conversations += _read_sample(sample, prefix + _name(sample, number), clock, notes)
    return conversations


def read_archive(path: Path, notes: Notes) -> list[Conversation]:
    conversations = []
    with zipfile.ZipFile(path) as archive:
        members = {
            member.filename: member for member in archive.infolist()
        }  # A retried sample is there twice.
        if any(max(member.file_size, member.compress_size) > MAX_BYTES for member in members.values()):
            raise too_large()
        if sum(member.file_size for member in members.values()) > MAX_BUNDLE_BYTES:
            raise Unreadable(f"It unpacks to more than {MAX_BUNDLE_BYTES >> 30} GiB. Split it.")

        def load(name: str) -> Any:
            try:
                return json.loads(_unpacked(archive, members[name]))
            except (EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
                raise ValueError from error  # It costs only its sample.

        clock = _clock(load(next(name for name in _HEADERS if name in members)), notes)
        chunks = defaultdict(list)
        for found in filter(None, map(_CHUNK.fullmatch, members)):
            chunks[found[1]].append((found[2], int(found[3]), found[0]))
        for number, name in enumerate([*filter(_WHOLE_SAMPLE.fullmatch, members), *chunks], start=1):
            with notes.reading(f"sample {number}"):
                sample = _joined(load, name, chunks[name]) if name in chunks else load(name)
                conversations += _read_sample(sample, _name(sample, number), clock, notes)
    return conversations


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Never more than the size that the archive states."""
    if member.flag_bits & 1 or member.compress_type not in (
        zipfile.ZIP_STORED,
        zipfile.ZIP_DEFLATED,
        _ZSTANDARD,
    ):
        raise Unreadable("It is encrypted, or compressed in a way that Inspect doesn't use. Export it again.")
    if member.compress_type != _ZSTANDARD:
        with archive.open(member) as file:
            return file.read(member.file_size)
    try:
        import zstandard
    except ImportError:
        raise Unreadable(str(missing_extra("inspect", "Unpacking it"))) from None
    # Before Python 3.14, `zipfile` gives such a member's bytes only if told that they are not compressed.
    packed = copy.copy(member)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
    del packed.CRC
    try:
        with archive.open(packed) as file:
            stream = zstandard.ZstdDecompressor().stream_reader(file.read(), read_across_frames=True)
            content = stream.read(member.file_size)
    except zstandard.ZstdError as error:
        raise ValueError from error
    if zlib.crc32(content) != member.CRC:  # A changed byte would be reported as a miscopy.
        raise ValueError
    return content


def _joined(load: Callable[[str], Any], folder: str, chunks: list[tuple[str, int, str]]) -> dict[str, Any]:
    """A large sample may be kept in pieces."""
    lists: dict[str, list[Any]] = defaultdict(list)
    for kind, _, name in sorted(chunks):
        lists[kind] += load(name)
    attachments = {str(index): text for index, text in enumerate(lists["attachments"])}
    pieces = {"events": lists["events"], "events_data": lists, "attachments": attachments}
    return {"messages": lists["messages"], **load(f"{folder}/sample.json"), **pieces}


def _clock(log: dict[str, Any], notes: Notes) -> _Clock:
    if not str(log["eval"].get("task_registry_name") or log["eval"].get("task")).startswith("contractbench/"):
        return read_time
    notes.say("ContractBench's tasks keep a clock of their own, so this log's times were left out.")
    return lambda _: None


def _name(sample: dict[str, Any], number: int) -> str:
    """By its id, unless that could be a secret."""
    name, epoch = str(sample.get("id")), sample.get("epoch")
    if not re.fullmatch(r"[\w.-]{1,60}", name, re.ASCII) or any(find_opaque(name)):
        name = f"number {number}"
    return f"sample {name}, epoch {epoch}" if type(epoch) is int and epoch < 10**6 else f"sample {name}"


def _read_sample(sample: dict[str, Any], name: str, clock: _Clock, notes: Notes) -> list[Conversation]:
    """The events have each request as it was sent. The messages are only what was left at the end."""
    events = _Events(sample, History(Draft(notes, name)), clock)
    for number, event in enumerate(sample.get("events") or (), start=1):
        with notes.reading(f"{name}, event {number}"):
            events.add(event, f"event {number}")
    timed = events.history.finish()
    if any(message.tool_calls for message in events.history.draft.messages):
        return timed
    draft = Draft(notes, name)
    draft.add_all(_message(each, events.attachments) for each in sample.get("messages") or ())
    return draft.finish() if not timed or any(each.tool_calls for each in draft.messages) else timed


class _Events:
    def __init__(self, sample: dict[str, Any], history: History, clock: _Clock) -> None:
        self.history, self._clock = history, clock
        self.attachments = sample.get("attachments") or {}
        self._pool = self._messages((sample.get("events_data") or {}).get("messages") or ())
        self._sent = 0
        """How many of the pool's first messages the last request was, if it was just those."""

    def add(self, event: dict[str, Any], place: str) -> None:
        if event["event"] == "model" and not event.get("error"):
            self._request(event, place)
            reply = self._messages(each["message"] for each in (event["output"].get("choices") or ())[:1])
            self.history.reply(reply, place, self._clock(event.get("completed")))
        elif event["event"] == "tool":
            failed = bool(event.get("error"))
            result = _resolved(event["error"]["message"] if failed else event.get("result"), self.attachments)
            arguments = _resolved(event.get("arguments"), self.attachments)
            times = self._clock(event.get("timestamp")), self._clock(event.get("completed"))
            self.history.ran(Run(place, event["id"], event["function"], arguments, result, failed, *times))

    def _request(self, event: dict[str, Any], place: str) -> None:
        references, before = event.get("input_refs") or [], self._sent
        self._sent = references[0][1] if len(references) == 1 and references[0][0] == 0 else 0
        if 0 < before <= self._sent:
            self.history.go_on(self._pool[before : self._sent], place)
            return
        sent = self._messages(event.get("input") or ())
        for first, last in references:
            sent += self._pool[first:last]
            if len(sent) > len(self._pool) + len(references) + _MAX_REPEATS:
                raise ValueError
        self.history.request(sent, place)

    def _messages(self, items: Iterable[Any]) -> list[Any]:
        return [_message(each, self.attachments) for each in items]


def _message(message: Any, attachments: dict[str, str]) -> Any:
    """In the form of chat completions. What is malformed is left for the reader of messages to note."""
    try:
        message = _resolved(message, attachments)
        if error := message.get("error"):
            return message | {"content": error["message"], "is_error": True}
        calls = [
            {"id": call["id"], "name": call["function"], "arguments": call["arguments"]}
            for call in message.get("tool_calls") or ()
        ]
    except MALFORMED:
        return None
    return message | {"tool_calls": calls}


def _resolved(value: Any, attachments: dict[str, str]) -> Any:
    """Inspect keeps each long text once, and refers to it."""

    def whole(text: str) -> str:
        return attachments.get(text[len(_ATTACHMENT) :], text) if text.startswith(_ATTACHMENT) else text

    return map_strings(value, whole)
