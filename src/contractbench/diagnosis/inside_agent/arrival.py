"""A damaged copy that an outside agent sent, and where the log shows that it was given the value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote, unquote_plus

from contractbench.diagnosis.accounts import Accounts, LoggedExchange
from contractbench.diagnosis.blame import Attribution, contains
from contractbench.diagnosis.labels import Blame, Cause
from contractbench.diagnosis.log import Action, RequestEvent

# A shorter value may be in a call by chance.
SHORTEST = 6
SHORTENED = (Cause.CUT, Cause.ELIDED, Cause.CHARS_DROPPED)
EITHER = "the agent's tool or its framework"
TO_SEPARATE = "To tell which, report the tool's input and output too."


@dataclass(frozen=True)
class Arrival:
    """One arrival of a damaged value from an outside agent."""

    accounts: Accounts
    expected: str
    received: str
    cause: Cause
    action: Action
    position: int
    """The index of the exchange in which the agent sent it."""
    repeats: Sequence[Action]
    """Every action that brought this same copy, in order."""
    alternatives: Sequence[str]
    """The other values that were issued for the same subject."""

    @property
    def _exchange(self) -> LoggedExchange:
        return self.accounts.exchanges[self.position]

    @cached_property
    def _earlier(self) -> list[LoggedExchange]:
        return self.accounts.exchanges[: self.position]

    @cached_property
    def _givers(self) -> list[int]:
        return [index for index, each in enumerate(self._earlier) if self._whole_in(each.given)]

    @cached_property
    def _source(self) -> str | None:
        """Where the agent was last given the value whole."""
        if not self._givers:
            return "the instruction" if self._whole_in(self.accounts.instruction) else None
        place = "the response to request" if self.accounts.own_tools else "the output of call"
        return f"{place} {self._givers[-1] + 1}"

    @cached_property
    def _copies(self) -> list[str]:
        """The copy as the task read it, and as it stood in a query or a form, if that differs."""
        copies = [self.received] if len(self.received) >= SHORTEST else []
        if isinstance(request := self.action, RequestEvent) and self.expected not in self.received:
            fields = f"{request.target.partition('?')[2]}&{request.body.decode(errors='replace')}"
            # Sent whole, but with a `+` or an `&` left as it is.
            for match in re.finditer(rf"(?<![\w.-])[\w.-]+=(?={re.escape(self.expected[:200])})", fields):
                field = fields[match.end() :][: len(self.expected)]
                if field == self.expected and unquote_plus(field.partition("&")[0]) == self.received:
                    return [*copies, match[0] + field]
        return copies

    def _whole_in(self, text: str) -> bool:
        return self.expected in text or ("%" in text and self.expected in unquote(text))

    def _copy_in(self, text: str) -> bool:
        # The start of a value is not a cut copy where the value goes on.
        cut = self.expected.startswith(self.received)
        whole = self.expected[: len(self.received) + 1] if cut else self.expected
        return any(contains(text, copy, apart_from=whole) for copy in self._copies)


def unsure(known: str, why: str) -> Attribution:
    return Attribution(Blame.UNKNOWN, f"{known} {why}".strip())
