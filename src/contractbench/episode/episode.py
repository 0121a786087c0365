"""`AsyncEpisode`, which an agent calls tools on, and how one is opened."""

import asyncio
import json
import math
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import Any, Unpack

from contractbench.contracts.clock import instant
from contractbench.contracts.response import Json, parse_json
from contractbench.contracts.routes import Tool
from contractbench.contracts.service import Service
from contractbench.contracts.world import as_text
from contractbench.diagnosis.labels import Cause, Label
from contractbench.diagnosis.log import Event, RefusedEvent, TurnEvent, Verdict, Violation, storable
from contractbench.diagnosis.transcript import Transcript
from contractbench.episode.breaks import NextTurn, checked_reply
from contractbench.episode.guarding import CallRefusal, EpisodeGuard
from contractbench.episode.instance import Instance
from contractbench.episode.reporting import Reporter
from contractbench.episode.result import Result, StopReason
from contractbench.episode.spec import API_AGENT, EpisodeSpec, Options
from contractbench.episode.surfaces.interface import Surface, open_surface
from contractbench.episode.tool_faults import disturb_arguments, disturb_output
from contractbench.errors import HarnessError, UsageError, running_task_code, task_faults
from contractbench.packs import TaskInfo

_TIME_IS_UP = "The episode's time limit has passed, so this was not run."
_CUT_OFF = "The call was cut off by the limit on output tokens. Write it again, shorter or in parts."


