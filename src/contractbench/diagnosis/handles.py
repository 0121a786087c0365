"""An episode behind the guard, in which the agent saw and wrote handles, as blame has to read it."""

import re
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

from contractbench.diagnosis.log import BreakEvent, Event, TurnEvent
from contractbench.diagnosis.search import flattened, map_strings
from contractbench.diagnosis.transcript import Transcript


class Handles:
    """To be shown a handle is to be shown its value whole, and to write one is to write the value whole."""

    def __init__(self, events: Sequence[Event]) -> None:
        self._events = events
        turns = (event for event in events if isinstance(event, TurnEvent))
        self._values = {handle: value for turn in turns for handle, value in (turn.handles or {}).items()}

    def revealed_events(self) -> Sequence[Event]:
        """The log with values for handles. The `handles` of each call become those that the agent wrote."""
        if not self._values:
            return self._events
        return [*map(self._event, self._events)]

    def revealed_transcript(self, transcript: Transcript | None) -> Transcript | None:
        if transcript is None or not self._values:
            return transcript
        return Transcript.model_validate(self._revealed(transcript.model_dump()))

    def hidden(self, message: str) -> str:
        """A message of the user's without the values that the agent was not shown."""
        for handle, value in sorted(self._values.items(), key=lambda pair: -len(pair[1])):
            message = message if has_options(handle) else message.replace(value, handle)
        return message

    def _event(self, event: Event) -> Event:
        if isinstance(event, BreakEvent):
            return event.model_copy(update={"note": self._revealed(event.note)})
        return self._turn(event) if isinstance(event, TurnEvent) else event

    def _turn(self, turn: TurnEvent) -> TurnEvent:
        texts = turn.model_dump(include={"arguments", "shown", "delivered", "produced"})
        written = {handle: self._values[handle] for handle in self._any.findall(flattened(turn.arguments))}
        return turn.model_copy(update=self._revealed(texts) | {"handles": written})

    @cached_property
    def _any(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, sorted(self._values, key=len, reverse=True))))

    def _revealed(self, value: Any) -> Any:
        return map_strings(value, partial(self._any.sub, lambda found: self._values[found[0]]))


def has_options(handle: str) -> bool:
    """Such as a slice, which is the agent's own choice."""
    return handle.endswith("]")
