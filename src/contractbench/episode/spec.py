"""`EpisodeSpec`, which says all that decides an episode, and how a user's settings become one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from math import inf
from numbers import Real
from typing import Any, Self, TypedDict, Unpack

from contractbench.contracts.clock import ClockKind, Costs
from contractbench.contracts.seeds import SEED_LIMIT, episode_seed, epoch_for
from contractbench.contracts.task import Task
from contractbench.diagnosis.labels import Label
from contractbench.episode.breaks import check_breaks
from contractbench.episode.configuration import (
    AgentConfig,
    Configuration,
    DialValue,
    SurfaceKind,
    ToolFaults,
    default_max_turns,
)
from contractbench.episode.surfaces.interface import NO_SANDBOX, SurfaceConfig, needs_sandbox
from contractbench.episode.ttl_scaling import for_task
from contractbench.errors import UsageError, unknown
from contractbench.packs import PackName, TaskInfo, find_task, load_pack
from contractbench.sandbox import Limits, choose_backend, choose_clock

# A page shows at most three signed URLs, each as link and as text, at 1.42 characters a payload byte.
_SHOWN_PER_PAYLOAD_BYTE = 9

API_AGENT = AgentConfig(adapter="api", external=True)
"""Whoever drives an episode through the Python API."""


class Options(TypedDict, total=False):
    """The keyword arguments of `open_episode`, `open_episode_async` and `record_episode`."""

    seed: int
    """With the task and its dials, it decides every value. The default is 0."""
    dials: Mapping[str, object] | None
    pack: PackName | None
    """A pack's name or folder, with `@VERSION` for an earlier version. By default, the built-in packs."""
    surface: str
    """`shell` (the default), `http` for our tools with no shell, or `direct` for the agent's own tools."""
    sandbox: str
    """`auto` (the default), `bwrap`, `docker` or `local`."""
    clock: str
    """`virtual` (the default) or `wall`."""
    timeout: float | None
    """The episode's limit, in seconds on its clock."""
    costs: Costs
    limits: Limits
    tool_faults: ToolFaults
    guard: bool
    """Whether a `Guard` hides long values from the agent, and puts them back into its calls."""


@dataclass(frozen=True)
class EpisodeSpec:
    """All that decides an episode, and where it is stored. It can be pickled, or sent as JSON by pydantic."""

    pack: str
    """The pack's name or folder. Its version is in the configuration."""
    task_id: str
    seed: int
    configuration: Configuration
    agent: str = ""
    run_seed: int | None = None
    """The seed of the run that `seed` is derived from, if it is."""
    run_id: int = 0
    feedback: Label | None = None
    """The label of an earlier failure, if the agent is to be told of it."""

    @classmethod
    def single(cls, task: TaskInfo, seed: int, configuration: Configuration, agent: str = "") -> Self:
        """An episode that belongs to no run."""
        spec = cls(str(task.pack_folder), task.name, checked_seed(seed), configuration, agent)
        vars(spec)["task"] = task
        return spec

    @classmethod
    def in_run(
        cls, pack: str, task: str, configuration: Configuration, agent: str, run_seed: int, run_id: int
    ) -> Self:
        return cls(pack, task, episode_seed(run_seed, task, run_id), configuration, agent, run_seed, run_id)

    @classmethod
    def of(
        cls, task: str | TaskInfo, agent: AgentConfig | None = None, /, **options: Unpack[Options]
    ) -> Self:
        """From the arguments of `open_episode`. With no `agent`, it is for a built-in one."""
        info = task if isinstance(task, TaskInfo) else find_task(task, options.get("pack"))
        info.resolve_dials(options.get("dials"))
        configuration = requested(info, agent or AgentConfig(), options)
        _check_surface([info], configuration)
        check_breaks([info], configuration)
        return cls.single(info, options.get("seed", 0), configuration)

    @cached_property
    def task(self) -> TaskInfo:
        return load_pack(self.pack).at(self.configuration.pack_version).task(self.task_id)

    @property
    def surface(self) -> str:
        """The configured surface, or the task's own."""
        asked = self.configuration.surface
        return self.task.definition.surface if asked is SurfaceKind.SHELL else asked

    @cached_property
    def dials(self) -> Task.Dials:
        """Every dial of the task, before `ttl_scale` is applied."""
        return self.task.resolve_dials(for_task(self.configuration, self.task).dials)

    @cached_property
    def time_limit(self) -> float:
        timeout = for_task(self.configuration, self.task).timeout
        # Longer lifetimes are of no use unless the episode lasts longer too.
        return timeout or self.task.time_limit_with(self.dials) * max(1, self.dials.ttl_scale)

    @property
    def default_replies(self) -> int:
        return (
            default_max_turns(self.configuration.surface)
            * self.task.definition.allowance_for(self.dials).replies
        )

    @property
    def limits(self) -> Limits:
        """The configured limits, with room for the requests and the output that the dials add."""
        limits, extra = self.configuration.limits, self.dials.distractor_bytes
        if payload := self.task.dials.get("payload_bytes"):
            extra += _SHOWN_PER_PAYLOAD_BYTE * max(0, dict(self.dials)["payload_bytes"] - payload.default)
        requests = limits.requests * self.task.definition.allowance_for(self.dials).requests
        return limits.model_copy(update={"output_chars": limits.output_chars + extra, "requests": requests})

    @property
    def surface_config(self) -> SurfaceConfig:
        asked = self.configuration
        return SurfaceConfig(asked.sandbox, asked.clock, epoch_for(self.seed), self.limits, asked.costs)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached, since the other process loads the pack itself."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def checked_seed(seed: int) -> int:
    if not isinstance(seed, int) or not 0 <= seed < SEED_LIMIT:
        raise UsageError(f"The seed must be an integer from 0 to 2^53 - 1, not {seed!r}.")
    return seed


