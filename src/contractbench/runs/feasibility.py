"""Whether a variant can be passed at all, found by playing the reference solutions."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from contractbench.agents.builtin.reference import Oracle
from contractbench.contracts.clock import ClockKind, Costs
from contractbench.episode.configuration import AgentConfig, Configuration, SurfaceKind, ToolFaults
from contractbench.episode.episode import open_spec
from contractbench.episode.result import Result, StopReason
from contractbench.episode.spec import EpisodeSpec
from contractbench.episode.ttl_scaling import for_task
from contractbench.results.trace import Trace
from contractbench.runs.plan import Plan
from contractbench.sandbox.interface import Backend
from contractbench.sandbox.opening import why_no_virtual_clock

_AT_ONCE = 8
# Costs that imitate the wall clock. A request keeps some cost, so that a polling loop still ends.
_LIKE_THE_WALL = Costs(call=0, per_200_chars=0, request=0.001)


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Why the reference solution fails a task."""

    task: str
    reason: str
    infeasible: bool
    """False if it fails only because typing takes too long, so that an agent that types less may pass."""


def obstacles(plans: Sequence[Plan]) -> list[list[Obstacle]]:
    """For each plan, the tasks whose first run the reference solution fails. It pays for nothing.

    Only a task whose dials, costs or time-out are changed is played, and only once for all agents.
    """
    wanted = [
        {(spec.task_id, spec.seed, spec.configuration.key): spec for spec in _trials(plan)} for plan in plans
    ]
    distinct = {key: spec for trials in wanted for key, spec in trials.items()}
    found = dict(zip(distinct, asyncio.run(_try_all(distinct.values())) if distinct else (), strict=True))
    return [[obstacle for key in trials if (obstacle := found[key])] for trials in wanted]


def _trials(plan: Plan) -> Iterable[EpisodeSpec]:
    for spec in (plan.spec(task, 0) for task in plan.tasks):
        task = spec.task
        changed = spec.dials != task.resolve_dials() or plan.configuration.costs != Costs()
        changed |= spec.time_limit != task.time_limit
        if changed and task.solution.is_file() and task.manifest.track != "experimental":
            # Tool faults are left out: they would cut the solution's own program, which says nothing of
            # what an agent with short commands can do.
            bare = {"tool_faults": ToolFaults(), "conduct": AgentConfig()}
            configuration = for_task(plan.configuration, task).model_copy(update=bare)
            yield replace(spec, configuration=_without_real_waits(configuration))


def _without_real_waits(configuration: Configuration) -> Configuration:
    if configuration.clock is ClockKind.VIRTUAL:
        return configuration
    if configuration.sandbox in list(Backend) and why_no_virtual_clock(Backend(configuration.sandbox)):
        return configuration
    return configuration.model_copy(update={"clock": ClockKind.VIRTUAL, "costs": _LIKE_THE_WALL})


async def _try_all(trials: Iterable[EpisodeSpec]) -> list[Obstacle | None]:
    places = asyncio.Semaphore(_AT_ONCE)

    async def in_turn(trial: EpisodeSpec) -> Obstacle | None:
        async with places:
            return await _try(trial)

    return await asyncio.gather(*map(in_turn, trials))


async def _try(trial: EpisodeSpec) -> Obstacle | None:
    configuration, name = trial.configuration, trial.task_id
    charged = await play_reference(trial)
    if charged.success:
        return None
    costs = configuration.costs
    types_only_requests = configuration.surface is not SurfaceKind.SHELL
    if not costs.per_200_chars or configuration.clock is ClockKind.WALL or types_only_requests:
        return Obstacle(name, _reason(charged), infeasible=True)

    # The solution types its whole program and the whole instruction, which no agent has to.
    untyped = configuration.model_copy(update={"costs": costs.model_copy(update={"per_200_chars": 0})})
    free = await play_reference(replace(trial, configuration=untyped))
    if not free.success:
        return Obstacle(name, _reason(free), infeasible=True)
    characters = _must_be_typed(free)
    if (least := free.elapsed + costs.per_200_chars * characters / 200) > free.time_limit:
        reason = (
            f"With the {characters:,} characters that only the instruction gives, it takes {least:,.0f} s, "
            f"and the limit is {free.time_limit:g} s."
        )
        return Obstacle(name, reason, infeasible=True)
    return Obstacle(name, _reason(charged), infeasible=False)


async def play_reference(spec: EpisodeSpec) -> Result:
    async with open_spec(spec) as episode:
        return await episode.finish(await Oracle().play(episode, Trace()))


def _must_be_typed(result: Result) -> int:
    """The length of the artifacts that the solution could get only from the instruction."""
    lengths: dict[str, int] = {}
    for lifetime in result.lifetimes:
        if lifetime.value and result.carriage.get(lifetime.subject) == "typed":
            lengths.setdefault(lifetime.subject, len(lifetime.value))
    return sum(lengths.values())


def _reason(result: Result) -> str:
    if result.stop_reason is StopReason.TIMEOUT:
        return f"It runs past the limit of {result.time_limit:g} s."
    if violation := result.decisive:
        return f"{violation.label}: {violation.explanation or violation.detail}"
    return f"It scores {result.reward:.2f} without breaking a rule."
