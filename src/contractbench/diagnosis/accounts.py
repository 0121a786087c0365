"""An outside agent's transcript beside the log, and whether it can be believed."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from contractbench.diagnosis.log import CallEvent, Event, RequestEvent, TurnEvent
from contractbench.diagnosis.search import flattened, with_decoded, with_unwrapped
from contractbench.diagnosis.transcript import Transcript, WrittenCall

_LONG_RUN = re.compile("[A-Za-z0-9]{16,}")


@dataclass(frozen=True)
class LoggedExchange:
    """What reached us from the agent, and what we gave back: a call of our tool, or else a request."""

    event: TurnEvent | RequestEvent

    @cached_property
    def arrived(self) -> str:
        return flattened(self.event.arguments) if isinstance(self.event, TurnEvent) else sent(self.event)

    @cached_property
    def body(self) -> str:
        event = self.event
        text = event.shown if isinstance(event, TurnEvent) else event.response_body.decode(errors="replace")
        return with_decoded(text)

    @cached_property
    def given(self) -> str:
        headers = self.event.response_headers if isinstance(self.event, RequestEvent) else ()
        return "\n".join([*(value for _, value in headers), self.body])


class Accounts:
    """The two accounts of an episode. The log has what crossed our boundary, and the transcript the rest."""

    def __init__(self, events: Sequence[Event], instruction: str, transcript: Transcript) -> None:
        self.instruction, self.transcript = instruction, transcript
        self.own_tools = has_own_tools(events)
        kind = RequestEvent if self.own_tools else TurnEvent
        self.exchanges = [LoggedExchange(event) for event in events if isinstance(event, kind)]

    @cached_property
    def calls(self) -> list[WrittenCall]:
        return self.transcript.calls()

    @cached_property
    def texts(self) -> list[str]:
        """Each message as a model would read it, with its calls."""
        return [
            with_unwrapped(
                "\n".join(
                    [message.content, *(flattened(call.arguments) for call in message.tool_calls or ())]
                )
            )
            for message in self.transcript.messages
        ]

    @cached_property
    def size(self) -> int:
        runs = (len(run.input or "") + len(run.output or "") for run in self.transcript.tool_runs)
        exchanges = (len(each.arrived) + len(each.given) for each in self.exchanges)
        return sum(map(len, self.texts)) + sum(runs) + sum(exchanges)

    @cached_property
    def doubt(self) -> str | None:
        """Why the transcript is of no use, as a sentence."""
        if self.transcript.reported == "no":
            return "To find out, have the agent report its transcript (docs/own-agent.md)."
        if self.transcript.reported == "in_part":
            return "Its transcript could not be read in full; see the note."
        messages = zip(self.transcript.messages, self.texts, strict=True)
        theirs = _opaque(text for message, text in messages if message.role == "tool")
        ours = _opaque([self.instruction, *(exchange.given for exchange in self.exchanges)])
        # A tool may have cut or decoded a value, so its start is enough.
        if theirs and ours and theirs.isdisjoint(ours):
            return "Its transcript seems to be of another episode: it holds none of the values of this one."
        return None

    @property
    def is_complete(self) -> bool:
        """Whether every call of the model's is in the transcript, as far as the log can tell."""
        replies = [message for message in self.transcript.messages if message.is_reply]
        each_reported = bool(replies) and all(reply.model_input for reply in replies)
        return not self.doubt and (each_reported or len(self.calls) >= len(self.exchanges))


def has_own_tools(events: Iterable[Event]) -> bool:
    """Whether no request came through a tool of ours."""
    return all(
        event.tool == "wait" if isinstance(event, TurnEvent) else not isinstance(event, CallEvent)
        for event in events
    )


def sent(event: Event) -> str:
    """All that a request, or a call of the task's own tool, brought to the task."""
    if isinstance(event, RequestEvent):
        headers = (value for _, value in event.headers)
        return "\n".join([event.target, *headers, event.body.decode(errors="replace")])
    return flattened(event.arguments) if isinstance(event, CallEvent) else ""


def _opaque(texts: Iterable[str]) -> set[str]:
    runs = (run for text in texts for run in _LONG_RUN.findall(unquote(text)))
    return {run[:16].lower() for run in runs if not run.isalpha()}
