"""Add to each violation what only the whole log can tell: who did the damage, or where the time went."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from urllib.parse import unquote_plus

from pydantic import JsonValue

from contractbench.diagnosis.accounts import Accounts, has_own_tools
from contractbench.diagnosis.blame import Attribution, Prompts, Turn, by_the_guard, trace
from contractbench.diagnosis.handles import Handles
from contractbench.diagnosis.inside_agent import TracedCopy
from contractbench.diagnosis.labels import Blame, Cause, Label
from contractbench.diagnosis.log import (
    Action,
    Event,
    Lifetime,
    RefusedEvent,
    RequestEvent,
    TurnEvent,
    Violation,
)
from contractbench.diagnosis.resets import Contexts, lost_at_reset
from contractbench.diagnosis.search import flattened, link_texts
from contractbench.diagnosis.timing import TimeBreakdown
from contractbench.diagnosis.transcript import Transcript
from contractbench.diagnosis.wording import sentence

# Tracing a value costs the length of the transcript before it. Past this total, `blame` stays unset.
_BUDGET = 50_000_000
_OVERHEAD = 1000
_NOBODY = Attribution(None, "")
_NOT_COPIES = frozenset({Cause.MISCOMPUTED, Cause.STALE, Cause.FABRICATED, Cause.DECOY})


def attribute_all(
    violations: Sequence[Violation],
    events: Sequence[Event],
    instruction: str,
    transcript: Transcript | None = None,
    lifetimes: Sequence[Lifetime] = (),
    *,
    requests_charged: bool = False,
) -> tuple[Violation, ...]:
    """The violations with `blame` set and explanations extended, in bounded time.

    Give the `transcript` of an outside agent, even if it is empty. With None, the log's tool calls are taken
    for what a model wrote and saw. `requests_charged` is for the direct surface on the virtual clock.
    """
    if not violations:
        return ()
    breakdown = TimeBreakdown(events, requests_charged=requests_charged)
    handles = Handles(events)
    tracer = _Tracer(
        handles.revealed_events(), instruction, handles.revealed_transcript(transcript), lifetimes
    )
    attributed = list(violations)
    for index in _by_priority(violations):
        violation = violations[index]
        cause, (blame, reason, _) = tracer.examine(violation)
        explanation = violation.explanation
        if more := " ".join(filter(None, [reason, breakdown.explain(violation)])):
            explanation = f"{sentence(explanation)} {more}".lstrip()
        if violation.clause:
            explanation = f"{sentence(explanation)} The rule: {violation.clause}".lstrip()
        attributed[index] = violation.model_copy(
            update={"cause": cause, "blame": blame, "explanation": explanation}
        )
    return tuple(attributed)


def cut_call(events: Sequence[Event]) -> Violation | None:
    """A violation for the first call that the tool layer truncated and that failed. No request shows it."""
    turns = (event for event in events if isinstance(event, TurnEvent))
    for number, turn in enumerate(turns, start=1):
        if turn.delivered is not None and turn.exit_code != 0 and is_cut(turn.arguments, turn.delivered):
            return Violation(
                label=Label.TOOL_INPUT_TOO_LONG,
                subject="tool_call",
                cause=Cause.CUT,
                detail="",
                at=turn.at,
                explanation=f"The tool layer cut call {number} short, and it failed.",
                blame=Blame.TOOL_LAYER,
            )
    return None


def is_cut(arguments: JsonValue, delivered: JsonValue) -> bool:
    # Decoded, since the tool layer may have encoded its URLs again too.
    kept, whole = (len(unquote_plus(flattened(each))) for each in (delivered, arguments))
    return kept < whole


def stopped_call(events: Sequence[Event]) -> Violation | None:
    """What the guard last kept the agent from breaking, unless the task served a request after that."""
    for event in reversed(events):
        if isinstance(event, RefusedEvent) and event.prevented:
            return event.prevented
        if isinstance(event, Action) and event.served:
            break
    return None


def _by_priority(violations: Sequence[Violation]) -> list[int]:
    """Indexes, starting with each subject's first and last violation, which may label the episode."""
    indexed = list(enumerate(violations))
    last = {violation.subject: index for index, violation in indexed}
    first = {violation.subject: index for index, violation in reversed(indexed)}
    return list(dict.fromkeys([*sorted(first.values()), *last.values(), *range(len(violations))]))


