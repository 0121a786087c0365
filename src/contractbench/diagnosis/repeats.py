"""Telling a message again when a later request repeats it."""

from collections.abc import Hashable, Iterable

from contractbench.diagnosis.search import flattened
from contractbench.diagnosis.transcript import Message


def identity(message: Message) -> tuple[Hashable, ...]:
    # A framework may space the JSON of a call in another way when it sends it back.
    calls = tuple((call.call_id, flattened(call.arguments)) for call in message.tool_calls or ())
    return message.role, message.content, message.tool_call_id, calls


def ranges(indexes: Iterable[int]) -> list[tuple[int, int]]:
    """In the form of `Message.model_input`."""
    found: list[tuple[int, int]] = []
    for index in sorted(indexes):
        start = found.pop()[0] if found and found[-1][1] == index else index
        found.append((start, index + 1))
    return found
