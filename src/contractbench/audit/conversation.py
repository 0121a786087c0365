"""What a reader makes of a trace."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from contractbench.diagnosis.transcript import Transcript


@dataclass(frozen=True, slots=True)
class Conversation:
    """The messages that one agent had in one context. Values never pass from one conversation to another."""

    transcript: Transcript
    """A reply's `at` is when its calls were made, and a result's is when it came back."""
    places: Sequence[str]
    """For each message, where a person finds it in the file, such as `line 12`. Never a value."""
    name: str = ""
    """What tells it from the file's other conversations, if there are any."""
    epoch: float | None = 0
    """The Unix time at which `at` is 0, or None if that is not known."""
    by_model: bool = True
    """Whether the calls are as a model wrote them. False for traffic, which a tool may have changed."""


@dataclass(slots=True)
class TraceFile:
    path: str
    format: str | None = None
    """None if it is no trace, or can't be read."""
    conversations: list[Conversation] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Sentences on what was left out, such as a cut last line. They quote nothing."""
    problem: str | None = None
    """Why it can't be read, and what to do."""
