"""The errors that end in a plain message, for the user or for the model."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(ValueError):
    """Wrong usage or set-up. The message says what to do next; the command exits with 2."""


class HarnessError(RuntimeError):
    """A fault of ours or of a provider. The episode is recorded as an error, never as a failure."""


class GuardError(ValueError):
    """A `Guard` stopped a tool call. Don't send the call; give the model `str(error)` as its result."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a misspelt name, with the nearest valid one."""
    names = sorted(known)
    if nearest := get_close_matches(name, names, n=1, cutoff=0.5):
        return UsageError(f"Unknown {kind} {name!r}. Did you mean {nearest[0]!r}?")
    return UsageError(f"Unknown {kind} {name!r}. Choose from: {', '.join(names)}.")


def missing_extra(extra: str, purpose: str) -> UsageError:
    """The error for an optional dependency that is not installed."""
    return UsageError(
        f"{purpose} needs the {extra!r} extra. In a ContractBench checkout, run: pip install '.[{extra}]'"
    )


def task_failed(error: Exception) -> HarnessError:
    """The error for a handler that raised."""
    return HarnessError(f"The task failed: {describe_crash(error)}")


def describe_crash(error: BaseException) -> str:
    """One line on an exception in a task's code, with the innermost line of a task or template."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    frame = next((each for each in frames if each.filename.endswith(("task.py", ".md", ".html"))), None)
    where = f" at {frame.filename}:{frame.lineno}" if frame else ""
    return f"{type(error).__name__}{where}: {str(error)[:200]}"
