"""Play the episodes that some plans still lack, concurrently, and store each episode as it ends."""

import asyncio
import itertools
import logging
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import Enum, auto

from contractbench.agents.llm.reply import PARSER_ADVICE
from contractbench.contracts.clock import ClockKind
from contractbench.episode.spec import EpisodeSpec
from contractbench.errors import UsageError
from contractbench.multicore import cores
from contractbench.portability import on_signals, open_files_up_to
from contractbench.results.folders import require_room, require_writable
from contractbench.results.record import Record
from contractbench.results.run_state import Spending
from contractbench.runs.budget import OverBudget, affords
from contractbench.runs.plan import Job, Plan
from contractbench.runs.progress import PlanProgress
from contractbench.runs.unparsed import Suspects
from contractbench.runs.worker import Executor, JobResult, Worker, WorkerLost
from contractbench.runs.worker_processes import on_this_machine

logger = logging.getLogger("contractbench")

MODEL_CONCURRENCY = 8
_EPISODES_PER_CORE = 4
_WAITING_EPISODES_PER_WORKER = 32
_FILES_PER_EPISODE, _FILES_PER_DIRECT_EPISODE = 16, 8
_TICK_SECONDS = 0.25


@dataclass(frozen=True, slots=True)
class Schedule:
    """How many episodes to play at once, and where. Nothing here changes a score."""

    concurrency: int | None = None
    workers: int | None = None
    max_cost: float | None = None
    """Dollars for the plans as a whole, including what earlier runs spent on them."""
    executor: Executor = on_this_machine
    cores: int = field(default_factory=cores)
    """How many cores the executor has."""
    other_plans: Sequence[PlanProgress] = ()
    """Plans that are not played now, but whose cost counts towards `max_cost`."""

    def size(self, tallies: Sequence[PlanProgress]) -> tuple[int, int]:
        """How many episodes to play at once, and in how many workers."""
        left = [tally for tally in tallies if not tally.complete]
        free = all(tally.plan.free for tally in left)
        busy = free and all(tally.plan.configuration.clock is ClockKind.VIRTUAL for tally in left)
        usual = _EPISODES_PER_CORE * self.cores if busy else 64 if free else MODEL_CONCURRENCY
        concurrency = min(self.concurrency or usual, sum(tally.plan.size - tally.scored for tally in left))
        wanted = concurrency // 2 if busy else concurrency // _WAITING_EPISODES_PER_WORKER
        return concurrency, max(1, min(self.workers or min(wanted, self.cores), concurrency))


class Stop(Enum):
    """Why a run ended with episodes still to play. Running the same plans again plays the rest."""

    INTERRUPTED = auto()
    BUDGET = auto()
    REFUSED = auto()
    """The user must fix something, such as a bad key or a full disk."""
    WORKERS_LOST = auto()


@dataclass(slots=True)
class Progress:
    tallies: Sequence[PlanProgress]
    running: int = 0
    in_flight: Spending = field(default_factory=Spending)
    stop: Stop | None = None
    reason: str = ""

    @property
    def spending(self) -> Spending:
        return sum((tally.spending for tally in self.tallies), self.in_flight)


Watcher = Callable[[Progress, Record | None], None]
"""Called with each episode once it is stored, and with None a few times a second."""


def survey(plans: Sequence[Plan], afresh: bool = False) -> list[PlanProgress]:
    """The plans' progress so far. Writes nothing. Raises UsageError for a folder that they could not use."""
    for plan in plans:
        require_writable(plan.store().folder)
    return [PlanProgress(plan, afresh=afresh) for plan in plans]


def execute(
    plans: Sequence[Plan], schedule: Schedule | None = None, watch: Watcher | None = None
) -> Progress:
    """Run the plans and return their progress. Raises UsageError only before the first episode starts."""
    schedule = schedule or Schedule()
    with ExitStack() as stack:
        progress = Progress([stack.enter_context(PlanProgress.locking(plan)) for plan in plans])
        concurrency, count = schedule.size(progress.tallies)
        concurrency = _within(allow_open_files(concurrency), concurrency, count, plans)
        workers = stack.enter_context(schedule.executor(count)) if concurrency else ()
        for tally in progress.tallies:
            tally.store.expect(tally.plan.slots())
        if concurrency:
            asyncio.run(_Scheduler(progress, workers, concurrency, schedule, watch).run())
        return progress


def allow_open_files(episodes: int) -> int:
    """Raise this process's limit on open files to suit that many episodes at once. Returns what it got."""
    return open_files_up_to(256 + _FILES_PER_EPISODE * episodes)


