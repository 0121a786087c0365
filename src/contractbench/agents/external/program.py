"""`cmd:COMMAND`: an outside program plays each episode through an MCP server of its own."""

import asyncio
import hashlib
import json
import logging
import os
import re
import shlex
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from contractbench.agents.external.launch import running
from contractbench.agents.external.mcp_server import NAME, Access, OneEpisode, offer_on_http
from contractbench.agents.interface import AgentOptions
from contractbench.episode.configuration import AgentConfig
from contractbench.episode.episode import AsyncEpisode
from contractbench.episode.result import StopReason
from contractbench.episode.supervised import Supervised
from contractbench.episode.surfaces.direct import Address
from contractbench.errors import HarnessError, UsageError
from contractbench.portability import refuse_on_windows
from contractbench.results.privacy import redact
from contractbench.results.trace import Trace

logger = logging.getLogger("contractbench")

_NOT_STARTED = (126, 127)
_KEPT_CHARACTERS = 4000
_PREAMBLE = (
    f"Do this task with the tools of the MCP server `{NAME}`. The addresses and files that it names can be "
    "reached through those tools alone."
)


class ProgramAgent:
    trusted = False
    conduct = AgentConfig(adapter="command", external=True)

    def __init__(self, command: str, options: AgentOptions) -> None:
        refuse_on_windows("A `cmd:` agent")
        self._command, self._patience = command, options.provider_timeout
        # The command itself is never stored, since it may hold a key.
        self.name = f"cmd/{_program(command)}-{hashlib.sha256(os.fsencode(command)).hexdigest()[:8]}"

    async def play(self, episode: AsyncEpisode, trace: Trace) -> StopReason:
        supervised, output = Supervised(episode), bytearray()
        prompt = f"{_PREAMBLE}\n\n{episode.briefing}\n\n{episode.instruction}"
        async with offer_on_http(OneEpisode(supervised), Address()) as access:
            try:
                async with _running(self._command, prompt, access, output) as exited:
                    await supervised.oversee(exited, self._patience)
                    status = exited.result() if exited.done() else None
            finally:
                said = redact(output.decode(errors="replace")).replace(access.token, "[token]").strip()
                if said:
                    trace.notes.append(f"The program's output ends with:\n{said[-_KEPT_CHARACTERS:]}")
        if status is None:
            trace.notes.append("The program was still running after its episode was over, and was ended.")
        if not status:
            return StopReason.FINISHED
        ending = ": ".join([f"exit status {status}", *said[-200:].splitlines()[-1:]])
        if status in _NOT_STARTED and not (supervised.calls or supervised.finished):
            raise UsageError(f"The command after cmd: could not be started ({ending}).")
        if status == os.EX_TEMPFAIL and not (supervised.finished or episode.timed_out):
            raise HarnessError(f"The program reported a temporary fault ({ending}).")
        trace.notes.append(f"The program ended with exit status {status}.")
        logger.warning("%s crashed with %s", self.name, ending)
        return StopReason.AGENT_CRASH

    async def close(self) -> None:
        """It holds nothing between episodes."""


@asynccontextmanager
async def _running(
    command: str, prompt: str, access: Access, output: bytearray
) -> AsyncIterator[asyncio.Task[int]]:
    """Run the command until the block ends, keeping the end of what it prints. Gives its exit status."""
    with tempfile.TemporaryDirectory(prefix="cb-agent-") as folder:
        prompt_file, client_file = Path(folder, "prompt.md"), Path(folder, "mcp.json")
        prompt_file.write_text(prompt, encoding="utf-8")
        client_file.write_text(json.dumps(access.client_configuration))
        variables = {
            "CONTRACTBENCH_MCP_CONFIG": str(client_file),
            "CONTRACTBENCH_MCP_URL": access.url,
            "CONTRACTBENCH_MCP_TOKEN": access.token,
        }
        async with running(command, prompt_file, os.environ | variables, output) as exited:
            yield exited


def _program(command: str) -> str:
    try:
        words = [word for word in shlex.split(command, comments=True) if "=" not in word]
    except ValueError:  # The shell knows more forms of quoting than shlex.
        return "sh"
    if not words:
        raise UsageError("cmd: takes a shell command, as in --agent cmd:'python my_agent.py'.")
    return re.sub(r"[^A-Za-z0-9.]+", "-", Path(words[0]).name).strip("-.")[:40] or "sh"
