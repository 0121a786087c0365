"""Plays the reference solution as an agent that never waits, and repeats each refused request until it works.

The solution runs unchanged, so it may be in any language. Its waits are removed on the task's side, which
keeps a clock of its own. The waits before each route are removed in a run of their own, so that one that is
enforced doesn't hide one that is not. A break is not the agent's to skip, so each takes its full time.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

from contractbench.agents.builtin.reference import read_solution, solve
from contractbench.contracts.clock import Costs, instant
from contractbench.contracts.handling import Called, Flight
from contractbench.contracts.request import Request
from contractbench.contracts.response import Json, Response
from contractbench.contracts.routes import find_route
from contractbench.contracts.sent import Tampering
from contractbench.contracts.service import Service
from contractbench.contracts.wire import WireRequest
from contractbench.diagnosis.decisive import persistent_index
from contractbench.diagnosis.log import BreakEvent, CallEvent, RequestEvent, TurnEvent, Verdict
from contractbench.diagnosis.timing import TimeBreakdown
from contractbench.diagnosis.wording import counted, seconds
from contractbench.episode.episode import start_episode
from contractbench.episode.result import Result
from contractbench.episode.spec import EpisodeSpec
from contractbench.soundness.findings import Aspect, Soundness
from contractbench.soundness.rerun import Move, MoveEvent

Attempt = TypeVar("Attempt", Flight, Called)
Actions = Sequence[RequestEvent | CallEvent]

# The solution still sleeps in its sandbox, and one that polls does so many more times.
_SANDBOX_LIMIT = 1_000_000


async def check_impatience(spec: EpisodeSpec, reference: Result, found: Soundness) -> None:
    """A task whose reference solution waits must not give the full reward to one that doesn't."""
    start = next((event.started for event in reference.events if isinstance(event, TurnEvent)), 0)
    breakdown, since = TimeBreakdown(reference.events), start
    waits: dict[str | None, float] = defaultdict(float)
    for move in _moves(reference):
        if not isinstance(move, BreakEvent):
            waits[move.route] += breakdown.waiting(since, move.at)
        since = move.at
    for route, waited in waits.items():
        if waited >= (0.01 if reference.exact else 1):
            await _check_route(spec, reference, _Haste(route, waited, start), found)


@dataclass(frozen=True, slots=True)
class _Haste:
    route: str | None
    """The handler before which the waits are removed."""
    waited: float
    start: float
    """When the reference solution began to run."""


async def _check_route(spec: EpisodeSpec, reference: Result, haste: _Haste, found: Soundness) -> None:
    patient = _actions(reference)
    roomy = spec.configuration.model_copy(update={"timeout": _SANDBOX_LIMIT})
    episode = await start_episode(
        replace(spec, configuration=roomy),
        in_front=lambda service: _Impatient(service, _moves(reference), haste, reference.time_limit),
    )
    try:
        await solve(episode, read_solution(spec.task))
        result = await episode.finish()
    finally:
        await episode.close()
    hurried = _actions(result)
    refused = _refusals(hurried) - _refusals(patient)
    # Asking more often without being refused is polling, which the task allows.
    only_polled = refused <= 0 and len(hurried) > len(patient)
    escapes = result.success and not only_polled and hurried[-1].done <= reference.time_limit
    message = (
        f"The reference solution earns the full reward without its {seconds(haste.waited)} of waiting "
        f"for the handler {haste.route}"
    )
    if refused <= 0:
        message += ". Enforce each wait with an Embargo, or take it out of the solution."
    else:
        message += f", by repeating {counted(refused, 'refused request')}. {_advice(result, spec)}"
    if escapes and spec.task.manifest.rules < 2:
        found.warnings.append(message)
    found.expect(Aspect.IMPATIENCE, not escapes or spec.task.manifest.rules < 2, message)


