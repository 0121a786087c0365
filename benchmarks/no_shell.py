"""What an episode costs on the `http` surface."""

import asyncio
import gc
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from itertools import cycle, islice

import psutil

from benchmarks.figure import Bench, Figure
from benchmarks.timing import interleaved, seconds
from contractbench import Result, TaskInfo, open_episode, open_episode_async
from contractbench.agents.builtin.reference import read_solution, solve
from contractbench.contracts.response import Json
from contractbench.diagnosis.log import TurnEvent
from contractbench.episode.instance import Instance, replay
from contractbench.episode.spec import EpisodeSpec
from contractbench.packs import load_pack
from contractbench.runs.feasibility import play_reference

_FIVE_REQUESTS = "api-key-rotation"
_IN_A_ROW = 20


def http(bench: Bench) -> Iterator[Figure]:
    """An episode of five requests on the http surface, against the sandbox and against a replay."""
    task = load_pack("core").task(_FIVE_REQUESTS)
    result = asyncio.run(play_reference(spec := EpisodeSpec.of(task, surface="http")))
    *requests, saving = (event.arguments for event in result.events if isinstance(event, TurnEvent))
    requests[-1] = requests[-1] | {"save_as": saving["path"]}
    if len(requests) != 5:
        raise RuntimeError(f"{task.name} takes {len(requests)} requests.")
    many = range(bench.size(_IN_A_ROW))

    def in_sandbox() -> None:
        with open_episode(task, sandbox="bwrap") as episode:
            for request in requests:
                episode.bash(_curl(request, episode.output_dir))
            _passed(episode.finish())

    def plain() -> None:
        for _ in many:
            with open_episode(task, surface="http") as episode:
                for request in requests:
                    episode.call("http_request", request)
                _passed(episode.finish())

    async def awaited() -> float:
        started = time.perf_counter()
        for _ in many:
            async with open_episode_async(task, surface="http") as episode:
                for request in requests:
                    await episode.call("http_request", request)
                _passed(await episode.finish())
        return time.perf_counter() - started

    def replayed() -> None:
        for _ in many:
            instance = Instance(spec, result.site)
            replay(instance.service, result.events)
            _passed(instance.conclude(result.outputs, result.elapsed))

    sandbox, *rows = interleaved(
        bench.size(33),
        lambda: seconds(in_sandbox) * 1000,
        lambda: seconds(plain) * 1000 / len(many),
        lambda: asyncio.run(awaited()) * 1000 / len(many),
        lambda: seconds(replayed) * 1000 / len(many),
    )
    for name, ours in zip(("open_episode", "open_episode_async"), rows, strict=False):
        yield Figure(f"Five requests in the sandbox, against {name}", "ms", sandbox, ours, at_least=25)
        yield Figure(f"Five requests with {name}, against a replay", "ms", ours, rows[-1], at_most=3)


def http_memory(bench: Bench) -> Iterator[Figure]:
    """10,000 episodes open at once on the http surface, each played to its end."""
    tasks = load_pack("core").select(bench.tasks if bench.small else ["@no_code"])
    count = bench.size(10_000, 2)
    added = asyncio.run(_solve_together(list(islice(cycle(tasks), count))))
    yield Figure(
        f"{count:,} http episodes open at once: memory of each", "kB", added / count / 1e3, at_most=200
    )


async def _solve_together(tasks: Sequence[TaskInfo]) -> int:
    """The bytes that the episodes add, once all are solved and none is closed."""
    for task in {task.name: task for task in tasks}.values():
        # Templates are compiled once, whatever the number of episodes.
        await play_reference(EpisodeSpec.of(task, surface="http"))
    gc.collect()
    before = psutil.Process().memory_info().rss
    async with AsyncExitStack() as stack:
        openings = (open_episode_async(task, seed=seed, surface="http") for seed, task in enumerate(tasks))
        episodes = [await stack.enter_async_context(opening) for opening in openings]
        for episode in episodes:
            await solve(episode, read_solution(episode.task, "http"))
        added = psutil.Process().memory_info().rss - before
        for episode in episodes:
            _passed(await episode.finish())
        return added


def _curl(request: Json, output_dir: str) -> str:
    words = ["curl", "-sS", "-X", request["method"], request["url"]]
    for name, value in request["headers"].items():
        words += ["-H", f"{name}: {value}"]
    saving = ["-o", f"{output_dir}/{request['save_as']}"] if "save_as" in request else ["-i"]
    return shlex.join([*words, *saving])


def _passed(result: Result) -> None:
    if not result.strict:
        raise RuntimeError(f"{result.task} was not passed on seed {result.seed}: {result.explanation}")