def requested(task: TaskInfo, agent: AgentConfig, options: Options) -> Configuration:
    """The configuration as the user gave it, for the task's pack. `configure` makes it fit to be stored."""
    for name in options.keys() - Options.__annotations__.keys():
        raise unknown("argument", name, Options.__annotations__)
    if (clock := options.get("clock", "virtual")) not in list(ClockKind):
        raise unknown("clock", str(clock), ClockKind)
    if (surface := options.get("surface", "shell")) not in list(SurfaceKind):
        raise unknown("surface", str(surface), SurfaceKind)
    if not isinstance(guard := options.get("guard"), bool | None):
        raise UsageError(f"guard must be True or False, not {guard!r}. An episode makes its own Guard.")
    timeout = options.get("timeout")
    if timeout is not None and not (isinstance(timeout, Real) and 0 < float(timeout) < inf):
        raise UsageError(f"The timeout must be a number of seconds above 0, not {timeout!r}.")
    ours = {"pack": task.pack, "pack_version": task.manifest.version, "conduct": agent, "dials": {}}
    given = {name: value for name, value in options.items() if value is not None}
    configuration = Configuration.model_validate({"sandbox": "auto", **given, **ours})
    # The task checks its dials itself, and gives better messages.
    return configuration.model_copy(update={"dials": dict(options.get("dials") or {})})


def configure(
    tasks: Sequence[TaskInfo],
    agent: AgentConfig,
    options: Options,
    *,
    trusted: bool,
    containers: bool = True,
    handles_breaks: bool = False,
) -> Configuration:
    """The configuration to store: with the dials checked, and the sandbox and clock that this machine has.

    Only a `trusted` agent may fall back to no isolation. Without `containers`, `auto` never picks one.
    `handles_breaks` is a user's function's promise to do so.
    """
    asked = requested(tasks[0], agent, options)
    settled: dict[str, object] = {"dials": changed_dials(tasks, asked.dials), "sandbox": NO_SANDBOX}
    _check_surface(tasks, asked)
    check_breaks(tasks, asked, promised=handles_breaks)
    if agent.adapter == "model":
        settled["conduct"] = _with_max_turns(agent, tasks[0], asked.surface)
    if asked.surface is SurfaceKind.SHELL and needs_sandbox(task.definition.surface for task in tasks):
        backend = choose_backend(asked.sandbox, trusted=trusted, containers=containers)
        settled |= {"sandbox": backend.value, "clock": choose_clock(asked.clock, backend)}
    return asked.model_copy(update=settled)


