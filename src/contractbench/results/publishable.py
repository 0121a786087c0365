"""An episode as it may be published: without keys, the author's paths, or the addresses of providers."""

import re
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import TypeVar

from contractbench.packs import TaskInfo
from contractbench.results.privacy import public_name, without_places
from contractbench.results.reader import StoredEpisode
from contractbench.results.record import Record
from contractbench.results.redaction import mentioned, spellings, with_change, without_keys
from contractbench.results.trace import Trace

_Part = TypeVar("_Part", Record, Trace)


def publishable(episode: StoredEpisode, task: TaskInfo | None) -> StoredEpisode:
    """Give the `task` of a scored episode, which is replayed if anything has to be taken out."""
    episode = without_keys(episode, task)
    record, trace = _with_public_model(episode.record), _with_public_model(episode.trace)
    # An error message can quote any path or address, perhaps from another machine, so none is kept.
    fields = {"agent": public_name(record.agent), "error": record.error and without_places(record.error)}
    trace = trace.model_copy(update={"notes": [without_places(note) for note in trace.notes]})
    episode = replace(episode, record=record.model_copy(update=fields), trace=trace)
    folders = _private_folders(record)
    for folder in sorted(mentioned(episode, folders), key=len, reverse=True):
        whole = re.compile(rf"(?:{'|'.join(map(re.escape, spellings(folder)))})(?![\w-])")
        episode = with_change(episode, task, partial(whole.sub, folders[folder]))
    return episode


def _with_public_model(part: _Part) -> _Part:
    sent = part.settings_sent
    if isinstance(asked := sent.get("model"), str):
        sent = sent | {"model": public_name(asked)}
    return part.model_copy(update={"model": part.model and public_name(part.model), "settings_sent": sent})


def _private_folders(record: Record) -> dict[str, str]:
    """The placeholder for each private folder that an agent could have seen or named."""
    own: dict[PurePath, str] = {
        Path.cwd(): "/[folder]",
        Path(__file__).parents[2]: "/[packages]",
        Path(sys.prefix): "/[python]",
        Path.home(): "/[home]",
    }
    if site := record.site:
        # Without isolation, the output folder is in a home of its own, inside a scratch folder.
        output = (PurePosixPath if site.output_dir.startswith("/") else PureWindowsPath)(site.output_dir)
        own |= zip(output.parents, ("/root", "/[scratch]"), strict=False)
    # Folders such as /root, /tmp and /usr/local are in every sandbox, so they are not private.
    private = (path for path in own if len(path.parts) > 2 and path.parts[1] != "usr")
    return {name: own[path] for path in private for name in (str(path), path.as_posix())}
