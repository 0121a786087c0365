"""Lists of messages: bare, in request bodies, in logs of requests and responses, or one a line."""

from typing import Any

from contractbench.audit.conversation import Conversation
from contractbench.audit.formats.draft import Draft, Notes
from contractbench.audit.formats.exchanges import Exchanges, is_exchange, is_message
from contractbench.audit.formats.records import Records
from contractbench.audit.formats.times import stated_time

NAME = "messages"


def recognises(value: object) -> bool:
    if isinstance(value, list):
        return any(is_message(_unwrapped(each)) or _holds_messages(each) for each in value)
    return is_message(_unwrapped(value)) or _holds_messages(value)


def read(records: Records, notes: Notes) -> list[Conversation]:
    values, places = records.values, [f"line {line}" for line in records.lines]
    if len(values) == 1:
        places = [""]
        if isinstance(values[0], list):
            values = values[0]
            word = "item" if any(map(_holds_messages, values[:50])) else "message"
            places = [f"{word} {number}" for number in range(1, len(values) + 1)]
    loose, exchanges = Draft(notes), Exchanges(notes)
    for value, place in zip(values, places, strict=True):
        if type(value) is dict and "role" in value:
            loose.add(value, place or "message 1", stated_time(value))
        elif _holds_messages(value):
            with notes.reading(place or "the whole file"):
                exchanges.add({"messages": value} if isinstance(value, list) else value, place)
        else:
            loose.add(_unwrapped(value), place or "message 1", stated_time(value))
    return loose.finish() + exchanges.finish()


def _unwrapped(value: Any) -> Any:
    """A logger may put each message under a key, beside its time."""
    return value["message"] if type(value) is dict and type(value.get("message")) is dict else value


def _holds_messages(value: Any) -> bool:
    return any(map(is_message, value)) if isinstance(value, list) else is_exchange(value)
