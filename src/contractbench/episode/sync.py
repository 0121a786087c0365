"""`Episode`, for code that isn't async. It drives the async one on a loop in another thread."""

import asyncio
from collections.abc import Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, Unpack

from contractbench.contracts.routes import Tool
from contractbench.diagnosis.log import Event
from contractbench.episode.episode import AsyncEpisode, open_episode_async
from contractbench.episode.loops import background_loop
from contractbench.episode.result import Result, StopReason
from contractbench.episode.spec import Options
from contractbench.packs import TaskInfo

T = TypeVar("T")


class Episode:
    """A task, a clock and tools. Make one with `open_episode`. Its members are `AsyncEpisode`'s."""

    def __init__(self, episode: AsyncEpisode, loop: asyncio.AbstractEventLoop) -> None:
        self.task = episode.task
        self.seed = episode.seed
        self.site = episode.site
        self.base_url = episode.base_url
        self.output_dir = episode.output_dir
        self.instruction = episode.instruction
        self.briefing = episode.briefing
        self.time_limit = episode.time_limit
        self.report = episode.report
        self.tools: Sequence[Tool] = episode.tools
        self._episode = episode
        self._loop = loop

    @property
    def elapsed(self) -> float:
        return self._episode.elapsed

    @property
    def timed_out(self) -> bool:
        return self._episode.timed_out

    @property
    def events(self) -> tuple[Event, ...]:
        return self._episode.events

    def bash(self, command: str) -> str:
        return _wait(self._episode.bash(command), self._loop)

    def wait(self, seconds: float) -> str:
        return _wait(self._episode.wait(seconds), self._loop)

    def call(self, name: str, arguments: Mapping[str, Any] | str) -> str:
        return _wait(self._episode.call(name, arguments), self._loop)

    def refuse_cut_off(self, name: str, raw_arguments: str) -> str:
        return _wait(self._episode.refuse_cut_off(name, raw_arguments), self._loop)

    def finish(self, stop_reason: StopReason = StopReason.FINISHED) -> Result:
        return _wait(self._episode.finish(stop_reason), self._loop)


@contextmanager
def open_episode(task: str | TaskInfo, **options: Unpack[Options]) -> Iterator[Episode]:
    """Start an episode of a task. Leaving the block ends its processes and removes its files."""
    loop = background_loop("contractbench")
    opening = open_episode_async(task, **options)
    episode = _wait(opening.__aenter__(), loop)
    try:
        yield Episode(episode, loop)
    finally:
        _wait(opening.__aexit__(None, None, None), loop)


def _wait(work: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop) -> T:
    future = asyncio.run_coroutine_threadsafe(work, loop)
    try:
        return future.result()
    finally:
        future.cancel()
