"""What differs on Windows."""

import asyncio
import signal
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

from contractbench.errors import UsageError

WINDOWS = sys.platform == "win32"
USE_WSL = "Run ContractBench in WSL: `wsl --install` sets it up."


def refuse_on_windows(what: str, *advice: str) -> None:
    if WINDOWS:
        raise UsageError(" ".join([f"{what} does not work on Windows.", USE_WSL, *advice]))


def open_files_up_to(wanted: int) -> int:
    """Raise this process's limit on open files, as far as it may. Returns how many of them it may open."""
    # Windows has no such limit, and macOS has a lower ceiling than the one that it reports.
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if soft != resource.RLIM_INFINITY and soft < wanted:
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
            return allowed
    return wanted


@contextmanager
def on_signals(numbers: Collection[int], callback: Callable[[], object]) -> Iterator[None]:
    """Have the running loop call back on these signals. Afterwards they end the process, as by default."""
    loop = asyncio.get_running_loop()
    for number in numbers:
        if WINDOWS:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(callback))
        else:
            loop.add_signal_handler(number, callback)
    try:
        yield
    finally:
        for number in numbers:
            if WINDOWS:
                signal.signal(
                    number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
                )
            else:
                loop.remove_signal_handler(number)
