"""The published suite: results as its runner stores them, and the figures that its authors report."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from contractbench.analysis.outcome import Outcome, Setup
from contractbench.diagnosis.labels import Label
from contractbench.diagnosis.log import Text
from contractbench.diagnosis.transcript import Message
from contractbench.results.reader import UnreadableEpisode

PACK = "published"
SOURCE = "Wang et al., arXiv:2605.17281"


class PublishedFailure(BaseModel):
    label: Text
    detail: Text | None = None


class PublishedRecord(BaseModel):
    reward: float = Field(ge=0, le=1, strict=True)
    task_id: Text | None = None
    suite: Text | None = None
    failure_labels: list[PublishedFailure] = []
    server_log_summary: dict[Text, Annotated[int, Field(le=1_000_000)]] = {}
    status: None = Field(None, description="Only our records have one, and they must state their format.")


class PublishedTrace(BaseModel):
    agent: Text | None = None
    total_input_tokens: int | None = None
    total_output_tokens: int | None = None
    messages: list[Message] = []


def read_published(folder: Traversable, place: PurePosixPath, content: bytes) -> tuple[Setup, Outcome]:
    """Read the episode at `place`, which ends in `<provider>__<model>/run_<N>/<task>`."""
    try:
        record = PublishedRecord.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        problem = " ".join([*map(str, first["loc"]), first["msg"]])
        raise UnreadableEpisode(f"Can't read {folder / 'reward.json'}: {problem}") from error
    trace = read_published_trace(folder)
    failures = [each for each in record.failure_labels if each.label != Label.SUCCESS]
    labels = [each.label for each in failures] or [
        label for label in Counter(record.server_log_summary).elements() if label != Label.SUCCESS
    ]
    passed = record.reward == 1
    label = Label.SUCCESS if passed else max(labels, key=Counter(labels).__getitem__, default=Label.OTHER)
    run = place.parent.name.removeprefix("run_")
    # That runner writes 0 where it has no count.
    counted = bool(trace.total_input_tokens or trace.total_output_tokens)
    outcome = Outcome(
        task=record.task_id or place.name,
        run=int(run) if run.isdecimal() else 0,
        reward=record.reward,
        label=label,
        strict=passed and not labels,
        explanation=next((each.detail or "" for each in failures if each.label == label), ""),
        violations=tuple((each, None) for each in labels),
        axis=record.suite,
        input_tokens=trace.total_input_tokens if counted else None,
        output_tokens=trace.total_output_tokens if counted else None,
        folder=folder,
    )
    agent_folder = place.parent.parent
    agent = trace.agent or agent_folder.name.replace("__", "/", 1)
    return Setup(agent, PACK, "", str(agent_folder), PACK, None), outcome


def read_published_trace(folder: Traversable) -> PublishedTrace:
    """Read the trace. The score doesn't depend on it, so a missing or damaged one counts as empty."""
    try:
        return PublishedTrace.model_validate_json((folder / "agent_trace.json").read_bytes())
    except (OSError, KeyError, ValueError):
        return PublishedTrace()


def baselines() -> dict[tuple[int, str], list[Outcome]]:
    """The published episodes, by phase and model."""
    episodes = defaultdict(list)
    for row in _rows("published-rewards.csv"):
        outcome = Outcome(row["task"], int(row["run"]), float(row["reward"]), label=None)
        episodes[int(row["phase"]), row["model"]].append(outcome)
    return dict(sorted(episodes.items()))


def success_rates() -> dict[str, float]:
    """The authors' headline figure for each model, from 0 to 1, in their order."""
    rows = _rows("published-leaderboard.csv")
    return {row["model"]: round(float(row["success_rate_percent"]) / 100, 3) for row in rows}


def _rows(name: str) -> Iterable[dict[str, str]]:
    return csv.DictReader((files("contractbench.analysis") / name).read_text(encoding="utf-8").splitlines())
