"""Episodes of two agents or conditions, paired by task and seed, and the columns that compare them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from contractbench.analysis.outcome import Outcome
from contractbench.analysis.stats import intervals
from contractbench.analysis.stats.intervals import Estimate
from contractbench.analysis.table import ABSENT, Row, estimate_cells, fraction, interval_row, span_of_points
from contractbench.analysis.tally import Tally

PAIR_COLUMNS = ("95% interval", "p", "Clustered")


@dataclass(frozen=True)
class Pairs:
    NOTE = "The interval and p apply to these tasks; the clustered interval generalises to similar tasks."

    pairs: Sequence[tuple[Outcome, Outcome]]

    @classmethod
    def by_seed(cls, a: Tally, b: Tally) -> "Pairs":
        """Pair the scored episodes that share a task and a seed, and leave out the rest."""
        partners = {(each.task, each.seed): each for each in b.one_play_each if each.reward is not None}
        scored = (each for each in a.one_play_each if each.reward is not None)
        return cls([(each, partner) for each in scored if (partner := partners.get((each.task, each.seed)))])

    @classmethod
    def by_task(cls, a: Tally, b: Tally) -> "Pairs":
        """Pair the episodes of each task by seed, and the rest in run order. Drop pairs with an error."""
        shared = sorted(a.tasks.keys() & b.tasks.keys())
        pairs = (pair for task in shared for pair in _pair(a.tasks[task], b.tasks[task]))
        return cls([(x, y) for x, y in pairs if x.reward is not None and y.reward is not None])

    def __len__(self) -> int:
        return len(self.pairs)

    @cached_property
    def sides(self) -> tuple[Tally, Tally]:
        return Tally(a for a, _ in self.pairs), Tally(b for _, b in self.pairs)

    @cached_property
    def flips(self) -> tuple[int, int]:
        """In how many pairs only B passed, and in how many only A."""
        gains = [b.passed - a.passed for a, b in self.pairs]
        return gains.count(1), gains.count(-1)

    @cached_property
    def estimate(self) -> Estimate:
        return intervals.paired(*self.flips, len(self))

    @cached_property
    def estimate_by_task(self) -> Estimate:
        a, b = (side.tasks for side in self.sides)
        gains = [b[task].passed - a[task].passed for task in a]
        return intervals.paired_by_task(gains, [task.scored for task in a.values()])

    @property
    def clustered(self) -> Estimate | None:
        return self.estimate_by_task if len(self.sides[0].tasks) > 1 else None

    def cells(self) -> list[str]:
        """Each side's passes, B minus A, and `PAIR_COLUMNS`."""
        clustered = span_of_points(self.clustered.interval) if self.clustered else ABSENT
        return [*map(fraction, self.sides), *estimate_cells(self.estimate), clustered]

    def row(self, a: str = "a", b: str = "b") -> Row:
        estimate, clustered = self.estimate, self.clustered
        return {
            "pairs": len(self),
            f"{a}_passed": self.sides[0].passed,
            f"{b}_passed": self.sides[1].passed,
            "difference": estimate.difference,
            **interval_row("ci95", estimate.interval),
            "p_value": estimate.p_value,
            **interval_row("clustered_ci95", clustered.interval if clustered else None),
        }


def _pair(a: Tally, b: Tally) -> list[tuple[Outcome, Outcome]]:
    waiting = defaultdict(list)
    for outcome in b.one_play_each:
        waiting[outcome.seed].append(outcome)
    pairs, single = [], []
    for outcome in a.one_play_each:
        if waiting[outcome.seed]:
            pairs.append((outcome, waiting[outcome.seed].pop(0)))
        else:
            single.append(outcome)
    return [*pairs, *zip(single, [outcome for rest in waiting.values() for outcome in rest], strict=False)]
