"""Bodies of requests to a model's API and of its responses, sorted into conversations."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from contractbench.audit.conversation import Conversation
from contractbench.audit.formats.draft import Draft, Notes, reply_items
from contractbench.audit.formats.history import History
from contractbench.audit.formats.times import Time, stated_time

_CONTENTS = ("content", "tool_calls", "function_call", "parts")
_LANGCHAIN = ("human", "ai", "system", "tool")
_LISTS = ("messages", "input", "history", "conversation", "items")
_REQUESTS = ("request", "request_body", "body", "kwargs")
_RANDOM_ID = 16
"""A call's id of this length is in one conversation only. Shorter ones, such as `call_1`, are in many."""


def is_message(value: Any) -> bool:
    if type(value) is not dict:
        return False
    if isinstance(value.get("role"), str):
        return any(name in value for name in _CONTENTS)
    kind = value.get("type")
    return (
        (value.get("kind") in ("request", "response") and "parts" in value)
        or (kind == "constructor" and type(data := value.get("kwargs")) is dict and "content" in data)
        or (kind in _LANGCHAIN and type(data := value.get("data", value)) is dict and "content" in data)
        or (isinstance(kind, str) and kind.endswith(("_call", "_call_output")) and "call_id" in value)
    )


def is_exchange(value: Any) -> bool:
    return _request(value) is not None


class Exchanges:
    """A request that goes on from an earlier one joins its conversation, and any other starts one."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._histories: list[History] = []
        self._unanswered: History | None = None
        self._by_id: dict[str, History] = {}
        """By the ids of their responses and of the calls in those."""
        self._by_end: dict[int, dict[tuple[int, int], History]] = defaultdict(dict)
        """By the length of their last request, then by its first and last message."""

    def add(self, record: dict[str, Any], place: str, answered: Time | None = None) -> None:
        """`record` is a request's body, or holds one, and may hold the response."""
        body, items = _request(record) or ({}, [])
        earlier = body.get("previous_response_id")
        history = self._by_id.get(earlier) if isinstance(earlier, str) else None
        adds = history is not None
        if self._histories and not adds:
            history = self._continued(items)
        if history is None:
            self._histories.append(history := History(Draft(self._notes, place)))
        history.request(items, place, adds, body.get("system") or body.get("instructions"))
        self._by_end[len(items)][_hash(items[0]), _hash(items[-1])] = self._unanswered = history
        self.answer(record, place, answered)

    def answer(self, record: Any, place: str, time: Time | None = None) -> bool:
        """Whether `record` is or holds a response, which is then taken as that to the last request."""
        if not (history := self._unanswered) or type(record) is not dict:
            return False
        response = _body(record.get("response") or record.get("response_body") or record)
        if not (
            reply := reply_items(response) or ([response] if response.get("role") == "assistant" else [])
        ):
            return False
        self._unanswered, start = None, len(history.draft.messages)
        time = time or stated_time(response) or stated_time(record)
        history.reply(reply, f"{place}, response" if place else "response", time)
        calls = (call.call_id for each in history.draft.messages[start:] for call in each.tool_calls or ())
        self._by_id |= {each: history for each in calls if len(each) >= _RANDOM_ID}
        if isinstance(response.get("id"), str):
            self._by_id[response["id"]] = history
        return True

    def finish(self) -> list[Conversation]:
        if len(self._histories) == 1:
            self._histories[0].draft.name = ""
        return [each for history in self._histories for each in history.draft.finish()]

    def _continued(self, items: list[Any]) -> History | None:
        for item in reversed(items):
            for call_id in _answered(item):
                if isinstance(call_id, str) and call_id in self._by_id:
                    return self._by_id[call_id]
        first = _hash(items[0])
        for length in range(len(items) - 1, 0, -1):
            if ends := self._by_end.get(length):
                history = ends.get(key := (first, _hash(items[length - 1])))
                if history and history.extends(items):
                    return ends.pop(key)
        return None


def _hash(item: Any) -> int:
    content = item.get("content") if type(item) is dict else None
    return hash(content if type(content) is str else repr(item))


def _answered(item: Any) -> Iterator[object]:
    if type(item) is dict:
        yield item.get("tool_call_id") or item.get("call_id")
        if type(blocks := item.get("content")) is list:
            yield from (block.get("tool_use_id") for block in blocks if type(block) is dict)


def _request(record: Any) -> tuple[dict[str, Any], list[Any]] | None:
    """The body and its messages."""
    if type(record) is not dict:
        return None
    for body in (record, *(_body(record[name]) for name in _REQUESTS if name in record)):
        for name in _LISTS:
            if type(items := body.get(name)) is list and any(map(is_message, items)):
                return body, items
        if isinstance(body.get("input"), str) and "model" in body:
            return body, [{"role": "user", "content": body["input"]}]
    return None


def _body(value: Any) -> dict[str, Any]:
    """A logger may keep it beside the headers, and as text."""
    value = value.get("body", value) if type(value) is dict else value
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return {}
    return value if type(value) is dict else {}
