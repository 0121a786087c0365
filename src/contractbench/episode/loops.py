"""Event loops in background threads, for work that must go on while its caller blocks."""

import asyncio
import os
import threading
from contextlib import suppress
from functools import cache

_STARTING = threading.Lock()


def background_loop(name: str) -> asyncio.AbstractEventLoop:
    """This process's event loop of that name, which runs in a daemon thread."""
    with _STARTING:
        return _start_loop(name, os.getpid())  # A forked child inherits no thread, so it needs its own.


@cache
def _start_loop(name: str, process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()

    def run() -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # It also reaches whoever awaits the task.
                loop.run_forever()

    threading.Thread(target=run, name=name, daemon=True).start()
    return loop
