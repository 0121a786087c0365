"""The model wrote the damaged copy. What had it been shown, and who changed that?"""

import re
from dataclasses import replace
from functools import cached_property
from urllib.parse import unquote

from contractbench.diagnosis.accounts import LoggedExchange
from contractbench.diagnosis.alignment import Tag, common_length, differences
from contractbench.diagnosis.blame import Attribution, breaks_at
from contractbench.diagnosis.inside_agent.arrival import (
    EITHER,
    SHORTENED,
    SHORTEST,
    TO_SEPARATE,
    Arrival,
    unsure,
)
from contractbench.diagnosis.labels import Blame, Cause
from contractbench.diagnosis.search import pieces_cover, prefix_in, with_unwrapped
from contractbench.diagnosis.transcript import WrittenCall
from contractbench.diagnosis.transforms import unescape_backslashes

# A slip of a model's affects fewer characters than this.
_STRETCH = 12
_SAMPLES = 64
_CHUNK = re.compile("(?=[A-Za-z]{0,9}[0-9])[A-Za-z0-9]{10}")
_MISCOPIED = (*SHORTENED, Cause.CHARS_CHANGED, Cause.CHARS_INSERTED, Cause.CHARS_REPEATED)
_TO_BE_SURE = "To find out, report each `model_input`."


class WayIn(Arrival):
    def _way_in(self, call: WrittenCall) -> Attribution:
        """The model wrote the copy in `call`."""
        accounts, expected, exact = self.accounts, self.expected, self._is_exact(call)
        shown = accounts.transcript.shown_before(call.reply)
        view, written = "\n".join(accounts.texts[index] for index in shown), "\n".join(call.values)
        given = "\n".join([accounts.instruction, *(each.given for each in self._earlier)])
        if found := self._as_made_of_parts(call, view, given) or self._as_escaped_again(call, view, given):
            return found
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
        # The last few characters of a short value are in any text by chance.
        in_pieces = len(expected) > _STRETCH and pieces_cover(expected, view)
        if in_pieces and not (self._source and breaks_at(first_error, expected, view)):
            return self._models(call, "all of it, in pieces", expected)
        if first_error + _STRETCH <= seen and not (exact and expected.startswith(self.received)):
            return self._models(call, "the part that is wrong", expected[:seen])
        wrote = f"The model wrote it wrongly in its tool call {call.number}"
        if self._has_unseen_part(written, view):
            return unsure(
                f"{wrote}, with parts that the transcript never shows it.",
                "So the transcript is not all that it was sent.",
            )
        if not was_given or (self.cause is Cause.UNRELATED and any(v in view for v in self.alternatives)):
            return unsure(f"{wrote}.", "The transcript doesn't show what it was copied from.")
        if not (exact or _CHUNK.search(expected[:seen])):
            return unsure(f"{wrote}, and the history lacks it, perhaps only since then.", _TO_BE_SURE)
        return self._changed_on_the_way_in(call, shown, view, copied=False)

    def _as_made_of_parts(self, call: WrittenCall, view: str, given: str) -> Attribution | None:
        """A proof such as `anchor:tail` is never shown whole, so the part that is wrong is followed."""
        parts, sent = self.expected.split(":"), self.received.split(":")
        if len(parts) == 1 or self._source:
            return None
        if len(parts) == len(sent):
            right, wrong = next(pair for pair in zip(parts, sent, strict=True) if pair[0] != pair[1])
            if len(right) >= SHORTEST and right in given:
                return replace(self, expected=right, received=wrong)._way_in(call)
        if all(part in view for part in parts if len(part) >= SHORTEST):
            return self._models(call, "each of its parts", self.expected)
        return None

    def _as_escaped_again(self, call: WrittenCall, view: str, given: str) -> Attribution | None:
        """The model is told to undo a page's entities, but not a second layer of them."""
        twice = self.received.replace("&", "&amp;")
        if self.cause is not Cause.HTML_ENTITY or twice not in view or twice in given:
            return None
        did = f"escaped its entities again. The model undid one layer in its tool call {call.number}."
        if not self._outputs_with_it:
            return Attribution(Blame.TOOL_OR_FRAMEWORK, f"Before the model saw it, {EITHER} {did}")
        if any(twice in output for output in self._outputs_with_it):
            return Attribution(Blame.TOOL, f"The agent's tool {did}")
        return Attribution(Blame.FRAMEWORK, f"After the agent's tool had returned it, the framework {did}")

    @cached_property
    def _outputs_with_it(self) -> list[str]:
        """What the agent's tool returned for the responses with the value, told by their other values."""
        accounts = self.accounts
        others = (each.given for index, each in enumerate(accounts.exchanges) if index not in self._givers)
        elsewhere = set(_CHUNK.findall("\n".join([accounts.instruction, *others])))
        marks = {mark for index in self._givers for mark in _CHUNK.findall(self._earlier[index].given)}
        outputs = (with_unwrapped(run.output) for run in accounts.transcript.tool_runs if run.output)
        return [output for output in outputs if (marks - elsewhere).intersection(_CHUNK.findall(output))]

    def _models(self, call: WrittenCall, what: str, seen: str) -> Attribution:
        """The transcript shows that the model had `seen`. But a history may show more than it was sent."""
        wrote = f"wrote it differently in its tool call {call.number}"
        if self._is_exact(call):
            return Attribution(Blame.MODEL, f"The model was sent {what}, and {wrote}.")
        history = f"The agent's history has {what}, and the model {wrote}"
        if self._lacks_a_stretch(seen):
            return unsure(f"{history}, as it would if the framework had cut what it was sent.", _TO_BE_SURE)
        if not self._shows_each_copy(call):
            return unsure(f"{history}.", "But the history lacks a result that the model may have copied.")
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
            return unsure(f"The model's own commands, or {EITHER}, {did} before the model saw it.", after)
        if (returned_damaged or self._outputs_with_it) and not returned_whole:
            return Attribution(Blame.TOOL, f"The agent's tool {did} before returning it. {after}")
        blame = Blame.TOOL_OR_FRAMEWORK_CUT if cut else Blame.TOOL_OR_FRAMEWORK
        advice = "" if outputs else f" {TO_SEPARATE}"
        return Attribution(blame, f"Before the model saw it, {EITHER} {did}. {after}{advice}")

    def _lacks_a_stretch(self, value: str) -> bool:
        """Whether the copy is what a model might write that had been shown only a part of `value`."""
        if self.cause in (Cause.UNRELATED, Cause.MASKED) or (
            self.cause is Cause.ELIDED and value == self.expected
        ):
            return True
        if self.cause in (Cause.WRONG_LENGTH, Cause.WRONG_POSITION):  # Such as the end of a cut value.
            return self.expected[-3:] not in self.received
        if self.cause not in _MISCOPIED:
            return False
        wrong_at_the_end = 0
        for each in differences(
            value, self.received if value == self.expected else self.received[: len(value)]
        ):
            length = each.expected_end - each.expected_start
            if each.tag is not Tag.EQUAL:
                wrong_at_the_end += length
            elif length >= SHORTEST:  # An invented end may match in a few places by chance.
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
            else re.findall(f"(?=(.{{{SHORTEST}}}))", value)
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

    def _brought(self, exchange: LoggedExchange, index: int) -> bool:
        return index == self.position or self._copy_in(exchange.arrived)
