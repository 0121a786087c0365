"""The checks that need no sandbox, only the reference runs' logs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from contractbench.episode.result import Result
from contractbench.errors import describe_crash
from contractbench.packs import load_pack
from contractbench.soundness.carried import check_carried
from contractbench.soundness.findings import Aspect, Soundness
from contractbench.soundness.fuzzing import Fuzzing
from contractbench.soundness.leaks import Leaks
from contractbench.soundness.mutations import Mutations
from contractbench.soundness.rerun import Trajectory
from contractbench.soundness.seeding import check_distinct, check_repeatable, check_shortcuts

_SEEDS_AN_EXAMINATION = 20
"""Mutation and fuzzing are done on the first seed, and on one in this many after it."""


@dataclass(frozen=True, slots=True)
class Reference:
    instruction: str
    result: Result


def examine(pack: Path, task: str, references: Sequence[Reference]) -> Soundness:
    """Runs in a worker process. It needs at least two references."""
    info, found = load_pack(pack).task(task), Soundness(task)
    runs = [Trajectory.of(info, reference.result) for reference in references]
    try:
        for index, (run, reference) in enumerate(zip(runs, references, strict=True)):
            if not check_repeatable(run, reference.result, reference.instruction, found):
                break  # Every other check plays the run again.
            other = runs[index - 1]
            check_distinct(run, other, found)
            check_shortcuts(run, other, found)
            if index % _SEEDS_AN_EXAMINATION == 0:
                leaks = Leaks(run, other, found)
                Fuzzing(run, leaks, found).check()
                Mutations(run, leaks, found).check()
                check_carried(run, other, found)
    except Exception as error:
        found.expect(
            Aspect.FUZZING, False, f"A changed reference run crashes the task: {describe_crash(error)}"
        )
    return found
