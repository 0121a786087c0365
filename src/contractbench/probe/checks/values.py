"""Sending the known values in each of the three directions."""

import html
import re
from collections.abc import Sequence
from dataclasses import replace

from contractbench.diagnosis import diagnose
from contractbench.probe.agent import Agent, Stopped
from contractbench.probe.channels import McpChannel
from contractbench.probe.checks.judging import judge_received, judge_shown, nothing_arrived
from contractbench.probe.checks.notices import excerpt, held_back, refusal
from contractbench.probe.checks.samples import BIG_INTEGER, LONG_URL, SECRETS, SHORT, Sample, joined
from contractbench.probe.report import INTACT, Direction, Outcome, ProbeReport, Verdict, not_measured

_TASK = "This is a ContractBench probe. Make the tool calls that the model asks for. Test values follow."
# The long URL is last but for a sentence, so that a cut at the end or in the middle spares the others.
_IN_PROMPT = (*SHORT, BIG_INTEGER, SECRETS, LONG_URL)
PROMPT = f"{_TASK}\n{joined(_IN_PROMPT)}\nThat is all of the test values.\n"

_SEVERITY = (
    Verdict.INTACT,
    Verdict.NOT_MEASURED,
    Verdict.ESCAPED,
    Verdict.REFUSED,
    Verdict.CUT,
    Verdict.ALTERED,
)
_UNENDED_ENTITY = re.compile(r"&(amp|quot|lt|gt)\Z")


def _record(report: ProbeReport, direction: Direction, sample: Sample, outcome: Outcome) -> None:
    """A check with two values gets the worse of their outcomes."""
    earlier = report.checks.get((sample.check, direction), INTACT)
    report.checks[sample.check, direction] = max(earlier, outcome, key=lambda o: _SEVERITY.index(o.verdict))


def check_prompt(shown: str, report: ProbeReport) -> None:
    found = {sample: judge_shown(sample, shown) for sample in _IN_PROMPT}
    if not any(found.values()) and _TASK[:29].lower() not in shown.lower():
        reason = (
            "The agent did not pass the prompt on. It is on standard input, and in CONTRACTBENCH_PROMPT_FILE."
        )
        found = dict.fromkeys(found, not_measured(reason))
    outcomes = {sample: outcome or nothing_arrived(sample.value, "") for sample, outcome in found.items()}
    was_cut = outcomes[LONG_URL].verdict is Verdict.CUT
    for sample, outcome in outcomes.items():
        if (
            was_cut
            and sample is not LONG_URL
            and (outcome.verdict is Verdict.CUT or not _framed(sample, shown))
        ):
            outcome = not_measured("It stood in the part of the prompt that was cut.")
        if sample.check == "line_ends" and outcome.damage and _read_as_text(sample, shown):
            report.notes.append(
                "Line ends in the prompt are not judged: they arrived as reading a file in text mode "
                "leaves them, which says nothing of the framework."
            )
            report.skipped.add((sample.check, Direction.PROMPT_TO_MODEL))
        else:
            _record(report, Direction.PROMPT_TO_MODEL, sample, outcome)


def _framed(sample: Sample, text: str) -> bool:
    return sample.opening in text.lower() and sample.closing in text.lower()


def _read_as_text(sample: Sample, shown: str) -> bool:
    outcome = judge_shown(replace(sample, value=re.sub("\r\n?", "\n", sample.value)), shown)
    return bool(outcome and outcome.whole)


def no_result(agent: Agent) -> Outcome:
    how = "left the result out of its next request" if agent.alive else agent.early_ending
    return not_measured(f"The agent {how}, so the model got no result.")


class ToolOutputs:
    """Tool to model: the tool prints values, and the next request shows what became of them."""

    def __init__(self, agent: Agent, report: ProbeReport) -> None:
        self._agent, self._report = agent, report
        self.arrive = False
        """Whether any output has reached the model."""

    async def check(self, samples: Sequence[Sample]) -> None:
        """Values that share an output and don't arrive complete are sent again alone: a limit may be why."""
        agent, samples = self._agent, [sample.again() for sample in samples]
        result = await agent.call(agent.channel.show(joined(samples)), samples[0].mark)
        outcomes = [judge_shown(sample, result or "") for sample in samples]
        self.arrive |= any(outcomes)
        if not self.arrive and not (result and (refusal(result) or held_back(result))):
            raise Stopped(self._unusable(result))
        for sample, outcome in zip(samples, outcomes, strict=True):
            complete = outcome and outcome.verdict is not Verdict.CUT and _framed(sample, result or "")
            lost_some = not all(_framed(each, result or "") for each in samples)
            if (
                len(samples) > 1
                and any(outcomes)
                and (not complete or (lost_some and outcome and outcome.damage))
            ):
                await self.check([sample])
                continue
            outcome = outcome or (
                no_result(agent) if result is None else nothing_arrived(sample.value, result)
            )
            _record(self._report, Direction.TOOL_TO_MODEL, sample, outcome)

    def _unusable(self, result: str | None) -> str:
        agent = self._agent
        if result is None:
            how = "did not pass the result on" if agent.alive else agent.early_ending
            return (
                f"The agent was asked to call `{agent.channel.tool.name}`, and {how}. It has to run the "
                f"call, and send the result to the model.{agent.last_words}"
            )
        return (
            f"The agent has no usable tool: `{agent.channel.tool.name}` was asked to print a file, and "
            f"gave {excerpt(result)}. If another tool is the shell, name it with --tool. If commands run in "
            "a container, set TMPDIR to a folder that has the same path there."
        )


