"""The base of the surfaces with no sandbox. No code of the agent's runs there, so we keep the clock."""

import asyncio
import time
from collections.abc import Collection
from email.utils import formatdate

from contractbench.contracts.clock import ClockKind, Site, instant
from contractbench.contracts.service import Service
from contractbench.contracts.wire import WireRequest, WireResponse
from contractbench.episode.surfaces.interface import SurfaceConfig, plain_tool
from contractbench.errors import task_faults
from contractbench.sandbox.interface import CommandResult
from contractbench.sandbox.traffic import past_the_limit

WAIT = plain_tool("wait", "Let time pass.", seconds={"type": "number", "description": "How long to wait."})


class InProcessSurface:
    """The base of a surface whose tools run in the harness."""

    def __init__(self, config: SurfaceConfig, base_url: str) -> None:
        self.clock = config.clock
        self.exact = config.clock is ClockKind.VIRTUAL
        self.site = Site(base_url=base_url, epoch=config.epoch if self.exact else round(time.time(), 3))
        self.limits = config.limits
        self._started = time.monotonic()
        self._virtual = 0.0
        self._requests = 0

    @property
    def now(self) -> float:
        return self._virtual if self.exact else instant(time.monotonic() - self._started)

    async def serve(self, service: Service, time_limit: float) -> None:
        self.service, self.time_limit = service, time_limit

    async def spend(self, seconds: float) -> None:
        self._virtual = instant(self._virtual + seconds)

    async def reach(self, moment: float) -> bool:
        """Wait until then. False if the episode's time ran out first."""
        until = instant(min(moment, self.time_limit + 0.001))
        self._virtual = max(self._virtual, until)
        while (left := until - self.now) > 0:
            await asyncio.sleep(left)
        return self.now >= instant(moment)

    async def wait(self, seconds: float) -> str:
        if await self.reach(self.now + min(seconds, self.time_limit + 1)):
            return f"Waited {seconds:g} s."
        return "The episode's time limit passed during the wait."

    async def send(self, request: WireRequest) -> WireResponse | None:
        """Hand the task a request, and wait for its answer. None if the episode's time ran out first."""
        if self.now > self.time_limit:
            return None
        self._requests += 1
        if self._requests > self.limits.requests:
            return past_the_limit(self.limits.requests)
        with task_faults():
            flight = self.service.receive(request, self.now)
            return flight.response() if await self.reach(flight.due) else None

    async def read_outputs(self, names: Collection[str]) -> dict[str, bytes]:
        """The agent can write no files."""
        return {}

    async def reset(self) -> None:
        """With no files, the agent has left nothing."""

    def show(self, text: str) -> CommandResult:
        most = self.limits.output_chars
        if len(text) <= most:
            return CommandResult(text, None, False)
        note = f"[Output cut: the first {most:,} of {len(text):,} characters are shown.]"
        return CommandResult(f"{text[:most]}\n{note}", None, True)


def calendar(site: Site) -> str:
    """For a briefing, since the agent can't run `date`, and deadlines are often Unix times."""
    return f"You start at {formatdate(site.epoch, usegmt=True)}, Unix time {int(site.epoch)}."
