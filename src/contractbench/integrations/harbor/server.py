"""The `api` service of an exported task. SIGUSR1 ends the episode and writes its log."""

import asyncio
import os
import signal
import socket
import sys
from pathlib import Path

from contractbench.episode.episode import open_spec
from contractbench.episode.surfaces.address import Address
from contractbench.episode.surfaces.direct import DirectSurface
from contractbench.files import replace_files
from contractbench.integrations.harbor.handover import (
    BASE_URL,
    OUTPUT_DIR,
    PORT,
    SERVER_LOG,
    SERVER_PID,
    ServerLog,
    Ticket,
)


async def serve(ticket: Ticket, listener: socket.socket, over: asyncio.Event) -> ServerLog:
    """Serve until `over` is set.

    The clock starts at the first connection, since Harbor may spend minutes installing the agent.
    """
    loop, begun = asyncio.get_running_loop(), asyncio.Event()
    config = ticket.spec.surface_config  # This loads the task now, and not on the agent's time.
    loop.add_reader(listener, begun.set)
    waits = [asyncio.create_task(event.wait()) for event in (begun, over)]
    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    loop.remove_reader(listener)
    surface = DirectSurface(config, listener, OUTPUT_DIR, BASE_URL)
    if ticket.epoch is not None:
        surface.site = surface.site.model_copy(update={"epoch": ticket.epoch})
    async with open_spec(ticket.spec, surface) as episode:
        await over.wait()
        error = str(surface.fault) if surface.fault else None
        return ServerLog(site=episode.site, events=episode.events, elapsed=episode.elapsed, error=error)


async def _main() -> None:
    over, loop = asyncio.Event(), asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGUSR1, over.set)
    loop.add_signal_handler(signal.SIGTERM, sys.exit)  # A container's first process would ignore it.
    SERVER_PID.write_text(str(os.getpid()))
    ticket = Ticket.open(Path.cwd())
    log = await serve(ticket, Address(port=PORT).bind(), over)
    replace_files({SERVER_LOG: log.model_dump_json().encode()})
    await loop.create_future()  # Harbor copies the log from a running container.


if __name__ == "__main__":
    asyncio.run(_main())
