"""A conversation while it is read, and the notes on what was left out."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic_core import to_json

from contractbench.audit.conversation import Conversation
from contractbench.audit.formats.times import Time, stated_time
from contractbench.diagnosis.message_forms import Fields, MessageReader
from contractbench.diagnosis.transcript import Message, Tokens, ToolCall, ToolRun, Transcript

MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What reading raises where a field is missing or of the wrong type."""

UNKNOWN = "in no known form"


def reply_items(response: Any) -> list[Any]:
    """The messages in a response from chat completions or Responses."""
    if type(response) is not dict:
        return []
    if type(choices := response.get("choices")) is list:
        return [choice["message"] for choice in choices[:1] if type(choice) is dict and "message" in choice]
    return output if type(output := response.get("output")) is list else []


def as_error(text: str) -> str:
    return text if text.startswith("Error: ") else f"Error: {text}"


def tool_call(call_id: str, tool: str, arguments: object) -> ToolCall:
    """It has no `command`: the checks parse the arguments themselves, and once is enough."""
    try:
        raw = arguments if isinstance(arguments, str) else to_json(arguments).decode()
    except ValueError:  # A lone surrogate.
        raw = json.dumps(arguments)
    return ToolCall(call_id=call_id, tool=tool, raw_arguments=raw)


class _Reader(MessageReader):
    call = staticmethod(tool_call)

    def result(self, call_id: str | None, text: str, flags: Fields) -> Message:
        failed = flags.get("is_error") or flags.get("status") in ("error", "failed")
        return Message(role="tool", content=as_error(text) if failed else text, tool_call_id=call_id)


class Notes:
    """One sentence for each reason, however many places it applies to."""

    def __init__(self) -> None:
        self._said: dict[str, None] = {}
        self._left_out: dict[str, dict[str, None]] = {}

    def say(self, sentence: str) -> None:
        self._said[sentence] = None

    def left_out(self, place: str, reason: str = UNKNOWN) -> None:
        self._left_out.setdefault(reason, {})[place] = None

    @contextmanager
    def reading(self, place: str) -> Iterator[None]:
        """If what stands at `place` is malformed, note that and go on."""
        try:
            yield
        except MALFORMED:
            self.left_out(place)

    def sentences(self) -> list[str]:
        sentences = list(self._said)
        for reason, places in self._left_out.items():
            more = f" and {len(places) - 3:,} more" if len(places) > 3 else ""
            sentences.append(f"Left out ({reason}): {'; '.join(list(places)[:3])}{more}.")
        return sentences


class Draft:
    def __init__(self, notes: Notes, name: str = "") -> None:
        self.notes, self.name = notes, name
        self._reader = _Reader()
        self.messages = self._reader.messages
        self.places: list[str] = []
        self.tool_runs: list[ToolRun] = []
        self.context: list[tuple[int, int]] | None = None
        """After a compaction: the earlier messages that the model still has."""
        self._context_end = 0
        self._unanchored = False

    def add(self, item: object, place: str, time: Time | None = None) -> None:
        """Add a message in any form that `message_forms` reads."""
        messages, start = self.messages, len(self.messages)
        try:
            self._reader.add(item)
        except MALFORMED:
            self._add_other(item, place, time)
            return
        for message in messages[start:]:
            self.places.append(place)
            if time:
                self.set_time(message, time)
            if self.context is not None and message.role == "assistant":
                message.model_input = [*self.context, (self._context_end, start)]
        if type(item) is dict and "role" not in item and str(item.get("type")).endswith("_call"):
            self._first_call(len(messages) - 1, place, time)
            if item["type"] == "mcp_call":  # The provider ran it, so the item holds the result too.
                answer = {"content": item.get("output") or item.get("error"), "is_error": item.get("error")}
                self.add({"role": "tool", "tool_call_id": item.get("id"), **answer}, place)

    def add_all(self, items: Iterable[object], place: str = "", first: int = 1) -> None:
        """Add the items of a list, with the times that they state."""
        prefix = f"{place}, message" if place else "message"
        for number, item in enumerate(items, start=first):
            self.add(item, f"{prefix} {number}", stated_time(item))

    def extend(self, reply: int, item: object, place: str, time: Time | None) -> None:
        """Add a further piece to an earlier reply."""
        whole = self.messages[reply]
        (reader := _Reader()).add(item)
        for piece in reader.messages:
            if piece.content:
                whole.content = f"{whole.content}\n{piece.content}" if whole.content else piece.content
            for call in piece.tool_calls or ():
                whole.tool_calls = whole.tool_calls or []
                whole.tool_calls.append(call)
                self._first_call(reply, place, time)

    def append(self, message: Message, place: str, time: Time | None = None) -> None:
        self.messages.append(message)
        self.places.append(place)
        if time:
            self.set_time(message, time)

    def set_time(self, message: Message, time: Time) -> None:
        message.__dict__["at"] = time.seconds  # Assigning through pydantic takes ten times as long.
        if not time.is_unix:
            self._unanchored = True

    def take_clock(self, other: "Draft") -> None:
        """Call this after taking messages from `other`, whose times may have no time zone."""
        self._unanchored |= other._unanchored

    def compact(self) -> None:
        """From here on the model has only the opening system messages, and what is added."""
        opening = next((i for i, each in enumerate(self.messages) if each.role != "system"), 0)
        self.context, self._context_end = [(0, opening)] if opening else [], len(self.messages)

    def finish(self, by_model: bool = True, reported: bool = False) -> list[Conversation]:
        """The conversation, if any. With `reported`, the model may have been sent less of a message."""
        if not self.messages:
            return []
        transcript = Transcript(
            messages=self.messages,
            tool_runs=self.tool_runs,
            reported="yes" if reported else "no",
            tokens=Tokens(),  # Copying the default takes longer than reading three messages.
        )
        return [Conversation(transcript, self.places, self.name, None if self._unanchored else 0, by_model)]

    def _add_other(self, item: Any, place: str, time: Time | None) -> None:
        """A list may hold a whole response in place of its message. mini-swe-agent ends one with `exit`."""
        if inner := reply_items(item):
            for each in inner:
                self.add(each, place, time)
        elif type(item) is not dict or item.get("role") != "exit":
            self.notes.left_out(place)

    def _first_call(self, reply: int, place: str, time: Time | None) -> None:
        """A reply in several pieces stands where its first call does, and has that call's time."""
        if len(self.messages[reply].tool_calls or ()) == 1:
            self.places[reply] = place
            if time:
                self.set_time(self.messages[reply], time)
