"""The default surface: one bash tool in a sandbox."""

import asyncio
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from math import inf
from pathlib import PurePosixPath

from contractbench.contracts.clock import ClockKind, Site, instant
from contractbench.contracts.response import Json
from contractbench.contracts.service import Service
from contractbench.contracts.task import Task
from contractbench.episode.surfaces.interface import Preview, SurfaceConfig, objection_to, plain_tool
from contractbench.errors import HarnessError, UsageError, unknown
from contractbench.packs import TaskInfo
from contractbench.sandbox import (
    Backend,
    CommandResult,
    Limits,
    Sandbox,
    choose_backend,
    choose_clock,
    open_sandbox,
)
from contractbench.sandbox.cutoff import RULE
from contractbench.sandbox.transcript import describe_cpu_limit

BASH = plain_tool(
    "bash",
    "Run a command in a new bash shell and return its output.",
    command={"type": "string", "description": "The command or script to run."},
)

_PROGRAM_MISSING = 127


@dataclass(slots=True)
class ShellSurface:
    sandbox: Sandbox
    limits: Limits
    preamble: str = ""
    """Goes before each command, on its first line, so that line numbers in errors stay right."""
    rules: int = 1
    time_limit: float = inf
    task: Task | None = None
    tools = (BASH,)

    @property
    def briefing(self) -> str:
        return _briefing(self.limits, self.clock, self.rules)

    @property
    def site(self) -> Site:
        return self.sandbox.site

    @property
    def clock(self) -> ClockKind:
        return self.sandbox.clock

    @property
    def now(self) -> float:
        return self.sandbox.now

    @property
    def exact(self) -> bool:
        return self.sandbox.exact

    async def serve(self, service: Service, time_limit: float) -> None:
        await self._prepare_home(service.task)
        self.task, self.rules, self.time_limit = service.task, service.task.pack_version.rules, time_limit
        self.sandbox.serve(service, time_limit, self.rules)

    async def _prepare_home(self, task: Task) -> None:
        if not (steps := list(_setup_commands(task))):
            return
        result = await self.sandbox.run("\n".join(["set -e", *steps]))
        if result.exit_code == _PROGRAM_MISSING:
            needs = ", ".join(task.programs)
            raise UsageError(f"The task {task.name} needs {needs} in the sandbox. Install it system-wide.")
        if result.exit_code != 0 and self.now <= self.time_limit:
            raise HarnessError(f"The files of the task {task.name} could not be placed: {result.shown}")
        self.preamble = "PATH=~/bin:$PATH; "

    def objection(self, name: str, arguments: Json) -> str | None:
        if objection := objection_to(BASH, arguments):
            return objection
        if "\0" in arguments["command"]:
            return "A command can't hold a NUL character. Write it as an escape, as in printf '\\0'."
        return None

    async def spend(self, seconds: float) -> None:
        await self.sandbox.spend(seconds)

    async def reach(self, moment: float) -> bool:
        until = instant(min(moment, self.time_limit + 0.001))
        await self.sandbox.spend(max(until - self.now, 0))
        while (left := until - self.now) > 0:
            await asyncio.sleep(left)
        return self.now >= instant(moment)

    async def reset(self) -> None:
        await self.sandbox.reset()
        if self.task:
            await self._prepare_home(self.task)

    async def call(self, name: str, arguments: Json) -> CommandResult:
        return await self.sandbox.run(self.preamble + arguments["command"])

    async def read_outputs(self, names: Collection[str]) -> dict[str, bytes]:
        return await self.sandbox.read_outputs(names)

    async def close(self) -> None:
        await self.sandbox.close()


def _setup_commands(task: Task) -> Iterator[str]:
    """The commands that look for a task's programs and write its files."""
    for program in task.programs:
        yield f"command -v {shlex.quote(program)} || exit {_PROGRAM_MISSING}"
    for name, text in task.home_files().items():
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name + text:
            raise UsageError(
                f"The task {task.name} can't place {name!r}: give a path inside the home folder, and no NUL."
            )
        file = f"~/{shlex.quote(str(path))}"
        yield f"mkdir -p ~/{shlex.quote(str(path.parent))}; printf %s {shlex.quote(text)} > {file}"
        if path.parts[0] == "bin":
            yield f"chmod +x {file}"


def _briefing(limits: Limits, clock: ClockKind, rules: int) -> str:
    shell = (
        "Each command runs in a new bash shell: files and background processes last from one to the "
        "next, but variables and the working directory don't. curl, python3 with its standard library, "
        "and the usual tools are there. There is no network beyond the task's API. "
        f"You are shown the first {limits.output_chars:,} characters of a command's output."
    )
    if rules < 2 or clock is not ClockKind.VIRTUAL:
        return shell
    return f"{shell} A command is ended if it uses more than {describe_cpu_limit(limits)}. {RULE}"


def preview(config: SurfaceConfig, task: TaskInfo) -> Preview:
    if config.sandbox not in (names := ["auto", *map(str, Backend)]):
        raise unknown("sandbox", config.sandbox, names)
    if config.sandbox == Backend.LOCAL:
        raise UsageError(
            "In the local sandbox, a prompt names a port and a folder that are chosen when its episode "
            "starts. Read the prompt from an open episode, or use another sandbox."
        )
    briefing = _briefing(config.limits, config.clock, task.manifest.rules)
    return Preview(Site(epoch=config.epoch), briefing, (BASH,))


async def open_surface(config: SurfaceConfig) -> ShellSurface:
    backend = choose_backend(config.sandbox, trusted=True)
    clock = choose_clock(config.clock, backend)
    return ShellSurface(
        await open_sandbox(backend, clock=clock, epoch=config.epoch, limits=config.limits), config.limits
    )
