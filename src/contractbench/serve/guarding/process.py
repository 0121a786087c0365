"""Start the server, and carry lines between it and the client until it has ended."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO

from contractbench.agents.external import supervisor
from contractbench.errors import UsageError
from contractbench.portability import WINDOWS
from contractbench.serve.guarding.messages import McpConversation

# How long a server may go on after the client has closed its input: when idle, and with a call to answer.
_SECONDS_TO_EXIT, _SECONDS_TO_ANSWER = 5, 60


def run_guarded(command: Sequence[str], conversation: McpConversation) -> int:
    """Returns the server's exit code."""
    server, to_server, end = _start(command)
    assert server.stdout
    to_client, writing = os.fdopen(1, "wb", closefd=False), threading.Lock()

    def tell_client(line: bytes) -> None:
        with writing:
            to_client.write(line)
            to_client.flush()

    def pass_requests() -> None:
        try:
            with suppress(OSError), to_server, os.fdopen(0, "rb", closefd=False) as lines:
                for line in lines:
                    onward, refusals = conversation.from_client(line)
                    if refusals:
                        tell_client(refusals)
                    to_server.write(onward)
                    to_server.flush()
            time.sleep(_SECONDS_TO_ANSWER if conversation.waiting else _SECONDS_TO_EXIT)
        finally:
            end()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: end())
    threading.Thread(target=pass_requests, name="contractbench-client", daemon=True).start()
    try:
        with server.stdout:
            for line in server.stdout:
                if (onward := conversation.from_server(line)) is not None:
                    tell_client(onward)
                else:
                    sys.stderr.buffer.write(line)
                    sys.stderr.buffer.flush()
    except BaseException:
        end()
        raise
    finally:
        server.wait()
    return server.returncode


def _start(command: Sequence[str]) -> tuple["subprocess.Popen[bytes]", IO[bytes], Callable[[], None]]:
    """The process, the server's input, and a function that ends it."""
    if not (program := shutil.which(command[0])):
        raise UsageError(
            f"Can't start the server: {command[0]!r} is not a program on the PATH, or is not executable. An "
            "MCP client may not use your shell's PATH, so give the program's full path."
        )
    if WINDOWS:
        server = subprocess.Popen([program, *command[1:]], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert server.stdin
        return server, server.stdin, server.terminate
    theirs, ours = os.pipe()
    # In a session of its own, the supervisor outlives a client that kills our whole process group.
    server = subprocess.Popen(
        supervisor.supervising(command, f"/dev/fd/{theirs}"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=1 << 16,
        pass_fds=[theirs],
        start_new_session=True,
    )
    os.close(theirs)
    assert server.stdin
    return server, os.fdopen(ours, "wb"), server.stdin.close
