"""A model's reply, whatever the provider and the tool format."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from contractbench.contracts.routes import Tool
from contractbench.diagnosis.transcript import ToolCall

PARSER_ADVICE = (
    "Start the server with a tool-call parser that fits the model (vLLM: --enable-auto-tool-choice and "
    "--tool-call-parser; llama.cpp: --jinja; Ollama: a template with tools), or give --tool-format text."
)


class EpisodeView(Protocol):
    """As much of an episode as a conversation needs."""

    @property
    def instruction(self) -> str: ...
    @property
    def tools(self) -> Sequence[Tool]: ...
    @property
    def elapsed(self) -> float: ...
    @property
    def time_limit(self) -> float: ...
    @property
    def timed_out(self) -> bool: ...


class ContextOverflow(Exception):
    """The conversation no longer fits the model."""


class MalformedCall(Exception):
    """The server answered with an error, because it couldn't parse the tool call that the model wrote."""


class Filtered(Exception):
    """The provider answered with an error, because its content filter blocked the prompt or the reply."""


@dataclass(frozen=True, slots=True)
class ModelCall:
    id: str
    tool: str
    raw: str
    """The arguments as the model wrote them: JSON, or the inside of a fenced block."""
    is_command: bool = False
    """Whether `raw` is a bash command and not JSON."""
    cut_off: bool = False
    """Whether the model reached its output limit inside this call."""

    @property
    def arguments(self) -> str:
        return json.dumps({"command": self.raw}, ensure_ascii=False) if self.is_command else self.raw

    def traced(self) -> ToolCall:
        command = ToolCall.of(self.id, self.tool, self.arguments).command
        return ToolCall(call_id=self.id, tool=self.tool, command=command, raw_arguments=self.raw)


@dataclass(frozen=True, slots=True)
class ModelReply:
    text: str
    calls: tuple[ModelCall, ...] = ()
    at_limit: bool = False
    """Whether the output limit ended the reply, in a call or not."""
    correction: str | None = None
    """What to tell the model if the reply's format was wrong."""
    unparsed: str | None = None
    """The start of a tool call that the server failed to parse, and passed on as text or as a tool's name."""


def never_blank(output: str) -> str:
    """A tool's result as a model is sent it. Some providers refuse a blank one."""
    return output if output.strip() else f"{output}(no output)"
