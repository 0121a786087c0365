"""The HTTP server that an agent takes for its provider. Its caller decides each reply."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from contractbench.contracts.wire import WireRequest, WireResponse
from contractbench.episode.surfaces.address import Address, url_of
from contractbench.episode.surfaces.connections import Connections
from contractbench.probe.model.replies import MODEL, Reply, respond, tokens_in
from contractbench.probe.model.requests import Api, ApiRequest, read_request
from contractbench.sandbox.http import HttpConnection

_MAX_REQUEST_BYTES = 1 << 26
_PATHS = {"/chat/completions": Api.CHAT, "/responses": Api.RESPONSES, "/messages": Api.MESSAGES}


@dataclass(frozen=True, slots=True)
class ModelTurn:
    """A request that waits for its reply."""

    request: ApiRequest
    reply: asyncio.Future[Reply]


class ModelServer:
    def __init__(self, url: str) -> None:
        self.url = url
        self.turns: asyncio.Queue[ModelTurn] = asyncio.Queue()
        self.last_refusal = ""
        """The last request that it could not serve, to help a user whose agent never gets through."""
        self.connections = Connections(lambda: HttpConnection(_MAX_REQUEST_BYTES), self._answer)

    async def hang_up(self) -> None:
        """Close every connection, and forget the requests that wait."""
        await self.connections.drop()
        self.turns = asyncio.Queue()

    async def _answer(self, wire: WireRequest) -> WireResponse:
        path = wire.target.partition("?")[0].rstrip("/")
        if path.endswith("/models"):
            model = {
                "id": MODEL,
                "object": "model",
                "type": "model",
                "created": 0,
                "owned_by": "contractbench",
            }
            return WireResponse.json({"object": "list", "data": [model], "has_more": False})
        if path.endswith(("/count_tokens", "/input_tokens")):
            return WireResponse.json({"input_tokens": tokens_in(len(wire.body))})
        api = next((api for ending, api in _PATHS.items() if path.endswith(ending)), None)
        if api is None or wire.method != "POST":
            return self._refuse(404, f"{wire.method} {path[:100]} is not one of the APIs that probe speaks")
        try:
            request = read_request(api, json.loads(wire.body), len(wire.body))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            return self._refuse(400, f"the body of POST {path[:100]} can't be read ({str(error)[:100]})")
        turn = ModelTurn(request, asyncio.get_running_loop().create_future())
        self.turns.put_nowait(turn)
        return respond(request, await turn.reply)

    def _refuse(self, status: int, reason: str) -> WireResponse:
        self.last_refusal = reason
        return WireResponse.json(
            {"type": "error", "error": {"type": "invalid_request_error", "message": reason}}, status
        )


@asynccontextmanager
async def serving() -> AsyncIterator[ModelServer]:
    listener = Address().bind()
    model = ModelServer(url_of(listener))
    server = await asyncio.start_server(model.connections.accept, sock=listener)
    try:
        yield model
    finally:
        server.close()
        await model.hang_up()
