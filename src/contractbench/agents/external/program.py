"""`cmd:COMMAND`: an outside program plays each episode through an MCP server, or with its own tools."""

import hashlib
import logging
import os
import re
import shlex
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from contractbench.agents.external import transcript_file
from contractbench.agents.external.launch import NOT_STARTED, running
from contractbench.agents.interface import AgentOptions
from contractbench.episode.configuration import AgentConfig
from contractbench.episode.episode import AsyncEpisode
from contractbench.episode.result import StopReason
from contractbench.episode.supervised import Supervised
from contractbench.episode.surfaces.address import Address
from contractbench.episode.surfaces.direct import WAIT_PATH
from contractbench.errors import HarnessError, UsageError
from contractbench.portability import refuse_on_windows
from contractbench.results.privacy import redact
from contractbench.results.trace import Trace

logger = logging.getLogger("contractbench")

_KEPT_CHARACTERS = 4000
_TOKEN = "CONTRACTBENCH_MCP_TOKEN"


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
        reach = _with_own_tools if episode.surface == "direct" else _over_mcp
        with tempfile.TemporaryDirectory(prefix="cb-agent-") as folder:
            async with reach(supervised, Path(folder)) as (preamble, variables):
                prompt = Path(folder, "prompt.md")
                prompt.write_text(f"{preamble}\n\n{episode.briefing}\n\n{episode.instruction}", "utf-8")
                variables[transcript_file.VARIABLE] = str(reported := Path(folder, "transcript.json"))
                try:
                    async with running(self._command, prompt, os.environ | variables, output) as exited:
                        await supervised.oversee(exited, self._patience)
                        status = exited.result() if exited.done() else None
                finally:
                    transcript_file.report_file(reported, episode.report)
                    said = redact(output.decode(errors="replace")).strip()
                    if token := variables.get(_TOKEN):
                        said = said.replace(token, "[token]")
                    if said:
                        trace.notes.append(f"The program's output ends with:\n{said[-_KEPT_CHARACTERS:]}")
        if status is None:
            trace.notes.append("The program was still running after its episode was over, and was ended.")
        if not status:
            return StopReason.FINISHED
        ending = ": ".join([f"exit status {status}", *said[-200:].splitlines()[-1:]])
        if status in NOT_STARTED and not (episode.logged or supervised.finished):
            raise UsageError(f"The command after cmd: could not be started ({ending}).")
        if status == os.EX_TEMPFAIL and not (supervised.finished or episode.timed_out):
            raise HarnessError(f"The program reported a temporary fault ({ending}).")
        trace.notes.append(f"The program ended with exit status {status}.")
        logger.warning("%s crashed with %s", self.name, ending)
        return StopReason.AGENT_CRASH

    async def close(self) -> None:
        """It holds nothing between episodes."""


@asynccontextmanager
async def _over_mcp(supervised: Supervised, folder: Path) -> AsyncIterator[tuple[str, dict[str, str]]]:
    """Gives the start of the prompt, and the program's environment variables."""
    # Imported here, since the direct surface works without the `mcp` extra.
    from contractbench.agents.external.mcp_server import NAME, OneEpisode, offer_on_http

    async with offer_on_http(OneEpisode(supervised), Address()) as access:
        yield (
            f"Do this task with the tools of the MCP server `{NAME}`. The addresses and files that it names "
            "can be reached through those tools alone.",
            access.variables(folder),
        )


@asynccontextmanager
async def _with_own_tools(supervised: Supervised, _: Path) -> AsyncIterator[tuple[str, dict[str, str]]]:
    episode = supervised.episode
    yield (
        "Do this task with your own tools.",
        {
            "CONTRACTBENCH_BASE_URL": episode.base_url,
            "CONTRACTBENCH_OUTPUT_DIR": episode.output_dir,
            "CONTRACTBENCH_WAIT_URL": episode.base_url + WAIT_PATH,
        },
    )


def _program(command: str) -> str:
    try:
        words = [word for word in shlex.split(command, comments=True) if "=" not in word]
    except ValueError:  # The shell knows more forms of quoting than shlex.
        return "sh"
    if not words:
        raise UsageError("cmd: takes a shell command, as in --agent cmd:'python my_agent.py'.")
    return re.sub(r"[^A-Za-z0-9.]+", "-", Path(words[0]).name).strip("-.")[:40] or "sh"
