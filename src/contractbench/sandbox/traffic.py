"""A sandbox's HTTP traffic: requests go to the server, and responses are held until they are due."""

import heapq
import re
from dataclasses import dataclass, field
from math import inf

from contractbench.contracts.clock import Costs, instant
from contractbench.contracts.wire import Exchange, Server, WireRequest, WireResponse
from contractbench.errors import task_faults
from contractbench.sandbox.guest import frames
from contractbench.sandbox.http import HttpConnection
from contractbench.sandbox.interface import Limits
from contractbench.sandbox.link import Link

_MAX_CONNECTIONS = 4096
_MAX_IN_TURN = 32
_BOUNDARY = re.compile(r'boundary="?([^\s";]+)')


@dataclass(slots=True)
class _Client:
    http: HttpConnection
    owner: bytes = b""
    closes_at: float = inf


@dataclass(frozen=True, slots=True)
class _Refusal:
    """The response to a request past the limit. It takes time, so that a retry loop still times out."""

    due: float
    limit: int

    def response(self) -> WireResponse:
        return past_the_limit(self.limit)


def past_the_limit(limit: int) -> WireResponse:
    detail = f"This episode has used all of its {limit:,} requests."
    return WireResponse.json({"error": "request_limit", "detail": detail}, 403)


@dataclass(order=True, frozen=True, slots=True)
class _InFlight:
    due: float
    arrival: int
    connection: int = field(compare=False)
    exchange: Exchange = field(compare=False)


class Traffic:
    def __init__(self, link: Link, limits: Limits) -> None:
        self.server: Server | None = None
        self.rules = 1
        self.requests = 0
        self.last_due = 0.0
        """The latest time that the server knows of."""
        self.first_asked: dict[int, float] = {}
        """When each method and target, by their hash, was first asked for. The caller may clear it."""
        self.link = link
        self._limits = limits
        self._clients: dict[int, _Client] = {}
        self._ended: set[int] = set()
        self._unparsed: set[int] = set()
        self._in_flight: list[_InFlight] = []

    @property
    def next_due(self) -> float:
        """When the next response is due."""
        return self._in_flight[0].due if self._in_flight else inf

    @property
    def next_event(self) -> float:
        """When the next response is due, or an idle connection is to be closed."""
        return min([self.next_due, *(client.closes_at for client in self._clients.values())])

    def disconnect(self) -> None:
        """Forget the connections of a guest that has exited. Its requests still count."""
        for connections in (self._clients, self._ended, self._unparsed, self._in_flight):
            connections.clear()

    def on_frame(self, kind: int, connection: int, payload: bytes) -> None:
        if connection not in self._clients:
            if kind == frames.OWNER:
                return
            if len(self._clients) >= _MAX_CONNECTIONS:
                self.link.send(frames.END, connection)
                return
            if connection in self._ended:
                return
            self._clients[connection] = _Client(HttpConnection(self._limits.request_bytes, self.rules))
        if kind == frames.OWNER:
            self._clients[connection].owner = payload[:32]
            return
        if kind != frames.OPENED:
            self._clients[connection].http.feed(payload if kind == frames.DATA else b"")
        self._clients[connection].closes_at = inf
        self._unparsed.add(connection)

    def deliver(self, now: float) -> bool:
        """Give the server the complete requests, in an order that doesn't depend on which came first.

        Returns whether any client was sent something, and so may send more at this instant.
        """
        arrived: list[tuple[WireRequest, bytes, int]] = []
        prompted = False
        unparsed, self._unparsed = self._unparsed, set()
        for connection in unparsed & self._clients.keys():
            client = self._clients[connection]
            if request := client.http.next_request():
                arrived.append((request, client.owner, connection))
            else:
                prompted |= self._send(connection, client.http.interim())
                client.closes_at = instant(now + (client.http.idle_seconds or inf))
        arrived.sort(key=lambda a: (_sort_key(a[0]), *a[1:]))
        for request, _, connection in arrived:
            self.requests += 1
            if self.requests <= self._limits.requests:
                self.first_asked.setdefault(hash((request.method, request.target)), now)
            with task_faults():
                exchange = self._receive(request, now)
                self.last_due = max(self.last_due, instant(exchange.due))
                heapq.heappush(
                    self._in_flight, _InFlight(instant(exchange.due), self.requests, connection, exchange)
                )
        return prompted

    def respond(self, now: float, *, in_turn: bool = False) -> None:
        """Send the responses that are due, and close the connections that have been idle for too long.

        With `in_turn`, send only the first, so that clients don't race.
        """
        in_turn = in_turn and len(self._in_flight) <= _MAX_IN_TURN
        while self.next_due <= now:
            flight = heapq.heappop(self._in_flight)
            with task_faults():
                response = flight.exchange.response()
            self._unparsed.add(flight.connection)
            self._send(flight.connection, self._clients[flight.connection].http.respond(response))
            if in_turn:
                return
        for connection in [number for number, client in self._clients.items() if client.closes_at <= now]:
            self._close(connection)

    def _receive(self, request: WireRequest, now: float) -> Exchange:
        if self.requests > self._limits.requests:
            return _Refusal(now + Costs().request, self._limits.requests)
        if self.server is None:
            raise LookupError("the sandbox was given no server")
        return self.server.receive(request, now)

    def _send(self, connection: int, data: bytes) -> bool:
        if data:
            self.link.send(frames.DATA, connection, data)
        if finished := self._clients[connection].http.finished:
            self._close(connection)
        return bool(data) or finished

    def _close(self, connection: int) -> None:
        self.link.send(frames.END, connection)
        del self._clients[connection]
        self._ended.add(connection)


def _sort_key(request: WireRequest) -> tuple[str, str, str, bytes]:
    """A sort key for a request. It leaves out a multipart boundary, which the client picks at random."""
    headers, body = "\n".join(map(": ".join, request.headers)), request.body
    if boundary := _BOUNDARY.search(headers):
        headers, body = headers.replace(boundary[1], ""), body.replace(boundary[1].encode("latin-1"), b"")
    return request.target, request.method, headers, body