class AsyncEpisode:
    """A task, a clock and tools. Make one with `open_episode_async`; calls run one at a time."""

    def __init__(self, instance: Instance, surface: Surface, served: Service) -> None:
        """`served` is the service that the surface was given."""
        spec = instance.spec
        self.task = spec.task
        self.seed = spec.seed
        self.site = instance.task.site
        self.base_url = self.site.base_url
        """The task's address, as the instruction shows it. Only on the direct surface is it a real one."""
        self.output_dir = self.site.output_dir
        """The folder for the task's files. Only on the direct surface is it a real one."""
        self.surface = spec.surface
        self.guarded = spec.configuration.guard
        """Whether the instruction and the tools' results have handles in place of long values."""
        self._guard = EpisodeGuard(spec, surface) if self.guarded else None
        self.instruction = self._shield(instance.instruction)
        """The text to give the agent."""
        if label := spec.feedback:
            self.instruction += f"\nYour previous attempt at this task failed with {label}: {label.meaning}\n"
        self.time_limit = instance.time_limit
        self.default_replies = spec.default_replies
        """How many replies `contractbench run` allows a model in all, unless it is given a number."""
        self.report = Reporter(Transcript())
        """Tells what the model saw and wrote, so that blame can be placed inside the agent."""
        self._judged_revision = 0
        self._instance = instance
        self._surface = surface
        self._served = served
        self._costs = spec.configuration.costs
        self._tool_faults = spec.configuration.tool_faults
        self._turn = asyncio.Lock()
        self._result: Result | None = None
        self._fault: HarnessError | None = None
        self._closed = False

    @property
    def tools(self) -> Sequence[Tool]:
        return self._surface.tools

    @property
    def elapsed(self) -> float:
        """Seconds on the episode's clock."""
        return self._result.elapsed if self._result else self._surface.now

    @property
    def timed_out(self) -> bool:
        return self.elapsed > self.time_limit

    @property
    def events(self) -> tuple[Event, ...]:
        """The log so far. It holds the right answers, so it is not for the agent."""
        return self._instance.service.events()

    @property
    def logged(self) -> int:
        """How many events the log has."""
        return len(self._instance.service.entries)

    @property
    def briefing(self) -> str:
        """For a system prompt: the tools, how the clock works, and the time limit."""
        return self._instance.briefing(self._surface.briefing, self._guard.briefing if self._guard else "")

    async def bash(self, command: str) -> str:
        """Run a command, and return what a model would be shown."""
        return await self.call("bash", {"command": command})

    async def wait(self, seconds: float) -> str:
        """Let time pass on the episode's clock, and return what a model would be shown."""
        return await self.call(*waiting_call(self.tools, seconds))

    async def call(self, name: str, arguments: Mapping[str, Any] | str) -> str:
        """Call a tool with its arguments, or their raw JSON. A bad call is not run, and the text says why."""
        raw = arguments if isinstance(arguments, str) else json.dumps(dict(arguments), default=repr)
        parsed = parse_json(raw)
        async with self._turn:
            if (objection := self._objection(name, raw, parsed)) is not None:
                return await self._refuse(name, raw, objection)
            try:
                return await self._run(name, raw, parsed)
            except HarnessError as error:
                self._fault = self._fault or error
                raise

    async def refuse_cut_off(self, name: str, raw_arguments: str) -> str:
        """Charge and log a call that the model's output limit cut short. It is never repaired or run."""
        violation = Violation(
            label=Label.TOOL_INPUT_TOO_LONG,
            subject="tool_call",
            cause=Cause.CUT,
            detail=_CUT_OFF,
            explanation=f"The model's output limit cut the call off after {len(raw_arguments):,} characters.",
        )
        async with self._turn:
            return await self._refuse(name, raw_arguments, _CUT_OFF, violation)

    async def end_turn(self, reply: str) -> NextTurn | None:
        """Say that the agent has replied without calling a tool. With None, the episode is over: finish it.

        Otherwise the task took a break, whose time has now passed. Only a task that `has_breaks` does.
        """
        checked_reply(reply)
        if not self.task.has_breaks:
            return None
        async with self._turn:
            self._require_open()
            try:
                return None if self.timed_out else await self._take_break(reply)
            except HarnessError as error:
                self._fault = self._fault or error
                raise

    async def finish(self, stop_reason: StopReason = StopReason.FINISHED) -> Result:
        """End the episode and score it. Later calls give the same score, and blame by all reports so far."""
        async with self._turn:
            revision, transcript = self.report.revision, self.report.so_far()
            if self._result is None:
                self._require_open()
                if self._fault:  # The caller may have caught it.
                    raise self._fault
                outputs = await self._surface.read_outputs(self._instance.output_names)
                surface = self._surface
                self._result = self._instance.conclude(
                    outputs, surface.now, stop_reason, exact=surface.exact, transcript=transcript
                )
                await self.close()
            elif revision != self._judged_revision:
                self._result = self._instance.diagnosed(transcript)
            self._judged_revision = revision
            return self._result

    async def close(self) -> None:
        """End the episode without a score. Leaving its `with` block does this."""
        self._closed = True
        await self._surface.close()

    def keep_port_until(self, agent_ended: Future[Any]) -> None:
        """For the harness: on the direct surface, let no other episode have this address before then."""
        if keep := getattr(self._surface, "keep_port_until", None):
            keep(agent_ended)

    def _require_open(self) -> None:
        if self._closed:
            raise UsageError(
                "This episode is over. Call finish() inside its `with` block, and nothing after it."
            )

    def _objection(self, name: str, raw: str, arguments: Any) -> str | None:
        names = [tool.name for tool in self.tools]
        if name not in names:
            return f"There is no tool named {name!r}. The tools are: {', '.join(names)}."
        if not isinstance(arguments, dict):
            return f"The arguments must be a JSON object{_json_fault(raw)}."
        if storable(arguments) != arguments:
            return "The arguments hold half a surrogate pair, which is not text."
        # A handle may stand for a URL, so behind the guard the surface is asked once it is restored.
        return None if self._guard else self._surface.objection(name, arguments)

    def _shield(self, text: str) -> str:
        return self._guard.shield(text) if self._guard else text

    async def _take_break(self, note: str) -> NextTurn | None:
        with task_faults():
            event = self._served.end_turn(note, self.elapsed)
        if event is None:
            return None
        if event.reset:  # First, so that no process of the agent's works through the break.
            await self._surface.reset()
        await self._surface.reach(event.done)
        if self.timed_out:
            return None
        if self._guard:
            self._guard.notice(event.note)
        return NextTurn.after(event, self._shield(event.message))

    async def _charge(self, characters: int) -> None:
        self._require_open()
        if not self.timed_out:
            until_just_past_the_limit = instant(self.time_limit - self.elapsed + 0.001)
            await self._surface.spend(min(self._costs.of_call(characters), until_just_past_the_limit))

    async def _refuse(self, name: str, raw: str, reason: str, violation: Violation | None = None) -> str:
        at = self.elapsed
        await self._charge(len(raw))
        return self._log_refusal(at, name, raw, CallRefusal(reason, violation))

    def _log_refusal(self, at: float, name: str, raw: str, refusal: CallRefusal) -> str:
        reason, violation, prevented = refusal
        event = RefusedEvent(
            at=at,
            done=self.elapsed,
            verdict=Verdict.VIOLATION if violation else Verdict.NOTICE,
            violation=violation and violation.model_copy(update={"at": at}),
            prevented=prevented and prevented.model_copy(update={"at": at}),
            tool=name,
            raw_arguments=raw,
            reason=reason,
        )
        self._instance.service.entries.append(event)
        return event.shown

    async def _run(self, name: str, raw: str, arguments: Json) -> str:
        log = self._instance.service.entries
        at, position = self.elapsed, len(log)
        await self._charge(sum(len(as_text(value)) for value in arguments.values()))
        turn: Json = {
            "at": at,
            "started": self.elapsed,
            "tool": name,
            "arguments": arguments,
            "shown": _TIME_IS_UP,
        }
        if not self.timed_out:
            delivered = disturb_arguments(arguments, self._tool_faults, nested=self.surface == "http")
            restored = self._guard.restore(name, arguments, delivered) if self._guard else delivered
            if isinstance(restored, CallRefusal):
                reason = disturb_output(restored.reason, self._tool_faults)
                return self._log_refusal(at, name, raw, restored._replace(reason=reason))
            output = await self._surface.call(name, restored)
            produced = self._shield(output.shown)
            turn |= {"shown": disturb_output(produced, self._tool_faults), "exit_code": output.exit_code}
            turn |= {
                "cut": output.cut,
                "delivered": None if delivered == arguments else delivered,
                "produced": None if turn["shown"] == produced else produced,
                "handles": self._guard.new_handles() if self._guard else None,
            }
        event = TurnEvent(**turn, done=self.elapsed)
        log.insert(position, event)
        return event.shown


