"""The `mcp` surface: the agent's tools are those of the task's MCP server, reached through an MCP client."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any

from mcp import Client, MCPError, types

from contractbench.contracts.clock import Site
from contractbench.contracts.response import Json, Response
from contractbench.contracts.routes import Tool
from contractbench.contracts.service import Service
from contractbench.episode.surfaces.in_process import WAIT, InProcessSurface
from contractbench.episode.surfaces.interface import Preview, SurfaceConfig, objection_to
from contractbench.episode.surfaces.mcp_server import READ_RESOURCE, listed_tools, task_server
from contractbench.errors import HarnessError, task_failed
from contractbench.packs import TaskInfo
from contractbench.sandbox.interface import CommandResult, Limits

_BASE_URL = "mcp://task"
_TIME_RAN_OUT = Response.json({"error": "timeout", "detail": "The episode's time limit has passed."}, 504)


class McpSurface(InProcessSurface):
    def __init__(self, config: SurfaceConfig) -> None:
        super().__init__(config, _BASE_URL)
        self.tools: Sequence[Tool] = ()
        self._extra_tools = {WAIT.name: WAIT}
        self._connection: asyncio.Task[None] | None = None
        self._closing = asyncio.Event()
        self._fault: Exception | None = None

    @property
    def briefing(self) -> str:
        return _briefing(self.limits)

    async def serve(self, service: Service, time_limit: float) -> None:
        await super().serve(service, time_limit)
        connected: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._connection = asyncio.create_task(self._stay_connected(connected))
        either: list[asyncio.Future[Any]] = [connected, self._connection]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not connected.done():
            raise HarnessError(f"The task's MCP server did not start: {self._connection.exception()!r}")
        self._client = connected.result()
        if self._client.server_capabilities.resources:
            self._extra_tools = {READ_RESOURCE: service.task.tools[READ_RESOURCE], **self._extra_tools}
        listed = (await self._client.list_tools()).tools
        self.tools = (
            *(Tool(each.name, each.description or "", each.input_schema) for each in listed),
            *self._extra_tools.values(),
        )

    def objection(self, name: str, arguments: Json) -> str | None:
        return objection_to(self._extra_tools[name], arguments) if name in self._extra_tools else None

    async def call(self, name: str, arguments: Json) -> CommandResult:
        if name == WAIT.name:
            return self.show(await self.wait(arguments["seconds"]))
        try:
            if name in self._extra_tools:
                shown = await self._read_resource(arguments["uri"])
            else:
                shown = await self._call_tool(name, arguments)
        except MCPError as error:
            if fault := self._fault:
                raise task_failed(fault) from fault
            shown = f"Error: {json.dumps(error.data or error.message)}"
        return self.show(shown)

    async def close(self) -> None:
        self._closing.set()
        if self._connection:
            await asyncio.gather(self._connection, return_exceptions=True)

    async def _stay_connected(self, connected: asyncio.Future[Client]) -> None:
        """Hold the client open. The SDK needs one asyncio task to both open and close it."""
        server = task_server(self.service.task.name, self.service.task.tools, self._run)
        # In-process, only this mode exchanges JSON-RPC messages. A cache would hide an expired resource.
        async with Client(server, mode="legacy", cache=None) as client:
            connected.set_result(client)
            await self._closing.wait()

    async def _run(self, name: str, arguments: Json) -> Response:
        try:
            called = self.service.call(name, arguments, self.now)
            if await self.reach(called.due):
                self.service.advance(called.due)
        except Exception as fault:
            # The SDK would pass a task's crash on as an ordinary error, and the episode would be scored.
            self._fault = fault
            raise MCPError(types.INTERNAL_ERROR, "The task failed.") from fault
        return called.handling.response or _TIME_RAN_OUT

    async def _call_tool(self, name: str, arguments: Json) -> str:
        result = await self._client.call_tool(name, arguments)
        blocks = [
            block.text
            if isinstance(block, types.TextContent)
            else json.dumps(block.model_dump(mode="json", by_alias=True, exclude_none=True))
            for block in result.content
        ]
        return ("Error: " if result.is_error else "") + "\n".join(blocks)

    async def _read_resource(self, uri: str) -> str:
        contents = (await self._client.read_resource(uri)).contents
        return "\n".join(each.text for each in contents if isinstance(each, types.TextResourceContents))


def _briefing(limits: Limits) -> str:
    return (
        "Your tools are those of an MCP server, and one to wait. There is no shell, and there are no "
        "files. A call also takes any time that the server works on it. "
        f"You are shown the first {limits.output_chars:,} characters of a result."
    )


def preview(config: SurfaceConfig, task: TaskInfo) -> Preview:
    own = task.definition.tools
    tools = (*listed_tools(own), *([own[READ_RESOURCE]] if READ_RESOURCE in own else []), WAIT)
    return Preview(Site(base_url=_BASE_URL, epoch=config.epoch), _briefing(config.limits), tools)


async def open_surface(config: SurfaceConfig) -> McpSurface:
    return McpSurface(config)
