"""The groups that may be ranked together, and how sure their order is."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations, pairwise
from string import ascii_uppercase
from typing import NamedTuple

from contractbench.analysis.groups import Group
from contractbench.analysis.pairs import Pairs
from contractbench.analysis.stats import intervals


class Lead(NamedTuple):
    over: Group
    p_value: float
    """Corrected for every pair of ranked groups."""
    clear: bool


class Leaderboard:
    """The groups of one pack version: the ranked ones first, best first."""

    def __init__(
        self, groups: Sequence[Group], ks: Sequence[int] = (), ranked_variant: str | None = None
    ) -> None:
        setup = groups[0].setup
        self.pack, self.pack_version = setup.pack, setup.pack_version
        self.title = f"{self.pack} {self.pack_version}".strip()
        self.experimental = any(group.experimental for group in groups)
        variants = {group.variant for group in [each for each in groups if not each.retry] or groups}
        self.conditions = variants.pop() if len(variants) == 1 else ()
        """The variant under which groups are ranked: the standard one, unless all share another."""
        if ranked_variant is not None:
            self.conditions = next(
                (each.variant for each in groups if each.variant_name == ranked_variant), ()
            )
        self.tasks = sorted({task for group in groups for task in group.tally.tasks})
        self._ranked_tasks = {
            task for group in groups if group.variant == self.conditions for task in group.tally.tasks
        }
        self.groups = sorted(groups, key=self._order)
        depths = sorted({group.tally.depth for group in groups} - {0, 1})
        self.ks = sorted(set(ks) or {*depths[:1], *depths[-1:]})
        """The values of k for which pass^k and pass@k are shown."""

    def _order(self, group: Group) -> tuple[bool, float, float]:
        if self.experimental:
            return bool(group.variant), 0, 0
        return bool(self.objections(group)), -group.tally.bounds.low, -(group.tally.mean_reward or 0)

    def objections(self, group: Group) -> list[str]:
        """Why the group has no rank; empty if it has one."""
        reasons = [f"incomplete: {', '.join(group.gaps)}"] if group.gaps else []
        if group.variant != self.conditions:
            reasons.append("variant" if group.variant else "standard conditions")
        elif len(group.tally.tasks) < len(self._ranked_tasks):
            reasons.append(f"{len(group.tally.tasks)} of {len(self._ranked_tasks)} tasks")
        return reasons

    @cached_property
    def ranked(self) -> list[Group]:
        return [] if self.experimental else [group for group in self.groups if not self.objections(group)]

    def rank(self, group: Group) -> int | None:
        """Equal pass rates share a rank."""
        if group not in self.ranked:
            return None
        return 1 + sum(other.tally.bounds.low > group.tally.bounds.low for other in self.ranked)

    @cached_property
    def leads(self) -> dict[Group, Lead]:
        """Each ranked group's lead over the next. The results chose the neighbours, so all pairs count."""
        flips = {(a, b): Pairs.by_task(b.tally, a.tally).flips for a, b in combinations(self.ranked, 2)}
        corrected = intervals.holm([intervals.mcnemar(*each) for each in flips.values()])
        p_values = dict(zip(flips, corrected, strict=True))
        leads = {}
        for a, b in pairwise(self.ranked):
            only_a, only_b = flips[a, b]
            ahead = only_a > only_b and self.rank(a) != self.rank(b)
            leads[a] = Lead(b, p_values[a, b], ahead and p_values[a, b] < intervals.SIGNIFICANT)
        return leads

    @cached_property
    def same_instances(self) -> bool | None:
        """Whether the groups met the same instances of each task. None if that is not recorded.

        An incomplete group is held only to its seed. Second attempts have seeds of their own by design.
        """
        groups = [group for group in self.groups if not group.retry]
        if not all(group.setup.configuration for group in groups):
            return None
        met = defaultdict(set)
        for group in groups:
            for task, tally in () if group.gaps else group.tally.tasks.items():
                met[task].add(frozenset(each.seed for each in tally.outcomes))
        return len({group.run_seeds for group in groups}) <= 1 and all(
            len(each) == 1 for each in met.values()
        )

    def letter(self, group: Group) -> str:
        """A short stand-in for the name, where names don't fit."""
        return letter(self.groups.index(group))


def letter(place: int) -> str:
    lap, place = divmod(place, len(ascii_uppercase))
    return ascii_uppercase[place] + str(lap or "")


def boards_of(
    groups: Iterable[Group], ks: Sequence[int] = (), ranked_variant: str | None = None
) -> list[Leaderboard]:
    """A leaderboard for each pack version, `core` first and experimental packs last.

    `ranked_variant` names the variant whose groups are ranked, in place of the usual rule.
    """
    by_pack = defaultdict(list)
    for group in groups:
        by_pack[group.setup.pack, group.setup.pack_version].append(group)
    boards = [Leaderboard(members, ks, ranked_variant) for members in by_pack.values()]
    return sorted(boards, key=lambda board: (board.experimental, board.pack != "core", board.title))
