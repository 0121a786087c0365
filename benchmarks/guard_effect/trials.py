"""One agent, run without the guard and with it on the same instances, and what `compare` makes of that."""

import json
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from benchmarks.guard_effect.reader import copy_the_link
from contractbench import load_results
from tests.support.mini_swe import environment_for, python_with_mini
from tests.support.provider import StandIn
from tests.support.running import cli

# With no anchor to find and ample time, the link is all that can go wrong.
MINI = (
    *("--agent", "py:benchmarks.guard_effect.mini:play"),
    *("--set", "hardening=off", "url_source=response", "ttl_scale=10"),
)


@dataclass(frozen=True)
class Trial:
    name: str
    arguments: Sequence[str]
    """Of `contractbench run`."""
    behind_mini: bool = False


@dataclass(frozen=True)
class Side:
    passed: int
    seconds: float
    """The mean length of an episode, on its clock."""
    failure: str
    """The commonest label of its failures, with the blame if there is one."""

    @classmethod
    def of(cls, folder: Path) -> "Side":
        records = [each.record for each in load_results(folder)]
        failures = Counter(
            ", ".join(filter(None, [record.label, record.decisive and record.decisive.blame]))
            for record in records
            if not record.success
        )
        commonest = max(sorted(failures), key=failures.__getitem__, default="")
        return cls(
            len(records) - failures.total(), fmean(each.virtual_seconds for each in records), commonest
        )


@dataclass(frozen=True)
class Effect:
    pairs: int
    plain: Side
    guarded: Side
    hurt: int
    """Pairs that passed only without the guard."""
    difference: float
    interval: Sequence[float]


def measure(trial: Trial, folder: Path) -> Effect:
    plain, guarded = folder / "plain", folder / "guarded"
    for flags in (["--outdir", str(plain)], ["--outdir", str(guarded), "--guard"]):
        arguments = ["run", *trial.arguments, *flags]
        _behind_mini(arguments, folder) if trial.behind_mini else _command(arguments)
    compared = json.loads(_command(["compare", plain, guarded, "--format", "json"]))
    figures = (compared[name] for name in ("only_a_passed", "difference", "ci95"))
    return Effect(compared["pairs"], Side.of(plain), Side.of(guarded), *figures)


def _command(arguments: list[str | Path]) -> str:
    if (ran := cli(arguments)).code:
        raise SystemExit(ran.err)
    return ran.out


def _behind_mini(arguments: list[str], home: Path) -> None:
    with StandIn(copy_the_link) as provider:
        command = [python_with_mini(), "-m", "contractbench", *arguments, "--workers", "1"]
        ran = subprocess.run(command, env=environment_for(provider, home), capture_output=True, text=True)
    if ran.returncode:
        raise SystemExit(ran.stderr)
