"""Scripted baselines: the reference solution, run with a client that has one known flaw."""

import inspect
from dataclasses import dataclass
from typing import TYPE_CHECKING

from contractbench.agents.builtin import scripted_clients as clients
from contractbench.agents.builtin.reference import CLIENT_IMPORT, Null, play_solution, read_solution
from contractbench.contracts.seeds import Draw
from contractbench.episode.result import StopReason
from contractbench.errors import UsageError, unknown
from contractbench.results.trace import Trace

if TYPE_CHECKING:
    from contractbench.episode.episode import AsyncEpisode


@dataclass(frozen=True, slots=True)
class Amount:
    """The number after the colon in a baseline's name."""

    meaning: str
    default: float
    least: float
    most: float
    whole: bool = False


@dataclass(frozen=True, slots=True)
class Flaw:
    client: type[clients.Flawed]
    summary: str
    amount: Amount | None = None
    with_handles: type[clients.Flawed] | None = None
    """The client to use behind the guard, so that the flaw acts on a handle's own text."""


FLAWS = {
    "scripted/reencoder": Flaw(clients.Reencoder, "Parses each URL's query and builds it again"),
    "scripted/impatient": Flaw(clients.Impatient, "Waits one second, whatever wait was announced"),
    "scripted/dawdler": Flaw(
        clients.Dawdler,
        "Pauses N seconds between one request and the next",
        Amount("a number of seconds", 50, 0, 86_400),
    ),
    "scripted/cutter": Flaw(
        clients.Cutter,
        "Cuts each URL and value at N characters",
        Amount("a whole number of characters", 3000, 1, 10_000_000, whole=True),
        clients.HandleCutter,
    ),
    "scripted/typist": Flaw(
        clients.Typist,
        "Mistypes each character of a query or value with probability N",
        Amount("a probability", 0.001, 0, 1),
        clients.HandleTypist,
    ),
}


class Scripted(Null):
    """The baseline that a name such as `scripted/dawdler:45` stands for."""

    def __init__(self, spec: str) -> None:
        name, colon, text = spec.partition(":")
        if name not in FLAWS:
            raise unknown("agent", name, FLAWS)
        self._flaw = FLAWS[name]
        kinds = filter(None, [self._flaw.client, self._flaw.with_handles])
        self._sources = {client: _source(client) for client in kinds}
        default = self._flaw.amount.default if self._flaw.amount else 0
        self._amount = _parse(name, text, self._flaw.amount) if colon else default
        self.name = name if self._amount == default else f"{name}:{self._amount:.15g}"

    async def play(self, episode: "AsyncEpisode", trace: Trace) -> StopReason:
        solution = read_solution(episode.task, episode.surface)
        if not (imported := CLIENT_IMPORT.search(solution)):
            raise UsageError(
                f"{self.name} can't play {episode.task.name}, whose solution doesn't use the reference "
                "client. Leave the task out with --tasks, or choose another agent."
            )
        # A derived seed, since the episode's own would reveal every secret of the task.
        seed = int(Draw("scripted", episode.seed).hex(8), 16)
        sees_handles = episode.guarded and episode.surface == "http"
        client = (sees_handles and self._flaw.with_handles) or self._flaw.client
        flaw = (
            f"\n{self._sources[client]}Client = {client.__name__}\n"
            f"Client.amount, Client.chance_seed = {self._amount!r}, {seed}\n"
        )
        flawed = solution[: imported.end()] + flaw + solution[imported.end() :]
        return await play_solution(episode, flawed, trace)


def _source(client: type[clients.Flawed]) -> str:
    lineage = [each for each in reversed(client.__mro__) if issubclass(each, clients.Flawed)]
    return "".join(map(inspect.getsource, lineage))


def _parse(name: str, text: str, amount: Amount | None) -> float:
    if amount is None:
        raise UsageError(f"{name} takes no number. Leave out ':{text}'.")
    try:
        number = int(text) if amount.whole else float(text)
    except ValueError:
        number = None
    if number is None or not amount.least <= number <= amount.most:
        raise UsageError(
            f"{name} takes {amount.meaning} from {amount.least:,} to {amount.most:,}, not {text!r}. "
            f"For example: {name}:{amount.default:g}"
        )
    return number
