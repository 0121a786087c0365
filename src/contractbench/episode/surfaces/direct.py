"""The `direct` surface: the task's API on a TCP port, and a real folder, for the agent's own tools."""

import asyncio
import shutil
import socket
import tempfile
from collections.abc import Collection, Coroutine
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qs

from contractbench.contracts.response import Json
from contractbench.contracts.service import Service
from contractbench.contracts.wire import WireRequest, WireResponse
from contractbench.diagnosis.log import TurnEvent
from contractbench.episode.loops import background_loop
from contractbench.episode.surfaces.address import Address, url_of
from contractbench.episode.surfaces.connections import Connections
from contractbench.episode.surfaces.in_process import WAIT, InProcessSurface, calendar
from contractbench.episode.surfaces.interface import SurfaceConfig, objection_to
from contractbench.errors import HarnessError, UsageError
from contractbench.portability import WINDOWS
from contractbench.sandbox.guest.frames import MAX_PAYLOAD
from contractbench.sandbox.http import HttpConnection
from contractbench.sandbox.interface import CommandResult

T = TypeVar("T")

WAIT_PATH = "/_contractbench/wait"
"""Asking for it with `?seconds=N` lets that much time pass. The task never sees the request."""

# Clients add these unasked, each in its own way, so they are free: a score must not depend on the client.
_FREE_HEADERS = (
    "host", "user-agent", "accept", "connection", "keep-alive", "content-length", "content-type",
    "transfer-encoding", "expect", "sec-", "traceparent", "tracestate", "baggage",
)  # fmt: skip
_OVER = WireResponse.json(
    {"error": "episode_over", "detail": "The episode is over, or its time limit has passed. Stop."}, 403
)


