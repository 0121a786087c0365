"""Timing functions and commands."""

import os
import resource
import select
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
CONTRACTBENCH = Path(sys.executable).with_name("contractbench")

_SECONDS_BETWEEN_SAMPLES = 0.25


def seconds(action: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def interleaved(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """The median of each. They take turns, so that a change in the machine's load meets them all."""
    readings = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*readings, strict=True)]


def stopwatch(*argv: str | Path) -> Callable[[], float]:
    """A measure of a command's time. It is run once now, to fill the caches."""
    run = partial(subprocess.run, argv, env=_environment(), stdout=subprocess.DEVNULL, check=True)
    run()
    return partial(seconds, run)


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    """Of the command and all that it started."""
    peak_bytes: int
    """Resident, in the harness's processes. Sandboxes come and go, and are left out."""
    peak_files: int


def watch(*argv: str | Path) -> Usage:
    """Run a command to a successful end, and say what it used."""
    cpu_before, started = _cpu_of_children(), time.perf_counter()
    memory = files = 0
    with (
        tempfile.TemporaryFile("w+") as output,
        subprocess.Popen(argv, env=_environment(), stdout=output, stderr=output) as process,
    ):
        driver = psutil.Process(process.pid)
        while not _ends_soon(process):
            with suppress(psutil.Error):
                harness = [driver, *(child for child in driver.children() if child.name() == driver.name())]
                memory = max(memory, sum(each.memory_info().rss for each in harness))
                files = max(files, sum(each.num_fds() for each in harness))
        elapsed = time.perf_counter() - started
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"{' '.join(map(str, argv))} failed:\n{output.read()}")
    return Usage(elapsed, _cpu_of_children() - cpu_before, memory, files)


def _ends_soon(process: subprocess.Popen[bytes]) -> bool:
    """`Popen.wait` with a time-out polls, and can be 50 ms late."""
    exited = os.pidfd_open(process.pid)
    try:
        select.select([exited], [], [], _SECONDS_BETWEEN_SAMPLES)
    finally:
        os.close(exited)
    return process.poll() is not None


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _environment() -> dict[str, str]:
    """An installed package has its bytecode, so a checkout must be allowed to keep its own."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
