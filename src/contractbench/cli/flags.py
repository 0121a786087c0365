"""Groups of options that several commands share, and how they become plans."""

import asyncio
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from contractbench.agents import load_environment, price_known, resolve_agent
from contractbench.agents.interface import Agent, AgentOptions
from contractbench.agents.llm.additions import parse_body, parse_headers
from contractbench.cli.console import notice
from contractbench.cli.constants import DEFAULT_OUTDIR
from contractbench.contracts.clock import ClockKind, Costs
from contractbench.contracts.seeds import SEED_LIMIT
from contractbench.episode.configuration import (
    AgentConfig,
    Configuration,
    SurfaceKind,
    ToolFaults,
    ToolFormat,
)
from contractbench.episode.spec import Options, configure, playable, require_playable
from contractbench.errors import UsageError
from contractbench.packs import TaskInfo, split_version
from contractbench.results.earlier import set_aside
from contractbench.results.record import Record
from contractbench.runs.plan import Plan
from contractbench.runs.resuming import earlier_records, pack_to_resume, random_seed
from contractbench.runs.scheduler import Schedule

WHAT, MODEL, EPISODE, CLOCK, FAULTS, SCHEDULE = (
    Group(title, sort_key=place)
    for place, title in enumerate(
        ["What to run", "Models", "Episodes", "The clock", "Faults in the tool layer", "Scheduling"]
    )
)
Several = Annotated[Sequence[str], Parameter(consume_multiple=1, show_default=False)]
Switch = Annotated[bool, Parameter(show_default=False)]
_OPTIONS, _COSTS = AgentOptions(), Costs()


