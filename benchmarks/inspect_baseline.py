"""An Inspect AI evaluation whose samples only call bash."""

import os
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import bash


@solver
def run_each(commands: Sequence[str]) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        for command in commands:
            await bash()(command)
        return state

    return solve


def evaluate(samples: int, commands: Sequence[str], logs: Path) -> None:
    """One sample at a time, with no model, as the episodes that it is compared with."""
    task = inspect_ai.Task(
        [Sample("Run them.") for _ in range(samples)], solver=run_each(commands), sandbox="local"
    )
    # Its tool starts login shells, and the user's profile is not part of its cost.
    with patch.dict(os.environ, HOME=str(logs)):
        [log] = inspect_ai.eval(task, model="none", max_samples=1, display="none", log_dir=str(logs))
    if log.status != "success":
        raise RuntimeError(f"Inspect AI failed: {log.error}")
