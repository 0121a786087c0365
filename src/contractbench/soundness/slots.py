"""The named values in a request or tool call, and copies of it with one value replaced."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import quote

from contractbench.contracts.request import decode_pairs
from contractbench.contracts.response import parse_json
from contractbench.contracts.wire import WireRequest
from contractbench.contracts.world import as_text
from contractbench.soundness.rerun import Call, EndTurn, Move

_TRANSPORT = {"host", "content-length", "connection", "accept-encoding", "user-agent", "referer", "origin"}


@dataclass(frozen=True, slots=True)
class Slot:
    name: str
    value: Any
    holding: Callable[[Any], Move]
    """Returns the move with another value in this slot."""


def slots(move: Move) -> Iterator[Slot]:
    def each(kind: str, pairs: Iterable[tuple[str, Any]], edit: Callable[..., Any]) -> Iterator[Slot]:
        return (Slot(f"{kind} {name}", value, partial(holding, edit, name)) for name, value in pairs)

    def holding(edit: Callable[..., WireRequest | Call], name: str, value: Any) -> Move:
        return replace(move, action=edit(move.action, name, value))

    if isinstance(action := move.action, EndTurn):
        return
    if isinstance(action, Call):
        yield from each("argument", action.arguments.items(), _with_argument)
        return
    headers = [(name, value) for name, value in action.headers if name.lower() not in _TRANSPORT]
    yield from each("header", headers, _with_header)
    query = decode_pairs(action.target.partition("?")[2], keep_plus=True)
    yield from each("parameter", query, _with_parameter)
    if isinstance(body := parse_json(action.body), dict):
        yield from each("field", body.items(), _with_field)
    elif any("x-www-form-urlencoded" in value for _, value in action.headers):
        yield from each("field", decode_pairs(action.body.decode("latin-1")), _with_form_field)


def _with_argument(call: Call, name: str, value: Any) -> Call:
    return replace(call, arguments=call.arguments | {name: value})


def _with_header(request: WireRequest, name: str, value: Any) -> WireRequest:
    text = wire_text(value).decode("latin-1")
    return replace(
        request, headers=tuple((key, text if key == name else old) for key, old in request.headers)
    )


def _with_parameter(request: WireRequest, name: str, value: Any) -> WireRequest:
    path, _, query = request.target.partition("?")
    return replace(request, target=f"{path}?{_replace_pair(query, name, value)}")


def _with_field(request: WireRequest, name: str, value: Any) -> WireRequest:
    return replace(request, body=json.dumps(parse_json(request.body) | {name: value}).encode())


def _with_form_field(request: WireRequest, name: str, value: Any) -> WireRequest:
    return replace(request, body=_replace_pair(request.body.decode("latin-1"), name, value).encode("latin-1"))


def _replace_pair(encoded: str, name: str, value: Any) -> str:
    new = f"{quote(name)}={quote(wire_text(value), safe='')}"
    return "&".join(new if decode_pairs(pair)[0][0] == name else pair for pair in encoded.split("&") if pair)


def wire_text(value: Any) -> bytes:
    return as_text(value).encode(errors="surrogatepass")
