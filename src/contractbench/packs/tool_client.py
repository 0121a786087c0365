"""What a reference solution is handed on a surface with no shell: the instruction, and the tools."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any


class GaveUp(Exception):
    """Ends a solution that met something it didn't expect. The episode is scored on what was done."""


class ToolClient:
    """A solution defines `async def solve(agent: ToolClient)`. Each call is charged like a model's."""

    def __init__(self, instruction: str, call: Callable[[str, Mapping[str, Any]], Awaitable[str]]) -> None:
        self.instruction = instruction
        self.shown = ""
        """What the latest call returned."""
        self._call = call

    def find(self, pattern: str) -> str:
        """The first group of a pattern in the instruction."""
        return _first(pattern, self.instruction)

    def see(self, pattern: str) -> str:
        """The first group of a pattern in what the latest call returned."""
        return _first(pattern, self.shown)

    async def call(self, tool: str, /, **arguments: Any) -> str:
        """What a model would be shown. An error ends the solution."""
        self.shown = await self._call(tool, arguments)
        if self.shown.startswith("Error:"):
            raise GaveUp(f"{tool} answered: {self.shown[:300]}")
        return self.shown

    async def ask(self, tool: str, /, **arguments: Any) -> Any:
        """The JSON value on the first line of a tool's result."""
        shown = await self.call(tool, **arguments)
        try:
            return json.loads(shown.partition("\n")[0])
        except ValueError:
            raise GaveUp(f"{tool} answered: {shown[:300]}") from None

    def ref(self, name: str, after: str = "") -> int:
        """In a browser's latest snapshot, the first control with this name that follows the text `after`."""
        return int(self.see(rf'(?s){re.escape(after)}.*?"{re.escape(name)}"[^\n]*?\[ref=(\d+)\]'))

    async def click(self, name: str, after: str = "") -> None:
        await self.call("click", ref=self.ref(name, after))


def _first(pattern: str, text: str) -> str:
    if (found := re.search(pattern, text)) is None:
        raise GaveUp(f"Nothing matches {pattern!r} in: {text[:300]}")
    return found[1]
