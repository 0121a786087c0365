"""`contractbench probe`."""

import asyncio
import math
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from contractbench.cli.console import complain, stderr, stdout
from contractbench.cli.constants import EXIT_FAILED, EXIT_INTERRUPTED, EXIT_USAGE
from contractbench.cli.output import deliver, refuse_folder
from contractbench.errors import UsageError
from contractbench.portability import refuse_on_windows

if TYPE_CHECKING:
    from contractbench.probe.probing import ProbeOptions
    from contractbench.probe.report import ProbeReport

Format = Literal["table", "json", "markdown"]
_SUFFIXES: dict[str, Format] = {".json": "json", ".md": "markdown"}


def probe(
    *command: str,
    format: Format | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    tool: str | None = None,
    wait: int | None = None,
    history: int | None = None,
    timeout: float = 45,
) -> int:
    """Find out what an agent's framework does to values, with no model and no key.

    Exits with 1 if a value was cut or altered, and with 2 if the agent could not be probed.

    Parameters
    ----------
    command
        What starts the agent, after `--`. It gets the prompt on standard input and in the file
        CONTRACTBENCH_PROMPT_FILE, and its model at OPENAI_BASE_URL or ANTHROPIC_BASE_URL.
    format
        By default a table, or what the suffix of --output suggests.
    output
        Write them to this file.
    tool
        The name of the agent's shell tool, or `mcp` for probe's own tools. By default it is found.
    wait
        Also check that a tool call of this many seconds survives, such as 90.
    history
        Also check that a result stays in the history for this many more calls, such as 100.
    timeout
        How many seconds the agent may stay silent.
    """
    from contractbench.cli.display.probe import in_terminal, render
    from contractbench.probe.probing import ProbeOptions

    refuse_on_windows("`probe`")
    if not command:
        raise UsageError(
            "Give the command that starts the agent, as in: contractbench probe -- python agent.py"
        )
    for flag, value in (("--wait", wait), ("--history", history), ("--timeout", timeout)):
        if value is not None and not 0 < value < math.inf:
            raise UsageError(f"{flag} takes a number above 0, not {value:g}.")
    refuse_folder(output)
    format = format or _SUFFIXES.get(output.suffix.lower() if output else "", "table")

    with stderr.status("Probing the agent…"):
        report = asyncio.run(_until_signalled(command, ProbeOptions(timeout, tool, wait, history)))
    if report is None:
        return EXIT_INTERRUPTED
    text = partial(render, report, format)
    deliver(
        output, text, partial(in_terminal, report, stdout.width) if format == "table" else None, rescue=text
    )
    if report.problem:
        sys.stdout.flush()
        complain(report.problem)
    return EXIT_FAILED if report.damage else EXIT_USAGE if report.problem else 0


async def _until_signalled(command: Sequence[str], options: "ProbeOptions") -> "ProbeReport | None":
    from contractbench.probe.probing import run_probe
    from contractbench.serve.signals import first_of, signals_caught

    with signals_caught() as caught:
        probing = asyncio.create_task(run_probe(command, options))
        await first_of(probing, caught.wait())
    return None if probing.cancelled() else probing.result()
