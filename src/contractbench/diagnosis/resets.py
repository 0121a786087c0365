"""What an agent could still see at each call, and what became of a value at a reset."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote

from contractbench.diagnosis.accounts import Accounts, LoggedExchange
from contractbench.diagnosis.blame import Attribution, Prompts, Turn, as_read, contains, shown_whole
from contractbench.diagnosis.labels import Blame, Cause
from contractbench.diagnosis.log import Action, BreakEvent, Event, RequestEvent, TurnEvent
from contractbench.diagnosis.search import pieces_cover, typed_out, with_decoded
from contractbench.diagnosis.wording import seconds

# What is sent in place of a value that the agent no longer has.
_SUBSTITUTES = (Cause.UNRELATED, Cause.FABRICATED, Cause.STALE)


@dataclass
class Context:
    """One conversation: from the start or a reset, to the next reset."""

    reset: BreakEvent | None
    calls_before: int
    messages: list[tuple[int, str, str]] = field(default_factory=list)
    """The user's: how many calls came before each, what to call it, and its text."""
    turns: list[Turn] = field(default_factory=list)
    exchanges: list[LoggedExchange] = field(default_factory=list)

    @cached_property
    def note(self) -> str:
        """The note that it began with, also as it reads once decoded."""
        return with_decoded(f"{self.reset.note}\n{unquote(self.reset.note)}") if self.reset else ""

    @property
    def note_name(self) -> str:
        return f"its note for the reset at {seconds(self.reset.at)}" if self.reset else ""

    @cached_property
    def size(self) -> int:
        return len(self.note) + sum(len(each.given) for each in self.exchanges)

    def view(self, calls: float) -> tuple[list[Turn], Prompts]:
        """Its part of the episode's first `calls` calls, and what else the agent had for the last of them."""
        prompts = {self.note_name: self.note} if self.reset else {}
        prompts |= {name: text for before, name, text in self.messages if before < calls}
        return [turn for turn in self.turns if turn.number <= calls], prompts

    def noting(self, found: Attribution, expected: str, received: str) -> Attribution:
        """Add to what a transcript shows that the value got through the reset, if it did."""
        if not contains(self.note, expected, apart_from=received):
            return found
        return found._replace(reason=f"The agent had it whole in {self.note_name}. {found.reason}")

    def was_given(self, value: str, calls: float, action: Action | None = None) -> bool:
        """Whether the value came other than in the note, before the last of `calls` made `action`."""
        texts = [text for before, _, text in self.messages if before < calls]
        texts += [turn.produced for turn in self.turns if turn.number < calls]
        for exchange in self.exchanges:
            if exchange.event is action:
                break
            texts.append(exchange.given)
        return any(value in text for text in texts)


class Loss(NamedTuple):
    """A value that didn't get through a reset whole."""

    found: Attribution
    note: str

    def for_outside_agent(self, expected: str, accounts: Accounts) -> Attribution:
        """The log can't tell who wrote the note, or what they had been shown. A transcript can."""
        if self.found.blame is not Blame.MODEL:
            return self.found
        transcript = accounts.transcript
        for index, message in enumerate(() if accounts.doubt else transcript.messages):
            shown = (accounts.texts[each] for each in transcript.shown_before(index))
            if message.is_reply and message.content == self.note and any(expected in each for each in shown):
                return self.found
        doubt = accounts.doubt or "Its transcript doesn't show its model seeing it and writing that note."
        return Attribution(Blame.UNKNOWN, f"{self.found.reason} {doubt}")


class Contexts:
    """An episode's conversations. With no reset there is one."""

    def __init__(self, events: Sequence[Event], instruction: str) -> None:
        self.turns: list[Turn] = []
        self._all = [Context(None, 0, [(0, "the instruction", instruction)])]
        for event in events:
            if isinstance(event, TurnEvent):
                self.turns.append(Turn(len(self.turns) + 1, event))
                self._all[-1].turns.append(self.turns[-1])
            elif isinstance(event, RequestEvent):
                self._all[-1].exchanges.append(LoggedExchange(event))
            elif isinstance(event, BreakEvent):
                if event.reset:
                    self._all.append(Context(event, len(self.turns)))
                name = f"the user's message at {seconds(event.done)}"
                self._all[-1].messages.append((len(self.turns), name, event.message))

    def until(self, call: int) -> list[Context]:
        """The last is the one in which this call was made."""
        return [each for each in self._all if each.calls_before < call]


def lost_at_reset(
    expected: str, received: str, cause: Cause, contexts: Sequence[Context], call: int, action: Action | None
) -> Loss | None:
    """The reset that the value didn't get through, if the agent has not been given it again since."""

    def had(context: Context) -> bool:
        in_note = contains(context.note, expected, apart_from=received)
        return in_note or context.was_given(expected, call, action)

    if not had(contexts[-1]):
        for before, after in reversed(list(pairwise(contexts))):
            if after.reset and had(before):
                found = _in_the_note(expected, received, cause, before, after)
                return found and Loss(found, after.reset.note)
    return None


def _in_the_note(
    expected: str, received: str, cause: Cause, before: Context, after: Context
) -> Attribution | None:
    turns, prompts = before.view(float("inf"))
    note, name = after.note, after.note_name
    if cause in (Cause.MISCOMPUTED, Cause.DECOY):
        return None
    copied = cause not in _SUBSTITUTES and contains(note, received, apart_from=expected)
    if not copied and pieces_cover(expected, note):
        return None
    if cause in _SUBSTITUTES:
        if place := shown_whole(expected, turns, prompts):
            return Attribution(Blame.MODEL, f"The agent saw it in {place}, and left it out of {name}.")
        hidden = any(turn.event.cut or turn.event.produced is not None for turn in turns)
        reason = f"It came before the reset, but the agent never saw it whole, and left it out of {name}."
        return Attribution(None if hidden else Blame.MODEL, reason)
    if not (copied or typed_out(expected, note)):
        return None
    blame, reason = as_read(expected, received, name, turns, prompts)
    if blame is Blame.MODEL:
        return Attribution(blame, f"It was miscopied into the note. {reason}")
    return Attribution(blame, f"It was already wrong when the agent put it in {name}. {reason}")
