"""The errors that end in a plain message, for the user or for the model."""

import inspect
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class UsageError(ValueError):
    """Wrong usage or set-up. The message says what to do next; the command exits with 2."""


class HarnessError(RuntimeError):
    """A fault of ours or of a provider. The episode is recorded as an error, never as a failure."""


class GuardError(ValueError):
    """A `Guard` stopped a tool call. Don't send the call; give the model `str(error)` as its result."""


class WrongResult(TypeError):
    """A task's method returned what it must not. The method is over by then, so this points at its start."""

    def __init__(self, method: Callable[..., object], problem: str) -> None:
        super().__init__(f"{method.__name__} {problem}")
        code = getattr(inspect.unwrap(method), "__code__", None)
        self.filename: str | None = code and code.co_filename
        self.lineno: int | None = code and code.co_firstlineno


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a misspelt name, with the nearest valid one."""
    names = sorted(known)
    if nearest := get_close_matches(name, names, n=1, cutoff=0.5):
        return UsageError(f"Unknown {kind} {name!r}. Did you mean {nearest[0]!r}?")
    return UsageError(f"Unknown {kind} {name!r}. Choose from: {', '.join(names)}.")


def missing_extra(extra: str, purpose: str) -> UsageError:
    """The error for an optional dependency that is not installed."""
    from contractbench.origin import install_command  # Reading a package's metadata is slow to import.

    return UsageError(f"{purpose} needs the {extra!r} extra. Run: {install_command(extra)}")


def invalid_fields(error: "ValidationError") -> str:
    """Each field and what is wrong with it. `str(error)` also quotes the input, which may be a key."""
    return "; ".join(
        f"{'.'.join(map(str, each['loc']))}: {each['msg']}".lstrip(": ") for each in error.errors()
    )


def task_failed(error: Exception) -> HarnessError:
    """The error for a task's code that raised."""
    return HarnessError(f"The task failed: {describe_crash(error)}")


@contextmanager
def task_faults() -> Iterator[None]:
    """Take any exception in the block for the task's."""
    try:
        yield
    except Exception as error:
        raise task_failed(error) from error


@contextmanager
def running_task_code() -> Iterator[None]:
    """Turn an exception from a pack's files into a `HarnessError` that names the file and line."""
    try:
        yield
    except (UsageError, HarnessError):
        raise
    except Exception as error:
        if _place_in_pack(error) is None:
            raise
        raise task_failed(error) from error


def describe_crash(error: BaseException) -> str:
    """One line on an exception in a task's code, with the innermost line of a pack's module or template."""
    if isinstance(error, HarnessError) and error.__cause__:
        error = error.__cause__
    place = _place_in_pack(error)
    words = error.msg if place and isinstance(error, SyntaxError) else error
    where = f" at {place}" if place else ""
    return f"{type(error).__name__}{where}: {str(words)[:200]}"


def _place_in_pack(error: BaseException) -> str | None:
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError | WrongResult) and error.filename and error.lineno:
        places.append((error.filename, error.lineno))  # No frame of the traceback is there.
    return next((f"{file}:{line}" for file, line in reversed(places) if _is_in_pack(Path(file))), None)


def _is_in_pack(file: Path) -> bool:
    # A pack's folder may hold a virtual environment, and an installed pack lies in one.
    folders = takewhile(lambda folder: folder.name != "site-packages", file.parents)
    return file.is_absolute() and any((folder / "pack.toml").is_file() for folder in folders)