class _Tracer:
    """Traces damaged values through the log and the transcript, with a cache and a limit on the work."""

    def __init__(
        self,
        events: Sequence[Event],
        instruction: str,
        transcript: Transcript | None,
        lifetimes: Sequence[Lifetime],
    ) -> None:
        self._lifetimes = lifetimes
        self._own_tools = has_own_tools(events)
        self._accounts = None if transcript is None else Accounts(events, instruction, transcript)
        self._contexts = Contexts(events, instruction)
        # Each violation's action, and how many exchanges there had been by then. Time alone can't tell
        # which call an action belongs to when calls are free.
        self._places: dict[int, tuple[Action, int]] = {}
        self._repeats: dict[tuple[str | None, str | None], list[Action]] = defaultdict(list)
        requests = calls = 0
        for event in events:
            requests += isinstance(event, RequestEvent)
            if isinstance(event, TurnEvent):
                calls += 1
            elif isinstance(event, Action) and (violation := event.violation):
                self._places[id(violation)] = event, requests if self._own_tools else calls
                self._repeats[violation.evidence.expected, violation.evidence.received].append(event)
        turns = self._contexts.turns
        self._times = [turn.event.at for turn in turns]
        self._costs = list(accumulate((turn.size + _OVERHEAD for turn in turns), initial=len(instruction)))
        self._budget = _BUDGET
        self._known: dict[tuple[str, str, Cause, int], tuple[Cause, Attribution]] = {}

    def examine(self, violation: Violation) -> tuple[Cause, Attribution]:
        expected, received, cause = violation.evidence.expected, violation.evidence.received, violation.cause
        action, count = self._places.get(id(violation), (None, bisect_right(self._times, violation.at)))
        if not (expected and received and count) or expected == received:
            return cause, _NOBODY
        if (key := (expected, received, cause, count)) in self._known or self._budget <= 0:
            return self._known.get(key, (cause, _NOBODY))
        if lost := self._lost(expected, received, cause, count, action):
            self._known[key] = cause, lost
            return cause, lost
        if cause in _NOT_COPIES:
            return cause, _NOBODY
        self._budget -= len(expected) + len(received)
        if self._own_tools:
            cause, found = self._trace_requests(expected, received, cause, count)
        else:
            self._budget -= self._costs[count]
            turns, prompts = self._contexts.until(count)[-1].view(count)
            cause, found = _trace_turns(expected, received, cause, turns, prompts)
        if found.call and (accounts := self._accounts):
            self._budget -= accounts.size + _OVERHEAD * len(accounts.exchanges)
            issued = [
                each.value for each in self._lifetimes if each.subject == violation.subject and each.value
            ]
            repeats = self._repeats[expected, received]
            copy = action and TracedCopy(
                accounts, expected, received, cause, action, found.call - 1, repeats, issued
            )
            found = _looked_into(found, copy) if copy else _NOBODY
            if not self._own_tools and found.reason:
                found = self._contexts.until(count)[-1].noting(found, expected, received)
        self._known[key] = cause, found
        return cause, found

    def _lost(
        self, expected: str, received: str, cause: Cause, count: int, action: Action | None
    ) -> Attribution | None:
        if self._own_tools or len(contexts := self._contexts.until(count)) == 1:
            return None
        self._budget -= self._costs[count] + sum(each.size for each in contexts)
        if (loss := lost_at_reset(expected, received, cause, contexts, count, action)) is None:
            return None
        return loss.for_outside_agent(expected, self._accounts) if self._accounts else loss.found

    def _trace_requests(
        self, expected: str, received: str, cause: Cause, count: int
    ) -> tuple[Cause, Attribution]:
        """No tool of ours stands between the task and the agent, so all damage is the agent's."""
        if self._accounts is None:
            return cause, _NOBODY
        if any(
            _is_link_text(each.body, expected, received) for each in self._accounts.exchanges[: count - 1]
        ):
            cause = Cause.LINK_TEXT
        return cause, Attribution(Blame.MODEL, "", count)


def _trace_turns(
    expected: str, received: str, cause: Cause, turns: list[Turn], prompts: Prompts
) -> tuple[Cause, Attribution]:
    for turn in turns[:-1]:
        if _is_link_text(turn.event.shown, expected, received):
            reason = f"It is the visible text of a link that call {turn.number} showed, not its target."
            return Cause.LINK_TEXT, Attribution(Blame.MODEL, reason, turns[-1].number)
    found = trace(expected, received, cause, turns, prompts)
    if found.call and cause is not Cause.UNRELATED:
        until = [turn for turn in turns if turn.number <= found.call]
        found = by_the_guard(expected, received, until, prompts) or found
    return cause, found


def _looked_into(by_log: Attribution, copy: TracedCopy) -> Attribution:
    """The log ends where an outside agent begins, and the agent's model is only one part of it."""
    inside = copy.follow()
    if by_log.blame is Blame.SHELL:  # Bad quoting stands, unless the model wrote the command better.
        return by_log if inside.blame in (None, Blame.MODEL, Blame.UNKNOWN) else inside
    if copy.cause is Cause.LINK_TEXT:
        return inside._replace(reason=f"It is the visible text of a link, not its target. {inside.reason}")
    return inside


def _is_link_text(page: str, expected: str, received: str) -> bool:
    return any(
        text != target and target.endswith(expected) and text.endswith(received)
        for target, text in link_texts(page)
    )
