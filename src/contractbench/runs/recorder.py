"""The one way in which an episode is opened, ended and turned into stored files."""

import time
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Self, Unpack

from contractbench import diagnosis
from contractbench.contracts.clock import ClockKind
from contractbench.episode.episode import AsyncEpisode, start_episode
from contractbench.episode.reporting import Reporter
from contractbench.episode.result import Result, StopReason
from contractbench.episode.spec import API_AGENT, EpisodeSpec, Options, configure
from contractbench.episode.supervised import Supervised
from contractbench.episode.surfaces.interface import Surface
from contractbench.errors import HarnessError, UsageError
from contractbench.packs import TaskInfo
from contractbench.results.reader import StoredEpisode
from contractbench.results.record import Record, Status, verdict_fields
from contractbench.results.redaction import without_keys
from contractbench.results.store import Store
from contractbench.results.trace import Trace
from contractbench.runs.resuming import task_to_resume
from contractbench.version import __version__


class Recorder:
    """Its caller drives it: `open`, then any tool calls, then `finish` or `fail`.

    Both return the episode as it is stored, with no API key in it, and add it to `store` if there is one.
    Leaving an `async with` block before either ends the episode, and stores nothing.
    """

    episode: AsyncEpisode
    supervised: Supervised
    """Make calls through this if they come from code that is not ours. `finish` then waits for them."""

    def __init__(self, spec: EpisodeSpec, store: Store | None = None) -> None:
        self.spec, self._store = spec, store
        self.trace = Trace()
        """For the agent to fill in. If it writes no messages, they are taken from the log."""
        self.fault: Exception | None = None
        """Why the episode has no score, if it has none."""
        self._started = time.perf_counter()
        self._opened = False
        self._stored: StoredEpisode | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._close()

    async def open(self, surface: Surface | None = None) -> AsyncEpisode:
        """Start the episode. If that fails, the error is recorded and raised again."""
        if self._store:
            self._store.check()
        try:
            self.episode = await start_episode(self.spec, surface)
        except Exception as error:
            await self.fail(error)
            raise
        self.episode.report = Reporter(self.trace)
        self.supervised, self._opened = Supervised(self.episode), True
        return self.episode

    async def finish(self, stop_reason: StopReason = StopReason.FINISHED) -> StoredEpisode:
        """Score the episode. If that can't be done, it is recorded as an error."""
        try:
            await self.supervised.stop()
            self.episode.report.close()
            result = await self.episode.finish(stop_reason)
            if result.clock is not (clock := self.spec.configuration.clock):
                raise HarnessError(f"The {clock} clock is not available in this sandbox.")
        except Exception as error:
            return await self.fail(error)
        if result.stop_reason is StopReason.TIMEOUT:
            self.trace.notes.append(
                f"The episode ran past its limit of {result.time_limit:g} s, which scores 0."
            )
        clock_facts = {
            "clock_exact": result.exact,
            "time_limit": result.time_limit,
            "virtual_seconds": result.elapsed,
        }
        return self._record(verdict_fields(result) | clock_facts, result)

    async def fail(self, error: Exception) -> StoredEpisode:
        """Record the episode as an error. A UsageError concerns the whole run, so it is raised instead."""
        await self._close()
        if isinstance(error, UsageError):
            raise error
        if self._stored:
            return self._stored
        self.fault, message = error, str(error)
        if not isinstance(error, HarnessError):
            message = f"{type(error).__name__}: {error}"
            self.trace.notes.append("".join(traceback.format_exception(error)))
        return self._record({"status": Status.ERROR, "error": message, "stop_reason": StopReason.ERROR})

    async def _close(self) -> None:
        if self._opened:
            self.episode.report.close()
            await self.supervised.cancel()
            await self.episode.close()

    def _record(self, verdict: dict[str, Any], result: Result | None = None) -> StoredEpisode:
        spec, trace, episode = self.spec, self.trace, self.episode if self._opened else None
        task, configuration = spec.task, spec.configuration
        events = result.events if result else episode.events if episode else ()
        seconds = time.perf_counter() - self._started
        if episode and not trace.messages:
            trace.transcribe(episode.instruction, events, episode.time_limit)
        if episode and configuration.clock is ClockKind.WALL:
            seconds = max(seconds, episode.elapsed)  # A log is replayed faster than it was made.
        record = Record(
            **verdict,
            task_id=task.name,
            suite=task.axis,
            family=task.family,
            tier=task.tier,
            pack=task.pack,
            pack_version=task.manifest.version,
            track=task.manifest.track,
            seed=spec.seed,
            run_seed=spec.run_seed,
            run_id=spec.run_id,
            dials=spec.dials.model_dump(mode="json"),
            level_dial=task.level_dial,
            site=episode.site if episode else None,
            agent=spec.agent,
            model=trace.model,
            settings_sent=trace.settings_sent,
            warnings=trace.warnings,
            tokens=trace.tokens,
            cost=trace.cost,
            clock=configuration.clock,
            sandbox=configuration.sandbox,
            real_seconds=round(seconds, 9),  # So fine that no two plays of one instance share it.
            configuration=configuration,
            configuration_key=configuration.key,
            contractbench_version=__version__,
            diagnosis_version=diagnosis.VERSION,
        )
        lifetimes, outputs = (result.lifetimes, result.outputs) if result else ((), {})
        stored = without_keys(StoredEpisode(record, trace, events, lifetimes, outputs), task)
        self._stored = self._store.add(stored) if self._store else stored
        return self._stored


@asynccontextmanager
async def record_episode(
    task: str | TaskInfo, outdir: str | Path, agent: str, **options: Unpack[Options]
) -> AsyncIterator[AsyncEpisode]:
    """Like `open_episode_async`, but leaving the block finishes the episode and stores it under `agent`.

    A HarnessError is stored as an error and raised again. After any other exception of yours, nothing is
    stored. Commands are isolated unless `sandbox` is "local".
    """
    if not isinstance(task, TaskInfo):
        task = task_to_resume(task, options.get("pack"), Path(outdir), agent)
    configuration = configure([task], API_AGENT, options, trusted=False)
    spec = EpisodeSpec.single(task, options.get("seed", 0), configuration, agent)
    async with Recorder(spec, Store.of(Path(outdir), spec)) as recorder:
        try:
            yield await recorder.open()
        except HarnessError as error:
            await recorder.fail(error)
            raise
        await recorder.finish()
    if recorder.fault:
        raise recorder.fault
