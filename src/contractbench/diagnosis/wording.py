"""Format numbers, lists and excerpts for explanations."""

from collections.abc import Sequence

from contractbench.diagnosis.log import RequestEvent


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def seconds(length: float) -> str:
    """Two decimals, or six for a duration that might otherwise show as 0."""
    digits = 6 if 0 < length < 0.01 else 2
    return f"{length:,.{digits}f}".rstrip("0").removesuffix(".") + " s"


def listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def sentence(text: str) -> str:
    """Add the capital and the full stop that a bare code such as `expired` lacks."""
    return text if not text or text.endswith(".") else f"{text[0].upper()}{text[1:]}."


def clipped(text: str, length: int) -> str:
    """The first `length` characters, and an ellipsis if there were more."""
    return text if len(text) <= length else f"{text[:length]}…"


def quoted(text: str) -> str:
    """A short excerpt on one line."""
    return f"`{repr(clipped(text, 16))[1:-1]}`"


def request_line(request: RequestEvent) -> str:
    """The method and the start of the path."""
    return f"{request.method[:12]} {clipped(request.target.partition('?')[0], 60)}"
