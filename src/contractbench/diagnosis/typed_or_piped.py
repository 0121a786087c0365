"""Whether the model typed an artifact out, or its commands passed it along."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from contractbench.diagnosis.accounts import Accounts, has_own_tools, sent
from contractbench.diagnosis.handles import Handles
from contractbench.diagnosis.labels import Cause
from contractbench.diagnosis.log import Action, Event, Lifetime, TurnEvent
from contractbench.diagnosis.resemblance import SURE_LENGTH
from contractbench.diagnosis.search import flattened, occurs_alone, prefix_in, typed_out, with_decoded
from contractbench.diagnosis.transcript import Transcript

_MAX_VALUES = 32
_ORIGIN = re.compile(r"\Ahttps?://[^/]+(?=/)")
_RUN = re.compile("[A-Za-z0-9]+")


def carriage(
    lifetimes: Sequence[Lifetime],
    events: Sequence[Event],
    instruction: str,
    transcript: Transcript | None = None,
) -> dict[str, str]:
    """For each artifact that came back, whole or damaged: `typed` if the model wrote it out, else `piped`.

    With no `transcript`, the log's tool calls are the model's, and a value in the `instruction` counts as
    typed, as there is no other way for it into the sandbox. For an outside agent it may be `unknown`. A
    value that the guard put in place of a handle was not typed.
    """
    issued: dict[str, list[str]] = defaultdict(list)
    for lifetime in lifetimes:
        if lifetime.kind == "artifact" and lifetime.value:
            issued[lifetime.subject].append(_plain(lifetime.value))
    own_tools = has_own_tools(events)
    if not issued or (own_tools and transcript is None):
        return {}
    instruction = Handles(events).hidden(instruction)
    calls = [flattened(event.arguments) for event in events if isinstance(event, TurnEvent)]
    logged = written = _readable([instruction, *calls])
    complete = True
    if transcript is not None:
        accounts = Accounts(events, instruction, transcript)
        written = "" if accounts.doubt else _readable(flattened(call.arguments) for call in accounts.calls)
        complete = accounts.is_complete
    arrived = unquote(with_decoded("\n".join(dict.fromkeys(map(sent, events)))))
    damaged = _damaged(events)
    carried = {}
    for subject, values in issued.items():
        whole = [
            value for value in _likely(values, arrived, written or logged) if occurs_alone(value, arrived)
        ]
        copies = [copy for value in values for copy in damaged.get(value, ())][:_MAX_VALUES]
        if not (whole or copies):
            copies = _undiagnosed(values[-_MAX_VALUES:], arrived)
        if not (back := whole + copies):
            continue
        # What arrived damaged may have been written whole.
        sources = [value for value in values if value in damaged][:_MAX_VALUES] if transcript else []
        if any(_typed(value, written) for value in back + sources):
            carried[subject] = "typed"
        elif written is logged or not (own_tools or any(_typed(value, logged) for value in back)):
            carried[subject] = "piped"
        else:
            carried[subject] = "piped" if complete else "unknown"
    return carried


def _readable(texts: Iterable[str]) -> str:
    return unquote(with_decoded("\n".join(texts)))


def _plain(value: str) -> str:
    return unquote(_ORIGIN.sub("", value))


def _damaged(events: Sequence[Event]) -> dict[str, list[str]]:
    """The first few damaged copies of each value."""
    copies = defaultdict(list)
    for event in events:
        if isinstance(event, Action) and event.violation and event.violation.cause is not Cause.UNRELATED:
            evidence = event.violation.evidence
            if evidence.expected and evidence.received:
                copies[evidence.expected].append(evidence.received)
    return {_plain(value): [*map(_plain, came[:_MAX_VALUES])] for value, came in copies.items()}


def _undiagnosed(values: list[str], arrived: str) -> list[str]:
    """Damaged copies of long values that were never checked, as an earlier check refused the request."""
    starts = (value[: prefix_in(value, arrived)] for value in values)
    mistyped = (value for value in values if len(value) >= SURE_LENGTH and typed_out(value, arrived))
    return [*(start for start in starts if len(start) >= SURE_LENGTH), *mistyped]


def _likely(values: list[str], arrived: str, written: str) -> list[str]:
    """Up to `_MAX_VALUES` values that may have come back, starting with any that may have been typed."""
    if len(values) <= _MAX_VALUES:
        return values
    came, typed = set(_RUN.findall(arrived)), set(_RUN.findall(written))
    runs = {value: set(_RUN.findall(value)) for value in values}
    likely = [value for value in values if runs[value] <= came]
    return sorted(likely, key=lambda value: not runs[value] <= typed)[:_MAX_VALUES]


def _typed(value: str, written: str) -> bool:
    return occurs_alone(value, written) or typed_out(value, written)
