"""Model to tool: the model writes values in a call, and the tool keeps what it is given."""

import html
import re
from collections.abc import Sequence
from dataclasses import replace

from contractbench.diagnosis import diagnose
from contractbench.probe.agent import ProbedAgent
from contractbench.probe.channels import McpChannel, ShellChannel
from contractbench.probe.checks.judging import judge_received, nothing_arrived
from contractbench.probe.checks.notices import excerpt, is_about_size, refusal_in
from contractbench.probe.checks.samples import BIG_INTEGER, Sample, joined
from contractbench.probe.report import INTACT, CheckOutcome, Direction, ProbeReport, Verdict, not_measured

_SHELL_ERROR = re.compile(r"sh: .*(not found|File name too long|Unterminated quoted string|unexpected EOF)")
_UNENDED_ENTITY = re.compile(r"&(amp|quot|lt|gt)\Z")


class ToolInputs:
    def __init__(self, agent: ProbedAgent, report: ProbeReport) -> None:
        self._agent, self._report = agent, report
        self._work = False
        """Whether any value has reached the tool."""
        self._vanished: list[Sample] = []
        """Those whose call failed with no word but the shell's. That is damage, if other calls work."""

    async def check(self, samples: Sequence[Sample], *, quoted: bool = True) -> None:
        """Values that are lost with no refusal are sent again, alone and without quotes.

        A limit may have hit the call that they shared, and a cut inside quotes leaves a command that no
        shell runs.
        """
        kept, result = await self._send(samples, quoted)
        self._work |= kept is not None
        declined = refusal_in(result) if kept is None and result and not _SHELL_ERROR.search(result) else None
        channel, shared = self._agent.channel, len(samples) > 1
        has_quotes = quoted and isinstance(channel, ShellChannel) and not channel.shell.takes_words
        lost_some = not all(sample.is_framed_in(kept or "") for sample in samples)
        for sample in samples:
            outcome = declined or judge_received(sample, kept or "")
            if declined:
                again = shared and is_about_size(result or "")
            else:
                again = lost_some and outcome is not INTACT and (shared or (has_quotes and not outcome))
            if again and result is not None:
                await self.check([sample], quoted=bool(declined))
                continue
            if lost_some and kept and not quoted:
                outcome = _ended_by_shell(sample, kept) or outcome
            self._report.add(
                sample.check, Direction.MODEL_TO_TOOL, outcome or self._lost(sample, kept, result)
            )
        for sample in self._vanished if self._work else ():
            self._report.add(sample.check, Direction.MODEL_TO_TOOL, nothing_arrived(sample.value, ""))

    async def _send(self, samples: Sequence[Sample], quoted: bool) -> tuple[str | None, str | None]:
        """What the tool kept, and its result."""
        channel = self._agent.channel
        if isinstance(channel, McpChannel):
            return await self._send_over_mcp(channel, samples)
        name = channel.scratch.new_name()
        result = await self._agent.call(channel.keep(name, joined(samples), quoted=quoted))
        return channel.scratch.kept(name), result

    async def _send_over_mcp(
        self, channel: McpChannel, samples: Sequence[Sample]
    ) -> tuple[str | None, str | None]:
        """Here the integer can travel as a JSON number."""
        name, has_number = channel.own.scratch.new_name(), BIG_INTEGER in samples
        text = joined(sample for sample in samples if sample is not BIG_INTEGER)
        result = await self._agent.call(channel.keep(name, text, int(BIG_INTEGER.value) if has_number else 0))
        if (arguments := channel.own.kept.get(name)) is None:
            return None, result
        number = replace(BIG_INTEGER, value=str(arguments.get("number"))).text + "\n" if has_number else ""
        return f"{number}{arguments.get('text', '')}", result

    def _lost(self, sample: Sample, kept: str | None, result: str | None) -> CheckOutcome:
        if kept is not None:
            return nothing_arrived(sample.value, kept)
        if result is None:
            return not_measured(self._agent.why_no_result)
        if not result.strip() or _SHELL_ERROR.search(result):
            self._vanished.append(sample)
        return not_measured(f"The call did not run. Its result was {excerpt(result)}")


def _ended_by_shell(sample: Sample, kept: str) -> CheckOutcome | None:
    """The outcome, if a change to the command made the shell end the value early."""
    start = kept.partition(f"{sample.opening} ")[2]
    if _UNENDED_ENTITY.search(start) and not sample.value.startswith(start):
        finding = diagnose(f"{start};", [html.unescape(start)])
        return CheckOutcome(Verdict.ALTERED, finding.explanation, finding.cause)
    if "\n" in sample.value and sample.value.lstrip().startswith(f"{start}\n"):
        return not_measured("A line break needs quotes, and the command's quotes did not survive.")
    return None
