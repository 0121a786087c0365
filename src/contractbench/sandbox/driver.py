"""What driving a guest takes on either clock."""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from contractbench.contracts.clock import Site
from contractbench.contracts.wire import Server
from contractbench.errors import HarnessError
from contractbench.sandbox.guest import frames
from contractbench.sandbox.interface import Backend, CommandResult, Limits
from contractbench.sandbox.link import GuestLost, Link
from contractbench.sandbox.traffic import Traffic
from contractbench.sandbox.transcript import Transcript, describe_breach

GRACE_SECONDS = 60
"""How long a guest may take to do as it is told."""

_WRECKED = "The sandbox was brought down by its own processes. Its files are gone and no command can run."


class Driver(ABC):
    def __init__(self, link: Link, backend: Backend, site: Site, limits: Limits) -> None:
        self.site = site
        self._link = link
        self._backend = backend
        self._limits = limits
        self._traffic = Traffic(link, limits)
        self._transcript = Transcript()
        self._time_limit = float("inf")
        self._turn = asyncio.Lock()
        self._used = False
        self._wrecked = False
        self._closed = False
        link.on_traffic = self._traffic.hear

    @property
    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    async def _see_out(self) -> None:
        """Drive the command that was just sent until it has exited."""

    def serve(self, server: Server, time_limit: float) -> None:
        self._traffic.server = server
        self._time_limit = time_limit

    async def run(self, command: str) -> CommandResult:
        async with self._exclusively():
            if self.now > self._time_limit:
                self._transcript.end(self._out_of_time)
            elif not self._wrecked:
                self._used = True
                self._link.send(frames.RUN, 0, command.encode())
                await self._see_out()
        transcript, self._transcript = self._transcript, Transcript()
        if self._wrecked:
            transcript.end(_WRECKED)
        if self._traffic.requests > self._limits.requests:
            transcript.note(
                f"The limit of {self._limits.requests:,} requests was passed; later ones are refused."
            )
        return transcript.result(self._limits)

    async def read_outputs(self, names: Collection[str]) -> dict[str, bytes]:
        files = {}
        async with self._exclusively(), asyncio.timeout(GRACE_SECONDS):
            for name in () if self._wrecked else names:
                self._link.send(frames.READ, 0, os.fsencode(name))
                _, exists, content = await self._await(frames.FILE)
                if exists:
                    files[name] = content
        return files

    async def close(self) -> None:
        if not self._closed:
            self._closed = True
            await self._link.close()

    @property
    def _out_of_time(self) -> str:
        return f"The episode's limit of {self._time_limit:g} seconds has passed, so the command was ended."

    async def _await(self, *kinds: int) -> tuple[int, int, bytes]:
        """The next frame of one of these kinds, noting news of the command on the way."""
        while True:
            kind, number, payload = frame = await self._link.receive()
            if kind == frames.OUTPUT:
                self._transcript.written, self._transcript.output = number, payload
            elif kind == frames.EXITED:
                self._transcript.status = number
            elif kind == frames.BREACH:
                tell = self._transcript.end if number else self._transcript.note
                tell(describe_breach(payload.decode("latin-1"), self._limits))
            elif kind not in kinds:
                raise GuestLost(f"The sandbox broke its protocol by sending a frame of kind {kind}.")
            if kind in kinds:
                return frame

    @asynccontextmanager
    async def _exclusively(self) -> AsyncIterator[None]:
        """One conversation with the guest, and the judgement of whose fault it is if that breaks off.

        An error is retried, so an agent must not be able to cause one. Its processes can starve any guest,
        and kill a local one; an isolated guest is out of their reach, so its death is never their doing.
        """
        async with self._turn:
            if self._closed:
                raise HarnessError("The sandbox is closed.")
            try:
                yield
            except (GuestLost, TimeoutError) as error:
                complaint = await self._link.close()
                starved = isinstance(error, TimeoutError)
                killed = self._backend is Backend.LOCAL and not complaint
                if self._closed or not (self._used and (starved or killed)):
                    self._closed = True
                    reason = "The sandbox stopped answering." if starved else error
                    raise HarnessError(f"{reason} {complaint}".strip()) from error
                self._wrecked = True
            except BaseException:
                # The guest is in mid-step and cannot be used again.
                self._link.fail(HarnessError("The sandbox was abandoned in the middle of a command."))
                raise