async def start_episode(
    spec: EpisodeSpec,
    surface: Surface | None = None,
    *,
    in_front: Callable[[Service], Service] = lambda service: service,
) -> AsyncEpisode:
    """Start an episode on `surface`, or on the one that its task names. The caller must close it.

    `in_front` may put something between the surface and the task.
    """
    if surface is None:
        surface = await open_surface(spec.surface, spec.surface_config)
    try:
        instance = Instance(spec, surface.site, surface.clock)
        with running_task_code():
            await surface.serve(served := in_front(instance.service), instance.time_limit)
    except BaseException:
        await surface.close()
        raise
    return AsyncEpisode(instance, surface, served)


@asynccontextmanager
async def open_spec(spec: EpisodeSpec, surface: Surface | None = None) -> AsyncIterator[AsyncEpisode]:
    """`start_episode`, closed when the block ends."""
    episode = await start_episode(spec, surface)
    try:
        yield episode
    finally:
        await episode.close()


@asynccontextmanager
async def open_episode_async(task: str | TaskInfo, **options: Unpack[Options]) -> AsyncIterator[AsyncEpisode]:
    """Start an episode of a task. Leaving the block ends its processes and removes its files."""
    async with open_spec(EpisodeSpec.of(task, API_AGENT, **options)) as episode:
        yield episode


def waiting_call(tools: Sequence[Tool], seconds: float) -> tuple[str, Json]:
    """The call that waits. A bad number raises, since a wait that is skipped would cost the score."""
    try:
        number = float(seconds)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise UsageError(f"wait takes a number of seconds from 0 up, not {seconds!r}.")
    if any(tool.name == "wait" for tool in tools):
        return "wait", {"seconds": int(number) if number.is_integer() else number}
    return "bash", {"command": f"sleep {number:.15g}"}


def _json_fault(raw: str) -> str:
    try:
        json.loads(raw)
    except (ValueError, RecursionError) as error:
        return f", and these are not valid JSON: {error}"
    return ""
