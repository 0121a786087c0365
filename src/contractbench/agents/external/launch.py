"""Running someone else's program with a prompt, so that nothing of it is left afterwards."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

from contractbench.agents.external import supervisor
from contractbench.episode.surfaces.address import Address

NOT_STARTED = (126, 127)
"""A shell's exit statuses for a command that it could not run."""
_KEPT_BYTES = 1 << 16


@asynccontextmanager
async def running(
    command: str, prompt_file: Path, environment: Mapping[str, str], output: bytearray
) -> AsyncIterator[asyncio.Task[int]]:
    """Run the command until the block ends, keeping the end of what it prints. Gives its exit status."""
    with _piped_into(output) as tap:
        process = await asyncio.create_subprocess_exec(
            *supervisor.supervising(["/bin/sh", "-c", command], str(prompt_file)),
            env={**environment, **_without_proxy(), "CONTRACTBENCH_PROMPT_FILE": str(prompt_file)},
            stdin=asyncio.subprocess.PIPE,
            stdout=tap,
            stderr=tap,
            start_new_session=True,
        )
        assert process.stdin
        exited = asyncio.create_task(process.wait())
        try:
            yield exited
        finally:
            process.stdin.close()
            await exited


@contextmanager
def _piped_into(output: bytearray) -> Iterator[int]:
    """A pipe into `output`. With asyncio's own, waiting for a process also waits for its children."""
    loop, (ours, theirs) = asyncio.get_running_loop(), os.pipe()

    def read() -> None:
        with suppress(BlockingIOError):
            output.extend(os.read(ours, _KEPT_BYTES))
            del output[:-_KEPT_BYTES]

    os.set_blocking(ours, False)
    loop.add_reader(ours, read)
    try:
        yield theirs
    finally:
        read()
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)


def _without_proxy() -> dict[str, str]:
    """A proxy that the program uses for its provider must not get the server's traffic, or its secret."""
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    hosts = listed if listed == "*" else f"{listed},{Address().host}".lstrip(",")
    return {"no_proxy": hosts, "NO_PROXY": hosts}
