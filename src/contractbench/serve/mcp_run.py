"""A plan's episodes, handed one at a time to an MCP client that asks for them."""

import asyncio
import json
from collections import deque
from collections.abc import Callable, Sequence

from contractbench.agents.external.mcp_server import FINISH, NO_ARGUMENTS, Declined
from contractbench.contracts.response import Json
from contractbench.contracts.routes import Tool
from contractbench.contracts.world import as_text
from contractbench.episode.configuration import SurfaceKind
from contractbench.episode.episode import AsyncEpisode
from contractbench.episode.result import StopReason
from contractbench.episode.spec import EpisodeSpec
from contractbench.episode.supervised import EpisodeOver
from contractbench.episode.surfaces.http import TOOLS
from contractbench.episode.surfaces.in_process import WAIT
from contractbench.episode.surfaces.interface import plain_tool
from contractbench.episode.surfaces.shell import BASH
from contractbench.errors import HarnessError, UsageError
from contractbench.files import replace_files
from contractbench.results.folders import require_room, unwritable
from contractbench.results.reader import StoredEpisode
from contractbench.results.record import Record
from contractbench.runs.progress import PlanProgress
from contractbench.runs.recorder import Recorder

NEXT_TASK = Tool(
    "next_task",
    "Start the next task and get its instruction. While a task is open, this repeats its instruction.",
    NO_ARGUMENTS,
)
USE_TOOL = plain_tool(
    "use_tool",
    "Call one of the current task's tools, which next_task lists, if it is not among your own.",
    name={"type": "string"},
    arguments={"type": "object"},
)
_KNOWN_TOOLS: dict[str, Sequence[Tool]] = {"shell": [BASH], "http": TOOLS, "direct": [WAIT]}

_LEFT = "The client left, or the server was stopped, before `finish`. What was done by then is scored."
_AGAIN = "An earlier try ended in an error, so the client may have seen this instance before."
_KILLED = (
    "The server was killed while the client had this episode, and its log was lost. The client had seen "
    "the instance, so it is scored as if nothing was done, and not played again."
)


