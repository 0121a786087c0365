"""The public class."""

import functools
import hashlib
import inspect
import os
import re
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from contractbench.errors import GuardError, UsageError
from contractbench.guard import state
from contractbench.guard.checking import Checks
from contractbench.guard.memory import Memory
from contractbench.guard.restoring import Restoring
from contractbench.guard.shielding import Shielding
from contractbench.guard.walking import rebuild

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])

_PASSED_IN = re.compile(r"\b(?:Context\b|RunContext|ToolContext|ToolRuntime|Injected[A-Z]|RunnableConfig)")


class Guard:
    """Keeps long tokens and signed URLs out of a model's hands. Make one for each conversation.

    `shortest` is the length from which any opaque value is hidden. `max_bytes` and `max_values` bound the
    memory. `clock` gives the Unix time. A `seed` makes the handles the same in every run; by default no
    two guards share any. Threads may share a guard.
    """

    briefing = (
        "Long tokens and URLs are shown to you as handles: guard_url_..., guard_token_... or "
        "guard_base64_..., ending in 12 digits. That includes any that your own commands print. Write a "
        "handle exactly as it is wherever its value belongs in a tool call, next to other text or handles if "
        "need be, and the exact value is put in its place: servers, programs and files get real values. A "
        "URL's handle stands for all of the URL that was there, already decoded from HTML or JSON. For part "
        "of a value, add a Python slice: HANDLE[-8:] is its last 8 characters, and HANDLE[10:20] is "
        "characters 11 to 20, counting from 1. HANDLE[urlencoded] percent-encodes it, for a query or a form; "
        "a guard_base64 value has +, / or = in it. To read a value's length and a URL's host and parameters, "
        "put HANDLE[show] in any tool call, or HANDLE[10:20,show] to read a part; that call is not run, and "
        "its error message is the answer."
    )
    """A few sentences for the system prompt."""

    def __init__(
        self,
        *,
        shortest: int = 40,
        max_bytes: int = 16_000_000,
        max_values: int = 5_000,
        clock: Callable[[], float] = time.time,
        seed: str | int | None = None,
    ) -> None:
        for name, number in {"shortest": shortest, "max_bytes": max_bytes, "max_values": max_values}.items():
            if not isinstance(number, int) or number < 1:
                raise UsageError(f"A Guard's {name} must be a whole number above 0, not {number!r}.")
        key = os.urandom(32) if seed is None else hashlib.sha256(ascii(seed).encode()).digest()
        self._memory, self._shortest, self._clock = Memory(key, max_bytes, max_values), shortest, clock
        self._lock = threading.RLock()

    def shield(self, text: T) -> T:
        """A prompt or a tool's output, or JSON of any depth, with handles in place of its long values.

        Shield each text once. A handle in `text` is taken for text that only looks like one.
        """
        with self._lock:
            try:
                return cast(T, rebuild(text, Shielding(self._memory, self._shortest, self._clock())))
            finally:
                self._memory.trim()

    def restore(self, arguments: T, *, shell: bool | None = None) -> T:
        """A copy of a string, or of JSON of any depth, with the exact values in place of its handles.

        In a shell command, values are quoted so that they stay data. `shell` says whether the strings are
        commands; by default that is guessed from their keys and their first words. Raises `GuardError` if
        the call must not be sent.
        """
        texts: list[str] = []
        rebuild(arguments, lambda item, _: texts.append(item) if isinstance(item, str) else None)
        with self._lock:
            checks = Checks(self._memory, self._clock(), texts)
            try:
                restored = rebuild(arguments, Restoring(self._memory, checks, shell))
            finally:
                self._memory.trim()
            checks.sent()
            return cast(T, restored)

    def tool(self, function: Function) -> Function:
        """Decorate a tool, sync or async: restore its arguments and shield its result.

        If the call is stopped, the function isn't run, and the result is the message for the model.
        """
        signature = inspect.signature(function)

        def restored(args: tuple[Any, ...], kwargs: dict[str, Any]) -> inspect.BoundArguments:
            call = signature.bind(*args, **kwargs)
            own = {name: item for name, item in call.arguments.items() if _is_argument(signature, name, item)}
            call.arguments.update(self.restore(own))
            return call

        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            try:
                call = restored(args, kwargs)
            except GuardError as error:
                return str(error)
            return self.shield(function(*call.args, **call.kwargs))

        @functools.wraps(function)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            try:
                call = restored(args, kwargs)
            except GuardError as error:
                return str(error)
            return self.shield(await function(*call.args, **call.kwargs))

        return cast(Function, guarded_async if inspect.iscoroutinefunction(function) else guarded)

    def save(self, path: str | os.PathLike[str] | None = None) -> dict[str, Any]:
        """The state, as JSON that holds every hidden value. A `path` gets it as a private file."""
        with self._lock:
            saved = state.state_of(self._memory, self._shortest)
            if path is not None:
                state.write(saved, Path(path))
        return saved

    @classmethod
    def load(
        cls, source: str | os.PathLike[str] | Mapping[str, Any], *, clock: Callable[[], float] = time.time
    ) -> Self:
        """The guard that `save` wrote to a file or returned. Raises `UsageError` if that is damaged."""
        guard = cls(clock=clock)
        if isinstance(source, str | os.PathLike):
            guard._memory, guard._shortest = state.from_state(state.read(Path(source)), str(source))
        else:
            guard._memory, guard._shortest = state.from_state(source, "The state")
        return guard


def _is_argument(signature: inspect.Signature, name: str, item: object) -> bool:
    """As opposed to what a framework passes in, which holds the history and must stay the same object."""
    kinds = f"{type(item).__name__} {signature.parameters[name].annotation}"
    return name not in ("self", "cls") and not _PASSED_IN.search(kinds)
