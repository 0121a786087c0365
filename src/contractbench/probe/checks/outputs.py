"""Tool to model: the tool prints values, and the next request shows what became of them."""

from collections.abc import Sequence

from contractbench.probe.agent import ProbedAgent, Stopped
from contractbench.probe.checks.judging import judge_shown, nothing_arrived
from contractbench.probe.checks.notices import excerpt, held_back, is_about_size, refusal_in
from contractbench.probe.checks.samples import Sample, joined
from contractbench.probe.report import Direction, ProbeReport, not_measured

_CONFINED = "If it confines commands to a workspace or a container, set TMPDIR to a folder that they can see."


class ToolOutputs:
    def __init__(self, agent: ProbedAgent, report: ProbeReport) -> None:
        self._agent, self._report = agent, report
        self.work = False
        """Whether any output has reached the model."""

    async def check(self, samples: Sequence[Sample]) -> None:
        """If a limit spoils an output that values share, those that it hit are sent again alone."""
        agent, samples = self._agent, [sample.again() for sample in samples]
        result = await agent.call(agent.channel.show(joined(samples)), samples[0].mark)
        text = result or ""
        outcomes = [judge_shown(sample, text) for sample in samples]
        self.work |= any(outcomes)
        if not (self.work or refusal_in(text) or held_back(text)):
            raise Stopped(self._why_unusable(result))
        lost_some = not all(sample.is_framed_in(text) for sample in samples)
        was_limited = len(samples) > 1 and lost_some and (any(outcomes) or is_about_size(text))
        for sample, outcome in zip(samples, outcomes, strict=True):
            if was_limited and not (outcome and outcome.whole):
                await self.check([sample])
                continue
            if outcome is None:
                outcome = (
                    not_measured(agent.why_no_result)
                    if result is None
                    else nothing_arrived(sample.value, text)
                )
            self._report.add(sample.check, Direction.TOOL_TO_MODEL, outcome)

    def _why_unusable(self, result: str | None) -> str:
        agent, tool = self._agent, self._agent.channel.tool.name
        if result is None:
            return (
                f"{agent.why_no_result} It has to run the model's call of `{tool}`, and send the result "
                f"back. {_CONFINED}{agent.last_words}"
            )
        return (
            f"The agent has no usable tool: `{tool}` was asked to print a file, and gave {excerpt(result)}. "
            f"If another tool is the shell, name it with --tool. {_CONFINED}"
        )
