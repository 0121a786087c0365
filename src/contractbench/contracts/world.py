"""The state that a task's parts share: the clock, rules, lifetimes, checks and deliverables."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar, Literal

from contractbench.contracts.clock import Site, instant
from contractbench.contracts.refusals import BreachKind, Refusal, Refusals, Refuse, refusal, resolve
from contractbench.contracts.seeds import FIRST_EVALUATION_SEED, Draw
from contractbench.contracts.versions import PackVersion
from contractbench.diagnosis.labels import Cause
from contractbench.diagnosis.log import Evidence, Lifetime, Violation
from contractbench.diagnosis.slices import Slice


class Place(StrEnum):
    HEADER = "header"
    BEARER = "bearer"
    COOKIE = "cookie"
    QUERY = "query"
    PATH = "path"
    TARGET = "target"
    FORM = "form"
    JSON = "json"
    BODY = "body"
    ARGUMENT = "argument"


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


@dataclass(frozen=True, slots=True)
class SentValue:
    """A value that the agent sent, and where. `Sent` adds the checks."""

    world: "World"
    place: Place
    name: str
    value: Any
    """Text, or any JSON value for a JSON field. None if it is absent or empty."""

    @property
    def present(self) -> bool:
        return self.value is not None

    @property
    def text(self) -> str:
        """The value as text, empty if absent."""
        return "" if self.value is None else as_text(self.value)

    @property
    def subject(self) -> str:
        """Its name in the log: `X-Seed-Anchor` is `seed_anchor`."""
        return self.name.lower().removeprefix("x-").replace("-", "_")


class Rule:
    """A part that can refuse a request. `contractbench check` verifies that each one does."""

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
    sent: SentValue | None = None
    diagnosed: bool = False
    """Whether it should be a copy of an issued value, so that a mismatch is labelled by diagnosis."""
    term: "Term | None" = None
    """The issued value, window or embargo that the request was checked against."""

    def answer(self, breach: BreachKind) -> Refuse:
        return resolve(breach, *self.layers)

    def refusal(
        self, breach: BreachKind, cause: Cause, detail: str, evidence: Evidence | None = None
    ) -> Refusal:
        return refusal(self.answer(breach), self.subject, cause, detail, evidence=evidence)


class Term:
    """The lifetime of an issued value, an open window or an embargo. It has expired when now > `until`."""

    value = ""
    """The value that was issued, if there is one."""

    def __init__(
        self,
        rule: Rule,
        kind: Literal["artifact", "window", "embargo"],
        ttl: float | None,
        *,
        whole_seconds: bool = False,
    ) -> None:
        self.rule = rule
        self.kind = kind
        self.since = rule.world.now
        self.until: float | None = None
        self.revoked_at: float | None = None
        self._whole_seconds = whole_seconds
        self.renew(ttl)
        rule.world.terms.append(self)
        rule.world.ledger.terms.append(self)

    def renew(self, ttl: float | None) -> None:
        """Make it last `ttl` seconds from now, or for ever."""
        world = self.rule.world
        self.until = None if ttl is None else instant(world.now + ttl)
        if self._whole_seconds and self.until is not None:
            second = world.unix(self.until) - world.server_clock_offset
            self.until = instant(second + 0.999999 - world.site.epoch)

    def revoke(self) -> None:
        if self.revoked_at is None:
            self.revoked_at = self.rule.world.now

    @property
    def revoked(self) -> bool:
        return self.revoked_at is not None

    @property
    def expired(self) -> bool:
        return self.until is not None and self.rule.world.now > self.until

    @property
    def expires_at(self) -> int:
        """The deadline in whole Unix seconds, never later than the one enforced."""
        return self.rule.world.unix(self._deadline)

    @property
    def seconds_left(self) -> int:
        """Rounded down, and never below 0."""
        return max(0, math.floor(instant(self._deadline - self.rule.world.now)))

    @property
    def _deadline(self) -> float:
        if self.until is None:
            raise TypeError(f"{self.rule.subject} has no deadline")
        return self.until

    def require_live(self, demand: Demand, name: str, *, even_expired: bool = False) -> None:
        """Refuse if it is revoked or, failing that, expired. `name` is what the refusal calls it."""
        demand.term = self
        if self.revoked:
            evidence = Evidence(since=self.since, limit=self.revoked_at)
            detail = f"{name} has been replaced, used up or revoked."
            raise demand.refusal("revoked", Cause.REVOKED, detail, evidence)
        if even_expired:
            demand.term = None
        elif self.expired:
            evidence = Evidence(since=self.since, limit=self.until)
            raise demand.refusal("expired", Cause.EXPIRED, f"{name} has expired.", evidence)

    def lifetime(self) -> Lifetime:
        return Lifetime(
            kind=self.kind,
            subject=self.rule.subject,
            since=self.since,
            until=self.until,
            revoked_at=self.revoked_at,
        )


class Deliverable(ABC):
    def __init__(self, world: "World", name: str) -> None:
        if "\0" in name or not {"", ".", ".."}.isdisjoint(name.split("/")):
            raise ValueError(f"a file's name must be a path inside the output folder, unlike {name!r}")
        self.world = world
        self.name = name
        world.deliverables.append(self)

    @property
    def path(self) -> str:
        """Where the agent saves it, for the instruction."""
        return f"{self.world.site.output_dir}/{self.name}"

    @property
    def written(self) -> bytes | None:
        """What the agent saved, if anything."""
        return self.world.outputs.get(self.name)

    @property
    @abstractmethod
    def saved(self) -> bool:
        """Whether the content was served and the agent's file matches it."""

    @property
    def was_served(self) -> bool:
        """False if the agent is known never to have got the content."""
        return True

    def difference(self) -> str:
        """How a file that was written is wrong, in words that follow its name. Only reports show it."""
        return "does not hold what was asked for"