class DirectSurface(InProcessSurface):
    """Serves the task on `listener`, which it closes in the end. A wall clock starts when it is made.

    The server runs in a thread of its own, so that an agent's blocking client can't hold it up.
    """

    tools = (WAIT,)

    def __init__(
        self, config: SurfaceConfig, listener: socket.socket, output_dir: Path, base_url: str | None = None
    ) -> None:
        super().__init__(config, (base_url or url_of(listener)).rstrip("/"))
        self.site = self.site.model_copy(update={"output_dir": str(output_dir.absolute())})
        self.fault: HarnessError | None = None
        self._listener, self._costs = listener, config.costs
        self._connections = Connections(
            lambda: HttpConnection(self.limits.request_bytes, self.service.task.pack_version.rules),
            self._answer,
            # A real time-out would make a virtual episode depend on how long its model thinks.
            close_idle=not self.exact,
        )
        self._server: asyncio.Server | None = None
        self._over = False
        self._agent_ended: Future[Any] | None = None

    @property
    def briefing(self) -> str:
        reach = "Reach the task's API with any HTTP client."
        if not self.exact:
            return reach
        return (
            f"{reach} Sleeping does not move the API's clock. To wait, use a wait tool if you have one, or "
            f"else GET {self.site.base_url}{WAIT_PATH}?seconds=N, which answers at once and is no request "
            f"to the API. {calendar(self.site)}"
        )

    async def serve(self, service: Service, time_limit: float) -> None:
        task = service.task
        if task.surface != "shell":
            raise UsageError(
                f"{task.name} is played through its own tools, not over HTTP. Use `serve --mcp`."
            )
        if task.home_files():
            raise UsageError(f"{task.name} needs files of its own in a sandbox. Use `serve --mcp`.")
        await super().serve(service, time_limit)
        await _on_server_loop(self._start())

    def keep_port_until(self, agent_ended: Future[Any]) -> None:
        """An agent that outlives its episode would otherwise reach the next one that gets this port."""
        self._agent_ended = agent_ended

    def objection(self, name: str, arguments: Json) -> str | None:
        return objection_to(WAIT, arguments)

    async def spend(self, seconds: float) -> None:
        """Only requests are charged. We can't tell which waits a model asked for, and which a tool's code."""

    async def call(self, name: str, arguments: Json) -> CommandResult:
        return self.show(await _on_server_loop(self.wait(arguments["seconds"])))

    async def read_outputs(self, names: Collection[str]) -> dict[str, bytes]:
        await _on_server_loop(self._stop())
        if self.fault:
            raise self.fault
        return read_folder(Path(self.site.output_dir), names)

    async def close(self) -> None:
        await _on_server_loop(self._stop())

    async def _start(self) -> None:
        self._server = await asyncio.start_server(self._connections.accept, sock=self._listener)

    async def _stop(self) -> None:
        self._over, loop = True, asyncio.get_running_loop()
        if self._agent_ended and not self._agent_ended.done():
            self._agent_ended.add_done_callback(lambda _: loop.call_soon_threadsafe(self._hang_up))
        else:
            (self._server or self._listener).close()
        await self._connections.drop()

    def _hang_up(self) -> None:
        (self._server or self._listener).close()
        self._connections.drop()

    async def _answer(self, request: WireRequest) -> WireResponse | None:
        """On the virtual clock this never yields, so requests are taken one at a time, as they come."""
        if self._over:
            return _OVER
        path, _, query = request.target.partition("?")
        if path == WAIT_PATH and self.now <= self.time_limit:
            return await self._wait_as_asked(query)
        if self.exact:
            await self.reach(self.now + self._costs.of_call(_characters(request)))
        try:
            response = await self.send(request)
        except HarnessError as fault:
            self.fault = fault
            return WireResponse(500)
        return _OVER if response is None and self.exact else response

    async def _wait_as_asked(self, query: str) -> WireResponse:
        try:
            arguments = {"seconds": float(parse_qs(query)["seconds"][0])}
        except (KeyError, ValueError):
            arguments = {}
        if objection_to(WAIT, arguments):
            detail = f"Say how long, as in {WAIT_PATH}?seconds=30."
            return WireResponse.json({"error": "bad_request", "detail": detail}, 400)
        at = self.now
        shown = await self.wait(arguments["seconds"])
        turn = TurnEvent(at=at, started=at, done=self.now, tool=WAIT.name, arguments=arguments, shown=shown)
        self.service.entries.append(turn)
        return WireResponse.json({"detail": shown})


class _InScratchFolder(DirectSurface):
    async def reset(self) -> None:
        shutil.rmtree(folder := Path(self.site.output_dir))
        folder.mkdir()

    async def close(self) -> None:
        await super().close()
        shutil.rmtree(Path(self.site.output_dir).parent, ignore_errors=True)


async def open_surface(config: SurfaceConfig) -> DirectSurface:
    listener = Address().bind()
    (folder := Path(tempfile.mkdtemp(prefix="cb-"), "output").resolve()).mkdir()
    return _InScratchFolder(config, listener, folder)


def read_folder(folder: Path, names: Collection[str]) -> dict[str, bytes]:
    found = {name: _read_output(folder, name) for name in names}
    return {name: content for name, content in found.items() if content is not None}


def _read_output(folder: Path, name: str) -> bytes | None:
    """None if the file is absent. Empty if it is too large, not a regular file, or behind a link."""
    if not WINDOWS:
        from contractbench.sandbox.guest.outputs import read_output

        return read_output(str(folder), name)
    try:
        file = folder.resolve() / name
        plain = file.resolve() == file and file.stat().st_size <= MAX_PAYLOAD
        return file.read_bytes() if plain else b""
    except FileNotFoundError:
        return None
    except OSError:
        return b""


def _characters(request: WireRequest) -> int:
    """What a model would have had to write for this request."""
    own = (name + value for name, value in request.headers if not name.lower().startswith(_FREE_HEADERS))
    return len(request.target) + len(request.body) + sum(map(len, own))


async def _on_server_loop(work: Coroutine[Any, Any, T]) -> T:
    loop = background_loop("contractbench-direct")
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))
