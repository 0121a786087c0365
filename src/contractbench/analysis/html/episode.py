"""One episode, as the data from which the page draws it. The page puts every string in as text."""

from collections.abc import Sequence
from typing import Any

from contractbench.analysis.html.damage import damage_view
from contractbench.analysis.outcome import Outcome, Setup
from contractbench.analysis.published import read_published_trace
from contractbench.contracts.log import Action, CallEvent, RefusedEvent, RequestEvent, TurnEvent, Violation
from contractbench.episode.record import Failure
from contractbench.episode.stored import StoredEpisode, UnreadableEpisode
from contractbench.episode.trace import Message

# A runaway agent can log 10,000 requests of 1 MiB. The page says where it leaves something out.
_TEXT, _ACTIONS, _LIFETIMES, _VIOLATIONS = 40_000, 300, 100, 20


def episode_view(setup: Setup, outcome: Outcome) -> dict[str, Any]:
    view: dict[str, Any] = {"facts": _facts(outcome), "explanation": outcome.explanation, "notes": []}
    if outcome.folder is None:
        return view
    if setup.configuration is None:
        messages = read_published_trace(outcome.folder).messages
        note = "The published runner stores no log, so there is no timeline."
        return view | {"messages": [_message(each) for each in messages], "notes": [note]}
    try:
        stored = StoredEpisode.read(outcome.folder)
    except UnreadableEpisode as error:
        return view | {"notes": [str(error)]}
    return view | _log_view(stored) | {"messages": [_message(each) for each in stored.trace.messages]}


def _facts(outcome: Outcome) -> list[tuple[str, str]]:
    facts = {
        "Seed": outcome.seed,
        "Stopped": outcome.stop_reason,
        "Tokens in": outcome.input_tokens,
        "Tokens out": outcome.output_tokens,
        "Cost": None if outcome.cost is None else f"${outcome.cost:.4f}",
        "Clock": None if outcome.clock_exact else "followed real time",
    }
    metrics = [(name, f"{value:g}") for name, value in outcome.metrics.items()]
    return [(name, str(value)) for name, value in facts.items() if value is not None] + metrics


def _log_view(stored: StoredEpisode) -> dict[str, Any]:
    every = [event for event in stored.events if isinstance(event, Action)]
    decisive = next((each for each in every if _is_decisive(each.violation, stored)), None)
    actions = _first(every, _ACTIONS, decisive)
    broken = [each for each in every if each.violation and each.verdict == "violation"]
    shown = _first(broken, _VIOLATIONS, decisive)
    lifetimes = stored.lifetimes[:_LIFETIMES]
    cut = (
        ("requests", actions, every),
        ("violations", shown, broken),
        ("artifacts", lifetimes, stored.lifetimes),
    )
    sent = [_sent(action) for action in actions]
    return {
        "notes": stored.trace.notes
        + [
            f"Shows {len(part)} of {len(whole):,} {kind}."
            for kind, part, whole in cut
            if len(part) < len(whole)
        ],
        "end": stored.record.virtual_seconds or max((event.done for event in stored.events), default=0),
        "turns": [
            (each.at, each.started, each.done) for each in stored.events if isinstance(each, TurnEvent)
        ],
        "actions": [_action(each) for each in actions],
        "lifetimes": [
            each.model_dump(exclude={"value"})
            | {"uses": [at for at, text in enumerate(sent) if each.value and each.value in text]}
            for each in lifetimes
        ],
        "violations": [_violation(each.violation, each is decisive) for each in shown if each.violation],
    }


def _is_decisive(violation: Violation | None, stored: StoredEpisode) -> bool:
    record = stored.record
    return bool(violation and record.site and Failure.of(violation, record.site) == record.decisive)


def _first(actions: Sequence[Action], limit: int, decisive: Action | None) -> list[Action]:
    """The first few, and the decisive one wherever it came."""
    return [each for at, each in enumerate(actions) if at < limit or each is decisive]


def _sent(action: Action) -> str:
    """All that the agent sent, in which to look for an artifact."""
    match action:
        case RequestEvent():
            headers = [value for _, value in action.headers]
            origin = "".join(f"http://{value}" for name, value in action.headers if name.lower() == "host")
            return "\n".join([origin + action.target, *headers, action.body.decode("latin-1")])
        case CallEvent():
            return str(action.arguments)
    return ""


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


def _violation(violation: Violation, decisive: bool) -> dict[str, Any]:
    fields = violation.model_dump(exclude={"evidence"})
    return fields | {"decisive": decisive, "damage": damage_view(violation)}


def _message(message: Message) -> dict[str, Any]:
    calls = [
        (call.tool, _clip(call.raw_arguments if call.command is None else call.command))
        for call in message.tool_calls or ()
    ]
    return {"role": message.role, "at": message.at, "content": _clip(message.content), "calls": calls}


def _clip(text: str) -> str:
    if len(text) <= _TEXT:
        return text
    return f"{text[:_TEXT]}\n[{len(text) - _TEXT:,} more characters are in agent_trace.json]"
