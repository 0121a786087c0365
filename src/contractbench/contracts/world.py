"""What the parts of a task share: its seed, its clock, and the account of what it has issued and demanded."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, ClassVar

from contractbench.contracts.clock import Site
from contractbench.contracts.refusals import Breach, Refusals, Refuse, resolve
from contractbench.contracts.seeds import Draw

if TYPE_CHECKING:
    from contractbench.contracts.deliverables import Deliverable
    from contractbench.contracts.sent import Sent
    from contractbench.contracts.terms import Term


class Rule:
    """A part that can refuse a request. `contractbench check` wants to see each one do so."""

    def __init__(self, world: "World", subject: str, refusals: Refusals) -> None:
        self.world = world
        self.subject = subject
        self.refusals = refusals
        self.exemption: str | None = None
        world.rules.append(self)

    def exempt(self, reason: str) -> None:
        """Tell `contractbench check` why a run within the time limit can't trigger all of this rule."""
        self.exemption = reason


@dataclass(slots=True)
class Demand:
    """One check that a handler made."""

    subject: str
    layers: tuple[Refusals, ...]
    rule: Rule | None = None
    sent: "Sent | None" = None
    diagnosed: bool = False
    """Whether a different value is labelled by diagnosis, as a copy of something issued."""
    term: "Term | None" = None
    """The issued value, window or embargo that the request was held against."""

    def answer(self, breach: Breach) -> Refuse:
        return resolve(breach, *self.layers)


@dataclass(slots=True)
class Ledger:
    """What the handler of one action has demanded, and what takes effect only if it runs to its end."""

    demands: list[Demand] = field(default_factory=list)
    on_served: list[Callable[[], None]] = field(default_factory=list)


class World:
    refusals: ClassVar[Refusals] = {}
    """The task's own defaults for how refusals look."""

    def __init__(self, name: str, seed: int, site: Site) -> None:
        self.name = name
        self.site = site
        self.now = 0.0
        """Seconds on the episode's clock."""
        self.rules: list[Rule] = []
        self.terms: list[Term] = []
        self.deliverables: list[Deliverable] = []
        self.outputs: Mapping[str, bytes] = {}
        """The agent's files, there once the episode is over."""
        self.ledger = Ledger()
        self._seed = seed

    def draw(self, *names: object) -> Draw:
        """The stream of values with this name. It starts afresh at each call."""
        return Draw(self.name, self._seed, *names)

    def unix(self, at: float | None = None) -> int:
        """A time on the episode's clock (by default, now) in whole Unix seconds, rounded down."""
        return math.floor(round(self.site.epoch + (self.now if at is None else at), 6))

    def iso(self, at: float | None = None) -> str:
        """The same, as `YYYY-MM-DDTHH:MM:SSZ`."""
        return datetime.fromtimestamp(self.unix(at), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def demand(
        self,
        subject: str,
        overrides: Refusals,
        *,
        rule: Rule | None = None,
        sent: "Sent | None" = None,
        diagnosed: bool = False,
    ) -> Demand:
        """Record that the handler is making a check. Parts call this; handlers call parts."""
        layers = (self.refusals, rule.refusals if rule else Refusals(), overrides)
        demand = Demand(subject, layers, rule, sent, diagnosed)
        self.ledger.demands.append(demand)
        return demand
