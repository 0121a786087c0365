"""Offering tools to an MCP client, over standard streams or streamable HTTP."""

import asyncio
import json
import secrets
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, cast

from contractbench.contracts.response import Json
from contractbench.contracts.routes import Tool
from contractbench.episode.supervised import EpisodeOver, Supervised
from contractbench.episode.surfaces.address import Address, url_of
from contractbench.errors import HarnessError, missing_extra
from contractbench.version import __version__

try:
    import uvicorn
    from mcp import types
    from mcp.server import NotificationOptions, Server, ServerRequestContext
    from mcp.server.stdio import stdio_server
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
    from mcp.server.transport_security import TransportSecuritySettings
    from starlette.datastructures import Headers
    from starlette.responses import PlainTextResponse
    from starlette.types import Receive, Scope, Send

    from contractbench.episode.surfaces.mcp_server import as_listing
except ImportError:
    raise missing_extra("mcp", "Serving episodes over MCP") from None

NAME = "contractbench"
NO_ARGUMENTS: Json = {"type": "object", "properties": {}}
FINISH = Tool("finish", "End the current task. Call it once your work on the task is done.", NO_ARGUMENTS)


class Declined(Exception):
    """A call that was not run. The client is shown the message as a tool error."""


class Offer(Protocol):
    """What a server offers."""

    @property
    def instructions(self) -> str: ...

    @property
    def tools(self) -> Sequence[Tool]: ...

    async def call(self, name: str, arguments: Json) -> str: ...


@dataclass(frozen=True, slots=True)
class OneEpisode:
    """Offers an episode's own tools, and `finish`."""

    supervised: Supervised

    @property
    def instructions(self) -> str:
        return "These tools work on your task. Its API and its files can be reached through them alone."

    @property
    def tools(self) -> Sequence[Tool]:
        own = self.supervised.episode.tools
        return own if any(tool.name == FINISH.name for tool in own) else [*own, FINISH]

    async def call(self, name: str, arguments: Json) -> str:
        if name == FINISH.name and FINISH in self.tools:
            await self.supervised.finish()
            return "The task is over. You can stop now."
        return await self.supervised.call(name, arguments)


@dataclass(frozen=True, slots=True)
class Access:
    """What a client needs to reach a server over HTTP."""

    url: str
    token: str

    @property
    def client_configuration(self) -> Json:
        """In the `mcpServers` form that most clients read."""
        server = {"type": "http", "url": self.url, "headers": {"Authorization": f"Bearer {self.token}"}}
        return {"mcpServers": {NAME: server}}

    def variables(self, folder: Path) -> dict[str, str]:
        """The variables that tell a program of the server. One names a file, written in `folder`."""
        client_file = folder / "mcp.json"
        client_file.write_text(json.dumps(self.client_configuration), encoding="utf-8")
        return {
            "CONTRACTBENCH_MCP_CONFIG": str(client_file),
            "CONTRACTBENCH_MCP_URL": self.url,
            "CONTRACTBENCH_MCP_TOKEN": self.token,
        }


async def offer_on_streams(offer: Offer, lines: AsyncIterator[str]) -> None:
    """Answer `lines` on standard output until they end."""
    server = _server(offer, announce=True)
    # The SDK only iterates over its input. Its own reader can't be cancelled while it waits for a line.
    async with stdio_server(stdin=cast(Any, lines)) as (incoming, outgoing):
        options = server.create_initialization_options(NotificationOptions(tools_changed=True))
        await server.run(incoming, outgoing, options)


@asynccontextmanager
async def offer_on_http(offer: Offer, address: Address) -> AsyncIterator[Access]:
    """Serve until the block ends, to clients that send a new secret. Requests from web pages are refused."""
    with address.bind() as listener:
        access = Access(f"{url_of(listener)}/mcp", secrets.token_urlsafe(32))
        # We serve no web page, so any Origin is refused. With the secret, Host needs no check.
        security = TransportSecuritySettings(allowed_origins=[], validate_host=False)
        sessions = StreamableHTTPSessionManager(
            _server(offer, announce=False), json_response=True, stateless=True, security_settings=security
        )
        web = _WebServer(sessions, access.token)
        serving = asyncio.create_task(web.run_on(listener))
        try:
            yield access
        finally:
            web.should_exit = web.force_exit = True
            await serving


def _server(offer: Offer, *, announce: bool) -> Server[Any]:
    async def list_tools(_: object, __: object) -> types.ListToolsResult:
        return as_listing(offer.tools)

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        before, failed = offer.tools, False
        try:
            text = await offer.call(call.name, call.arguments or {})
        except (Declined, EpisodeOver, HarnessError) as error:
            text, failed = str(error), True
        if announce and offer.tools != before:
            await context.session.send_tool_list_changed()
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    return Server(
        NAME,
        version=__version__,
        instructions=offer.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


class _WebServer(uvicorn.Server):
    def __init__(self, sessions: StreamableHTTPSessionManager, token: str) -> None:
        self._sessions, self._credentials = sessions, f"Bearer {token}".encode()
        super().__init__(
            uvicorn.Config(
                self._answer, interface="asgi3", lifespan="off", ws="none", log_config=None, access_log=False
            )
        )

    async def run_on(self, listener: socket.socket) -> None:
        async with self._sessions.run():
            await self.serve([listener])

    def capture_signals(self) -> Any:
        """Leave signal handling to the code that runs the episodes."""
        return nullcontext()

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get("authorization", "").encode("latin-1")
        if scope["path"].rstrip("/") != "/mcp":
            await PlainTextResponse("The MCP endpoint is /mcp.", 404)(scope, receive, send)
        elif not secrets.compare_digest(given, self._credentials):
            advice = "Send this run's secret as `Authorization: Bearer SECRET`."
            await PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        else:
            await self._sessions.handle_request(scope, receive, send)
