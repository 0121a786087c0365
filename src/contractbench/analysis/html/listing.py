"""The list of episodes, as data for the page's script: what tells each apart, and its address."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.resources.abc import Traversable
from typing import Any

from contractbench.analysis.groups import Group
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.outcome import Outcome, Setup
from contractbench.analysis.table import printable

_SUMMARY, _ADDRESS = 160, 12


def listing(boards: Sequence[Leaderboard]) -> dict[str, Any]:
    """Each episode is a row, in the order in which `episode.js` unpacks it."""
    groups = [(place, board, group) for place, board in enumerate(boards) for group in board.groups]
    taken: Counter[str] = Counter()
    episodes = []
    for number, (*_, group) in enumerate(groups):
        for each, play in zip(group.tally.outcomes, _plays(group), strict=True):
            address = _address(group.setup, each)
            taken[address] += 1
            episodes.append(
                [
                    # Only exact copies share a digest, so it doesn't matter which of them comes first.
                    address if taken[address] == 1 else f"{address}-{taken[address]}",
                    number,
                    printable(each.task),
                    # JavaScript would round a large number.
                    None if each.run_seed is None else str(each.run_seed),
                    each.run,
                    play,
                    each.reward,
                    each.label or "error",
                    each.explanation[:_SUMMARY],
                ]
            )
    return {
        "groups": [
            {
                "agent": printable(group.name),
                "pack": printable(board.title),
                "board": place,
                "letter": board.letter(group),
            }
            for place, board, group in groups
        ],
        "episodes": episodes,
    }


def _address(setup: Setup, outcome: Outcome) -> str:
    """A digest of what the episode is. People keep these, so what goes into it must not change."""
    identity: list[object] = [setup.agent, setup.pack, outcome.task, outcome.run]
    if setup.configuration:
        identity += [setup.pack_version, setup.key, outcome.seed, outcome.real_seconds]
    elif outcome.folder:
        # The published runner stores no seed or duration, and its version is a path, which depends on
        # the other folders in the report.
        identity += _digests_of_files(outcome.folder)
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:_ADDRESS]


def _digests_of_files(folder: Traversable) -> Iterator[str]:
    for name in ("reward.json", "agent_trace.json"):
        with suppress(OSError, KeyError):
            yield hashlib.sha256((folder / name).read_bytes()).hexdigest()


def _plays(group: Group) -> list[int | None]:
    """For each episode, its number among those with the same task, seed and run, if there are several."""
    alike = defaultdict(list)
    for place, each in enumerate(group.tally.outcomes):
        alike[each.task, each.run_seed, each.run].append(place)
    plays: list[int | None] = [None] * group.tally.episodes
    for places in alike.values():
        for play, place in enumerate(places if len(places) > 1 else (), start=1):
            plays[place] = play
    return plays
