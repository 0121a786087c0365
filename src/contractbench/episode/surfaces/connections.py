"""The HTTP connections of a server of ours that listens on a real socket."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from contractbench.contracts.wire import WireRequest, WireResponse
from contractbench.sandbox.http import HttpConnection


class Connections:
    """Give `accept` to `asyncio.start_server`. If `answer` gives None, that client is hung up on."""

    def __init__(
        self,
        new_parser: Callable[[], HttpConnection],
        answer: Callable[[WireRequest], Awaitable[WireResponse | None]],
        *,
        close_idle: bool = False,
    ) -> None:
        self._new_parser, self._answer, self._close_idle = new_parser, answer, close_idle
        self._open: set[asyncio.Task[None]] = set()

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._converse(reader, writer))
        self._open.add(connection)
        connection.add_done_callback(self._open.discard)
        connection.add_done_callback(lambda _: writer.close())

    def drop(self) -> Awaitable[object]:
        """Close them all. Await the result to know that they have ended."""
        for connection in self._open:
            connection.cancel()
        return asyncio.gather(*self._open, return_exceptions=True)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        http = self._new_parser()
        with suppress(OSError):  # which includes TimeoutError
            while not http.finished:
                if (request := http.next_request()) is None:
                    writer.write(http.interim())
                    idle = http.idle_seconds if self._close_idle else None
                    http.feed(await asyncio.wait_for(reader.read(1 << 16), idle))
                elif response := await self._answer(request):
                    writer.write(http.respond(response))
                    await writer.drain()
                else:
                    return
