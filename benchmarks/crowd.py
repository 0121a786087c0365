"""Many episodes open at once: their memory, their verdicts, and their CPU while they wait."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from itertools import cycle, islice

import psutil

from benchmarks.figure import Bench, Figure
from contractbench import AsyncEpisode, Result, TaskInfo, open_episode_async
from contractbench.agents.builtin.reference import read_solution, solve
from contractbench.episode.spec import API_AGENT, EpisodeSpec
from contractbench.packs import load_pack
from contractbench.runs.feasibility import play_reference
from contractbench.runs.scheduler import allow_open_files

_SPINNER = "while ((SECONDS < 600)); do :; done &"
_POLLER = "while sleep 1; do curl -s localhost:8080/; done &"


def memory(bench: Bench) -> Iterator[Figure]:
    """256 episodes open at once, against the same episodes played one at a time."""
    tasks = _tasks(bench, bench.size(256, 2))
    added, together = asyncio.run(_solve_together(tasks))
    specs = (EpisodeSpec.of(task, API_AGENT, seed=seed, sandbox="bwrap") for seed, task in enumerate(tasks))
    alone = [asyncio.run(play_reference(spec)) for spec in specs]
    changed = sum(_verdict(one) != _verdict(other) for one, other in zip(together, alone, strict=True))
    yield Figure(f"{len(tasks)} open at once: memory of each", "MB", added / len(tasks) / 1e6, at_most=15)
    yield Figure(f"{len(tasks)} open at once: changed verdicts", "episodes", changed, at_most=0)


def idle(bench: Bench) -> Iterator[Figure]:
    """The CPU time of sandboxes, each with a loop in the background, while they wait for a model."""
    tasks, wait = _tasks(bench, bench.size(33, 2)), bench.size(5, 0)
    used = asyncio.run(_cpu_while_waiting(tasks, wait))
    yield Figure(f"{len(tasks)} sandboxes waiting {wait} s: CPU time", "ms", used * 1000, at_most=0)


def _tasks(bench: Bench, count: int) -> list[TaskInfo]:
    allow_open_files(count)
    return list(islice(cycle(load_pack("core").select(bench.tasks)), count))


async def _open_all(stack: AsyncExitStack, tasks: Sequence[TaskInfo]) -> list[AsyncEpisode]:
    openings = (open_episode_async(task, seed=seed, sandbox="bwrap") for seed, task in enumerate(tasks))
    return await asyncio.gather(*map(stack.enter_async_context, openings))


async def _solve_together(tasks: Sequence[TaskInfo]) -> tuple[int, list[Result]]:
    """The bytes that the episodes add, once all are solved and none is closed; and their results."""
    before = _proportional_bytes()
    async with AsyncExitStack() as stack:
        episodes = await _open_all(stack, tasks)
        await asyncio.gather(*(solve(episode, read_solution(episode.task)) for episode in episodes))
        return _proportional_bytes() - before, [await episode.finish() for episode in episodes]


async def _cpu_while_waiting(tasks: Sequence[TaskInfo], wait: float) -> float:
    async with AsyncExitStack() as stack:
        first, *others = await _open_all(stack, tasks)
        await asyncio.gather(first.bash(_SPINNER), *(episode.bash(_POLLER) for episode in others))
        await asyncio.sleep(wait / 10)  # A stopped process takes a moment to leave its core.
        sandboxes = psutil.Process().children(recursive=True)
        before = _cpu_seconds(sandboxes)
        await asyncio.sleep(wait)
        return _cpu_seconds(sandboxes) - before


def _verdict(result: Result) -> object:
    return result.reward, result.label, result.violations, result.elapsed, result.exact


def _proportional_bytes() -> int:
    """Of the harness and every sandbox."""
    harness = psutil.Process()
    return sum(each.memory_full_info().pss for each in (harness, *harness.children(recursive=True)))


def _cpu_seconds(processes: Sequence[psutil.Process]) -> float:
    """Their own, and that of the children that they have reaped."""
    return sum(sum(process.cpu_times()[:4]) for process in processes)
