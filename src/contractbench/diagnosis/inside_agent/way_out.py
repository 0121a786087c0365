"""Did the model write the damaged copy, or was it changed between the model and the task?"""

import re
from collections.abc import Sequence
from urllib.parse import unquote, unquote_plus

from contractbench.diagnosis.blame import Attribution, contains
from contractbench.diagnosis.inside_agent.arrival import (
    EITHER,
    SHORTENED,
    SHORTEST,
    TO_SEPARATE,
    unsure,
)
from contractbench.diagnosis.inside_agent.way_in import WayIn
from contractbench.diagnosis.labels import Blame, Cause
from contractbench.diagnosis.log import RequestEvent, TurnEvent
from contractbench.diagnosis.search import scalars, with_decoded
from contractbench.diagnosis.transcript import WrittenCall
from contractbench.diagnosis.transforms import unescape_backslashes

_FAILURE = re.compile("error|exception|fail", re.IGNORECASE)


class TracedCopy(WayIn):
    def follow(self) -> Attribution:
        if self.cause is Cause.UNRELATED and not self._source:
            return Attribution(None, "")
        if doubt := self.accounts.doubt:
            had = f"was given it whole in {self._source}, and " if self._source else ""
            where = "" if self.accounts.own_tools else f" in call {self.position + 1}"
            known = f"The agent {had}sent it wrong{where}."
            return unsure(f"{known} The log can't tell its model from its tools and its framework.", doubt)
        return self._way_out()

    def _state(self, values: Sequence[str]) -> bool | None:
        """Whether some arguments hold the value whole, or the copy. None if they hold neither."""
        text = "\0".join(values)
        if self._copy_in(text) or self._copy_in(unescape_backslashes(text)):
            return False
        readings = [with_decoded(text), unquote(text), unquote_plus(text)]
        if any(contains(each, self.expected, apart_from=self.received) for each in readings):
            return True
        # A client may have encoded or decoded a copy that was already wrong.
        right, wrong = unquote(self.expected), unquote(self.received)
        miscopied = len(wrong) >= SHORTEST and wrong != right and not right.startswith(wrong)
        if miscopied and right not in readings[1] and any(wrong in each for each in readings[1:]):
            return False
        return None

    def _way_out(self) -> Attribution:
        event = self._exchange.event
        ours = set(scalars(event.arguments)) if isinstance(event, TurnEvent) else None
        whole, wrong = [], []
        for call in self.accounts.calls:
            # What reached our tool may be in pieces or encoded, but the model wrote it if it is all there.
            if (state := False if ours and ours <= set(call.values) else self._state(call.values)) is False:
                wrong.append(call)
            elif state:
                whole.append(call)
        damaged = set(map(id, self.repeats))
        intact = sum(
            id(each.event) not in damaged and self._state([each.arrived]) is True
            for each in self.accounts.exchanges
        )
        # The calls that the model wrote well, and that may be the ones that arrived damaged.
        suspects = [call for call in whole if self._was_refused(call)] if len(whole) > intact else []
        rank = next(rank for rank, action in enumerate(self.repeats) if action is self.action)
        # More may arrive than the model wrote if a tool retries, but also if a tool was the first to send it.
        unwritten = wrong and rank < len(self.repeats) - len(wrong) and self._was_refused_before(wrong[0])
        if wrong and (len(self.repeats) <= len(wrong) or not (suspects or unwritten)):
            return self._way_in(wrong[0])
        if not suspects:
            return unsure(
                "No call in the transcript accounts for this request.",
                "A tool may have carried the value by itself, or the transcript may be incomplete.",
            )
        calls = sorted([*suspects, *wrong], key=lambda call: call.number)
        # Calls of one reply may run in any order.
        in_order = len(calls) == len(self.repeats) == len({call.reply for call in calls})
        if wrong and not in_order:
            return unsure(
                "The model wrote it both whole and damaged.",
                "The transcript doesn't show which of its calls made this request.",
            )
        call = calls[rank] if in_order else calls[0]
        if call in wrong:
            return self._way_in(call)
        return self._changed_on_the_way_out(call, len(whole), len(wrong))

    def _was_refused(self, call: WrittenCall) -> bool:
        """Whether the call's result, if it has one, may be the answer to the damaged copy."""
        if call.result is None:
            return True
        violation, event = self.action.violation, self._exchange.event
        signs = [violation.detail if violation else ""]
        signs += [event.shown.strip()[:40]] if isinstance(event, TurnEvent) else []
        status = self.action.status if isinstance(self.action, RequestEvent) else None
        return (
            any(sign and sign in call.result for sign in signs)
            or bool(_FAILURE.search(call.result) or re.search(rf"\b{status}\b", call.result))
            or (isinstance(event, TurnEvent) and not event.shown.strip())
        )

    def _was_refused_before(self, call: WrittenCall) -> bool:
        detail = self.action.violation and self.action.violation.detail
        return any(
            detail and detail in (each.result or "") for each in self.accounts.calls[: call.number - 1]
        )

    def _changed_on_the_way_out(self, call: WrittenCall, whole: int, wrong: int) -> Attribution:
        wrote = f"The model wrote it whole in its tool call {call.number}"
        did = "cut" if self.cause in SHORTENED else "changed"
        inputs = [run.input for run in self.accounts.transcript.tool_runs if run.input is not None]
        states = [self._state([text]) for text in inputs]
        if states.count(False) > wrong:
            return Attribution(Blame.FRAMEWORK, f"{wrote}, and the framework {did} it before the tool ran.")
        if self.accounts.own_tools and call.is_code:
            return unsure(f"{wrote}, in a command.", f"That command, or {EITHER}, {did} it.")
        if self.expected.startswith(f"{self.received}#"):
            return unsure(f"{wrote}, but no client sends what follows a `#` that nobody has encoded.", "")
        if states.count(True) >= whole:
            return Attribution(Blame.TOOL, f"{wrote}. The agent's tool was given it whole, and {did} it.")
        blame = Blame.TOOL_OR_FRAMEWORK_CUT if did == "cut" else Blame.TOOL_OR_FRAMEWORK
        advice = "" if inputs else f" {TO_SEPARATE}"
        return Attribution(blame, f"{wrote}, and {EITHER} {did} it on the way out.{advice}")
