"""HTTP messages exactly as they cross the wire, and the interface that HTTP servers call.

Targets and header values are Latin-1 text, one character a byte, so nothing is decoded or lost.
"""

import json
from dataclasses import dataclass
from typing import Protocol

from contractbench.diagnosis.log import Headers, WireFault


@dataclass(frozen=True, slots=True)
class WireRequest:
    """A request as received. With a `fault`, the other fields hold as much as could be read."""

    method: str
    target: str
    headers: Headers = ()
    body: bytes = b""
    fault: WireFault | None = None


@dataclass(frozen=True, slots=True)
class WireResponse:
    """A response, `Date` included. The transport adds the framing headers and drops the body of a HEAD."""

    status: int
    headers: Headers = ()
    body: bytes = b""

    @classmethod
    def json(cls, body: object, status: int = 200) -> "WireResponse":
        """An answer of the harness's own, where a task would give a `Response`."""
        return cls(status, (("Content-Type", "application/json"),), json.dumps(body).encode())


class Exchange(Protocol):
    """A request in flight."""

    @property
    def due(self) -> float:
        """When its response is ready, in seconds on the episode's clock."""

    def response(self) -> WireResponse:
        """The response. Ask only once the clock has reached `due`."""


class Server(Protocol):
    """What a transport delivers requests to."""

    def receive(self, request: WireRequest, now: float) -> Exchange:
        """Take a request at `now`, which never goes backwards from one call to the next."""
