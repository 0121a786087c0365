"""Runs a task: takes requests, tool calls and ends of turns at given times, judges them and keeps the log.

Its responses depend only on those inputs, so a stored log can be replayed.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Generator
from dataclasses import replace
from functools import partial
from typing import Any

from contractbench.contracts.clock import instant
from contractbench.contracts.damaged_urls import damaged_url
from contractbench.contracts.handling import Called, Flight, Handling, as_response
from contractbench.contracts.refusals import Refusal, Refuse, not_found, refusal
from contractbench.contracts.request import Request
from contractbench.contracts.response import Json, Response
from contractbench.contracts.routes import find_route
from contractbench.contracts.sent import Fields, Tampering
from contractbench.contracts.task import Task, afresh
from contractbench.contracts.wire import WireRequest
from contractbench.contracts.world import Ledger, Place, Term
from contractbench.diagnosis.labels import Cause
from contractbench.diagnosis.log import BreakEvent, Event, Violation, WireFault

LOG_BYTES = 64 << 20
"""How much traffic an episode may log. Later requests are refused and not logged, to bound memory."""
REPLAYED_FOR_HEAD = 20_000
"""How many requests an episode may replay to answer HEADs. Later HEADs are refused, to bound the work."""

_FAULTS = {
    WireFault.MALFORMED: (400, Cause.MALFORMED, "The request is not valid HTTP."),
    WireFault.TOO_LARGE: (413, Cause.TOO_LARGE, "The request is larger than the limit."),
}


class Service:
    def __init__(self, task: Task, request_cost: float) -> None:
        self.task = task
        self.entries: list[Event | Flight | Called] = []
        """The log so far. An episode adds its own events here."""
        self._request_cost = request_cost
        self._logged_bytes = 0
        self._order = itertools.count()
        self._waiting: list[tuple[float, int, Handling, Generator[float, None, Any]]] = []
        self._history: list[Callable[[Service], object]] = []
        """Each request, call and break that reached the task, to be repeated on a copy."""
        self._copy: Service | None = None
        self._replayed = 0

    def receive(self, request: WireRequest, now: float, tampering: Tampering | None = None) -> Flight:
        self.advance(now)
        handling = Handling(now)
        flight = Flight(
            self.task, self.advance, request, Request(self.task, request, tampering), handling, now
        )
        if self._logged_bytes > LOG_BYTES:
            detail = f"This episode has used up its {LOG_BYTES >> 20} MiB of traffic."
            handling.response = _over_limit(detail)
        else:
            self.entries.append(flight)
            if self._is_head_of_get(flight):
                self._answer_head(flight)
            else:
                self._handle(flight)
            self._logged_bytes += (
                len(request.target) + len(request.body) + sum(len(v) for _, v in request.headers)
            )
            self._logged_bytes += len(handling.response.body) if handling.response else 0
        flight.due = instant(flight.due + self._request_cost)
        return flight

    def call(self, name: str, arguments: Json, now: float, tampering: Tampering | None = None) -> Called:
        """Run one of the task's own tools."""
        self.advance(now)
        handling = Handling(now, route=name)
        fields = Fields(self.task, Place.ARGUMENT, arguments, tampering or {})
        service_time = self._run(handling, lambda: getattr(self.task, name)(fields))
        self._history.append(lambda copy: copy.call(name, arguments, now))
        called = Called(name, arguments, handling, instant(now + service_time))
        self.entries.append(called)
        return called

    def end_turn(self, note: str, now: float) -> BreakEvent | None:
        """Log the break that follows, if there is one. The caller lets its time pass."""
        self.advance(now)
        self.task.ledger = Ledger()  # Whatever the task checks here belongs to no request.
        with self.task.pack_version.in_force():
            if (taken := self.task.take_break()) is None:
                return None
        if not 0 <= taken.seconds < math.inf:
            raise ValueError(f"a break lasts a number of seconds from 0 up, not {taken.seconds}")
        self._history.append(lambda copy: copy.end_turn(note, now))
        done = instant(now + taken.seconds)
        event = BreakEvent(at=now, done=done, note=note, message=taken.message, reset=taken.reset)
        self.entries.append(event)
        return event

    def advance(self, to: float) -> None:
        """Move the task's clock, finishing each slow handler at the instant that it is due."""
        while self._waiting and self._waiting[0][0] <= to:
            self.task.now, _, handling, rest = heapq.heappop(self._waiting)
            self._run(handling, partial(_resume, rest))
        self.task.now = max(self.task.now, to)

    def events(self) -> tuple[Event, ...]:
        return tuple(each.event() if isinstance(each, Flight | Called) else each for each in self.entries)

    def checks(self) -> list[list[str]]:
        """For each event, the subjects that its handler checked for more than presence, in order."""
        return [
            [d.subject for d in each.handling.ledger.demands if d.rule or d.sent is not None]
            if isinstance(each, Flight | Called)
            else []
            for each in self.entries
        ]

    def last_terms(self) -> list[Term | None]:
        """For each event, the value or wait that its handler checked last, if it was one."""
        demands = (
            each.handling.ledger.demands if isinstance(each, Flight | Called) else [] for each in self.entries
        )
        return [each[-1].term if each else None for each in demands]

    def _handle(self, flight: Flight) -> None:
        handling = flight.handling
        flight.due += self._run(handling, lambda: self._dispatch(flight))
        self._history.append(
            lambda copy: copy.receive(replace(flight.wire, method=flight.request.method), handling.at)
        )
        refused = None if handling.served else handling.response
        if refused and refused.status == 404 and self.task.pack_version.rules >= 2:
            self._look_for_damaged_url(handling, flight.request)

    def _look_for_damaged_url(self, handling: Handling, request: Request) -> None:
        """The 404 stays, since another answer would show how close the path was."""
        earlier = handling.violation
        if earlier and earlier.cause is not Cause.UNKNOWN:
            return
        if violation := damaged_url(
            self.task, request.target.text, earlier.detail if earlier else "Not Found"
        ):
            if earlier:
                self.task.violations.pop()
            # The agent recovers at the route that it meant.
            meant = find_route(
                self.task.routes, (violation.evidence.expected or "").partition("?")[0], request.method
            )
            handling.route = meant.handler if meant else handling.route
            handling.violation = self._logged(violation, handling.route)

    def _logged(self, violation: Violation, handler: str | None) -> Violation:
        task = self.task
        dated = violation.model_copy(update={"at": task.now, "clause": task.clause_of(violation, handler)})
        task.violations.append(dated)
        return dated

    def _is_head_of_get(self, flight: Flight) -> bool:
        if flight.wire.method != "HEAD" or flight.wire.fault or self.task.pack_version.rules < 2:
            return False
        own, get = (find_route(self.task.routes, flight.request.path, method) for method in ("HEAD", "GET"))
        return get is not None and get.method == "GET" and not (own and own.method == "HEAD")

    def _answer_head(self, flight: Flight) -> None:
        """Try the GET on a copy of the task, so that it has no effect (RFC 9110 §9.3.2).

        If it is refused there, it is refused for real. Otherwise HEAD would let an agent guess and poll
        without ever breaking a rule.
        """
        handling, flight.request.method = flight.handling, "GET"
        if self._replayed > REPLAYED_FOR_HEAD:
            handling.response = _over_limit("This episode has used up its HEAD requests. Use GET.")
            return
        copy, self._copy = self._copy or Service(afresh(self.task), 0), None
        for repeat in self._history[len(copy._history) :]:
            repeat(copy)
            self._replayed += 1
        known = len(copy.task.terms)
        tried = copy.receive(replace(flight.wire, method="GET"), handling.at)
        copy.advance(tried.due)
        if not (tried.handling.served and (response := tried.handling.response)):
            self._handle(flight)
            self._copy = copy if tried.due == handling.at else None  # It is still in step.
            return
        unissued = [term.value for term in copy.task.terms[known:] if term.value]
        handling.response, handling.route = _withholding(response, unissued), tried.handling.route
        handling.served, flight.due = True, tried.due

    def _dispatch(self, flight: Flight) -> Any:
        if flight.wire.fault:
            status, cause, detail = _FAULTS[flight.wire.fault]
            raise refusal(Refuse(status, cause.value), "request", cause, detail)
        request = flight.request
        route = find_route(self.task.routes, request.path, request.method)
        if route and (found := route.pattern.fullmatch(request.path)):
            flight.handling.route, request.params = route.handler, found.groupdict()
            return getattr(self.task, route.handler)(request)
        methods = {route.method for route in self.task.routes if route.pattern.fullmatch(request.path)}
        if not methods:
            raise not_found()
        if "GET" in methods and self.task.pack_version.rules >= 2:
            methods.add("HEAD")
        raise Refusal(Response.method_not_allowed(methods))

    def _run(self, handling: Handling, handler: Callable[[], Any]) -> float:
        """Run a handler until it ends or yields. Returns the seconds that it yielded, or 0."""
        with self.task.pack_version.in_force():
            return self._run_handler(handling, handler)

    def _run_handler(self, handling: Handling, handler: Callable[[], Any]) -> float:
        task = self.task
        task.ledger = handling.ledger
        try:
            reply = handler()
            if isinstance(reply, Generator):
                try:
                    service_time: float = next(reply)
                except StopIteration as done:
                    reply = done.value
                else:
                    heapq.heappush(
                        self._waiting, (instant(task.now + service_time), next(self._order), handling, reply)
                    )
                    return service_time
        except Refusal as refused:
            handling.response = refused.response
            if refused.violation:
                handling.violation = self._logged(refused.violation, handling.route)
                if refused.final:
                    task.irreversible_violations.append(handling.violation)
            return 0
        handling.response = as_response(task, handling, reply)
        handling.served = True
        task.served[handling.route or ""] += 1
        for effect in handling.ledger.on_served:
            effect()
        return 0


def _withholding(response: Response, unissued: list[str]) -> Response:
    """The response without the headers that carry these values, and with a note of which those are."""
    left_out = [name for name, text in response.headers.items() if any(each in text for each in unissued)]
    headers = {name: text for name, text in response.headers.items() if name not in left_out}
    if left_out:
        headers["X-Note"] = f"HEAD has no effect, so it issues no {' or '.join(left_out)}. Use GET."
    return replace(response, headers=headers)


def _over_limit(detail: str) -> Response:
    return Response.json({"error": "limit_exceeded", "detail": detail}, 429)


def _resume(rest: Generator[float, None, Any]) -> Any:
    try:
        next(rest)
    except StopIteration as done:
        return done.value
    raise TypeError("A handler may yield its service time only once.")
