"""The episode of one Inspect sample.

Inspect opens, works on and scores a sample in separate callbacks, and may cancel any of them. So the
recorder's steps run in asyncio tasks of their own, which carry on if the waiting callback is cancelled.
"""

import asyncio
from collections.abc import Awaitable
from contextvars import ContextVar

from inspect_ai.solver import TaskState

from contractbench.episode.result import StopReason
from contractbench.episode.supervised import EpisodeOver
from contractbench.errors import HarnessError, UsageError
from contractbench.integrations.inspect import transcript
from contractbench.results.reader import StoredEpisode
from contractbench.runs.recorder import Recorder

# Tools find their episode by context. The scorer runs outside that context, and has the sample's state.
_current: ContextVar["SampleEpisode"] = ContextVar("episode")
_by_sample: dict[str, "SampleEpisode"] = {}


class SampleEpisode(Recorder):
    _ending: asyncio.Task[StoredEpisode] | None = None

    @staticmethod
    def current() -> "SampleEpisode":
        if sample := _current.get(None):
            return sample
        raise UsageError("No episode is open. These tools work only in a sample of contractbench/core.")

    @staticmethod
    def of(state: TaskState) -> "SampleEpisode | None":
        """The sample's episode, until it is stored."""
        return _by_sample.get(state.uuid)

    async def begin(self, state: TaskState) -> None:
        self._opening = asyncio.create_task(self.open())
        _by_sample[state.uuid] = self
        _current.set(self)
        await asyncio.wait([self._opening])
        if isinstance(error := self._opening.exception(), Exception):
            raise HarnessError((await self.conclude(state, error)).record.error)

    async def answer(self, call: Awaitable[str]) -> str:
        """The output of a call on `supervised`."""
        try:
            return await call
        except (Exception, EpisodeOver) as error:
            if isinstance(error, EpisodeOver) and not self.supervised.fault:
                return str(error)
            # Inspect would show some kinds of exception to the model, as if they were the command's.
            raise HarnessError(f"{type(error).__name__}: {error}") from error

    async def conclude(self, state: TaskState, ending: StopReason | Exception) -> StoredEpisode:
        """End the episode, as a verdict or an error, and store it."""
        if self._ending is None:
            outside = self._opened and self.spec.configuration.conduct.external
            transcript.transcribe(self.trace, state.messages, self.episode.report if outside else None)
            self._ending = asyncio.create_task(self._end(ending))
        await asyncio.wait([self._ending])
        del _by_sample[state.uuid]
        return self._ending.result()

    async def _end(self, ending: StopReason | Exception) -> StoredEpisode:
        await asyncio.wait([self._opening])
        return await (self.finish(ending) if isinstance(ending, StopReason) else self.fail(ending))
