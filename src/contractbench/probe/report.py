"""What a probe found."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum

from contractbench.contracts.response import Json
from contractbench.diagnosis.labels import Cause
from contractbench.diagnosis.remedies import REMEDIES
from contractbench.version import __version__


class Direction(StrEnum):
    PROMPT_TO_MODEL = "prompt_to_model"
    TOOL_TO_MODEL = "tool_to_model"
    MODEL_TO_TOOL = "model_to_tool"


class Verdict(StrEnum):
    INTACT = "intact"
    ESCAPED = "escaped"
    CUT = "cut"
    ALTERED = "altered"
    REFUSED = "refused"
    NOT_MEASURED = "not_measured"


class OutputHandling(StrEnum):
    """How a framework held a value back without losing it. The model would have to go and get it."""

    PAGED = "paged"
    SAVED = "saved"
    RUNNING = "running"
    SUMMARISED = "summarised"


@dataclass(frozen=True, slots=True)
class CheckOutcome:
    verdict: Verdict
    explanation: str
    cause: Cause | None = None
    handling: OutputHandling | None = None

    @property
    def damage(self) -> bool:
        return self.verdict in (Verdict.CUT, Verdict.ALTERED)

    @property
    def whole(self) -> bool:
        return self.verdict in (Verdict.INTACT, Verdict.ESCAPED)

    @property
    def remedy(self) -> str | None:
        return REMEDIES[self.cause] if self.cause else None


INTACT = CheckOutcome(Verdict.INTACT, "It is intact.")
_MILDEST_FIRST = ("intact", "not_measured", "escaped", "refused", "cut", "altered")


def not_measured(reason: str) -> CheckOutcome:
    return CheckOutcome(Verdict.NOT_MEASURED, reason)


@dataclass(frozen=True, slots=True)
class Limit:
    """The most of a tool's output that reaches the model whole, and what becomes of more."""

    size: int
    unit: str
    """`characters`, `bytes`, `lines` or `characters a line`."""
    keeps: str
    """`head`, `tail`, `head_and_tail` or `nothing`."""
    announced: bool


@dataclass(slots=True)
class ProbeReport:
    checks: dict[tuple[str, Direction], CheckOutcome] = field(default_factory=dict)
    skipped: set[tuple[str, Direction]] = field(default_factory=set)
    """Checks that don't apply to this agent."""
    limits: list[Limit] = field(default_factory=list)
    whole_up_to: int | None = None
    """With no limit on the size of an output, the longest that was tried."""
    api: str | None = None
    streamed: bool = False
    tool: str | None = None
    notes: list[str] = field(default_factory=list)
    problem: str | None = None
    """Why the probe could not finish."""

    def add(self, check: str, direction: Direction, outcome: CheckOutcome) -> None:
        """A check that has two values gets the worse of their outcomes."""
        both = (outcome, self.checks.get((check, direction), INTACT))
        self.checks[check, direction] = max(both, key=lambda each: _MILDEST_FIRST.index(each.verdict))

    @property
    def damage(self) -> bool:
        return any(outcome.damage for outcome in self.checks.values())

    @property
    def output_limit(self) -> int | None:
        return next((limit.size for limit in self.limits if limit.unit in ("characters", "bytes")), None)

    def as_json(self) -> Json:
        return {
            "contractbench": __version__,
            "api": self.api,
            "streamed": self.streamed,
            "tool": self.tool,
            "damage": self.damage,
            "output_limit": self.output_limit,
            "limits": [asdict(limit) for limit in self.limits],
            "whole_up_to": self.whole_up_to,
            "checks": [
                {"name": name, "direction": direction, **asdict(outcome), "remedy": outcome.remedy}
                for (name, direction), outcome in self.checks.items()
            ],
            "notes": self.notes,
            "problem": self.problem,
        }
