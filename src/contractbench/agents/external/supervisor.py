"""Runs a command, and ends all that it started when it exits or our own standard input closes.

It is a separate process so that this works even if the harness is killed. It is run as a script, and
uses the standard library alone.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_TO_EXIT = 2
_CANNOT_START = 126  # As a shell has it.


def supervising(command: Sequence[str], input_file: str) -> list[str]:
    """The command line that runs `command` under this script."""
    return [sys.executable, "-I", "-S", __file__, input_file, *command]


def supervise(command: Sequence[str], input_file: Path) -> int:
    if sys.platform == "linux":
        # Orphans then become our children, even those that have left the process group.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        with input_file.open("rb") as text:
            program = subprocess.Popen(command, stdin=text, process_group=0)
    except OSError as error:
        print(f"error: Can't start {command[0]}: {error.strerror}.", file=sys.stderr)
        return _CANNOT_START
    threading.Thread(target=_end_when_told, args=(program.pid,), daemon=True).start()
    status = program.wait()
    _signal_group(program.pid, signal.SIGKILL)
    while orphans := _children():
        for orphan in orphans:
            os.kill(orphan, signal.SIGKILL)
        for orphan in orphans:
            os.waitpid(orphan, 0)
    return status if status >= 0 else 128 - status


def _end_when_told(group: int) -> None:
    os.read(0, 1)
    _signal_group(group, signal.SIGTERM)
    time.sleep(_SECONDS_TO_EXIT)
    _signal_group(group, signal.SIGKILL)


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _children() -> list[int]:
    found = []
    for entry in os.listdir("/proc") if sys.platform == "linux" else ():  # noqa: PTH208
        with suppress(OSError):
            if entry.isdecimal() and _parent(Path("/proc", entry, "stat").read_bytes()) == os.getpid():
                found.append(int(entry))
    return found


def _parent(stat: bytes) -> int:
    fields = stat.rpartition(b")")[2].split()
    return int(fields[1]) if fields else 0


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[2:], Path(sys.argv[1])))