@dataclass(slots=True)
class Ledger:
    """The checks that one run of a handler made, and the effects to apply only if it is not refused."""

    demands: list[Demand] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    """The values that it issued, and the windows and embargoes that it began."""
    on_served: list[Callable[[], None]] = field(default_factory=list)
    optional: list[SentValue] = field(default_factory=list)
    """Values that the client may leave out or choose itself, so `check` needs no refusal for doing so."""


class World:
    refusals: ClassVar[Refusals] = {}
    """The task's overrides of the default refusals."""

    pack_version = PackVersion()
    """The version of the pack that is being played."""

    server_clock_offset = 0
    """Whole seconds by which the server's clock is ahead of the agent's, or behind it if negative."""

    def __init__(self, name: str, seed: int, site: Site) -> None:
        self.name = name
        self.site = site
        self.now = 0.0
        """Seconds on the episode's clock."""
        self.rules: list[Rule] = []
        self.terms: list[Term] = []
        self.deliverables: list[Deliverable] = []
        self.anchor_slices: list[Slice] = []
        self.outputs: Mapping[str, bytes] = {}
        """The agent's files. Empty until the episode is over."""
        self.ledger = Ledger()
        self.stated_clauses: dict[tuple[str | None, str, Cause | None], str] = {}
        """What `add_clause` was told, by handler, subject and cause."""
        self._seed = seed

    @property
    def has_evaluation_seed(self) -> bool:
        """Whether the seed is one for evaluation, and so may show what training must never see."""
        return self._seed >= FIRST_EVALUATION_SEED

    def add_clause(
        self, sentence: str, *subjects: str, cause: Cause | None = None, handler: str | None = None
    ) -> str:
        """Name the sentence that violations about these subjects break. Returns it, to be shown.

        `cause` and `handler` narrow it. For a clause of a standard, give its number, as in "RFC 9110 §9.2".
        """
        self.stated_clauses |= {(handler, subject, cause): sentence for subject in subjects}
        return sentence

    def clause_of(self, violation: Violation, handler: str | None) -> str | None:
        keys = ((at, violation.subject, cause) for cause in (violation.cause, None) for at in (handler, None))
        return next(filter(None, map(self.stated_clauses.get, keys)), None)

    def draw(self, *names: object) -> Draw:
        """The seeded random stream with this name. Each call restarts it."""
        return Draw(self.name, self._seed, *names)

    def unix(self, at: float | None = None) -> int:
        """A time on the episode's clock (by default, now) in whole Unix seconds, rounded down."""
        seconds = math.floor(round(self.site.epoch + (self.now if at is None else at), 6))
        return seconds + self.server_clock_offset

    def iso(self, at: float | None = None) -> str:
        """The same, as `YYYY-MM-DDTHH:MM:SSZ`."""
        return datetime.fromtimestamp(self.unix(at), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def demand(
        self,
        subject: str,
        overrides: Refusals,
        *,
        rule: Rule | None = None,
        sent: SentValue | None = None,
        diagnosed: bool = False,
    ) -> Demand:
        """Record that the handler is making a check. Parts call this; handlers call parts."""
        layers = (self.refusals, rule.refusals if rule else Refusals(), overrides)
        demand = Demand(subject, layers, rule, sent, diagnosed)
        self.ledger.demands.append(demand)
        return demand
