"""A stretch of time during which something holds."""

import math
from typing import Literal

from contractbench.contracts.clock import instant
from contractbench.contracts.labels import Cause
from contractbench.contracts.log import Evidence, Lifetime
from contractbench.contracts.refusals import refusal
from contractbench.contracts.world import Demand, Rule


class Term:
    """The life of an issued value, of an open window or of an embargo. It has expired when now > `until`."""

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

    def renew(self, ttl: float | None) -> None:
        """Make it last `ttl` seconds from now, or for ever."""
        world = self.rule.world
        self.until = None if ttl is None else instant(world.now + ttl)
        if self._whole_seconds and self.until is not None:
            self.until = instant(world.unix(self.until) + 0.999999 - world.site.epoch)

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
        """Refuse if it is revoked, or else expired. `name` is what the agent knows it by."""
        demand.term = self
        if self.revoked:
            evidence = Evidence(since=self.since, limit=self.revoked_at)
            detail = f"{name} has been replaced, used up or revoked."
            raise refusal(demand.answer("revoked"), demand.subject, Cause.REVOKED, detail, evidence=evidence)
        if even_expired:
            demand.term = None
        elif self.expired:
            evidence = Evidence(since=self.since, limit=self.until)
            detail = f"{name} has expired."
            raise refusal(demand.answer("expired"), demand.subject, Cause.EXPIRED, detail, evidence=evidence)

    def lifetime(self) -> Lifetime:
        return Lifetime(
            kind=self.kind,
            subject=self.rule.subject,
            since=self.since,
            until=self.until,
            revoked_at=self.revoked_at,
        )