class McpRun:
    """Make it, `resume` it and `close` it while the plan's folder is locked.

    An episode that a client has seen is never offered again, unless it ended in a harness error. The client
    is told no verdict until the end, since that would coach it for the episodes that follow.
    """

    def __init__(self, tally: PlanProgress, watch: Callable[[Record], None]) -> None:
        self.tally, self._plan, self._watch = tally, tally.plan, watch
        self._pending = deque(self.tally.pending())
        records = self.tally.store.records()
        self._errored = {(record.task_id, record.run_id) for record in records if record.reward is None}
        surfaces = {self._plan.spec(name, 0).surface for name in tally.tasks}
        self._known_tools = _KNOWN_TOOLS.get(surfaces.pop(), ()) if len(surfaces) == 1 else ()
        self._marker = self.tally.store.folder / ".open"
        self._changing = asyncio.Lock()
        self._open: Recorder | None = None
        self._closed = False

    @property
    def instructions(self) -> str:
        how = "this server's tools, then call finish. Repeat until next_task says that none is left."
        if self._plan.configuration.surface is SurfaceKind.DIRECT:
            return f"Call next_task, do the task with your own HTTP and file tools and {how}"
        return (
            f"Call next_task, do the task with {how} A task's addresses and files can be reached through "
            "these tools alone."
        )

    @property
    def tools(self) -> Sequence[Tool]:
        # Many clients list tools only once, and a task's own are not known until it starts.
        fixed = [NEXT_TASK, *(self._known_tools or [USE_TOOL]), FINISH]
        own = self._open.episode.tools if self._open else ()
        return [*fixed, *(tool for tool in own if all(tool.name != other.name for other in fixed))]

    async def resume(self) -> None:
        """Score the episode that a killed server left open, if there is one."""
        try:
            task, run_id, seed, key = json.loads(self._marker.read_bytes())
        except FileNotFoundError:
            return
        except (OSError, ValueError, TypeError) as error:
            raise UsageError(f"Can't read {self._marker}: {error}. Give another --outdir.") from None
        plan = self._plan
        if (seed, key) != (plan.run_seed, plan.configuration.key) or not plan.covers(task, run_id):
            raise UsageError(
                f"{self._marker.parent} has run {run_id} of {task} open, from a server with seed {seed} and "
                "other settings or tasks. Use those again, or give another --outdir or --name."
            )
        for spec in [spec for spec in self._pending if (spec.task_id, spec.run_id) == (task, run_id)]:
            self._pending.remove(spec)
            await self._begin(spec)
            await self._end(_KILLED)
        self._marker.unlink(missing_ok=True)

    async def call(self, name: str, arguments: Json) -> str:
        try:
            if name in (NEXT_TASK.name, FINISH.name):
                # Shielded, so that a client that hangs up can't leave an episode half begun or half stored.
                return await asyncio.shield(self._advance(name))
        except UsageError as error:
            raise Declined(f"{error} Tell your user.") from error
        if self._open is None:
            raise Declined("No task is open. Call next_task.")
        if name == USE_TOOL.name and not self._known_tools:
            name, arguments = arguments.get("name", ""), arguments.get("arguments", {})
        try:
            return await self._open.supervised.call(name, as_text(arguments))
        except (EpisodeOver, HarnessError) as ending:
            raise Declined(f"{ending} Call finish.") from None

    async def close(self) -> None:
        """Score the open episode on what was done."""
        async with self._changing:
            self._closed = True
            if self._open:
                await self._end(_LEFT)

    async def _advance(self, name: str) -> str:
        async with self._changing:
            if self._closed:
                raise Declined("The server is stopping.")
            if name == FINISH.name:
                if self._open is None:
                    raise Declined("No task is open. Call next_task.")
                await self._end(None)
                return f"The task is over. {self._what_is_left()}"
            if self._open is None and self._pending:
                require_room(self.tally.store.folder)
                self._mark(spec := self._pending.popleft())
                try:
                    await self._begin(spec)
                finally:
                    if self._open is None:
                        self._marker.unlink()
            if self._open is None:
                return self._what_is_left()
            return self._introduce(self._open.episode)

    def _what_is_left(self) -> str:
        tally = self.tally
        if self._pending:
            return f"Tasks left: {len(self._pending)}. Call next_task."
        return f"No task is left. {tally.passed} of {tally.scored} scored episodes passed."

    def _introduce(self, episode: AsyncEpisode) -> str:
        listed = [
            f"Tool {tool.name}: {tool.description}\nArguments: {json.dumps(dict(tool.parameters))}"
            for tool in (() if self._known_tools else episode.tools)
        ]
        return "\n\n".join(
            [episode.briefing, *listed, "When you are done, call finish.", episode.instruction]
        )

    async def _begin(self, spec: EpisodeSpec) -> None:
        """Open an episode. If that fails, it is stored as an error, and the client is told."""
        recorder = Recorder(spec, self.tally.store)
        if (spec.task_id, spec.run_id) in self._errored:
            recorder.trace.notes.append(_AGAIN)
        try:
            await recorder.open()
        except Exception as error:
            record = self._count(await recorder.fail(error))
            raise HarnessError(
                f"The task could not be started: {record.error} {self._what_is_left()}"
            ) from None
        self._open = recorder

    async def _end(self, note: str | None) -> None:
        """Score and store the open episode. With a `note`, the client never said that it was done."""
        assert self._open is not None
        recorder, self._open = self._open, None
        recorder.trace.notes += [note] if note else []
        try:
            stored = await recorder.finish(StopReason.AGENT_CRASH if note else StopReason.FINISHED)
        except UsageError:
            self._closed = True  # It could not be stored, and the next episode would overwrite its marker.
            raise
        self._count(stored)
        self._marker.unlink(missing_ok=True)

    def _count(self, stored: StoredEpisode) -> Record:
        self.tally.count(stored.record)
        self._watch(stored.record)
        return stored.record

    def _mark(self, spec: EpisodeSpec) -> None:
        """Note on disk that the client has seen this episode, before it does."""
        try:
            marker = json.dumps([spec.task_id, spec.run_id, spec.run_seed, spec.configuration.key])
            replace_files({self._marker: marker.encode()}, durable=True)
        except OSError as error:
            raise unwritable(self._marker.parent, error) from error
