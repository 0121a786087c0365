"""The base class of both clocks' sandboxes. It controls the guest, the program inside the sandbox."""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager

from contractbench.contracts.clock import Site
from contractbench.contracts.wire import Server
from contractbench.errors import HarnessError
from contractbench.sandbox.guest import frames
from contractbench.sandbox.interface import Backend, CommandResult, Limits
from contractbench.sandbox.link import GuestLost, Link
from contractbench.sandbox.traffic import Traffic
from contractbench.sandbox.transcript import CommandTranscript, describe_breach, describe_cpu_breach

GRACE_SECONDS = 60
"""How long a guest may take to carry out a request, such as ending a command."""

Relaunch = Callable[[], Awaitable[Link]]
"""Starts another guest at the same site, once the last has exited."""

_SILENT = "The sandbox stopped answering. If the machine is overloaded, lower --concurrency."
_BROKEN_BY_AGENT = (
    "The sandbox was brought down by its own processes. Its files are gone and no command can run."
)


class Driver(ABC):
    exact: bool

    def __init__(self, link: Link, relaunch: Relaunch, backend: Backend, site: Site, limits: Limits) -> None:
        self.site = site
        self._relaunch = relaunch
        self._backend = backend
        self._limits = limits
        self._traffic = Traffic(link, limits)
        self._time_limit = float("inf")
        self._rules = 1
        self._lock = asyncio.Lock()
        self._closed = False
        self._attach(link)

    def _attach(self, link: Link) -> None:
        """Set up all that belongs to one guest."""
        self._link = link
        self._transcript = CommandTranscript()
        self._used = False
        self._broken_by_agent = False
        link.on_traffic = self._traffic.on_frame

    @property
    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    async def _run_until_exit(self) -> None:
        """Drive the command that was just sent until it has exited."""

    def serve(self, server: Server, time_limit: float, rules: int = 1) -> None:
        self._traffic.server = server
        self._traffic.rules = self._rules = rules
        self._time_limit = time_limit

    async def run(self, command: str) -> CommandResult:
        async with self._exclusively():
            if self.now > self._time_limit:
                self._transcript.end(self._out_of_time)
            elif not self._broken_by_agent:
                self._used = True
                self._link.send(frames.RUN, 0, command.encode())
                await self._run_until_exit()
        transcript, self._transcript = self._transcript, CommandTranscript()
        if self._broken_by_agent:
            transcript.end(_BROKEN_BY_AGENT)
        if self._traffic.requests > self._limits.requests:
            transcript.note(
                f"The limit of {self._limits.requests:,} requests was passed; later ones are refused."
            )
        return transcript.result(self._limits)

    async def read_outputs(self, names: Collection[str]) -> dict[str, bytes]:
        files = {}
        async with self._exclusively(), asyncio.timeout(GRACE_SECONDS):
            for name in () if self._broken_by_agent else names:
                self._link.send(frames.READ, 0, os.fsencode(name))
                _, exists, content = await self._receive(frames.FILE)
                if exists:
                    files[name] = content
        return files

    async def reset(self) -> None:
        """A new guest, since state hides in more places than could be cleaned: IPC, sockets, attributes."""
        async with self._exclusively():
            await self._link.close()
            self._traffic.disconnect()
            link = await self._relaunch()
            self._traffic.link = link
            self._attach(link)
            if self._closed:
                await link.close()

    async def close(self) -> None:
        if not self._closed:
            self._closed = True
            await self._link.close()

    @property
    def _out_of_time(self) -> str:
        return f"The episode's limit of {self._time_limit:g} seconds has passed, so the command was ended."

    async def _receive(self, *kinds: int) -> tuple[int, int, bytes]:
        """Wait for a frame of one of these kinds, recording the command's output and status meanwhile."""
        while True:
            kind, number, payload = frame = await self._link.receive()
            if kind == frames.OUTPUT:
                self._transcript.written, self._transcript.output = number, payload
            elif kind == frames.EXITED:
                self._transcript.status = number
            elif kind == frames.BREACH:
                record = self._transcript.end if number else self._transcript.note
                if payload == b"command_seconds":
                    record(describe_cpu_breach(self._limits, self._rules, by_command=bool(number)))
                else:
                    record(describe_breach(payload.decode("latin-1"), self._limits))
            elif kind == frames.INEXACT:
                self.exact = False
            elif kind not in kinds:
                raise GuestLost(f"The sandbox broke its protocol by sending a frame of kind {kind}.")
            if kind in kinds:
                return frame

    @asynccontextmanager
    async def _exclusively(self) -> AsyncIterator[None]:
        """Lock the guest for one operation. If the guest fails, decide whether the agent caused that.

        An errored episode is retried, so an agent must not be able to cause an error. Its processes can kill
        or stop a local guest, but can't reach an isolated one. A guest that is only slow may be so because
        the machine is loaded, which must never be scored.
        """
        async with self._lock:
            if self._closed:
                raise HarnessError("The sandbox is closed.")
            try:
                yield
            except (GuestLost, TimeoutError) as error:
                silent, local = isinstance(error, TimeoutError), self._backend is Backend.LOCAL
                stopped = local and silent and self._link.guest_is_stopped()
                stderr = await self._link.close()
                killed = local and not silent and not stderr
                if self._closed or not (self._used and (stopped or killed)):
                    self._closed = True
                    reason = _SILENT if silent else error
                    raise HarnessError(f"{reason} {stderr}".strip()) from error
                self._broken_by_agent = True
                self.exact &= not stopped
            except BaseException:
                # The guest is in mid-step and cannot be used again.
                self._link.fail(HarnessError("The sandbox was abandoned in the middle of a command."))
                raise
