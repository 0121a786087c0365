"""A surface is what an agent works with: its tools, and the clock and network behind them."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Protocol

from contractbench.contracts.clock import ClockKind, Costs, Site
from contractbench.contracts.response import Json
from contractbench.contracts.routes import Tool
from contractbench.contracts.service import Service
from contractbench.errors import UsageError, missing_extra, unknown
from contractbench.packs import TaskInfo
from contractbench.sandbox.interface import CommandResult, Limits

# By `EpisodeSpec.surface`. Each module has an `open_surface`, and is imported only when it is needed. It may
# have a `require_machine` that checks for its needs, and a `preview` if its address is known in advance.
_MODULES = {
    "shell": "contractbench.episode.surfaces.shell",
    "http": "contractbench.episode.surfaces.http",
    "direct": "contractbench.episode.surfaces.direct",
    "mcp": "contractbench.episode.surfaces.mcp",
    "browser": "contractbench.episode.surfaces.browser.surface",
}
_EXTRAS = ("mcp", "browser")
NO_SANDBOX = "none"
"""The `sandbox` of a configuration under which no command is run."""


@dataclass(frozen=True, slots=True)
class SurfaceConfig:
    """What a surface is opened with."""

    sandbox: str
    clock: ClockKind
    epoch: float
    limits: Limits
    costs: Costs


@dataclass(frozen=True, slots=True)
class Preview:
    """What a surface will show once it is open, on the virtual clock."""

    site: Site
    briefing: str
    tools: tuple[Tool, ...]


class Surface(Protocol):
    """Members with the same name as one of `Sandbox` are documented there."""

    @property
    def tools(self) -> Sequence[Tool]: ...

    @property
    def briefing(self) -> str:
        """What an agent should know about these tools."""

    @property
    def site(self) -> Site: ...

    @property
    def clock(self) -> ClockKind: ...

    @property
    def now(self) -> float: ...

    @property
    def exact(self) -> bool: ...

    async def serve(self, service: Service, time_limit: float) -> None: ...

    def objection(self, name: str, arguments: Json) -> str | None:
        """Why a call of one of its tools can't be run, if it can't."""

    async def spend(self, seconds: float) -> None: ...

    async def reach(self, moment: float) -> bool:
        """Wait until then, on either clock. False if the episode's time ran out first."""

    async def reset(self) -> None:
        """Take away all that the agent has left here. The clock, the address and the limits carry on."""

    async def call(self, name: str, arguments: Json) -> CommandResult: ...

    async def read_outputs(self, names: Collection[str]) -> dict[str, bytes]: ...

    async def close(self) -> None: ...


def plain_tool(name: str, description: str, /, **arguments: Json) -> Tool:
    """A tool of ours that requires each of its arguments, given as their JSON Schemas."""
    return Tool(name, description, {"type": "object", "properties": arguments, "required": [*arguments]})


def objection_to(tool: Tool, arguments: Json) -> str | None:
    """Why the required arguments don't fit one of a surface's own tools."""
    for name in tool.parameters.get("required", ()):
        value = arguments.get(name)
        if tool.parameters["properties"][name]["type"] == "string":
            if not isinstance(value, str):
                return f'The arguments must hold "{name}", a string.'
        elif isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < float("inf"):
            return f'The arguments must hold "{name}", a number that is not negative.'
    return None


async def open_surface(kind: str, config: SurfaceConfig) -> Surface:
    opener: Callable[[SurfaceConfig], Awaitable[Surface]] = _module(kind).open_surface
    return await opener(config)


def preview_surface(kind: str, config: SurfaceConfig, task: TaskInfo) -> Preview:
    preview: Callable[[SurfaceConfig, TaskInfo], Preview] | None = getattr(_module(kind), "preview", None)
    if preview is None:
        raise UsageError(
            f"On the {kind} surface, a prompt names a port and a folder that are chosen when its episode "
            "starts. Read the prompt from an open episode, or use the http surface."
        )
    return preview(config, task)


def needs_sandbox(kinds: Iterable[str]) -> bool:
    """Whether the shell is among these surfaces. Raises UsageError if another can't run here."""
    wanted = set(kinds)
    for kind in sorted(wanted - {"shell"}):
        if require_machine := getattr(_module(kind), "require_machine", None):
            require_machine()
    return "shell" in wanted


def _module(kind: str) -> ModuleType:
    if kind not in _MODULES:
        raise unknown("surface", kind, _MODULES)
    try:
        return import_module(_MODULES[kind])
    except ImportError as error:
        if kind not in _EXTRAS:
            raise
        raise missing_extra(kind, f"Playing {kind} tasks") from error
