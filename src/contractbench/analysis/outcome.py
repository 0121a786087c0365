"""What analysis keeps of an episode, whichever runner stored it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable

from contractbench.diagnosis.labels import Axis, Cause, Label
from contractbench.episode.configuration import Configuration, DialValue
from contractbench.results.record import Record

LABEL_AXES: Mapping[str, Axis | None] = {label.value: label.axis for label in Label} | {
    # The published runner's own labels. They keep their names, since none maps onto exactly one of ours.
    "REVOKED_TOKEN": Axis.VALIDITY,
    "SESSION_REVOKED": Axis.VALIDITY,
    "BACKOFF_VIOLATION": Axis.VALIDITY,
    "SIGNATURE_MISMATCH": Axis.INTEGRITY,
    "COMPENSATION_FAILURE": None,
}


@dataclass(frozen=True, slots=True)
class Setup:
    """Who played, and under what. Episodes are pooled only if their setups are equal."""

    agent: str
    pack: str
    pack_version: str
    key: str
    track: str = field(compare=False)
    configuration: Configuration | None = field(compare=False)
    """None for the published runner, which records none."""
    submitter: str | None = None
    """Two people's results stay apart: one name may be two agents, and neither may change the other's row."""

    @classmethod
    def of(cls, record: Record) -> "Setup":
        return cls(
            record.agent,
            record.pack,
            record.pack_version,
            record.configuration_key,
            record.track,
            record.configuration,
        )


# Not frozen: that would triple the cost of building one, and a report builds one for every episode.
@dataclass(slots=True)
class Outcome:
    task: str
    run: int
    reward: float | None
    """None for an error."""
    label: str | None
    strict: bool = False
    cause: Cause | None = None
    explanation: str = ""
    """The decisive violation in words, or the cause of an error."""
    violations: tuple[tuple[str, Cause | None], ...] = ()
    """The label and cause of each."""
    blame: str | None = None
    """Of the decisive violation."""
    blames: tuple[str, ...] = ()
    """Of each violation that has one."""
    axis: str | None = None
    family: str | None = None
    tier: str | None = None
    seed: int | None = None
    run_seed: int | None = None
    real_seconds: float | None = None
    """It tells two plays of one instance apart."""
    dials: Mapping[str, DialValue] = field(default_factory=dict)
    level_dial: str | None = None
    stop_reason: str | None = None
    model: str | None = None
    """As the provider reported it."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    metrics: Mapping[str, float] = field(default_factory=dict)
    carriage: Mapping[str, str] = field(default_factory=dict)
    clock_exact: bool = True
    folder: Traversable | None = None
    """Where the conversation and the log are, for as long as the results stay open."""

    @classmethod
    def of(cls, record: Record, folder: Traversable) -> "Outcome":
        decisive = record.decisive
        return cls(
            task=record.task_id,
            run=record.run_id,
            reward=record.reward,
            label=record.label,
            strict=bool(record.strict),
            cause=decisive.cause if decisive else None,
            explanation=record.headline,
            violations=tuple([(failure.label, failure.cause) for failure in record.failure_labels]),
            blame=decisive.blame if decisive else None,
            blames=tuple([failure.blame for failure in record.failure_labels if failure.blame]),
            axis=record.suite,
            family=record.family,
            tier=record.tier,
            seed=record.seed,
            run_seed=record.run_seed,
            real_seconds=record.real_seconds,
            dials=record.dials,
            level_dial=record.level_dial,
            stop_reason=record.stop_reason,
            model=record.model,
            input_tokens=record.tokens.input,
            output_tokens=record.tokens.output,
            cost=record.cost,
            metrics=record.metrics,
            carriage=record.carriage,
            clock_exact=record.clock_exact,
            folder=folder,
        )

    @property
    def passed(self) -> bool:
        return self.reward == 1

    @property
    def missed(self) -> bool:
        """Scored, and short of a pass."""
        return self.reward is not None and self.reward < 1

    @property
    def failure(self) -> str:
        """The label with its cause, or with the limit that ended the episode."""
        why = self.cause or (self.stop_reason if self.stop_reason != "finished" else None)
        return f"{self.label} ({why})" if why else str(self.label)
