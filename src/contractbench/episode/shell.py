"""The usual surface: one bash tool in a sandbox."""

from collections.abc import Collection
from dataclasses import dataclass

from contractbench.contracts.clock import ClockKind, Site
from contractbench.contracts.response import Json
from contractbench.contracts.routes import Tool
from contractbench.contracts.service import Service
from contractbench.episode.surface import Setting
from contractbench.sandbox import CommandResult, Limits, Sandbox, choose_backend, choose_clock, open_sandbox

BASH = Tool(
    "bash",
    "Run a command in a new bash shell and return its output.",
    {
        "type": "object",
        "properties": {"command": {"type": "string", "description": "The command or script to run."}},
        "required": ["command"],
    },
)


@dataclass(frozen=True, slots=True)
class Shell:
    sandbox: Sandbox
    limits: Limits
    tools = (BASH,)

    @property
    def briefing(self) -> str:
        return (
            "Each command runs in a new bash shell: files and background processes last from one to the "
            "next, but variables and the working directory don't. curl, python3 with its standard library, "
            "and the usual tools are there. There is no network beyond the task's API. "
            f"You are shown the first {self.limits.output_chars:,} characters of a command's output."
        )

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
        self.sandbox.serve(service, time_limit)

    def objection(self, name: str, arguments: Json) -> str | None:
        command = arguments.get("command")
        if not isinstance(command, str):
            return 'The arguments must hold "command", a string.'
        if "\0" in command:
            return "A command can't hold a NUL character. Write it as an escape, as in printf '\\0'."
        return None

    async def spend(self, seconds: float) -> None:
        await self.sandbox.spend(seconds)

    async def call(self, name: str, arguments: Json) -> CommandResult:
        return await self.sandbox.run(arguments["command"])

    async def read_outputs(self, names: Collection[str]) -> dict[str, bytes]:
        return await self.sandbox.read_outputs(names)

    async def close(self) -> None:
        await self.sandbox.close()


async def open_surface(setting: Setting) -> Shell:
    backend = choose_backend(setting.sandbox, trusted=True)
    clock = choose_clock(setting.clock, backend)
    return Shell(
        await open_sandbox(backend, clock=clock, epoch=setting.epoch, limits=setting.limits), setting.limits
    )
