"""What an audit found."""

from dataclasses import dataclass, field

from contractbench.diagnosis.labels import Blame, Cause, Label
from contractbench.diagnosis.remedies import REMEDIES


@dataclass(frozen=True, slots=True)
class Breach:
    """One broken contract. Only `expected` and `received` hold secrets."""

    label: Label
    cause: Cause
    blame: Blame | None
    """Who damaged the value. None if it was whole, but came at the wrong time."""
    subject: str
    """The value's name in the trace, such as `access_token`, or else its kind."""
    explanation: str
    place: str
    """Where it was used."""
    source: str
    """Where the value was shown, or the wait announced."""
    tool: str
    expected: str | None = None
    """The value as it was shown. None if the trace never has it whole."""
    received: str | None = None
    """The value as it was used. None for a retry that came early."""
    conversation: str = ""
    times: int = 1
    """How many calls did the same, from `place` on."""

    @property
    def remedy(self) -> str:
        return REMEDIES[self.cause]


@dataclass(slots=True)
class AuditedFile:
    path: str
    format: str | None = None
    conversations: int = 0
    calls: int = 0
    uses: int = 0
    """How many times a call held a value that had been shown, whole or damaged."""
    breaches: list[Breach] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """Sentences on what could not be checked, and why."""
    problem: str | None = None
    """Why it can't be read."""


@dataclass(slots=True)
class AuditReport:
    files: list[AuditedFile] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    """The files in a folder that are no traces."""
