"""One probe from start to end: the scratch folder, the two servers, the agent and the checks."""

import os
import shlex
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from contractbench.episode.surfaces.address import Address
from contractbench.errors import UsageError
from contractbench.probe.agent import AgentLaunch, ProbedAgent, Stopped
from contractbench.probe.channels import MCP, OwnTools, Scratch, find_channel
from contractbench.probe.checks.endurance import check_history, check_wait
from contractbench.probe.checks.inputs import ToolInputs
from contractbench.probe.checks.limits import check_limits
from contractbench.probe.checks.outputs import ToolOutputs
from contractbench.probe.checks.prompt import PROMPT, check_prompt
from contractbench.probe.checks.samples import BIG_INTEGER, LONG_URL, SECRETS, SHORT, VALUE_CHECKS
from contractbench.probe.environment import agent_environment
from contractbench.probe.model.server import serving
from contractbench.probe.report import Direction, ProbeReport, not_measured


@dataclass(frozen=True, slots=True)
class ProbeOptions:
    timeout: float = 45
    tool: str | None = None
    wait: int | None = None
    history: int | None = None


async def run_probe(command: Sequence[str], options: ProbeOptions) -> ProbeReport:
    """Raises UsageError if the agent never calls the model. Any later problem is in the report."""
    report = ProbeReport()
    with tempfile.TemporaryDirectory(prefix="cb-probe-", ignore_cleanup_errors=True) as folder:
        own, prompt_file = OwnTools(Scratch(Path(folder))), Path(folder, "prompt.md")
        prompt_file.write_bytes(PROMPT.encode())
        async with serving() as model, _offering(own, required=options.tool == MCP) as variables:
            environment = agent_environment(os.environ, model.url) | variables
            launch = AgentLaunch(shlex.join(command), prompt_file, environment, options.timeout)
            agent = ProbedAgent(launch, model, lambda tools: find_channel(tools, own, options.tool))
            async with aclosing(agent):
                try:
                    await _check(agent, options, report)
                except Stopped as stop:
                    if report.api is None:
                        raise UsageError(str(stop)) from None
                    report.problem = str(stop)
    _put_in_order(report, options)
    return report


@asynccontextmanager
async def _offering(own: OwnTools, *, required: bool) -> AsyncIterator[dict[str, str]]:
    """Serve our own tools if the `mcp` extra is there. Gives the variables that lead to them."""
    if not (required or find_spec("mcp")):
        yield {}
        return
    from contractbench.agents.external.mcp_server import offer_on_http

    async with offer_on_http(own, Address()) as access:
        try:
            yield access.variables(own.scratch.path)
        finally:
            own.closing.set()


async def _check(agent: ProbedAgent, options: ProbeOptions, report: ProbeReport) -> None:
    try:
        await agent.start()
    finally:
        # With no usable tool, the longest request is the likeliest to be the task and not its title.
        first = agent.request if agent.alive else max(agent.asides, key=lambda each: each.size, default=None)
        if first:
            report.api, report.streamed = first.api, first.streamed
            check_prompt(first.shown, report)
    report.tool = agent.channel.tool.name
    outputs, inputs = ToolOutputs(agent, report), ToolInputs(agent, report)
    await outputs.check(SHORT)
    await inputs.check([SHORT[0], BIG_INTEGER, *SHORT[1:]])
    # Each of these goes alone, since a framework may cut, parse or refuse a whole text because of it.
    await outputs.check([LONG_URL])
    await inputs.check([LONG_URL])
    await outputs.check([replace(BIG_INTEGER, as_json=True)])
    await outputs.check([SECRETS])
    await inputs.check([SECRETS])
    if outputs.work:
        await check_limits(agent, report)
    if agent.early_ending:
        report.notes.append(
            f"The agent {agent.early_ending} before the probe was over, and was started again."
        )
    if options.history:
        await agent.finish()
        outcome = await check_history(agent, options.history, report.output_limit)
        report.checks["history", Direction.TOOL_TO_MODEL] = outcome
    if options.wait:
        await agent.finish()
        report.checks["long_wait", Direction.TOOL_TO_MODEL] = await check_wait(agent, options.wait)
    await agent.finish()


def _put_in_order(report: ProbeReport, options: ProbeOptions) -> None:
    """List every check in a fixed order, those that were never reached too."""
    asked = [name for name, value in (("long_wait", options.wait), ("history", options.history)) if value]
    keys = [(name, direction) for name in VALUE_CHECKS for direction in Direction]
    keys += [(name, Direction.TOOL_TO_MODEL) for name in ("long_output", "many_lines", *asked)]
    missed = not_measured(
        "The probe stopped before it." if report.problem else "No output reached the model."
    )
    report.checks = {key: report.checks.get(key, missed) for key in keys if key not in report.skipped}