def _with_max_turns(agent: AgentConfig, task: TaskInfo, surface: SurfaceKind) -> AgentConfig:
    """Giving the default number makes another configuration only in a pack where it can change a score."""
    if agent.max_turns is None:
        return agent.model_copy(update={"max_turns": default_max_turns(surface)})
    if agent.max_turns != default_max_turns(surface):
        return agent
    pack = load_pack(task.pack_folder).at(task.manifest.version)
    return agent.model_copy(update={"turns_fixed": any(each.has_allowance for each in pack.tasks.values())})


def playable(task: TaskInfo, surface: SurfaceKind) -> bool:
    return surface is SurfaceKind.SHELL or task.no_code


def require_playable(tasks: Sequence[TaskInfo], surface: SurfaceKind) -> None:
    for task in tasks:
        if not playable(task, surface):
            own_tools = task.definition.surface != "shell"
            reason = "brings its own tools" if own_tools else "is not in its pack's group @no_code"
            raise UsageError(
                f"{task.name} {reason}, so it can't be played on the {surface} surface. Leave the surface "
                "out, or choose from `contractbench tasks @no_code`."
            )


def _check_surface(tasks: Sequence[TaskInfo], asked: Configuration) -> None:
    require_playable(tasks, surface := asked.surface)
    if surface is not SurfaceKind.SHELL and asked.sandbox not in ("auto", NO_SANDBOX):
        raise UsageError(f"The {surface} surface runs no commands. Leave out the sandbox ({asked.sandbox}).")
    if surface is SurfaceKind.DIRECT and asked.tool_faults != ToolFaults():
        raise UsageError("Tool faults act on our tools, and on the direct surface an agent uses its own.")
    if surface is SurfaceKind.DIRECT and asked.guard:
        raise UsageError(
            "The guard wraps our tools, and on the direct surface an agent uses its own. Wrap those with "
            "contractbench.Guard (docs/guard.md), or use the http surface."
        )
    check_agent(asked.conduct, surface)


def check_agent(agent: AgentConfig, surface: SurfaceKind) -> None:
    if surface is SurfaceKind.DIRECT and agent.adapter in ("model", "inspect"):
        raise UsageError(
            "A model has no tools of its own, so it can't play on the direct surface. Use the http surface, "
            "or an agent that brings its tools."
        )


def configure_served(
    tasks: Sequence[TaskInfo], adapter: str, options: Options, sandbox: str = NO_SANDBOX
) -> Configuration:
    """The configuration for an outside HTTP client that knows nothing of our clock, and so has real time."""
    asked = requested(tasks[0], AgentConfig(adapter=adapter, external=True), options)
    check_breaks(tasks, asked)
    settled = {"dials": changed_dials(tasks, asked.dials), "sandbox": sandbox, "clock": ClockKind.WALL}
    return asked.model_copy(update=settled)


def require_dials(tasks: Sequence[TaskInfo], names: Iterable[str]) -> None:
    known = {name for task in tasks for name in task.dials}
    for name in set(names) - known:
        raise UsageError(f"{unknown('dial', name, known)} None of the selected tasks has it.")


def changed_dials(tasks: Sequence[TaskInfo], asked: Mapping[str, DialValue]) -> dict[str, DialValue]:
    """The settings that change some task, checked against every task that has them and properly typed."""
    require_dials(tasks, asked)
    changed: dict[str, DialValue] = {}
    for task in tasks:
        if own := {name: value for name, value in asked.items() if name in task.dials}:
            values = task.resolve_dials(own).model_dump(mode="json")
            defaults = task.resolve_dials({}).model_dump(mode="json")
            changed |= {name: _canonical(values[name]) for name in own if values[name] != defaults[name]}
    return dict(sorted(changed.items()))


def _canonical(value: DialValue) -> DialValue:
    """One task may take a dial as a float and another as an integer; the key must not depend on which."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
