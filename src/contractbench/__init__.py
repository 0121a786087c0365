"""Does an LLM agent use tokens, signed URLs and cursors in time and byte for byte?

The parts for writing tasks are in `contractbench.contracts`. `docs/api.md` lists all that is public.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from contractbench.version import __version__ as __version__

if TYPE_CHECKING:
    from contractbench.contracts.clock import Costs as Costs
    from contractbench.contracts.routes import Tool as Tool
    from contractbench.diagnosis.labels import Cause as Cause
    from contractbench.diagnosis.labels import Label as Label
    from contractbench.diagnosis.log import Violation as Violation
    from contractbench.episode.breaks import NextTurn as NextTurn
    from contractbench.episode.configuration import ToolFaults as ToolFaults
    from contractbench.episode.episode import AsyncEpisode as AsyncEpisode
    from contractbench.episode.episode import open_episode_async as open_episode_async
    from contractbench.episode.prompt import Prompt as Prompt
    from contractbench.episode.prompt import task_prompt as task_prompt
    from contractbench.episode.result import Result as Result
    from contractbench.episode.result import StopReason as StopReason
    from contractbench.episode.sync import Episode as Episode
    from contractbench.episode.sync import open_episode as open_episode
    from contractbench.errors import GuardError as GuardError
    from contractbench.errors import HarnessError as HarnessError
    from contractbench.errors import UsageError as UsageError
    from contractbench.guard.guard import Guard as Guard
    from contractbench.packs import TaskInfo as TaskInfo
    from contractbench.packs import list_tasks as list_tasks
    from contractbench.results.reader import StoredEpisode as StoredEpisode
    from contractbench.results.sources import load_results as load_results
    from contractbench.runs.recorder import record_episode as record_episode
    from contractbench.sandbox.interface import Limits as Limits

# Each name is imported on first use, so that `contractbench --help` starts at once.
_HOMES = {
    "AsyncEpisode": "episode.episode",
    "Cause": "diagnosis.labels",
    "Costs": "contracts.clock",
    "Episode": "episode.sync",
    "Guard": "guard.guard",
    "GuardError": "errors",
    "HarnessError": "errors",
    "Label": "diagnosis.labels",
    "Limits": "sandbox.interface",
    "NextTurn": "episode.breaks",
    "Prompt": "episode.prompt",
    "Result": "episode.result",
    "StopReason": "episode.result",
    "StoredEpisode": "results.reader",
    "TaskInfo": "packs",
    "Tool": "contracts.routes",
    "ToolFaults": "episode.configuration",
    "UsageError": "errors",
    "Violation": "diagnosis.log",
    "list_tasks": "packs",
    "load_results": "results.sources",
    "open_episode": "episode.sync",
    "open_episode_async": "episode.episode",
    "record_episode": "runs.recorder",
    "task_prompt": "episode.prompt",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]