def _within(open_files: int, concurrency: int, workers: int, plans: Sequence[Plan]) -> int:
    """On the direct surface, a lack of files would crash the agent's own tools, and so be scored."""
    most = max(1, (open_files - 64) // _FILES_PER_DIRECT_EPISODE) * workers
    if most >= concurrency or all(plan.configuration.surface != "direct" for plan in plans):
        return concurrency
    logger.warning("The limit on open files (ulimit -n) allows only %d episodes at once.", most)
    return most


@dataclass(slots=True)
class _Running:
    tally: PlanProgress
    spec: EpisodeSpec
    worker: Worker
    spending: Spending = field(default_factory=Spending)


class _Scheduler:
    def __init__(
        self,
        progress: Progress,
        workers: Sequence[Worker],
        concurrency: int,
        schedule: Schedule,
        watch: Watcher | None,
    ) -> None:
        self._progress, self._concurrency, self._watch = progress, concurrency, watch
        self._max_cost, self._other_plans = schedule.max_cost, schedule.other_plans
        self._workers = workers
        self._loads = dict.fromkeys(workers, 0)
        self._fresh = _in_turn(progress.tallies)
        self._next: deque[tuple[PlanProgress, EpisodeSpec]] = deque()
        self._tickets = itertools.count()
        self._running: dict[int, _Running] = {}
        self._suspects = {tally: Suspects[tuple[_Running, JobResult]](tally) for tally in progress.tallies}
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        signals = (
            (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        )
        handlers = ExitStack()

        def interrupt() -> None:
            handlers.close()  # A second signal is obeyed at once.
            self._stop(Stop.INTERRUPTED, "Interrupted.", halt=True)

        handlers.enter_context(on_signals(signals, interrupt))
        ticking = asyncio.create_task(self._tick())
        try:
            async with self._tasks:
                self._fill()
            self._settle_suspects()
        finally:
            ticking.cancel()
            self._progress.in_flight = Spending()
            with handlers:
                await asyncio.gather(*(worker.close() for worker in self._workers))

    def _fill(self) -> None:
        """Start episodes until enough are running, or none may start."""
        while self._progress.stop is None and len(self._running) < self._concurrency:
            if not self._next:
                self._next.extend(itertools.islice(self._fresh, 1))
            if not self._next or not self._may_start(self._next[0][0]):
                break
            ticket, worker = next(self._tickets), min(self._loads, key=self._loads.__getitem__)
            self._loads[worker] += 1
            self._running[ticket] = _Running(*self._next.popleft(), worker)
            self._tasks.create_task(self._play(ticket))
        self._update_progress()

    def _update_progress(self) -> None:
        self._progress.running = len(self._running)
        self._progress.in_flight = sum((episode.spending for episode in self._running.values()), Spending())

    def _may_start(self, tally: PlanProgress) -> bool:
        # Episodes with working calls take longer, so those still running may yet clear the server.
        if any(suspects.enough for suspects in self._suspects.values()):
            return False
        try:
            require_room(tally.store.folder, len(self._running) + 1)
            if self._max_cost is None or tally.plan.free:
                return True
            running = [(episode.tally, episode.spending) for episode in self._running.values()]
            return affords(self._max_cost, [*self._progress.tallies, *self._other_plans], running)
        except OverBudget as error:
            self._stop(Stop.BUDGET, str(error))
        except UsageError as error:
            if not self._running:
                self._stop(Stop.REFUSED, str(error))
        return False

    async def _play(self, ticket: int) -> None:
        episode = self._running[ticket]
        try:
            plan = episode.tally.plan
            outcome = await episode.worker.play(ticket, Job(episode.spec, plan.agent_argument, plan.options))
        except WorkerLost as error:
            outcome = JobResult(episode.spending)
            self._lose(episode, error)
        del self._running[ticket]
        if episode.worker in self._loads:
            self._loads[episode.worker] -= 1
        episode.tally.spending += outcome.spending
        ended = self._suspects[episode.tally].admit(outcome.record, (episode, outcome))
        stored = [self._store(*each) for each in ended]
        self._fill()
        for record in filter(None, stored):
            self._show(record)

    def _settle_suspects(self) -> None:
        for tally, suspects in self._suspects.items():
            guilty, held = suspects.enough, suspects.release()
            if guilty:
                self._stop(
                    Stop.REFUSED,
                    f"The server of {tally.plan.agent} is not parsing tool calls: in all {len(held)} "
                    f"episodes so far, the calls came back as text. They were not scored. {PARSER_ADVICE}",
                )
            for episode, outcome in held:
                if record := self._store(episode, JobResult(outcome.spending) if guilty else outcome):
                    self._show(record)

    def _store(self, episode: _Running, outcome: JobResult) -> Record | None:
        tally = episode.tally
        if outcome.refusal:
            self._stop(Stop.REFUSED, outcome.refusal, halt=True)
        try:
            if outcome.record is None:
                tally.store.note_unscored(episode.spec.task_id, episode.spec.run_id, outcome.spending)
                return None
            tally.store.add_files(outcome.record, outcome.files)
        except UsageError as error:
            self._stop(Stop.REFUSED, str(error), halt=True)
            return None
        tally.count(outcome.record)
        return outcome.record

    def _lose(self, episode: _Running, error: WorkerLost) -> None:
        self._next.append((episode.tally, episode.spec))
        if self._loads.pop(episode.worker, None) is None:
            return
        if self._loads:
            logger.warning("A worker was lost (%s). The others will play its episodes again.", error)
        else:
            self._stop(Stop.WORKERS_LOST, f"The last worker was lost ({error}).")

    def _stop(self, stop: Stop, reason: str, *, halt: bool = False) -> None:
        """Start nothing more. With `halt`, also give up the episodes whose agents are still at work."""
        if self._progress.stop in (None, Stop.BUDGET):
            self._progress.stop, self._progress.reason = stop, reason
        if halt and self._running:
            for worker in self._loads:
                self._tasks.create_task(worker.halt())

    async def _tick(self) -> None:
        while True:
            self._show(None)
            await asyncio.sleep(_TICK_SECONDS)
            for spent in await asyncio.gather(*(worker.spending() for worker in self._loads)):
                for ticket in spent.keys() & self._running.keys():
                    self._running[ticket].spending = spent[ticket]
            self._update_progress()

    def _show(self, record: Record | None) -> None:
        try:
            if self._watch:
                self._watch(self._progress, record)
        except OSError:
            self._watch = None  # A closed terminal or pipe is no reason to drop episodes that are paid for.


def _in_turn(tallies: Sequence[PlanProgress]) -> Iterator[tuple[PlanProgress, EpisodeSpec]]:
    """One episode from each plan in turn, so that a run cut short leaves all agents with the same ones."""
    for specs in itertools.zip_longest(*(tally.pending() for tally in tallies)):
        yield from ((tally, spec) for tally, spec in zip(tallies, specs, strict=True) if spec)