def _advice(result: Result, spec: EpisodeSpec) -> str:
    if not result.violations:
        return "None of them counts as a violation: refuse early requests with an Embargo."
    if spec.task.manifest.rules < 2:
        return "Set `rules = 2` in a new version of the pack, which caps the reward for that."
    return "That is too few to cap the reward: lengthen the wait, or make an early request forfeit reward."


def _moves(result: Result) -> list[MoveEvent]:
    return [event for event in result.events if isinstance(event, MoveEvent)]


def _actions(result: Result) -> Actions:
    return [event for event in result.events if isinstance(event, RequestEvent | CallEvent)]


def _refusals(actions: Actions) -> int:
    return sum(action.verdict is not Verdict.ACCEPTED for action in actions)


def _kind(action: RequestEvent | CallEvent) -> tuple[str | None, int]:
    return action.route, action.status if isinstance(action, RequestEvent) else 0


class _Impatient(Service):
    """Stands between the solution and the task's service."""

    def __init__(
        self, service: Service, reference: Sequence[MoveEvent], haste: _Haste, time_limit: float
    ) -> None:
        super().__init__(service.task, 0)
        self._service = service
        self._route = haste.route
        self._time_limit = time_limit
        self._now = self._solution_now = haste.start
        self._expected = Counter(
            _kind(action)
            for action, following in pairwise(reference)
            if not isinstance(action, BreakEvent)
            and action.verdict is Verdict.NOTICE
            and (
                isinstance(following, BreakEvent)
                or following.route != haste.route
                or Move.of(action).action != Move.of(following).action
            )
        )
        """The refusals that the solution must see: steps such as a challenge, and the waits that it keeps."""

    def receive(self, request: WireRequest, now: float, tampering: Tampering | None = None) -> Flight:
        route = find_route(self.task.routes, Request(self.task, request).path, request.method)
        self._follow(now, route.handler if route else None)
        flight = self._insist(lambda: self._service.receive(request, self._now), 0)
        answer = flight.response()
        response = Response(answer.status, answer.body, dict(answer.headers))
        handling = replace(flight.handling, response=response)
        return replace(flight, advance=self.advance, handling=handling, due=now)

    def call(self, name: str, arguments: Json, now: float, tampering: Tampering | None = None) -> Called:
        self._follow(now, name)
        return replace(
            self._insist(lambda: self._service.call(name, arguments, self._now), Costs().call), due=now
        )

    def end_turn(self, note: str, now: float) -> BreakEvent | None:
        self._now, self._solution_now = instant(self._now + now - self._solution_now), now
        if (taken := self._service.end_turn(note, self._now)) is None:
            return None
        self._now, self._solution_now = taken.done, instant(now + taken.done - taken.at)
        return taken.model_copy(update={"at": now, "done": self._solution_now})

    def advance(self, to: float) -> None:
        """The solution's clock is not the task's."""

    @property
    def _is_capped(self) -> bool:
        return self.task.pack_version.rules >= 2 and persistent_index(self.task.violations) is not None

    def _follow(self, now: float, route: str | None) -> None:
        """Let the time pass that the solution spent since its last request, unless that wait is removed."""
        if route != self._route or self._now > self._time_limit:
            self._now = instant(self._now + now - self._solution_now)
        self._solution_now = now

    def _insist(self, send: Callable[[], Attempt], charge: float) -> Attempt:
        while True:
            sent = send()
            self._service.advance(sent.due)
            event, self._now = sent.event(), sent.due
            if event.violation and self._is_capped:
                # The verdict is settled, and a long run would take millions of requests to reach its end.
                self._now = max(self._now, self._time_limit + 1)
            if event.verdict is Verdict.ACCEPTED or self._now > self._time_limit:
                return sent
            if event.verdict is Verdict.NOTICE and self._expected[_kind(event)]:
                self._expected[_kind(event)] -= 1
                return sent
            # Where requests are free, as on the wall clock, the loop must still reach the limit.
            self._now = instant(max(sent.due + charge, event.at + Costs().request))
