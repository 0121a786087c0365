"""Taking a key or a private path out of an episode, so that the episode still verifies.

Only what the agent did is rewritten. The task's answers and the verdict then come from a replay, as they
will in `verify`.
"""

import json
import operator
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel

from contractbench import diagnosis
from contractbench.diagnosis.log import Action, BreakEvent, CallEvent, RequestEvent
from contractbench.episode.configuration import Configuration
from contractbench.episode.instance import Instance, replay
from contractbench.episode.spec import EpisodeSpec
from contractbench.packs import TaskInfo
from contractbench.results.privacy import secrets, with_names
from contractbench.results.reader import StoredEpisode
from contractbench.results.record import verdict_fields

Change = Callable[[str], str]
_Value = TypeVar("_Value")

_IDENTITY = frozenset(
    {"task_id", "family", "pack", "pack_version", "track", "dials", "level_dial", "agent", "sandbox"}
    | {"configuration", "configuration_key", "contractbench_version"}
)
_NOT_REPLAYABLE = (
    "A key was taken out of a request whose answer depended on it, so this episode will not verify."
)


def without_keys(episode: StoredEpisode, task: TaskInfo | None) -> StoredEpisode:
    """The episode with each key of this process replaced by its variable's name. An error needs no `task`.

    A value that the task itself uses is no secret, whichever variable holds it, and stays.
    """
    episode = _configured(episode, configuration_without_keys(episode.record.configuration))
    for key in mentioned(episode, names := secrets()):
        if (edited := _edited(episode, _hiding(key, names[key]))) is episode:
            continue
        instruction, judged = _judged(edited, task)
        if any(key in text for text in (instruction, *_answers(judged or edited))):
            continue
        if judged and _outcome(judged) == _outcome(episode):
            episode = judged
        elif any(map(str.isdigit, key)):  # Otherwise it is a word of the protocol, such as Content-Type.
            notes = [*edited.trace.notes, _NOT_REPLAYABLE]
            episode = replace(edited, trace=edited.trace.model_copy(update={"notes": notes}))
    return episode


def configuration_without_keys(configuration: Configuration) -> Configuration:
    """Settings that are passed on to a provider can hold a key. The configuration key is made without it."""
    for key, name in secrets().items() if configuration.conduct.sampling else ():
        configuration = _with_settings_changed(configuration, _hiding(key, name))
    return configuration


def with_change(episode: StoredEpisode, task: TaskInfo | None, change: Change) -> StoredEpisode:
    """The episode with its text changed, unless its outcome depends on that text."""
    episode = _configured(episode, _with_settings_changed(episode.record.configuration, change))
    if (edited := _edited(episode, change)) is episode:
        return episode
    _, judged = _judged(edited, task)
    return judged if judged and _outcome(judged) == _outcome(episode) else episode


def _with_settings_changed(configuration: Configuration, change: Change) -> Configuration:
    conduct = configuration.conduct
    if (sampling := _rewritten(conduct.sampling, change)) is conduct.sampling:
        return configuration
    return configuration.model_copy(update={"conduct": conduct.model_copy(update={"sampling": sampling})})


def _configured(episode: StoredEpisode, configuration: Configuration) -> StoredEpisode:
    if configuration is episode.record.configuration:
        return episode
    fields = {"configuration": configuration, "configuration_key": configuration.key}
    return replace(episode, record=episode.record.model_copy(update=fields))


def _edited(episode: StoredEpisode, change: Change) -> StoredEpisode:
    """The same object, if `change` changes nothing. The names and numbers that identify it are left alone."""
    text = [(name, value) for name, value in episode.record if name not in _IDENTITY]
    before = (
        [value for _, value in text],
        *(episode.trace, episode.events, episode.lifetimes, list(episode.outputs.values())),
    )
    if (after := _rewritten(before, change)) is before:
        return episode
    values, trace, events, lifetimes, contents = after
    fields = dict(zip(dict(text), values, strict=True))
    outputs = dict(zip(episode.outputs, contents, strict=True))
    return StoredEpisode(episode.record.model_copy(update=fields), trace, events, lifetimes, outputs)


def _rewritten(value: _Value, change: Change) -> _Value:
    """Change every string inside a value. What doesn't change stays the same object."""
    new: Any = value
    if type(value) is str:  # Not the members of an enum.
        new = change(new)
    elif isinstance(value, bytes):
        new = change(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    elif isinstance(value, list | tuple):
        items = [_rewritten(item, change) for item in value]
        return value if all(map(operator.is_, items, value)) else type(value)(items)
    elif isinstance(value, dict):
        pairs = _rewritten(before := list(value.items()), change)
        new = value if pairs is before else dict(pairs)
    elif isinstance(value, BaseModel):
        fields = _rewritten(old := list(vars(value).values()), change)
        new = value if fields is old else value.model_copy(update=dict(zip(vars(value), fields, strict=True)))
    return value if new is value or new == value else new


def mentioned(episode: StoredEpisode, texts: Collection[str]) -> list[str]:
    """Those that may be in the episode. This is far quicker than rewriting it to see."""
    if not texts:
        return []
    bodies = (each.body + each.response_body for each in episode.events if isinstance(each, RequestEvent))
    everything = b"".join((*episode.files().values(), *bodies))  # A body may be stored as Base64.
    return [
        text
        for text in texts
        if any(each in everything for spelling in spellings(text) for each in _stored_forms(spelling))
    ]


def spellings(text: str) -> set[str]:
    """As it is, inside JSON, and inside a URL."""
    quoted = {quote(text, safe, errors="replace") for safe in ("", "/")}
    as_curl_quotes = {re.sub("%..", lambda escape: escape[0].lower(), each) for each in quoted}
    return {text, json.dumps(text)[1:-1], *quoted, *as_curl_quotes}


def _stored_forms(text: str) -> Iterator[bytes]:
    for form in (text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]):
        yield form.encode(errors="surrogateescape")


def _hiding(key: str, name: str) -> Change:
    return partial(with_names, names=dict.fromkeys(spellings(key), name))


def _judged(episode: StoredEpisode, task: TaskInfo | None) -> tuple[str, StoredEpisode | None]:
    """The instruction, and the episode with the answers and the verdict that the task gives to its log."""
    record = episode.record
    if task is None or record.reward is None or record.site is None or record.virtual_seconds is None:
        return "", episode
    try:
        instance = Instance(EpisodeSpec.single(task, record.seed, record.configuration), record.site)
        replay(instance.service, episode.events)
        result = instance.conclude(
            episode.outputs, record.virtual_seconds, record.stop_reason, transcript=episode.trace
        )
    except Exception:  # A task that fails on the changed log must not cost an episode its score.
        return "", None
    record = record.model_copy(update=verdict_fields(result) | {"diagnosis_version": diagnosis.VERSION})
    judged = replace(episode, record=record, events=result.events, lifetimes=result.lifetimes)
    return instance.instruction, judged


def _answers(episode: StoredEpisode) -> Iterator[str]:
    yield from (lifetime.value or "" for lifetime in episode.lifetimes)
    for event in episode.events:
        if isinstance(event, Action) and event.violation:
            yield event.violation.evidence.expected or ""
        if isinstance(event, RequestEvent):
            yield f"{event.response_headers} {event.response_body.decode(errors='replace')}"
        elif isinstance(event, CallEvent):
            yield json.dumps(event.result)
        elif isinstance(event, BreakEvent):
            yield event.message


def _outcome(episode: StoredEpisode) -> object:
    verdicts = [(event.verdict, event.served) for event in episode.events if isinstance(event, Action)]
    return episode.record.reward, episode.record.label, verdicts
