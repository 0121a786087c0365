"""Does an LLM agent use tokens, signed URLs and cursors in time and byte for byte?

The parts for writing tasks are in `contractbench.contracts`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from contractbench.version import __version__ as __version__

if TYPE_CHECKING:
    from contractbench.contracts.clock import Costs as Costs
    from contractbench.contracts.labels import Cause as Cause
    from contractbench.contracts.labels import Label as Label
    from contractbench.contracts.log import Violation as Violation
    from contractbench.contracts.routes import Tool as Tool
    from contractbench.episode.blocking import Episode as Episode
    from contractbench.episode.blocking import open_episode as open_episode
    from contractbench.episode.configuration import ToolFaults as ToolFaults
    from contractbench.episode.opening import open_episode_async as open_episode_async
    from contractbench.episode.playing import AsyncEpisode as AsyncEpisode
    from contractbench.episode.result import Result as Result
    from contractbench.episode.result import StopReason as StopReason
    from contractbench.errors import HarnessError as HarnessError
    from contractbench.errors import UsageError as UsageError
    from contractbench.packs import TaskInfo as TaskInfo
    from contractbench.packs import list_tasks as list_tasks
    from contractbench.runs.recording import record_episode as record_episode
    from contractbench.sandbox.interface import Limits as Limits

# Each name is imported on first use, so that `contractbench --help` starts at once.
_HOMES = {
    "AsyncEpisode": "episode.playing",
    "Cause": "contracts.labels",
    "Costs": "contracts.clock",
    "Episode": "episode.blocking",
    "HarnessError": "errors",
    "Label": "contracts.labels",
    "Limits": "sandbox.interface",
    "Result": "episode.result",
    "StopReason": "episode.result",
    "TaskInfo": "packs",
    "Tool": "contracts.routes",
    "ToolFaults": "episode.configuration",
    "UsageError": "errors",
    "Violation": "contracts.log",
    "list_tasks": "packs",
    "open_episode": "episode.blocking",
    "open_episode_async": "episode.opening",
    "record_episode": "runs.recording",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]
