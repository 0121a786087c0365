"""What a model was shown and what it wrote, in one form for every agent and framework."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from pydantic import BaseModel, Field, JsonValue

from contractbench.diagnosis.log import Text
from contractbench.diagnosis.search import scalars

CODE_ARGUMENTS = frozenset({"command", "commands", "cmd", "code", "script"})


class ToolCall(BaseModel):
    call_id: Text
    command: Text | None = Field(None, description="The bash command, if that is what the call held.")
    tool: Text = "bash"
    raw_arguments: Text = Field("", description="The arguments exactly as the model wrote them.")

    @classmethod
    def of(cls, call_id: str, tool: str, raw_arguments: str) -> Self:
        arguments = _parsed(raw_arguments) if tool == "bash" else None
        command = arguments.get("command") if isinstance(arguments, dict) else None
        command = command if isinstance(command, str) else None
        return cls(call_id=call_id, tool=tool, command=command, raw_arguments=raw_arguments)

    @property
    def arguments(self) -> JsonValue:
        """Parsed, or the raw text if it is not JSON."""
        return _parsed(self.raw_arguments)


class Message(BaseModel):
    role: Literal["system", "user", "assistant", "tool"]
    content: Text
    tool_call_id: Text | None = None
    tool_calls: list[ToolCall] | None = None
    at: float | None = Field(None, description="Seconds on the episode's clock.")
    real_seconds: float | None = Field(None, description="How long the provider took over this reply.")
    model_input: list[tuple[int, int]] | None = Field(
        None, description="For a reply: the messages that the model was sent, as ranges of their indexes."
    )
    inserted: Literal[True] | None = Field(
        None, description="Set on a reply that the model was sent, but did not write like this."
    )

    @property
    def is_reply(self) -> bool:
        return self.role == "assistant" and not self.inserted


class ToolRun(BaseModel):
    """One run of an agent's own tool, as the tool saw it."""

    input: Text | None = None
    output: Text | None = None


class Tokens(BaseModel):
    """Token counts as the provider reported them; null where it reported none."""

    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None


class Transcript(BaseModel):
    """The agent's side of a conversation."""

    messages: list[Message] = []
    tool_runs: list[ToolRun] = Field([], description="What the agent's own tools were given, and returned.")
    reported: Literal["no", "yes", "in_part"] = Field(
        "no", description="Whether an outside agent gave the messages; `in_part` if some were unreadable."
    )
    turns: int = Field(0, description="Model replies, or tool calls for an agent that has no model.")
    tokens: Tokens = Tokens()
    cost: float | None = Field(None, description="US dollars; null if unknown.")
    model: Text | None = Field(None, description="The model's name as the provider reported it.")
    notes: list[Text] = Field([], description="Why it stopped, retries, a crash's traceback.")

    def calls(self) -> list["WrittenCall"]:
        """The calls that the model wrote. With no tool call anywhere, those are its fenced blocks."""
        found = list(self._tool_calls()) or list(self._fenced_blocks())
        return [
            WrittenCall(
                number,
                reply,
                tool,
                arguments,
                answer,
                None if answer is None else self.messages[answer].content,
            )
            for number, (reply, tool, arguments, answer) in enumerate(found, start=1)
        ]

    def shown_before(self, reply: int) -> list[int]:
        """The messages that the model had when it wrote a reply: its input if known, else all before it."""
        ranges = self.messages[reply].model_input
        ranges = [(0, reply)] if ranges is None else ranges
        return sorted({index for start, end in ranges for index in range(max(start, 0), min(end, reply))})

    def _tool_calls(self) -> Iterator[tuple[int, str, JsonValue, int | None]]:
        # Some servers use one id in every reply, so a result answers the latest call that has its id.
        latest: dict[str | None, tuple[int, int]] = {}
        calls: dict[tuple[int, int], ToolCall] = {}
        results: dict[tuple[int, int] | None, int] = {}
        for index, message in enumerate(self.messages):
            for position, call in enumerate(message.tool_calls or () if message.is_reply else ()):
                calls[index, position], latest[call.call_id] = call, (index, position)
            if message.role == "tool":
                results.setdefault(latest.get(message.tool_call_id), index)
        return ((place[0], call.tool, call.arguments, results.get(place)) for place, call in calls.items())

    def _fenced_blocks(self) -> Iterator[tuple[int, str, JsonValue, int | None]]:
        for index, message in enumerate(self.messages[:-1]):
            for block in message.content.split("```")[1::2] if message.is_reply else ():
                yield index, "text", {"command": block.partition("\n")[2].removesuffix("\n")}, index + 1


@dataclass(frozen=True)
class WrittenCall:
    """A call in a transcript, with its place and its result."""

    number: int
    reply: int
    """The index of its message."""
    tool: str
    arguments: JsonValue
    answer: int | None
    """The index of its result."""
    result: str | None

    @cached_property
    def values(self) -> list[str]:
        return scalars(self.arguments)

    @property
    def is_code(self) -> bool:
        """Whether it holds a command or a program, which may do anything to a value."""
        return not isinstance(self.arguments, dict) or not CODE_ARGUMENTS.isdisjoint(self.arguments)


def _parsed(raw: str) -> JsonValue:
    value: JsonValue = raw
    with suppress(ValueError, RecursionError):
        value = json.loads(raw)
    return value
