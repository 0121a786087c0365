"""`report`, with which an outside agent tells what its model saw and wrote, and what that cost."""

import inspect
import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import wraps
from typing import Annotated, Any, TypeVar, cast

from pydantic import BaseModel, Field, NonNegativeInt, validate_call

from contractbench.diagnosis.log import storable
from contractbench.diagnosis.message_forms import as_message_text, read_messages
from contractbench.diagnosis.repeats import identity, ranges
from contractbench.diagnosis.transcript import Message, ToolRun, Transcript

_Tool = TypeVar("_Tool", bound=Callable[..., Any])

logger = logging.getLogger("contractbench")


class Reporter:
    """Call it as often as you like, from any thread: counts and cost add up, and messages are appended."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._lock = threading.Lock()
        self._closed = False
        self._places: dict[Hashable, list[int]] = defaultdict(list)
        self._next_input: list[tuple[int, int]] | None = None
        self._has_replies = False
        self.revision = 0
        """Rises with each report."""

    @validate_call
    def __call__(
        self,
        *,
        input_tokens: NonNegativeInt | None = None,
        output_tokens: NonNegativeInt | None = None,
        cost: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None,
        model: str | None = None,
        messages: object = None,
        model_input: object = None,
        tool_input: object = None,
        tool_output: object = None,
    ) -> None:
        """`cost` is in US dollars. `model_input` is all that the model was sent for the reply reported next.

        `tool_input` and `tool_output` are what the agent's own tool was given and what it returned. Messages
        that can't be read leave a note and raise nothing, since that would end the agent's work.
        """
        sent, said = self._read("model_input", model_input), self._read("messages", messages)
        given, returned = (
            None if each is None else as_message_text(each) for each in (tool_input, tool_output)
        )
        with self._lock:
            if self._closed:
                return
            self.revision += 1
            transcript, tokens = self._transcript, self._transcript.tokens
            if input_tokens is not None:
                tokens.input = (tokens.input or 0) + input_tokens
            if output_tokens is not None:
                tokens.output = (tokens.output or 0) + output_tokens
            if cost is not None:
                transcript.cost = (transcript.cost or 0) + cost
            if model is not None:
                transcript.model = str(storable(model))
            if given is not None or returned is not None:
                transcript.tool_runs.append(ToolRun(input=given, output=returned))
            if sent:
                self._next_input = ranges(self._locate(sent))
            if said:
                if said[0].role == "assistant" and self._next_input:
                    said[0].model_input, self._has_replies = self._next_input, True
                self._next_input = None
            for message in said:
                self._append(message)

    def tool(self, function: _Tool) -> _Tool:
        """Decorate one of the agent's own tools, so that each run reports its input and its output."""

        def started(given: Iterable[object]) -> None:
            # A framework may also pass a context of its own, which the model didn't write.
            self(tool_input=[each for each in given if isinstance(each, str | dict | list | BaseModel)])

        @wraps(function)
        def run(*arguments: Any, **keywords: Any) -> Any:
            started([*arguments, *keywords.values()])
            self(tool_output=(output := function(*arguments, **keywords)))
            return output

        @wraps(function)
        async def run_async(*arguments: Any, **keywords: Any) -> Any:
            started([*arguments, *keywords.values()])
            self(tool_output=(output := await function(*arguments, **keywords)))
            return output

        return cast(_Tool, run_async if inspect.iscoroutinefunction(function) else run)

    def unreadable(self, what: str, reason: object) -> None:
        """Note that a part of the transcript is lost, which puts the rest in doubt."""
        note = f"Can't read {what}: {reason}. The score stands, but the transcript is not used for blame."
        with self._lock:
            if self._closed or self._transcript.reported == "in_part":
                return
            self.revision += 1
            self._transcript.reported = "in_part"
            self._transcript.notes.append(str(storable(note)))
        logger.warning("%s", note)

    def so_far(self) -> Transcript:
        """A copy that later reports leave alone."""
        with self._lock:
            ours = self._transcript
            return ours.model_copy(update={"messages": [*ours.messages], "tool_runs": [*ours.tool_runs]})

    def close(self) -> None:
        """The transcript is about to be stored, so whatever comes later is dropped."""
        with self._lock:
            self._closed = True

    def _read(self, name: str, items: object) -> list[Message]:
        try:
            return [] if items is None else read_messages(items)
        except Exception as error:  # A generator of messages may raise anything.
            self.unreadable(f"the reported `{name}`", error)
            return []

    def _locate(self, sent: list[Message]) -> Iterable[int]:
        """The index of each message. Each input repeats most of the last, so only what is new is stored."""
        repeats: Counter[Hashable] = Counter()
        for message in sent:
            places = self._places[key := identity(message)]
            if repeats[key] == len(places):
                message.inserted = (message.role == "assistant" and self._has_replies) or None
                self._append(message)
            yield places[repeats[key]]
            repeats[key] += 1

    def _append(self, message: Message) -> None:
        transcript = self._transcript
        self._places[identity(message)].append(len(transcript.messages))
        transcript.messages.append(message)
        transcript.turns += message.is_reply
        if transcript.reported == "no":
            transcript.reported = "yes"
