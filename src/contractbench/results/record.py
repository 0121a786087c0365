"""The summary of a stored episode: `reward.json`."""

from collections import Counter
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from pydantic import Field, JsonValue

from contractbench.contracts.clock import ClockKind, Site
from contractbench.diagnosis.labels import Axis, Blame, Cause, Label, Tier
from contractbench.diagnosis.log import Action, Frozen, Text, Verdict, Violation
from contractbench.diagnosis.transcript import Tokens
from contractbench.episode.configuration import Configuration, DialValue
from contractbench.episode.result import Result, StopReason

FORMAT_VERSION = 1


class Status(StrEnum):
    SCORED = "scored"
    ERROR = "error"


class Failure(Frozen):
    """A violation without its evidence, which can be large and stays in `events.jsonl`."""

    label: Label = Field(description="The kind of violation.")
    detail: Text = Field(description="What the agent was told.")
    resource_id: Text = Field(description="The subject, under the name that the published runner uses.")
    timestamp: float = Field(description="Unix time on the episode's clock.")
    subject: Text = Field(description="Which artifact or field.")
    cause: Cause = Field(description="How the rule was broken.")
    explanation: Text = Field(description="What happened and where.")
    blame: Blame | None = Field(description="Who damaged the value, if one was damaged.")

    @classmethod
    def of(cls, violation: Violation, site: Site) -> "Failure":
        shared = violation.model_dump(exclude={"at", "evidence"})
        return cls(**shared, resource_id=violation.subject, timestamp=round(site.epoch + violation.at, 6))


class Record(Frozen):
    format_version: int = Field(FORMAT_VERSION, description="The version of the stored format.")
    status: Status = Field(description="An error is our fault or the provider's, and has no reward.")
    error: Text | None = Field(None, description="The cause of an error.")
    reward: float | None = Field(None, ge=0, le=1, description="From 0 to 1.")
    success: bool | None = Field(None, description="Whether the reward is 1.")
    strict: bool | None = Field(None, description="Success with no violation.")
    label: Label | None = Field(None, description="The episode's label.")
    decisive: Failure | None = Field(None, description="The violation that gave the episode its label.")
    explanation: Text = Field("", description="Why it fell short of the full reward, in words.")
    stop_reason: StopReason = Field(description="Why the episode ended.")
    failure_labels: list[Failure] = Field([], description="Every violation, in order.")
    server_log_summary: dict[str, int] = Field({}, description="Actions by label; notices are left out.")
    metrics: dict[str, float] = Field({}, description="Measures beside the reward.")
    carriage: dict[str, str] = Field(
        {}, description="Whether each artifact was `typed`, `piped` or `unknown`."
    )

    task_id: str = Field(description="The task's name.")
    suite: Axis = Field(description="Whether the task tests timing, byte integrity or both.")
    family: str = Field(description="The task's family.")
    tier: Tier = Field(description="The task's tier.")
    pack: str = Field(description="The pack's name.")
    pack_version: str = Field(description="The pack's version.")
    track: str = Field(description="The pack's track: core, community or experimental.")
    seed: int = Field(description="The episode's seed.")
    run_seed: int | None = Field(description="The run's seed, if the episode's was derived from one.")
    run_id: int = Field(description="Which of the k runs this is, from 0.")
    dials: dict[str, DialValue] = Field({}, description="Every dial of the task, as set.")
    level_dial: str | None = Field(None, description="Which of the dials is the task's level, if one is.")
    site: Site | None = Field(None, description="The address, output folder and start time of the instance.")

    agent: Text = Field(description="The agent's true name, as `provider/model`.")
    model: Text | None = Field(None, description="The model's name as the provider reported it.")
    settings_sent: dict[str, JsonValue] = Field({}, description="The settings that the provider was sent.")
    warnings: list[str] = Field([], description="What in the provider's replies puts the score in doubt.")
    tokens: Tokens = Field(Tokens(), description="Token counts; null where the provider reported none.")
    cost: float | None = Field(None, description="US dollars; null if unknown.")

    clock: ClockKind = Field(description="The clock that applied.")
    clock_exact: bool = Field(True, description="False if the machine's speed may have changed it.")
    sandbox: str = Field(description="The sandbox back end.")
    time_limit: float | None = Field(None, description="The episode's limit, on its clock.")
    virtual_seconds: float | None = Field(None, description="The episode's length on its clock.")
    real_seconds: float = Field(description="The episode's length in real time.")
    configuration: Configuration = Field(description="Every setting that can change a score.")
    configuration_key: str = Field(description="A digest of the configuration.")
    contractbench_version: str = Field(description="The release that ran the episode.")
    diagnosis_version: int = Field(1, ge=1, description="The version of the diagnosis that named the causes.")

    @property
    def headline(self) -> str:
        """Why it is an error or fell short. An episode stored with no `explanation` gets a rougher one."""
        if self.error or self.explanation or self.success:
            return self.error or self.explanation
        ending = self.stop_reason.ending
        if failure := self.decisive:
            return f"{failure.explanation or failure.detail} {ending}".strip()
        unfinished = "No rule was broken, but the work is unfinished or its output is wrong."
        return ending or (unfinished if self.server_log_summary else "The task accepted no request.")


_Defaults = tuple[Mapping[str, object], float | None]


def changed_defaults(ours: _Defaults, theirs: _Defaults) -> list[str]:
    """Which dials and time limits differ. Under one configuration, that means a pack changed a default."""
    changed = [name for name, value in ours[0].items() if theirs[0].get(name, value) != value]
    return changed if ours[1] == theirs[1] else [*changed, "the time limit"]


def verdict_fields(result: Result) -> dict[str, Any]:
    """The fields of a record that follow from the log and the outputs."""
    actions = [event for event in result.events if isinstance(event, Action)]
    counts = Counter(Label.SUCCESS.value for action in actions if action.verdict is Verdict.ACCEPTED)
    counts.update(violation.label.value for violation in result.violations)
    return {
        "status": Status.SCORED,
        "reward": result.reward,
        "success": result.success,
        "strict": result.strict,
        "label": result.label,
        "decisive": result.decisive and Failure.of(result.decisive, result.site),
        "explanation": result.explanation,
        "stop_reason": result.stop_reason,
        "failure_labels": [Failure.of(violation, result.site) for violation in result.violations],
        "server_log_summary": dict(counts),
        "metrics": dict(result.metrics),
        "carriage": dict(result.carriage),
    }
