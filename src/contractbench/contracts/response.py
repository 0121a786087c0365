"""The responses that handlers return, and strict JSON parsing and comparison."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Response:
    """An exact HTTP response. A handler may return a plain dict instead, for a 200 with JSON."""

    status: int = 200
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    notice: bool = False
    """A scripted refusal (a challenge, a planned 500) that is part of doing the task right."""

    @classmethod
    def of(cls, body: bytes | str, content_type: str, status: int = 200) -> "Response":
        return cls(status, body if isinstance(body, bytes) else body.encode(), {"Content-Type": content_type})

    @classmethod
    def json(cls, body: object, status: int = 200) -> "Response":
        return cls.of(json.dumps(body, separators=(",", ":")), "application/json", status)

    @classmethod
    def file(cls, content: bytes) -> "Response":
        return cls.of(content, "application/octet-stream")

    @classmethod
    def method_not_allowed(cls, methods: Iterable[str]) -> "Response":
        allowed = ", ".join(sorted(methods))
        body = {"error": "method_not_allowed", "detail": f"Use {allowed}."}
        return cls.json(body, 405).with_headers({"Allow": allowed})

    def with_headers(self, headers: Mapping[str, object]) -> "Response":
        return replace(
            self, headers={**self.headers, **{name: str(value) for name, value in headers.items()}}
        )


def notice(status: int, body: Json) -> Response:
    """An error response that is a planned part of the task, and so is not a violation."""
    return replace(Response.json(body, status), notice=True)


def same_json(one: object, other: object) -> bool:
    """Equality of JSON values, where unlike in Python `true` is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_json(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_json, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and one == other


def parse_json(data: bytes | str) -> Any:
    """The JSON value, or None if the data isn't JSON or nests too deep to handle safely."""
    try:
        value = json.loads(data, parse_constant=_refuse_constant)
    except (ValueError, RecursionError):
        return None
    return value if _shallow(value, 64) else None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _shallow(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_shallow(item, depth - 1) for item in items)