class ToolInputs:
    """Model to tool: the model writes values in a call, and the tool keeps what it is given."""

    def __init__(self, agent: Agent, report: ProbeReport) -> None:
        self._agent, self._report = agent, report

    async def check(self, samples: Sequence[Sample], *, quoted: bool = True) -> None:
        kept, result = await self._send(samples, quoted)
        if kept is None and result and (declined := refusal(result)):
            for sample in samples:
                _record(self._report, Direction.MODEL_TO_TOOL, sample, declined)
            return
        lost_some = not all(_framed(sample, kept or "") for sample in samples)
        channel = self._agent.channel
        has_quotes = quoted and not isinstance(channel, McpChannel) and not channel.shell.takes_words
        for sample in samples:
            outcome = judge_received(sample, kept or "")
            doubtful = outcome is None or (lost_some and outcome is not INTACT)
            if doubtful and result is not None and (len(samples) > 1 or (has_quotes and not outcome)):
                # A cut inside quotes leaves a command that no shell runs.
                await self.check([sample], quoted=False)
                continue
            if doubtful and not quoted and kept:
                outcome = _ended_by_shell(sample, kept) or outcome
            _record(
                self._report, Direction.MODEL_TO_TOOL, sample, outcome or self._lost(sample, kept, result)
            )

    async def _send(self, samples: Sequence[Sample], quoted: bool) -> tuple[str | None, str | None]:
        """What the tool kept, and its result."""
        channel = self._agent.channel
        if not isinstance(channel, McpChannel):
            name = channel.scratch.new_name()
            result = await self._agent.call(channel.keep(name, joined(samples), quoted=quoted))
            return channel.scratch.kept(name), result
        name, has_number = channel.own.scratch.new_name(), BIG_INTEGER in samples
        text = joined(sample for sample in samples if sample is not BIG_INTEGER)
        result = await self._agent.call(channel.keep(name, text, int(BIG_INTEGER.value) if has_number else 0))
        if (arguments := channel.own.kept.get(name)) is None:
            return None, result
        number = replace(BIG_INTEGER, value=str(arguments.get("number"))).text if has_number else ""
        return f"{arguments.get('text', '')}\n{number}".removesuffix("\n"), result

    def _lost(self, sample: Sample, kept: str | None, result: str | None) -> Outcome:
        if kept is not None:
            return nothing_arrived(sample.value, kept)
        if result is None:
            return no_result(self._agent)
        return not_measured(f"The call did not run. Its result was {excerpt(result)}")


def _ended_by_shell(sample: Sample, kept: str) -> Outcome | None:
    """The outcome, if a change to the command made the shell end the value early."""
    start = kept.partition(f"{sample.opening} ")[2]
    if _UNENDED_ENTITY.search(start) and not sample.value.startswith(start):
        finding = diagnose(f"{start};", [html.unescape(start)])
        return Outcome(Verdict.ALTERED, finding.explanation, finding.cause)
    if "\n" in sample.value and sample.value.lstrip().startswith(f"{start}\n"):
        return not_measured("A line break needs quotes, and the command's quotes did not survive.")
    return None


async def check_tools(agent: Agent, report: ProbeReport) -> bool:
    """Check both directions, the likeliest to go well first. Says whether any output reached the model."""
    outputs, inputs = ToolOutputs(agent, report), ToolInputs(agent, report)
    await outputs.check(SHORT)
    await inputs.check([SHORT[0], BIG_INTEGER, *SHORT[1:]])
    # Each of these goes alone, since a framework may parse, refuse or cut a whole text because of it.
    await outputs.check([LONG_URL])
    await inputs.check([LONG_URL])
    await outputs.check([replace(BIG_INTEGER, as_json=True)])
    await outputs.check([SECRETS])
    await inputs.check([SECRETS])
    return outputs.arrive
