"""Times as traces write them."""

from datetime import UTC, datetime
from typing import NamedTuple

_FIRST_DATE = 1e8
"""1973. A smaller number counts from some start of the trace's own."""
_NAMES = ("timestamp", "created_at", "createdAt", "created", "at", "time", "ts")
_MAY_HOLD_A_TIME = frozenset({*_NAMES, "extra", "parts"})


class Time(NamedTuple):
    seconds: float
    is_unix: bool = True
    """False if only the time between two of them is known, as with no time zone."""


def read_time(value: object) -> Time | None:
    """From ISO 8601, or a Unix time in seconds, milliseconds, microseconds or nanoseconds."""
    try:
        if type(value) is str and value[4:5] == "-":
            moment = datetime.fromisoformat(value)
            if moment.tzinfo is None:
                return Time(moment.replace(tzinfo=UTC).timestamp(), False)
            return Time(seconds) if (seconds := moment.timestamp()) > _FIRST_DATE else None
        seconds = float(value) if type(value) in (float, int, str) else -1  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        return None
    if not 0 <= seconds < 1e20:
        return None
    while seconds >= 1e11:
        seconds /= 1000
    return Time(seconds, seconds > _FIRST_DATE)


def stated_time(item: object) -> Time | None:
    """The time of a message or of a line in a log."""
    if type(item) is not dict or _MAY_HOLD_A_TIME.isdisjoint(item):
        return None
    # pydantic-ai stamps a result when it comes, and its message later. mini-swe-agent has `extra`.
    inner = item.get("parts") if "kind" in item else item.get("extra")
    inner = inner[0] if type(inner) is list and inner else inner
    if type(inner) is dict and (time := read_time(inner.get("timestamp"))):
        return time
    for name in _NAMES:
        if name in item and (time := read_time(item[name])):
            # Servers that keep no time give 0 or 1 as `created`.
            return None if time.seconds < _FIRST_DATE and name.startswith("created") else time
    return None
