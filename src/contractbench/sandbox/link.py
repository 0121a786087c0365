"""The harness's end of the line to a guest."""

import asyncio
import socket
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from contractbench.errors import HarnessError
from contractbench.sandbox.guest import frames

Frame = tuple[int, int, bytes]

_TRAFFIC = (frames.DATA, frames.END, frames.OWNER)
_MAX_UNREAD_FRAMES = 4096
_SECONDS_TO_EXIT = 30


class GuestLost(HarnessError):
    """The guest has exited or is talking nonsense."""


class Link(asyncio.Protocol):
    """Frames about connections go to `on_traffic` as they arrive; the rest wait for `receive`."""

    def __init__(self) -> None:
        self.on_traffic: Callable[[int, int, bytes], None] = lambda *_: None
        self._decoder = frames.Decoder(frames.MAX_PAYLOAD)
        self._inbox: deque[Frame] = deque()
        self._outbox: list[bytes] = []
        self._news = asyncio.Event()
        self._failure: HarnessError | None = None
        self._process: asyncio.subprocess.Process
        self._transport: asyncio.Transport

    @classmethod
    async def start(cls, argv: Sequence[str], environment: Mapping[str, str] | None) -> "Link":
        link = cls()
        # Unlike a pipe, a socket cannot be opened again through /proc.
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                link._process = await asyncio.create_subprocess_exec(
                    *argv,
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=asyncio.subprocess.PIPE,
                    env=environment,
                    start_new_session=True,  # away from the terminal and its Ctrl-C
                )
            link._transport, _ = await asyncio.get_running_loop().create_connection(lambda: link, sock=ours)
        except BaseException:
            ours.close()
            raise
        return link

    def data_received(self, data: bytes) -> None:
        try:
            for frame in self._decoder.feed(data):
                if frame[0] in _TRAFFIC:
                    self.on_traffic(*frame)
                elif len(self._inbox) < _MAX_UNREAD_FRAMES:
                    self._inbox.append(frame)
                    self._news.set()
        except ValueError as error:
            self.fail(GuestLost(f"The sandbox broke its protocol by sending {error}."))

    def connection_lost(self, exc: Exception | None) -> None:
        self.fail(GuestLost("The sandbox exited unexpectedly."))

    def fail(self, failure: HarnessError) -> None:
        """Hang up, and have `receive` raise the first failure."""
        self._failure = self._failure or failure
        self._transport.abort()
        self._news.set()

    def send(self, kind: int, number: int = 0, payload: bytes = b"") -> None:
        """Queue a frame for the next `flush` or `receive`."""
        self._outbox.append(frames.pack(kind, number, payload))

    def flush(self) -> None:
        if self._outbox and not self._transport.is_closing():
            self._transport.write(b"".join(self._outbox))
        self._outbox.clear()

    async def receive(self) -> Frame:
        self.flush()
        while not self._inbox:
            if self._failure:
                raise self._failure
            self._news.clear()
            await self._news.wait()
        return self._inbox.popleft()

    async def close(self) -> str:
        """Hang up, at which the guest ends everything and exits. Returns what it wrote to standard error."""
        self.fail(HarnessError("The sandbox is closed."))
        try:
            async with asyncio.timeout(_SECONDS_TO_EXIT):
                _, complaint = await self._process.communicate()
        except TimeoutError:
            with suppress(ProcessLookupError):
                self._process.kill()
            return ""
        return complaint[-2000:].decode(errors="replace").strip()
