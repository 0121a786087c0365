"""A grid of dial values, as plans that share their seeds and have a subfolder each."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from contractbench.episode.configuration import DialValue, spell_dial
from contractbench.episode.spec import changed_dials, require_dials
from contractbench.errors import UsageError
from contractbench.packs import TaskInfo
from contractbench.runs.plan import Plan
from contractbench.runs.resuming import earlier_records

MOST_POINTS = 200

Point = Mapping[str, DialValue]


@dataclass(frozen=True, slots=True)
class Grid:
    dials: Mapping[str, Sequence[DialValue]]
    tasks: Sequence[TaskInfo]
    """The selected tasks that have every dial of the grid."""

    @classmethod
    def of(cls, asked: Mapping[str, Sequence[str]], selected: Sequence[TaskInfo]) -> "Grid":
        """Check each value against each task. The order in which things were asked for changes nothing."""
        require_dials(selected, asked)
        tasks = [task for task in selected if asked.keys() <= task.dials.keys()]
        if not tasks:
            raise UsageError(f"No selected task has all of {', '.join(asked)}. Sweep them one at a time.")
        dials = {name: _values(name, asked[name], tasks) for name in sorted(asked)}
        if (size := math.prod(map(len, dials.values()))) > MOST_POINTS:
            raise UsageError(
                f"The grid has {size:,} points, and the most is {MOST_POINTS}. Give fewer values."
            )
        return cls(dials, tasks)

    @property
    def points(self) -> list[Point]:
        return [dict(zip(self.dials, each, strict=True)) for each in itertools.product(*self.dials.values())]

    @property
    def lengthens(self) -> bool:
        """Whether some point may take longer to type than another."""
        return not self.tasks[0].manifest.length_dials.keys().isdisjoint(self.dials)

    @property
    def level_dial(self) -> str | None:
        """The swept dial that the pack names as its level, if there is one."""
        return self.tasks[0].level_dial if self.tasks[0].level_dial in self.dials else None

    def plans(self, bases: Sequence[Plan], fixed: Point, *, stretch: bool) -> list[Plan]:
        """Each of `bases` at each point, with the `fixed` dials beside the point's own."""
        plans = []
        for point in self.points:
            dials, name = changed_dials(self.tasks, {**fixed, **point}), _point_name(point)
            plans += [
                replace(
                    base,
                    configuration=base.configuration.model_copy(update={"dials": dials, "stretch": stretch}),
                    outdir=base.outdir / quote(name, safe="=,+"),
                    part=name,
                )
                for base in bases
            ]
        return plans


def point_folders(outdir: Path) -> list[Path]:
    """The folders of the points that earlier sweeps have played."""
    return [folder for folder in sorted(outdir.glob("*=*")) if not folder.name.startswith("retry=")]


def repeating_a_run(plans: Sequence[Plan]) -> list[Plan]:
    """The points that have the configuration of a plain run in the same folder."""
    return [
        plan
        for plan in plans
        for record in earlier_records([plan.outdir.parent], [plan.agent])
        if record.configuration_key == plan.configuration.key
    ]


def _values(name: str, texts: Sequence[str], tasks: Sequence[TaskInfo]) -> list[DialValue]:
    values = set()
    if not isinstance(tasks[0].dials[name].default, str):
        texts = [each for text in texts for each in _spelt_out(name, text)]
    for text in texts:
        typed = [task.resolve_dials({name: text}).model_dump(mode="json")[name] for task in tasks]
        values.add(typed[0])
    if len(values) < 2:
        raise UsageError(
            f"--dial {name} needs two or more different values. To fix it, use --set {name}={texts[0]}."
        )
    return sorted(values)


def _spelt_out(name: str, text: str) -> list[str]:
    """The whole numbers of a range such as `1..12`, or else the text itself."""
    if ".." not in text:
        return [text]
    ends = re.fullmatch(r"(-?\d{1,15}) *\.\. *(-?\d{1,15})", text)
    if not ends or not (numbers := range(int(ends[1]), int(ends[2]) + 1)):
        raise UsageError(
            f"--dial {name} can't take {text!r}. A range is two whole numbers, the lower first, as in 1..12."
        )
    if len(numbers) > MOST_POINTS:
        raise UsageError(
            f"--dial {name}={text} has {len(numbers):,} values, and the most is {MOST_POINTS}. "
            "List a few of them, with commas."
        )
    return [str(number) for number in numbers]


def _point_name(point: Point) -> str:
    return ",".join(f"{name}={spell_dial(value)}" for name, value in point.items())
