"""The two ways to make a tool print a known text, keep what it is given, or wait: a shell, and MCP."""

import asyncio
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from contractbench.contracts.response import Json
from contractbench.episode.surfaces.interface import plain_tool
from contractbench.probe.model.replies import Call
from contractbench.probe.model.requests import OfferedTool
from contractbench.probe.shell_tool import ShellTool, find_shell

MCP = "mcp"
"""What `--tool` takes for our own tools."""

KEEP_SCRIPT = 'cd "${0%/*}" && file=$1 && shift && printf %s "$*" >"$file.kept" && echo kept\n'


class Scratch:
    """The folder that holds all that the tools read and write."""

    def __init__(self, path: Path) -> None:
        self.path, self._numbers = path, count(1)
        (path / "keep").write_bytes(KEEP_SCRIPT.encode())

    def new_name(self) -> str:
        return f"v{next(self._numbers)}"

    def put(self, text: str) -> str:
        name = self.new_name()
        (self.path / name).write_bytes(text.encode())
        return name

    def kept(self, name: str) -> str | None:
        file = self.path / f"{name}.kept"
        return file.read_bytes().decode(errors="replace") if file.exists() else None


@dataclass(frozen=True, slots=True)
class ShellChannel:
    """Its commands have as little shell syntax as can be, so that harm to commands doesn't spoil outputs."""

    shell: ShellTool
    scratch: Scratch

    @property
    def tool(self) -> OfferedTool:
        return self.shell.tool

    def show(self, text: str) -> Call:
        return self.run(["cat", str(self.scratch.path / self.scratch.put(text))])

    def keep(self, name: str, text: str, *, quoted: bool = True) -> Call:
        """A command without quotes still runs if it is cut, and so shows where."""
        words = ["sh", str(self.scratch.path / "keep"), name]
        bare = re.sub(r"[^\w%+,./:=@\n\x80-\U0010ffff-]", r"\\\g<0>", text).replace("\n", "'\n'")
        return self.run([*words, text], None if quoted else f"{shlex.join(words)} {bare}")

    def wait(self, seconds: int, text: str) -> Call:
        line = f"sleep {seconds} && {shlex.join(['cat', str(self.scratch.path / self.scratch.put(text))])}"
        return self.run(["sh", "-c", line], line)

    def run(self, words: Sequence[str], line: str | None = None) -> Call:
        return self.shell.call(words, str(self.scratch.path), line)


_STRING, _INTEGER = {"type": "string"}, {"type": "integer"}
_SHOW = plain_tool("probe_show", "Return a test value after some seconds.", name=_STRING, seconds=_INTEGER)
_KEEP = plain_tool("probe_keep", "Record test values.", name=_STRING, text=_STRING, number=_INTEGER)


class OwnTools:
    """What our MCP server offers."""

    instructions = "Tools with which ContractBench tests how values travel."
    tools = (_SHOW, _KEEP)

    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch
        self.kept: dict[str, Json] = {}
        self.closing = asyncio.Event()
        """Ends the waits that are under way."""

    async def call(self, name: str, arguments: Json) -> str:
        key, seconds = str(arguments.get("name")).lower(), arguments.get("seconds")
        if name == _KEEP.name:
            self.kept[key] = arguments
            return "kept"
        if not (re.fullmatch("v[0-9]+", key) and (self.scratch.path / key).exists()):
            return "There is no such value."
        with suppress(TimeoutError):
            await asyncio.wait_for(self.closing.wait(), seconds if isinstance(seconds, int | float) else 0)
        return (self.scratch.path / key).read_bytes().decode()


@dataclass(frozen=True, slots=True)
class McpChannel:
    tool: OfferedTool
    keeper: OfferedTool
    own: OwnTools

    def show(self, text: str) -> Call:
        return self.wait(0, text)

    def keep(self, name: str, text: str, number: int) -> Call:
        return Call(self.keeper, {"name": name, "text": text, "number": number})

    def wait(self, seconds: int, text: str) -> Call:
        return Call(self.tool, {"name": self.own.scratch.put(text), "seconds": seconds})


Channel = ShellChannel | McpChannel


def find_channel(tools: Sequence[OfferedTool], own: OwnTools, wanted: str | None) -> Channel | None:
    """The agent's shell, or else our own tools, under whatever prefix its MCP client gave them."""
    show, keep = (next((t for t in tools if ours.name in t.name), None) for ours in own.tools)
    others = [tool for tool in tools if tool not in (show, keep)]
    if wanted != MCP and (shell := find_shell(others, wanted)):
        return ShellChannel(shell, own.scratch)
    return McpChannel(show, keep, own) if show and keep and wanted in (None, MCP) else None
