"""One episode, as the data from which the page draws it. The page puts every string in as text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, repeat
from typing import Any

from contractbench.analysis.excerpt import Excerpt
from contractbench.analysis.html.damage import damage_view
from contractbench.analysis.html.lanes import lanes
from contractbench.analysis.outcome import Outcome, Setup
from contractbench.analysis.published import read_published_trace
from contractbench.diagnosis import cut_call
from contractbench.diagnosis.log import (
    Action,
    BreakEvent,
    CallEvent,
    Event,
    RefusedEvent,
    RequestEvent,
    TurnEvent,
    Verdict,
    Violation,
)
from contractbench.diagnosis.transcript import Message
from contractbench.results.reader import StoredEpisode, UnreadableEpisode
from contractbench.results.record import Failure, Record

# A runaway agent can log 10,000 requests of 1 MiB. The page says where it leaves something out.
_TEXT, _ACTIONS, _LIFETIMES, _VIOLATIONS = 40_000, 1000, 2000, 20


def episode_view(setup: Setup, outcome: Outcome) -> dict[str, Any]:
    view: dict[str, Any] = {"facts": _facts(outcome), "explanation": outcome.explanation, "notes": []}
    if outcome.folder is None:
        return view
    if setup.configuration is None:
        messages = read_published_trace(outcome.folder).messages
        note = "The published runner stores no log, so there is no timeline."
        return view | {"messages": [_message(each, repeat(None)) for each in messages], "notes": [note]}
    try:
        stored = StoredEpisode.read(outcome.folder)
    except UnreadableEpisode as error:
        return view | {"notes": [str(error)]}
    messages = [each for each in stored.trace.messages if not each.inserted]
    numbers = _call_numbers(messages, stored.events)
    return view | _log_view(stored) | {"messages": [_message(each, numbers) for each in messages]}


def _facts(outcome: Outcome) -> list[tuple[str, str]]:
    facts = {
        "Instance seed": outcome.seed,
        "Stopped": outcome.stop_reason,
        "Tokens in": outcome.input_tokens,
        "Tokens out": outcome.output_tokens,
        "Cost": None if outcome.cost is None else f"${outcome.cost:.4f}",
        "Clock": None if outcome.clock_exact else "inexact",
    }
    metrics = [(name, f"{value:g}") for name, value in outcome.metrics.items()]
    return [(name, str(value)) for name, value in facts.items() if value is not None] + metrics


def _log_view(stored: StoredEpisode) -> dict[str, Any]:
    every = [event for event in stored.events if isinstance(event, Action)]
    decisive = _decisive(every, stored.record)
    verdict = decisive.violation if decisive else None
    actions = [each for at, each in enumerate(every) if at < _ACTIONS or each is decisive]
    kinds = _repeats(every, verdict)
    if stored.record.decisive and not kinds and (verdict := cut_call(stored.events)):
        kinds = [[verdict]]
    violations, lifetimes = kinds[:_VIOLATIONS], lanes(stored.lifetimes, actions, _LIFETIMES)
    parts = {
        "requests": (len(actions), len(every)),
        "distinct violations": (len(violations), len(kinds)),
        "artifacts": (len(lifetimes), len(stored.lifetimes)),
    }
    cuts = [
        f"Shows {shown:,} of {total:,} {kind}." for kind, (shown, total) in parts.items() if shown < total
    ]
    calls = _calls_behind(stored.events)
    turns = [event for event in stored.events if isinstance(event, TurnEvent)]
    return {
        "notes": stored.trace.notes + cuts,
        "end": stored.record.virtual_seconds or max((event.done for event in stored.events), default=0),
        "turns": [(each.at, each.started, each.done) for each in turns],
        "breaks": [(each.at, each.done, each.name) for each in stored.events if isinstance(each, BreakEvent)],
        "actions": [_action(each) | {"decisive": each is decisive} for each in actions],
        "lifetimes": lifetimes,
        "violations": [_violation(each, verdict) | {"call": calls.get(id(each[0]))} for each in violations],
    }


def _decisive(actions: Iterable[Action], record: Record) -> Action | None:
    if record.decisive is None or record.site is None:
        return None
    site = record.site
    found = (
        each for each in actions if each.violation and Failure.of(each.violation, site) == record.decisive
    )
    return next(found, None)


def _repeats(actions: Iterable[Action], decisive: Violation | None) -> list[list[Violation]]:
    """The violations, with repeats grouped together and the decisive one first."""
    alike = defaultdict(list)
    for action in actions:
        if (each := action.violation) and action.verdict is Verdict.VIOLATION:
            alike[each.label, each.subject, each.cause, each.evidence.received].append(each)
    return sorted(alike.values(), key=lambda repeats: decisive not in repeats)


def _calls_behind(events: Iterable[Event]) -> dict[int, int]:
    """The number of the tool call that caused each violation, by the violation's `id`."""
    calls, number, until = {}, 0, -1.0
    for event in events:
        if isinstance(event, TurnEvent):
            number, until = number + 1, event.done
        elif isinstance(event, RequestEvent | CallEvent) and event.violation and event.at <= until:
            calls[id(event.violation)] = number
    return calls


def _call_numbers(messages: Iterable[Message], events: Sequence[Event]) -> Iterator[int | None]:
    """For each call in the conversation, its number in the log. An agent's own tools have none there."""
    logged = [event for event in events if isinstance(event, TurnEvent | RefusedEvent)]
    if len(logged) != sum(len(each.tool_calls or ()) for each in messages):
        return repeat(None)
    numbers = count(1)
    return (next(numbers) if isinstance(event, TurnEvent) else None for event in logged)


def _action(action: Action) -> dict[str, Any]:
    title, answer = "", ""
    match action:
        case RequestEvent():
            title, answer = f"{action.method} {action.target}", str(action.status or "unanswered")
        case CallEvent():
            title = f"{action.tool} {action.arguments}"
        case RefusedEvent():
            title, answer = f"{action.tool}: {action.reason}", "not run"
    violation = action.violation
    return {
        "at": action.at,
        "verdict": action.verdict,
        "title": title if len(title) <= 120 else f"{title[:119]}…",
        "answer": answer,
        "label": violation and violation.label,
        "subject": violation and violation.subject,
    }


def _violation(repeats: list[Violation], decisive: Violation | None) -> dict[str, Any]:
    fields = repeats[0].model_dump(exclude={"evidence"})
    expected, received = repeats[0].evidence.expected, repeats[0].evidence.received
    if expected is not None and received is not None and expected != received:
        fields["damage"] = damage_view(Excerpt.whole(expected, received))
    return fields | {"times": len(repeats), "decisive": decisive in repeats}


def _message(message: Message, numbers: Iterator[int | None]) -> dict[str, Any]:
    calls = [
        (call.tool, _clip(call.raw_arguments if call.command is None else call.command), next(numbers))
        for call in message.tool_calls or ()
    ]
    return {"role": message.role, "at": message.at, "content": _clip(message.content), "calls": calls}


def _clip(text: str) -> str:
    if len(text) <= _TEXT:
        return text
    return f"{text[:_TEXT]}\n[{len(text) - _TEXT:,} more characters are in agent_trace.json]"
