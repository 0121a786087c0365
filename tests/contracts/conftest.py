import pytest

from contractbench.contracts import Task, Tier
from contractbench.contracts.clock import Site
from contractbench.contracts.service import Service
from contractbench.contracts.wire import WireRequest


@pytest.fixture
def serve():
    """Puts a task class in service. The function returned makes a request at a time and gives its event."""

    def start(definition, seed=1):
        assert issubclass(definition, Task)
        definition.tier = Tier.MEDIUM
        task = definition("trial", seed, definition.Dials(), Site(epoch=1_800_000_000), lambda *_: "")
        service = Service(task, request_cost=0.05)

        def send(at, target, headers=None, body=b"", method="GET", fault=None):
            flight = service.receive(
                WireRequest(method, target, tuple((headers or {}).items()), body, fault), at
            )
            flight.response()
            return flight.event()

        send.task, send.service = task, service
        return send

    return start
