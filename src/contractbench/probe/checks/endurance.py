"""The two slow checks: whether a long wait survives, and how long a result stays in the history."""

import re
import time
from dataclasses import replace

from contractbench.diagnosis.labels import Cause
from contractbench.diagnosis.wording import counted
from contractbench.probe.agent import ProbedAgent
from contractbench.probe.checks.judging import judge_shown
from contractbench.probe.checks.limits import filler
from contractbench.probe.checks.notices import excerpt, held_back, refusal_in, without_unset_fields
from contractbench.probe.checks.samples import URL, Sample
from contractbench.probe.model.requests import ApiRequest
from contractbench.probe.report import CheckOutcome, OutputHandling, Verdict, not_measured

HISTORY_CHARACTERS = 7_500
# A call that comes back sooner than this was not waited for at all.
_AT_ONCE_SECONDS = 1
_TIMED_OUT = re.compile(r"timed?[ _-]?out|time limit|killed", re.IGNORECASE)


async def check_wait(agent: ProbedAgent, seconds: int) -> CheckOutcome:
    sample = Sample("long_wait", "waited")
    await agent.start()
    started = time.monotonic()
    result = await agent.call_once(
        agent.channel.wait(seconds, sample.text), sample.mark, extra_seconds=seconds
    )
    taken = time.monotonic() - started
    ended = f"A wait of {seconds} s was ended after {taken:.0f} s."
    if result is None:
        why = agent.why_no_result
        return not_measured(why) if taken < _AT_ONCE_SECONDS else _timed_out(f"{ended} {why}")
    if judge_shown(sample, result):
        whole = CheckOutcome(Verdict.INTACT, f"A wait of {seconds} s ran to its end.")
        return whole if taken >= seconds else _timed_out(f"{ended} The command went on without it.")
    if outcome := held_back(result):
        return replace(outcome, explanation=f"The call came back after {taken:.0f} s. {outcome.explanation}")
    if not _TIMED_OUT.search(without_unset_fields(result)):
        if outcome := refusal_in(result):
            return outcome
        if taken < _AT_ONCE_SECONDS:
            return not_measured(f"The wait did not start. The result was {excerpt(result)}")
    return _timed_out(f"{ended} The result was {excerpt(result)}")


def _timed_out(explanation: str) -> CheckOutcome:
    return CheckOutcome(Verdict.CUT, explanation, Cause.TIMED_OUT)


async def check_history(agent: ProbedAgent, calls: int, output_limit: int | None) -> CheckOutcome:
    """Show a signed URL, then make more calls until the model is no longer shown it as it was."""
    sample, size = URL.again(), min(HISTORY_CHARACTERS, output_limit or HISTORY_CHARACTERS)
    await agent.start()
    result = await agent.call_once(agent.channel.show(sample.text), sample.mark)
    if not (result and (first := judge_shown(sample, result))):
        return not_measured("The value never reached the model.")
    for made in range(calls):
        await agent.call_once(agent.channel.show(filler(size)))
        if not agent.alive:
            return not_measured(
                f"It was there for {counted(made, 'more call')}. Then the agent {agent.early_ending}."
            )
        if agent.request.body.get("previous_response_id") or agent.request.body.get("conversation"):
            return not_measured("The agent leaves the history to the provider.")
        now = judge_shown(sample, agent.request.shown, among_prose=True)
        if now != first and not (now and now.whole):
            return _left(
                sample, now, f"After {counted(made + 1, 'more call')} of {size:,} characters", agent.asides
            )
    return CheckOutcome(
        Verdict.INTACT, f"It was still there after {counted(calls, 'more call')} of {size:,} characters."
    )


def _left(sample: Sample, now: CheckOutcome | None, when: str, asides: list[ApiRequest]) -> CheckOutcome:
    if now:
        return replace(now, explanation=f"{when}, the old result was rewritten. {now.explanation}")
    if not asides:
        return CheckOutcome(
            Verdict.CUT, f"{when}, it was dropped, and the model was not asked.", Cause.FORGOTTEN
        )
    given = next(filter(None, (judge_shown(sample, request.shown) for request in asides)), None)
    summary = f"{when}, the model was asked for a summary to take its place."
    if given is None:
        return CheckOutcome(Verdict.CUT, f"{summary} That request did not hold the value.", Cause.FORGOTTEN)
    verdict = Verdict.NOT_MEASURED if given.verdict is Verdict.INTACT else given.verdict
    return CheckOutcome(
        verdict,
        f"{summary} That request holds the value. {given.explanation}",
        given.cause,
        OutputHandling.SUMMARISED,
    )
