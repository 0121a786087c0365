"""The progress of one plan, counted as its episodes are stored."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

from contractbench.episode.spec import EpisodeSpec
from contractbench.errors import UsageError
from contractbench.results.record import Record, Status, changed_defaults
from contractbench.results.run_state import Spending
from contractbench.results.store import Store
from contractbench.runs.plan import Plan


@dataclass(slots=True)
class TaskProgress:
    scored: int = 0
    passed: int = 0
    strict: int = 0
    reward: float = 0
    errors: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    """The labels of the episodes that were scored and did not pass."""
    failure: Record | None = None
    """The earliest of those episodes."""
    error: Record | None = None


class PlanProgress:
    """Counts episodes from earlier runs and this one. Raises UsageError if the folder holds an unlike run."""

    def __init__(self, plan: Plan, store: Store | None = None, afresh: bool = False) -> None:
        self.plan = plan
        self.store = store or plan.store()
        self.tasks = {task: TaskProgress() for task in plan.tasks}
        self.spending = Spending()
        self.inexact = 0
        self.warnings = Counter[str]()
        """How many scored episodes have each `ReplyWarning`."""
        self.priced = 0
        """Scored episodes whose cost is known."""
        self.unasked = 0
        """Stored episodes that the plan doesn't cover. A report counts them all the same."""
        self._kept: set[tuple[str, int]] = set()
        if not afresh:
            self._count_stored()

    def _count_stored(self) -> None:
        self.spending = self.store.unscored_spending()
        self.store.plan()  # A damaged one is refused now, so that a dry run says so too.
        for record in self.store.records():
            if not self.plan.covers(record.task_id, record.run_id):
                self.unasked += 1
            elif record.status is Status.SCORED:
                if not self.tasks[record.task_id].scored:
                    self._require_same_defaults(record)
                self._kept.add((record.task_id, record.run_id))
                self.spending += Spending.of(record)
                self.count(record)

    @classmethod
    @contextmanager
    def locking(cls, plan: Plan) -> Iterator[Self]:
        """The plan's progress, with its folder locked until the block ends."""
        with (store := plan.store()).writing():
            yield cls(plan, store)

    @property
    def kept(self) -> int:
        """Episodes that an earlier run scored."""
        return len(self._kept)

    @property
    def scored(self) -> int:
        return sum(task.scored for task in self.tasks.values())

    @property
    def passed(self) -> int:
        return sum(task.passed for task in self.tasks.values())

    @property
    def strict(self) -> int:
        return sum(task.strict for task in self.tasks.values())

    @property
    def errors(self) -> int:
        return sum(task.errors for task in self.tasks.values())

    @property
    def complete(self) -> bool:
        return self.scored == self.plan.size

    @property
    def mean_cost(self) -> float | None:
        """Dollars spent for each scored episode whose cost is known, if there is one."""
        return (self.spending.dollars or 0) / self.priced if self.priced else None

    def pending(self) -> Iterator[EpisodeSpec]:
        """The episodes that no earlier run scored."""
        return (self.plan.spec(*slot) for slot in self.plan.slots() if slot not in self._kept)

    def _require_same_defaults(self, record: Record) -> None:
        spec = self.plan.spec(record.task_id, record.run_id)
        now = spec.dials.model_dump(mode="json"), spec.time_limit
        if changed := changed_defaults((record.dials, record.time_limit), now):
            raise UsageError(
                f"{self.store.folder} holds episodes of {record.task_id} with another default for "
                f"{', '.join(changed)}. Give the pack a new version, or give another --outdir."
            )

    def count(self, record: Record) -> None:
        task = self.tasks[record.task_id]
        if record.reward is None:
            task.errors += 1
            task.error = task.error or record
            return
        task.scored += 1
        self.priced += record.cost is not None
        self.warnings.update(record.warnings)
        task.reward += record.reward
        task.passed += bool(record.success)
        task.strict += bool(record.strict)
        self.inexact += not record.clock_exact and record.clock == "virtual"
        if not record.success:
            task.labels[str(record.label)] += 1
            if task.failure is None or record.run_id < task.failure.run_id:
                task.failure = record
