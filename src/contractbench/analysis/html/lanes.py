"""The lanes of a timeline: which requests carried each value, and which value a violation is about."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from contractbench.diagnosis.log import Action, CallEvent, Lifetime, RequestEvent, Violation


def lanes(lifetimes: Sequence[Lifetime], actions: Sequence[Action], most: int) -> list[dict[str, Any]]:
    """The first `most` lifetimes, and any later one that was at fault. Requests are given by their index."""
    sent = [_sent(action) for action in actions]
    faults = defaultdict(list)
    for number, action in enumerate(actions):
        if action.violation:
            faults[_at_fault(action.violation, action.at, sent[number], lifetimes)].append(number)
    return [
        each.model_dump(exclude={"value"})
        | {
            "uses": [number for number, text in enumerate(sent) if each.value in text] if each.value else [],
            "faults": faults[place],
        }
        for place, each in enumerate(lifetimes)
        if place < most or place in faults
    ]


def _at_fault(violation: Violation, at: float, sent: str, lifetimes: Sequence[Lifetime]) -> int | None:
    """The index of the lifetime that a violation is about. None if the log doesn't point to exactly one."""
    evidence = violation.evidence
    begun = {place: each for place, each in enumerate(lifetimes) if each.since <= at}
    named = {place: each for place, each in begun.items() if each.subject == violation.subject}
    carried = {place for place, each in named.items() if each.value and each.value in sent}
    if evidence.limit is not None:
        found = {place for place, each in named.items() if evidence.limit in (each.until, each.revoked_at)}
        found = {place for place in found if named[place].since == evidence.since} or found
    elif evidence.received and (misplaced := _holding(evidence.received, named)):
        found = misplaced
    elif evidence.expected and (copied := _holding(evidence.expected, begun)):
        found = copied & named.keys() or copied
    else:
        found = carried or {place for place, each in named.items() if _in_force(each, at)} or set(named)
    found = found & carried or found
    return found.pop() if len(found) == 1 else None


def _holding(text: str, lifetimes: dict[int, Lifetime]) -> set[int]:
    """The lifetimes of this value. Evidence gives a URL without its origin."""
    return {
        place
        for place, each in lifetimes.items()
        if each.value and (each.value == text or (text.startswith("/") and each.value.endswith(text)))
    }


def _in_force(lifetime: Lifetime, at: float) -> bool:
    return all(end is None or at <= end for end in (lifetime.until, lifetime.revoked_at))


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
