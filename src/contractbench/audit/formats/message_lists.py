"""Lists of messages: bare, in request bodies, in logs of requests and responses, or one a line."""

from typing import Any

from contractbench.audit.conversation import Conversation
from contractbench.audit.formats.draft import Draft, Notes
from contractbench.audit.formats.exchanges import Exchanges, is_exchange, is_message
from contractbench.audit.formats.records import Records
from contractbench.audit.formats.times import stated_time

NAME = "messages"


def recognises(value: object) -> bool:
    return is_message(_unwrapped(value)) or _holds_messages(value)


def read(records: Records, notes: Notes) -> list[Conversation]:
    if records.unit == "item" and not _holds_messages(records.values[0]):
        records.unit = "message"
    loose, exchanges = Draft(notes), Exchanges(notes)
    for place, value in records.placed():
        if type(value) is dict and "role" in value and "stop_reason" not in value:
            loose.add(value, place, stated_time(value))
        elif _holds_messages(value):
            with notes.reading(place):
                body = {"messages": value} if isinstance(value, list) else value
                exchanges.add(body, place if len(records.values) > 1 else "")
        elif not exchanges.answer(value, place):
            loose.add(_unwrapped(value), place, stated_time(value) or stated_time(_unwrapped(value)))
    return loose.finish() + exchanges.finish()


def _unwrapped(value: Any) -> Any:
    """A logger may put each message under a key, beside its time."""
    return value["message"] if type(value) is dict and type(value.get("message")) is dict else value


def _holds_messages(value: Any) -> bool:
    return any(map(is_message, value)) if isinstance(value, list) else is_exchange(value)
