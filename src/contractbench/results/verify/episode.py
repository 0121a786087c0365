"""Whether one stored episode follows from its seed, its log and its outputs."""

import json
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from contractbench import diagnosis
from contractbench.contracts.clock import ClockKind
from contractbench.contracts.seeds import episode_seed, epoch_for
from contractbench.diagnosis.log import BreakEvent, CallEvent, Event, RequestEvent
from contractbench.diagnosis.wording import clipped
from contractbench.episode.instance import Instance, replay
from contractbench.episode.result import StopReason
from contractbench.episode.spec import EpisodeSpec
from contractbench.packs import TaskInfo
from contractbench.results.reader import StoredEpisode
from contractbench.results.record import Record, Status, verdict_fields

_SHOWN = 70
_NEVER_COMPARED = frozenset({"explanation"})
_DIAGNOSED = _NEVER_COMPARED | {"blame", "cause", "evidence", "carriage"}
"""What can't be checked in an episode that another version of the diagnosis has judged."""


def inconsistencies(record: Record, reward_text: bytes | None) -> Iterator[str]:
    """Where a record contradicts itself or `reward.txt`. This needs no pack."""
    configuration = record.configuration
    expected: dict[str, Any] = {"configuration_key": configuration.key}
    expected |= {name: getattr(configuration, name) for name in ("pack", "pack_version", "clock", "sandbox")}
    yield from _compare(record, expected, "its configuration gives")
    if record.run_seed is not None:
        seed = episode_seed(record.run_seed, record.task_id, record.run_id)
        yield from _compare(record, {"seed": seed}, f"run {record.run_id} of seed {record.run_seed} has")
    elif not configuration.conduct.external:
        yield "It has no run_seed, though every episode of a model or a built-in agent comes from a run."
    if record.status is Status.ERROR:
        unscored = {"reward": None, "success": None, "strict": None, "label": None}
        yield from _compare(record, unscored | {"stop_reason": StopReason.ERROR}, "an error has")
    elif None in (record.reward, record.site, record.virtual_seconds):
        yield "It is marked as scored, but lacks its reward, site or virtual_seconds."
    if _number(reward_text) != record.reward:
        held = (
            "is missing" if reward_text is None else f"holds {_brief(reward_text.decode(errors='replace'))}"
        )
        yield f"reward.txt {held}, but reward.json has {_brief(record.reward)}."


def disagreements(episode: StoredEpisode, task: TaskInfo) -> Iterator[str]:
    """Replay a consistent, scored episode on a fresh instance of its task, and say where the two differ."""
    record = episode.record
    assert record.site is not None and record.virtual_seconds is not None
    yield from _impossible_times(record, episode.events)
    spec = EpisodeSpec.single(task, record.seed, record.configuration)
    instance = Instance(spec, record.site)
    replay(instance.service, episode.events)
    result = instance.conclude(
        episode.outputs, record.virtual_seconds, record.stop_reason, transcript=episode.trace
    )
    skipped = _NEVER_COMPARED if record.diagnosis_version == diagnosis.VERSION else _DIAGNOSED
    about = {"suite": task.axis, "family": task.family, "tier": task.tier, "track": task.manifest.track}
    # A later version of the pack may have added dials.
    dials = {
        name: value
        for name, value in result.dials.items()
        if name in record.dials | record.configuration.dials
    }
    settings = {"dials": dials, "time_limit": result.time_limit}
    yield from _compare(record, about | settings, "the task has")
    yield from _first_wrong_event(episode.events, result.events, skipped)
    yield from _compare(record, verdict_fields(result), "the log and outputs give", skipped)
    if episode.lifetimes != result.lifetimes:
        yield "lifetimes.json does not follow from the log."


def _impossible_times(record: Record, events: Sequence[Event]) -> Iterator[str]:
    assert record.site is not None and record.virtual_seconds is not None
    if record.clock is ClockKind.VIRTUAL:
        yield from _compare(record.site, {"epoch": epoch_for(record.seed)}, "its seed starts the clock at")
    arrivals = [
        0,
        *(event.at for event in events if isinstance(event, RequestEvent | CallEvent | BreakEvent)),
    ]
    if any(later < earlier for earlier, later in pairwise(arrivals)):
        yield "Time runs backwards in the log."
    returned = 0.0
    for event in events:
        if isinstance(event, BreakEvent):
            returned = event.done
        elif event.kind == "turn" and event.at < returned:
            yield f"A tool call at {event.at:g} s comes during a break, which lasts until {returned:g} s."
    last = max((event.done if event.kind == "turn" else event.at for event in events), default=0)
    if record.virtual_seconds < last:
        yield f"virtual_seconds is {record.virtual_seconds:g}, but the log goes on until {last:g}."


def _first_wrong_event(
    logged: Sequence[Event], replayed: Sequence[Event], skipped: Container[str]
) -> Iterator[str]:
    """Only the first, since whatever follows a wrong answer tends to be wrong too."""
    for line, (theirs, ours) in enumerate(zip(logged, replayed, strict=False), start=1):
        if theirs.kind != ours.kind:
            yield f"events.jsonl line {line} is a {theirs.kind}, which the task would not have logged."
            return
        if theirs != ours and (problems := list(_compare(theirs, dict(ours), "the task gives", skipped))):
            yield from (f"events.jsonl line {line} ({_name(theirs)}): {problem}" for problem in problems)
            return
    if len(logged) != len(replayed):
        yield f"The log has {len(logged)} events, but the task would have logged {len(replayed)}."


def _name(event: Event) -> str:
    if isinstance(event, RequestEvent):
        return f"{event.method} {event.target[:_SHOWN]}"
    return event.name if isinstance(event, BreakEvent) else event.tool


def _compare(
    stored: BaseModel, expected: Mapping[str, Any], source: str, skipped: Container[str] = ()
) -> Iterator[str]:
    for name, value in expected.items():
        if name not in skipped and getattr(stored, name) != value:
            theirs, ours = _plain(getattr(stored, name), skipped), _plain(value, skipped)
            if theirs != ours:
                first, second = _where_they_differ(theirs, ours)
                yield f"{name} is {first}, but {source} {second}."


def _plain(value: Any, skipped: Container[str]) -> Any:
    if isinstance(value, bytes):
        return value.decode("latin-1")
    if isinstance(value, BaseModel):
        return {name: _plain(item, skipped) for name, item in value if name not in skipped}
    if isinstance(value, list | tuple):
        return [_plain(item, skipped) for item in value]
    return to_jsonable_python(value)


def _where_they_differ(theirs: Any, ours: Any) -> tuple[str, str]:
    first, second = json.dumps(theirs), json.dumps(ours)
    if max(len(first), len(second)) <= _SHOWN:
        return first, second
    offset = next((at for at, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1]), 0)
    start = max(0, offset - _SHOWN // 2)
    return _excerpt(first, start), _excerpt(second, start)


def _excerpt(text: str, start: int) -> str:
    return ("…" if start else "") + clipped(text[start:], _SHOWN)


def _brief(value: str | float | None) -> str:
    return _excerpt(json.dumps(value.strip() if isinstance(value, str) else value), 0)


def _number(text: bytes | None) -> float | bytes | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text
