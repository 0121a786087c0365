"""`contractbench show`."""

import shlex
from contextlib import suppress
from importlib.resources.abc import Traversable
from itertools import islice
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from contractbench.cli.console import stdout
from contractbench.cli.display.timeline import Timeline
from contractbench.cli.display.verdict import heading, remedies, verdict
from contractbench.errors import UsageError
from contractbench.results.archive import open_results, scan
from contractbench.results.reader import StoredEpisode, UnreadableEpisode, read_record
from contractbench.results.sources import no_episodes

_SUGGESTED = 8
_SAMPLED = 200


def show(episode: Path, *, full: Annotated[bool, Parameter(show_default=False)] = False) -> int:
    """Print a stored episode as a timeline of commands and requests, with its verdict.

    Parameters
    ----------
    episode
        An episode's folder. It may lie inside a bundle, as in results.zip/AGENT/run_0/TASK.
    full
        Print the instruction, every request, and commands and outputs in full.
    """
    stored = _read(episode)
    for line in heading(stored.record):
        stdout.print(line, soft_wrap=True)
    for block in Timeline(stored, stdout, full=full).blocks():
        stdout.print(block, soft_wrap=True)
    for line in (*verdict(stored), *remedies(stored, stdout.width)):
        stdout.print(line, soft_wrap=True)
    return 0


def _read(path: Path) -> StoredEpisode:
    if path.is_file() and (path.parent / "reward.json").is_file():
        path = path.parent
    with open_results(path) as root:
        if not (folders := scan(root).episodes):
            raise no_episodes(root)
        if len(folders) > 1:
            raise UsageError(f"{path} holds {len(folders):,} episodes. Give one, such as:\n{_menu(folders)}")
        try:
            return StoredEpisode.read(folders[0])
        except UnreadableEpisode as error:
            raise UsageError(
                f"{error}. Only a whole episode that this harness stored can be shown."
            ) from error


def _menu(folders: list[Traversable]) -> str:
    """Commands to paste, with the episodes that went wrong first."""
    outcomes = {}
    for folder in islice(folders, _SAMPLED):
        outcomes[str(folder)] = "unreadable"
        with suppress(UnreadableEpisode):
            outcomes[str(folder)] = read_record(folder).label or "error"
    chosen = sorted(outcomes, key=lambda name: outcomes[name] == "SUCCESS")[:_SUGGESTED]
    return "\n".join(f"  contractbench show {shlex.quote(name)}  # {outcomes[name]}" for name in chosen)
