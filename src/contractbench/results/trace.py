"""The agent's side of an episode: `agent_trace.json`."""

import json
from collections.abc import Iterable
from enum import StrEnum

from pydantic import Field, JsonValue

from contractbench.diagnosis.log import Event, RefusedEvent, TurnEvent
from contractbench.diagnosis.transcript import Message, ToolCall, Transcript


class ReplyWarning(StrEnum):
    """Something in a provider's replies that puts an episode's score in doubt. The notes have the details."""

    UNKNOWN_FINISH_REASON = "unknown_finish_reason"
    UNPARSED_CALL = "unparsed_call"
    """The server passed a tool call on as text, or left the chat template's markup in a tool's name."""
    NO_PARSED_CALL = "no_parsed_call"
    """It did so with every call of the episode."""


class Trace(Transcript):
    """An agent updates this as it plays, so that it survives an error and shows the cost so far."""

    settings_sent: dict[str, JsonValue] = Field({})
    warnings: list[str] = Field([], description="Values of `ReplyWarning`.")

    def transcribe(self, instruction: str, events: Iterable[Event]) -> None:
        """Write the conversation of an agent that keeps none, from its tool calls in the log."""
        self.messages = [Message(role="user", content=instruction, at=0)]
        made = (event for event in events if isinstance(event, TurnEvent | RefusedEvent))
        for self.turns, turn in enumerate(made, start=1):
            raw = json.dumps(turn.arguments) if isinstance(turn, TurnEvent) else turn.raw_arguments
            call = ToolCall.of(f"call_{self.turns}", turn.tool, raw)
            self.messages += [
                Message(role="assistant", content="", tool_calls=[call], at=turn.at),
                Message(role="tool", content=turn.shown, tool_call_id=call.call_id, at=turn.done),
            ]
