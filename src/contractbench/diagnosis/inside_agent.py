"""Follow a value on from where the log ends: through an outside agent's tool and framework, to its model.

The log shows that the agent was given the value and sent a damaged copy. The way out is examined first: did
the model write that copy? If it did, the way in follows: what had it been shown?
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote, unquote_plus

from contractbench.diagnosis.accounts import Accounts, Exchange
from contractbench.diagnosis.alignment import Tag, common_length, differences
from contractbench.diagnosis.blame import Attribution, breaks_at, contains
from contractbench.diagnosis.labels import Blame, Cause
from contractbench.diagnosis.log import Action, RequestEvent, TurnEvent
from contractbench.diagnosis.search import pieces_cover, prefix_in, scalars, with_decoded, with_unwrapped
from contractbench.diagnosis.transcript import WrittenCall
from contractbench.diagnosis.transforms import unescape_backslashes

# A shorter value may be in a call by chance.
_SHORTEST = 6
# A slip of a model's affects fewer characters than this.
_STRETCH = 12
_SAMPLES = 64
_CHUNK = re.compile("(?=[A-Za-z]{0,9}[0-9])[A-Za-z0-9]{10}")
_FAILURE = re.compile("error|exception|fail", re.IGNORECASE)
_SHORTENED = (Cause.CUT, Cause.ELIDED, Cause.CHARS_DROPPED)
_MISCOPIED = (*_SHORTENED, Cause.CHARS_CHANGED, Cause.CHARS_INSERTED, Cause.CHARS_REPEATED)
_EITHER = "the agent's tool or its framework"
_TO_BE_SURE = "To find out, report each `model_input`."
_TO_SEPARATE = "To tell which, report the tool's input and output too."


@dataclass(frozen=True)
class DamagedCopy:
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

    def follow(self) -> Attribution:
        if self.cause is Cause.UNRELATED and not self._source:
            return Attribution(None, "")
        if doubt := self.accounts.doubt:
            had = f"was given it whole in {self._source}, and " if self._source else ""
            where = "" if self.accounts.own_tools else f" in call {self.position + 1}"
            known = f"The agent {had}sent it wrong{where}."
            return _unknown(f"{known} The log can't tell its model from its tools and its framework.", doubt)
        return self._way_out()

    @property
    def _exchange(self) -> Exchange:
        return self.accounts.exchanges[self.position]

    @cached_property
    def _earlier(self) -> list[Exchange]:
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
        copies = [self.received] if len(self.received) >= _SHORTEST else []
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
        miscopied = len(wrong) >= _SHORTEST and wrong != right and not right.startswith(wrong)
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
            return _unknown(
                "No call in the transcript accounts for this request.",
                "A tool may have carried the value by itself, or the transcript may be incomplete.",
            )
        calls = sorted([*suspects, *wrong], key=lambda call: call.number)
        # Calls of one reply may run in any order.
        in_order = len(calls) == len(self.repeats) == len({call.reply for call in calls})
        if wrong and not in_order:
            return _unknown(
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
        did = "cut" if self.cause in _SHORTENED else "changed"
        inputs = [run.input for run in self.accounts.transcript.tool_runs if run.input is not None]
        states = [self._state([text]) for text in inputs]
        if states.count(False) > wrong:
            return Attribution(Blame.FRAMEWORK, f"{wrote}, and the framework {did} it before the tool ran.")
        if self.accounts.own_tools and call.is_code:
            return _unknown(f"{wrote}, in a command.", f"That command, or {_EITHER}, {did} it.")
        if self.expected.startswith(f"{self.received}#"):
            return _unknown(f"{wrote}, but no client sends what follows a `#` that nobody has encoded.", "")
        if states.count(True) >= whole:
            return Attribution(Blame.TOOL, f"{wrote}. The agent's tool was given it whole, and {did} it.")
        blame = Blame.TOOL_OR_FRAMEWORK_CUT if did == "cut" else Blame.TOOL_OR_FRAMEWORK
        return Attribution(blame, f"{wrote}, and {_EITHER} {did} it on the way out. {_TO_SEPARATE}")

    def _way_in(self, call: WrittenCall) -> Attribution:
        """The model wrote the copy in `call`."""
        accounts, expected, exact = self.accounts, self.expected, self._is_exact(call)
        shown = accounts.transcript.shown_before(call.reply)
        view, written = "\n".join(accounts.texts[index] for index in shown), "\n".join(call.values)
        given = "\n".join([accounts.instruction, *(each.given for each in self._earlier)])
        was_given = bool(self._source) or pieces_cover(expected, given)
        seen, whole = prefix_in(expected, view), self._whole_in(view)
        first_error = max(common_length(expected, self.received), prefix_in(expected, written))

        told = (accounts.texts[index] for index in shown if not accounts.transcript.messages[index].is_reply)
        # An escape that a framework adds loses nothing, and is for the model to undo. A bare path may stand
        # beside the whole value for any reason.
        escaped = expected in unescape_backslashes(self.received) and expected not in self.received
        telling = not escaped and (not whole or _CHUNK.search(self.received))
        if was_given and telling and any(map(self._copy_in, told)) and not self._copy_in(given):
            return self._changed_on_the_way_in(call, shown, view, copied=True)
        if whole:
            return self._models(call, "it whole", expected)
        if pieces_cover(expected, view) and not (self._source and breaks_at(first_error, expected, view)):
            return self._models(call, "all of it, in pieces", expected)
        if first_error + _STRETCH <= seen and not (exact and expected.startswith(self.received)):
            return self._models(call, "the part that is wrong", expected[:seen])
        wrote = f"The model wrote it wrongly in its tool call {call.number}"
        if self._has_unseen_part(written, view):
            return _unknown(
                f"{wrote}, with parts that the transcript never shows it.",
                "So the transcript is not all that it was sent.",
            )
        if not was_given or (self.cause is Cause.UNRELATED and any(v in view for v in self.alternatives)):
            return _unknown(f"{wrote}.", "The transcript doesn't show what it was copied from.")
        if not (exact or _CHUNK.search(expected[:seen])):
            return _unknown(f"{wrote}, and the history lacks it, perhaps only since then.", _TO_BE_SURE)
        return self._changed_on_the_way_in(call, shown, view, copied=False)

    def _models(self, call: WrittenCall, what: str, seen: str) -> Attribution:
        """The transcript shows that the model had `seen`. But a history may show more than it was sent."""
        wrote = f"wrote it differently in its tool call {call.number}"
        if self._is_exact(call):
            return Attribution(Blame.MODEL, f"The model was sent {what}, and {wrote}.")
        history = f"The agent's history has {what}, and the model {wrote}"
        if self._lacks_a_stretch(seen):
            return _unknown(f"{history}, as it would if the framework had cut what it was sent.", _TO_BE_SURE)
        if not self._shows_each_copy(call):
            return _unknown(f"{history}.", "But the history lacks a result that the model may have copied.")
        return Attribution(Blame.MODEL, f"{history}.")

    def _changed_on_the_way_in(
        self, call: WrittenCall, shown: list[int], view: str, *, copied: bool
    ) -> Attribution:
        accounts, seen = self.accounts, prefix_in(self.expected, view)
        cut = self.cause is Cause.LINK_TEXT or (
            self._lacks_a_stretch(self.expected) and self.cause is not Cause.MASKED
        )
        did = "changed it" if not cut else "cut it" if seen else "left it out"
        number = f"its tool call {call.number}"
        after = (
            f"The model copied what it saw in {number}." if copied else f"The model needed it in {number}."
        )
        if self._source == "the instruction":
            reason = f"The instruction has it whole, and the framework {did} in the prompt. {after}"
            return Attribution(Blame.FRAMEWORK, reason)

        messages = accounts.transcript.messages
        outputs = [run.output.strip() for run in accounts.transcript.tool_runs if run.output]
        readings = [with_unwrapped(output) for output in outputs]
        unsent = (index for index in set(range(call.reply)) - set(shown) if messages[index].role == "tool")
        returned_whole = any(map(self._whole_in, [*readings, *(accounts.texts[index] for index in unsent)]))
        returned_damaged = any(
            (copied and self._copy_in(reading))
            or (seen and prefix_in(self.expected, reading) == seen and output in view)
            for output, reading in zip(outputs, readings, strict=True)
        )
        if returned_whole and not returned_damaged:
            reason = f"The agent's tool returned it whole, and the framework {did} on its way to the model."
            return Attribution(Blame.FRAMEWORK, f"{reason} {after}")
        if accounts.own_tools and any(each.is_code for each in accounts.calls[: call.number - 1]):
            return _unknown(f"The model's own commands, or {_EITHER}, {did} before the model saw it.", after)
        if returned_damaged and not returned_whole:
            return Attribution(Blame.TOOL, f"The agent's tool {did} before returning it. {after}")
        blame = Blame.TOOL_OR_FRAMEWORK_CUT if cut else Blame.TOOL_OR_FRAMEWORK
        advice = "" if outputs else f" {_TO_SEPARATE}"
        return Attribution(blame, f"Before the model saw it, {_EITHER} {did}. {after}{advice}")

    def _lacks_a_stretch(self, value: str) -> bool:
        """Whether the copy is what a model might write that had been shown only a part of `value`."""
        if self.cause in (Cause.UNRELATED, Cause.MASKED) or (
            self.cause is Cause.ELIDED and value == self.expected
        ):
            return True
        if self.cause not in _MISCOPIED:
            return False
        wrong_at_the_end = 0
        for each in differences(
            value, self.received if value == self.expected else self.received[: len(value)]
        ):
            length = each.expected_end - each.expected_start
            if each.tag is not Tag.EQUAL:
                wrong_at_the_end += length
            elif length >= _SHORTEST:  # An invented end may match in a few places by chance.
                wrong_at_the_end = 0
            if wrong_at_the_end > _STRETCH:
                return True
        return wrong_at_the_end >= 3

    def _has_unseen_part(self, written: str, view: str) -> bool:
        """Whether the model got a part right that it could neither read nor guess."""
        value, written, view = unquote(self.expected), unquote(written), unquote(view)
        parts = (
            _CHUNK.findall(value)
            if len(value) > 4 * _STRETCH
            else re.findall(f"(?=(.{{{_SHORTEST}}}))", value)
        )
        sample = parts[:: len(parts) // _SAMPLES + 1] + parts[-2:]
        return any(part in written and part not in view for part in sample)

    def _is_exact(self, call: WrittenCall) -> bool:
        """Whether the model's input was reported with its reply."""
        return self.accounts.transcript.messages[call.reply].model_input is not None

    def _shows_each_copy(self, call: WrittenCall) -> bool:
        """Whether a history has as many messages with the value as the agent was given before the call."""
        messages, texts = self.accounts.transcript.messages, self.accounts.texts
        first = next(
            index for index, each in enumerate(self.accounts.exchanges) if self._brought(each, index)
        )
        given = sum(self._whole_in(each.body) for each in self.accounts.exchanges[:first])
        start = self.expected[: max(len(self.expected) // 4, _STRETCH)]
        held = (
            start in texts[index] or self._whole_in(texts[index])
            for index in range(call.reply)
            if messages[index].role != "assistant"
        )
        return sum(held) >= given

    def _brought(self, exchange: Exchange, index: int) -> bool:
        return index == self.position or self._copy_in(exchange.arrived)


def _unknown(known: str, why: str) -> Attribution:
    return Attribution(Blame.UNKNOWN, f"{known} {why}".strip())
