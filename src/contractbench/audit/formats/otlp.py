"""The spans in OTLP JSON, each with its events, whether those came inside it or as log records."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from contractbench.audit.formats.draft import Notes
from contractbench.audit.formats.records import Records
from contractbench.audit.formats.times import Time, read_time

_KEPT = ("gen_ai.", "event.name", "error.type", "exception.message", "tool_arguments", "tool_response")


@dataclass(slots=True)
class Span:
    place: str
    trace: str
    id: str
    parent: str = ""
    start: Time | None = None
    end: Time | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    events: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    """The name of each, and its attributes with the fields of its body."""
    error: str | None = None


def read_spans(records: Records, notes: Notes) -> list[Span]:
    """Each once, in order of their starts."""
    spans: dict[tuple[str, str], Span] = {}
    logs = []
    for prefix, document in records.documents():
        with notes.reading(prefix.removesuffix(", ") or "the rest of the spans"):
            for number, raw in enumerate(_inside(document, "Spans", "spans"), start=1):
                with notes.reading(place := f"{prefix}span {number}"):
                    span = _span(raw, place)
                    spans.setdefault((span.trace, span.id or place), span)
            found = enumerate(_inside(document, "Logs", "logRecords"), start=1)
            logs += [(f"{prefix}log record {number}", raw) for number, raw in found]
    for place, raw in logs:
        with notes.reading(place):
            _add_log(raw, place, spans)
    return sorted(spans.values(), key=lambda span: (span.start or span.end or (0,))[0])


def _inside(document: dict[str, Any], signal: str, name: str) -> Iterator[Any]:
    for resource in document.get(f"resource{signal}") or ():
        for scope in resource.get(f"scope{signal}") or ():
            yield from scope.get(name) or ()


def _span(raw: dict[str, Any], place: str) -> Span:
    ids = (str(raw.get(name) or "") for name in ("traceId", "spanId", "parentSpanId"))
    span = Span(place, next(ids), next(ids), next(ids), attributes=_attributes(raw))
    span.start, span.end = _time(raw.get("startTimeUnixNano")), _time(raw.get("endTimeUnixNano"))
    span.events = [(str(event.get("name")), _attributes(event)) for event in raw.get("events") or ()]
    status = raw.get("status") or {}
    if status.get("code") in (2, "STATUS_CODE_ERROR") or "error.type" in span.attributes:
        raised = (fields.get("exception.message") for _, fields in span.events)
        span.error = str(status.get("message") or next(filter(None, raised), ""))
    return span


def _add_log(raw: dict[str, Any], place: str, spans: dict[tuple[str, str], Span]) -> None:
    attributes, body = _attributes(raw), _value(raw.get("body") or {})
    name = str(raw.get("eventName") or attributes.get("event.name"))
    if name.startswith("gen_ai."):
        key = str(raw.get("traceId") or ""), str(raw.get("spanId") or place)
        span = spans.setdefault(key, Span(place, *key))
        span.events.append((name, attributes | (body if type(body) is dict else {})))
        if span.start is None:
            span.end = _time(raw.get("timeUnixNano")) or _time(raw.get("observedTimeUnixNano"))


def _time(nanoseconds: object) -> Time | None:
    time = read_time(nanoseconds)
    if time is None or time.is_unix or not isinstance(nanoseconds, int | str):
        return time
    return Time(float(nanoseconds) / 1e9, False) if time.seconds else None


def _attributes(holder: dict[str, Any]) -> dict[str, Any]:
    pairs = holder.get("attributes") or ()
    keep_all = str(holder.get("name")).startswith("gen_ai.")
    return {
        str(p["key"]): _value(p.get("value") or {}) for p in pairs if keep_all or p["key"].startswith(_KEPT)
    }


def _value(value: dict[str, Any]) -> Any:
    if "stringValue" in value:
        return value["stringValue"]
    if "arrayValue" in value:
        return [_value(each) for each in value["arrayValue"].get("values") or ()]
    if "kvlistValue" in value:
        return {
            each["key"]: _value(each.get("value") or {}) for each in value["kvlistValue"].get("values") or ()
        }
    return int(value["intValue"]) if "intValue" in value else next(iter(value.values()), None)
