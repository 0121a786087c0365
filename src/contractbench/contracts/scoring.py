"""Which violation gives a failed episode its label."""

from collections.abc import Sequence

from contractbench.contracts.log import Action, Event, RequestEvent, TurnEvent


def decisive_index(events: Sequence[Event]) -> int | None:
    """Among the log's violations, the earliest that was never recovered from, or else the last.

    The agent recovers by having the same thing served later: the same handler and path, or the same
    handler alone if the path itself was at fault. A refused tool call is recovered from by one that runs.
    """
    violations = sum(isinstance(event, Action) and event.violation is not None for event in events)
    decisive = violations - 1 if violations else None
    served_later: set[tuple[str | None, str | None]] = set()
    for event in reversed(events):
        if isinstance(event, TurnEvent):
            served_later.add((None, None))
            continue
        path = event.target.partition("?")[0] if isinstance(event, RequestEvent) else None
        if event.served:
            served_later |= {(event.route, path), (event.route, None)}
        elif event.violation:
            violations -= 1
            path_at_fault = isinstance(event, RequestEvent) and (event.status == 404 or event.fault)
            if (event.route, None if path_at_fault else path) not in served_later:
                decisive = violations
    return decisive
