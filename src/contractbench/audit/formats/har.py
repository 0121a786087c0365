"""HTTP Archives. Each request is read as a call of `http_request`, and its response as the result."""

import base64
import json
import re
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from typing import Any
from urllib.parse import urlencode

from contractbench.audit.conversation import Conversation
from contractbench.audit.formats.draft import Draft, Notes, tool_call
from contractbench.audit.formats.exchanges import Exchanges, is_exchange
from contractbench.audit.formats.records import Records
from contractbench.audit.formats.times import Time, read_time
from contractbench.diagnosis.message_forms import as_message_text
from contractbench.diagnosis.transcript import Message

NAME = "HAR"

_OTHER_MODEL_API = re.compile(
    r":(streamG|g)enerateContent|/model/.*/(converse|invoke)|/(chat|v1)/completions|/v1/(embeddings|responses)"
)
_BINARY = ("image/", "audio/", "video/", "font/")


def recognises(value: object) -> bool:
    return type(value) is dict and type(log := value.get("log")) is dict and "entries" in log


def read(records: Records, notes: Notes) -> list[Conversation]:
    conversations = []
    for prefix, archive in records.documents():
        with notes.reading(prefix.removesuffix(", ") or "the entries"):
            conversations += _read_entries(archive["log"]["entries"], prefix, notes)
    return conversations


def _read_entries(entries: list[Any], prefix: str, notes: Notes) -> list[Conversation]:
    timeline: list[tuple[float, Message, str, Time | None]] = []
    to_models = []
    order = 0.0
    for number, entry in enumerate(entries, start=1):
        place = f"{prefix}entry {number}"
        with notes.reading(place):
            request, response = entry["request"], entry.get("response") or {}
            start, end = _times(entry)
            order = start.seconds if start else order
            body = _request_body(request.get("postData") or {})
            if (history := _history(body)) and "/converse" not in request["url"]:
                to_models.append((order, history, _response_body(response, place, notes), place, end))
            elif body and _OTHER_MODEL_API.search(request["url"], 0, 500):
                notes.left_out(place, "a call to a model's API in a form that is not read")
            else:
                call = _call(request, body, str(number))
                text = _response_text(response, _response_body(response, place, notes))
                result = Message(role="tool", content=text, tool_call_id=str(number))
                timeline += [(order, call, place, start), (end.seconds if end else order, result, place, end)]
    traffic, exchanges = Draft(notes, prefix.removesuffix(", ")), Exchanges(notes)
    for _, message, place, time in sorted(timeline, key=itemgetter(0)):
        traffic.append(message, place, time)
    for _, history, answer, place, end in sorted(to_models, key=itemgetter(0)):
        if answer.startswith(("data:", "event:")):
            notes.say("A model's streamed reply is read only where a later request repeats it, with no time.")
        with notes.reading(place):
            exchanges.add({"request": history, "response": answer}, place, end)
    named = [replace(each, name=each.name or f"{prefix}calls to a model") for each in exchanges.finish()]
    return traffic.finish(by_model=False) + named


def _times(entry: dict[str, Any]) -> tuple[Time | None, Time | None]:
    start, taken = read_time(entry.get("startedDateTime")), entry.get("time")
    if not start or not isinstance(taken, int | float) or not 0 <= taken < 1e10:
        return start, None
    # A page may act on a response as soon as it begins. Playwright counts `ssl` twice in the total.
    phases = {k: v for k, v in (entry.get("timings") or {}).items() if type(v) in (int, float) and v > 0}
    twice = phases.get("ssl", 0) if abs(sum(phases.values()) - taken) < 0.01 else 0
    taken = max(taken - phases.get("receive", 0) - twice, 0)
    # Starts are in whole milliseconds, so a finer end could seem to follow the request that it led to.
    return start, Time(round(start.seconds + int(taken) / 1000, 6), start.is_unix)


def _history(body: str) -> dict[str, Any] | None:
    if '"messages"' in body or '"input"' in body:
        with suppress(ValueError, RecursionError):
            return parsed if is_exchange(parsed := json.loads(body)) else None
    return None


def _call(request: dict[str, Any], body: str, call_id: str) -> Message:
    headers: dict[str, str] = {}
    for header in request.get("headers") or ():
        name, value = header["name"], str(header["value"])
        # These repeat an address, often in part, and are no use of it.
        if not name.startswith(":") and name.lower() != "referer":
            separator = "; " if name.lower() == "cookie" else ", "
            headers[name] = headers[name] + separator + value if name in headers else value
    arguments = {"method": request["method"], "url": request["url"], "headers": headers, "body": body}
    call = tool_call(call_id, "http_request", arguments)
    return Message(role="assistant", content="", tool_calls=[call])


def _request_body(posted: dict[str, Any]) -> str:
    if text := posted.get("text"):
        return as_message_text(text)
    return urlencode([(each["name"], each.get("value", "")) for each in posted.get("params") or ()])


def _response_text(response: dict[str, Any], body: str) -> str:
    if (status := int(response.get("status") or 0)) <= 0:
        return "Error: no response came."
    lines = [f"HTTP/1.1 {status} {response.get('statusText') or ''}".rstrip()]
    lines += [f"{h['name']}: {h['value']}" for h in response.get("headers") or () if h["name"][:1] != ":"]
    return "\n".join([*lines, "", body])


def _response_body(response: dict[str, Any], place: str, notes: Notes) -> str:
    content = response.get("content") or {}
    if str(content.get("mimeType")).startswith(_BINARY):
        return ""
    if (text := content.get("text")) is None:
        if content.get("size") not in (None, 0) and response.get("status") in (200, 201):
            notes.left_out(place, "a response's body that was not recorded")
        return ""
    if content.get("encoding") != "base64":
        return as_message_text(text)
    try:
        return base64.b64decode(text).decode()
    except ValueError:  # It is binary.
        return ""