def positive(_: Any, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise ValueError("It must be a number above 0.")


def not_negative(_: Any, value: float | None) -> None:
    if value is not None and not 0 <= value < math.inf:
        raise ValueError("It must be a number from 0 up.")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TaskFlags:
    tasks: Annotated[Sequence[str], Parameter(group=WHAT, consume_multiple=1, show_default=False)] = ()
    """Names, globs and groups such as @phase2 or @auth. By default, every task of the pack."""
    pack: Annotated[str, Parameter(group=WHAT)] = "core"
    """A pack's name or folder. Add @VERSION for an earlier version, as in core@1.0.0."""

    def select(self, earlier: Sequence[Record] = ()) -> list[TaskInfo]:
        """The tasks, at the version of the `earlier` results unless --pack names one."""
        return pack_to_resume(self.pack, earlier).select(self.tasks)

    @property
    def source(self) -> str:
        return split_version(self.pack)[0]


@Parameter(name="*", group=MODEL)
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    base_url: str | None = None
    """The address of an OpenAI-compatible server, or of a proxy for the provider."""
    temperature: Annotated[float | None, Parameter(validator=not_negative)] = None
    """The sampling temperature. Sent only when given."""
    max_tokens: Annotated[int | None, Parameter(validator=positive)] = None
    """The output limit of one reply. By default none, unless the provider needs one."""
    reasoning_effort: str | None = None
    """Such as low, medium or high. Sent only when given."""
    tool_format: ToolFormat = _OPTIONS.tool_format
    """`text` takes one fenced block per reply, for models without tool calling."""
    max_turns: Annotated[int | None, Parameter(validator=positive)] = None
    """A cap on a model's replies in an episode. By default 30 (100 with no shell), or more for a big task."""
    provider_timeout: Annotated[float, Parameter(validator=positive)] = _OPTIONS.provider_timeout
    """Real seconds to wait for a reply, or for your own agent's next call, before it counts as an error."""
    provider_retries: Annotated[int, Parameter(validator=not_negative)] = _OPTIONS.provider_retries
    """How many times to retry a request that met a temporary error."""
    header: Several = ()
    """Headers for each request, as 'NAME: VALUE'. They are secrets, and are never stored or printed."""
    body: Several = ()
    """Parameters for each request's body, as NAME=VALUE or a JSON object. Part of the configuration."""

    def options(self) -> AgentOptions:
        plain = {name: value for name, value in vars(self).items() if name not in ("header", "body")}
        return AgentOptions(**plain, headers=parse_headers(self.header), body=parse_body(self.body))


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class EpisodeFlags:
    set: Annotated[Sequence[str], Parameter(group=EPISODE, consume_multiple=1, show_default=False)] = ()
    """Dials as NAME=VALUE, each applied to the tasks that have it. `contractbench tasks NAME` lists them."""
    timeout: Annotated[float | None, Parameter(group=EPISODE, validator=positive)] = None
    """An episode's limit in seconds on its own clock. By default 600, or the task's limit if higher."""
    surface: Annotated[SurfaceKind, Parameter(group=EPISODE)] = SurfaceKind.SHELL
    """The tools: bash in a sandbox; ours for `http`, with no shell; or the agent's own, `direct`."""
    sandbox: Annotated[Literal["auto", "bwrap", "docker", "local"], Parameter(group=EPISODE)] = "auto"
    """Where commands run. `local` has no isolation."""
    docker: Annotated[bool, Parameter(group=EPISODE, show_default=False)] = False
    """The same as `--sandbox docker`."""
    local: Annotated[bool, Parameter(group=EPISODE, show_default=False)] = False
    """Never use a container. This is not `--sandbox local`: a model still needs bubblewrap."""
    guard: Annotated[bool, Parameter(group=EPISODE, show_default=False)] = False
    """Show the agent short handles in place of long values, and put the values back into its calls."""
    clock: Annotated[ClockKind, Parameter(group=CLOCK)] = ClockKind.VIRTUAL
    """`wall` is real time, so a provider's latency can change a score."""
    call_cost: Annotated[float, Parameter(group=CLOCK, validator=not_negative)] = _COSTS.call
    """Seconds charged for a tool call."""
    typing_cost: Annotated[float, Parameter(group=CLOCK, validator=not_negative)] = _COSTS.per_200_chars
    """Seconds charged per 200 characters of a tool call's arguments."""
    request_cost: Annotated[float, Parameter(group=CLOCK, validator=not_negative)] = _COSTS.request
    """Seconds that an HTTP request takes."""
    cut_input: Annotated[int | None, Parameter(group=FAULTS, validator=positive)] = None
    """Keep only this many characters of each tool argument."""
    cut_output: Annotated[int | None, Parameter(group=FAULTS, validator=positive)] = None
    """Keep only this many characters of each tool output."""
    wrap_lines: Annotated[int | None, Parameter(group=FAULTS, validator=positive)] = None
    """Break output lines at this width."""
    reencode_urls: Annotated[bool, Parameter(group=FAULTS, show_default=False)] = False
    """Parse and rebuild each URL in a tool's arguments."""

    @property
    def dials(self) -> dict[str, str]:
        return assignments(self.set, "--set")

    def playable(self, tasks: Sequence[TaskInfo]) -> list[TaskInfo]:
        """The tasks that can be passed on the surface. A notice names the others."""
        kept = [task for task in tasks if playable(task, self.surface)]
        if not kept:
            require_playable(tasks, self.surface)
        if left_out := [task.name for task in tasks if task not in kept]:
            notice(
                f"Left out, and not scored: {len(left_out)} of {len(tasks)} tasks, which need a shell. The "
                f"{self.surface} surface plays the group @no_code, which lacks {', '.join(left_out)}."
            )
        return kept

    def configure(
        self,
        tasks: Sequence[TaskInfo],
        agent: AgentConfig,
        *,
        trusted: bool = False,
        handles_breaks: bool = False,
    ) -> Configuration:
        if self.docker and self.sandbox not in ("auto", "docker"):
            raise UsageError(f"--docker contradicts --sandbox {self.sandbox}. Give one of them.")
        sandbox = "docker" if self.docker else self.sandbox
        if self.local and sandbox == "docker":
            raise UsageError("--local rules out containers. Give either it or the docker sandbox.")
        options = Options(
            dials=self.dials,
            surface=self.surface,
            sandbox=sandbox,
            clock=self.clock,
            costs=Costs(call=self.call_cost, per_200_chars=self.typing_cost, request=self.request_cost),
            timeout=self.timeout,
            tool_faults=ToolFaults(**{name: getattr(self, name) for name in ToolFaults.model_fields}),
            guard=self.guard,
        )
        return configure(
            tasks, agent, options, trusted=trusted, containers=not self.local, handles_breaks=handles_breaks
        )


@Parameter(name="*", group=SCHEDULE)
@dataclass(frozen=True, kw_only=True)
class ScheduleFlags:
    concurrency: Annotated[int | None, Parameter(validator=positive)] = None
    """Episodes at once. By default 8 for a model, and 4 per core for a built-in agent."""
    workers: Annotated[int | None, Parameter(validator=positive)] = None
    """Processes to play them in. By default, as many as the load needs, up to one per core."""
    max_cost: Annotated[float | None, Parameter(validator=not_negative)] = None
    """Start no episode once the run has cost this many US dollars, counting what it cost before a resume."""
    executor: Literal["local", "ray"] = "local"
    """`ray` spreads episodes over a Ray cluster."""
    ray_address: str | None = None
    """The cluster to join. By default RAY_ADDRESS, or else a new one on this machine."""

    @contextmanager
    def open(self, plans: Sequence[Plan]) -> Iterator[Schedule]:
        if self.executor == "local":
            if self.ray_address:
                raise UsageError("--ray-address needs --executor ray.")
            yield Schedule(self.concurrency, self.workers, self.max_cost)
            return
        from contractbench.integrations.ray import join_cluster

        with join_cluster(self.ray_address, plans) as cluster:
            workers = self.workers or cluster.cores
            yield Schedule(self.concurrency, workers, self.max_cost, cluster.workers, cluster.cores)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class RunFlags:
    """The options that `run` and `sweep` share."""

    agent: Annotated[Sequence[str], Parameter(group=WHAT, consume_multiple=1, show_default=False)] = ()
    """Any of `oracle`, `null`, scripted/NAME, an alias, PROVIDER/MODEL, py:MODULE:FUNCTION, cmd:COMMAND."""
    selection: TaskFlags = field(default_factory=TaskFlags)
    k: Annotated[int, Parameter(name="--k", alias="-k", group=WHAT, validator=positive)] = 1
    """Runs of each task."""
    seed: Annotated[str, Parameter(group=WHAT)] = "0"
    """The run's seed, or `random` to draw one. With one seed, every agent gets the same instances."""
    outdir: Annotated[Path, Parameter(group=WHAT, alias="--results-dir")] = DEFAULT_OUTDIR
    """Where results go, in a folder for each agent."""
    afresh: Annotated[bool, Parameter(group=WHAT, show_default=False)] = False
    """Play every episode again, as after a change to your agent. Earlier results move to OUTDIR/.earlier."""
    model: ModelFlags = field(default_factory=ModelFlags)
    episode: EpisodeFlags = field(default_factory=EpisodeFlags)
    schedule: ScheduleFlags = field(default_factory=ScheduleFlags)

    def earlier(self, outdirs: Sequence[Path]) -> list[Record]:
        """A record from each of these agents' folders in `outdirs`, which the run will add to."""
        self.selection.select()  # A misspelt task is reported before a missing key.
        return earlier_records([] if self.afresh else outdirs, self._agents)

    def start_afresh(self) -> None:
        if self.afresh and (aside := set_aside(self.outdir, self._agents)):
            notice(f"The earlier results are now in {aside}.")

    def plans(self, tasks: Sequence[TaskInfo], earlier: Sequence[Record]) -> list[Plan]:
        """A plan for each agent. Checks the dials and the sandbox, and pays for nothing."""
        names, seed = tuple(task.name for task in tasks), choose_seed(self.seed, earlier)
        options, pack, plans = self.model.options(), self.selection.source, []
        for name, (argument, agent) in self._agents.items():
            promised = getattr(agent, "handles_breaks", False)
            configuration = self.episode.configure(
                tasks, agent.conduct, trusted=agent.trusted, handles_breaks=promised
            )
            plans.append(Plan(argument, options, name, pack, names, self.k, seed, configuration, self.outdir))
        return plans

    @cached_property
    def _agents(self) -> dict[str, tuple[str, Agent]]:
        """By true name: what followed --agent, and the agent, closed again. Checks names and keys."""
        if not self.agent:
            raise UsageError(
                "Say who plays: --agent oracle needs no key; `contractbench models` lists models."
            )
        load_environment()
        agents: dict[str, tuple[str, Agent]] = {}
        for argument in self.agent:
            agent = resolve_agent(argument, self.model.options())
            asyncio.run(agent.close())
            if self.schedule.max_cost is not None and not price_known(agent):
                raise UsageError(
                    f"The price of {agent.name} is unknown, so --max-cost can't be kept. Leave it out, or "
                    "give the model an alias with a price (see `contractbench models`)."
                )
            if agent.name in agents and (other := agents[agent.name][0]) != argument:
                notice(f"{other} and {argument} are both {agent.name}, so only {argument} plays.")
            agents[agent.name] = argument, agent
        models = [name for name, (_, agent) in agents.items() if agent.conduct.adapter == "model"]
        several = len({name.partition("/")[0] for name in models}) > 1
        if self.model.header and several:
            notice(
                f"--header is sent to all of {', '.join(models)}. An alias gives a model headers of its own."
            )
        if self.model.base_url and several:
            notice(
                f"--base-url applies to all of {', '.join(models)}: that one server gets their keys, and its "
                "replies are scored under their names. An alias gives a model an address of its own."
            )
        return agents


def choose_seed(seed: str, earlier: Sequence[Record] = ()) -> int:
    """The number after --seed. `random` draws one, unless the `earlier` results have one that was drawn."""
    if seed == "random":
        return random_seed(earlier)
    if not (seed.isdecimal() and len(seed) < 20 and int(seed) < SEED_LIMIT):
        raise UsageError(f"--seed takes `random` or a whole number from 0 to 2^53 - 1, not {seed!r}.")
    return int(seed)


def assignments(pairs: Sequence[str], flag: str) -> dict[str, str]:
    """Read NAME=VALUE arguments."""
    settings: dict[str, str] = {}
    for pair in pairs:
        name, _, value = (part.strip() for part in pair.partition("="))
        if not name or not value:
            raise UsageError(f"{flag} takes NAME=VALUE, not {pair!r}.")
        if settings.setdefault(name, value) != value:
            raise UsageError(f"{flag} gives {name!r} twice, as {settings[name]} and {value}.")
    return settings
