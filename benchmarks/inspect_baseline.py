"""Inspect AI evaluations whose samples do nothing but call bash."""

import os
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import Model, ModelOutput, ModelUsage, get_model
from inspect_ai.solver import Generate, Solver, TaskState, generate, solver, use_tools
from inspect_ai.tool import bash

_MOCK = "mockllm/model"


def with_mock_model(samples: int, commands: Sequence[str], logs: Path) -> None:
    """As an evaluation makes its tool calls, from a model that answers at once."""
    replies = []
    for _ in range(samples):
        replies += [ModelOutput.for_tool_call(_MOCK, "bash", {"command": command}) for command in commands]
        replies.append(ModelOutput.from_content(_MOCK, "Done."))
    for reply in replies:
        reply.usage = ModelUsage()  # Or else it would count tokens, with a tokenizer that it downloads.
    model = get_model(_MOCK, custom_outputs=replies, memoize=False)
    _evaluate(samples, [use_tools(bash()), generate(), _require_output(commands)], model, logs)


def without_model(samples: int, commands: Sequence[str], logs: Path) -> None:
    """The least that a sample can cost: its solver calls the tool's function, and logs no tool call."""
    _evaluate(samples, [_run_each(commands)], "none", logs)


@solver
def _run_each(commands: Sequence[str]) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        for command in commands:
            await bash()(command)
        return state

    return solve


@solver
def _require_output(commands: Sequence[str]) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        shown = [message.text.strip() for message in state.messages if message.role == "tool"]
        if shown != [command.removeprefix("echo ") for command in commands]:
            raise RuntimeError(f"The commands printed {shown}.")
        return state

    return solve


def _evaluate(samples: int, steps: list[Solver], model: Model | str, logs: Path) -> None:
    task = inspect_ai.Task([Sample("Run them.") for _ in range(samples)], solver=steps, sandbox="local")
    # Its tool starts login shells, and the user's profile is not part of its cost.
    with patch.dict(os.environ, HOME=str(logs)):
        [log] = inspect_ai.eval(task, model=model, max_samples=1, display="none", log_dir=str(logs))
    if log.status != "success":
        raise RuntimeError(f"Inspect AI failed: {log.error}")
