"""Go through a conversation's calls in order, and check each."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from math import inf

from contractbench.audit.checks.as_shown import changed_before_the_tool, damaged_as_shown
from contractbench.audit.checks.calls import Call, Field, Role
from contractbench.audit.checks.context import CallContext, Suspect, Use
from contractbench.audit.checks.copies import counts, damaged_copy
from contractbench.audit.checks.marked import marked_copies
from contractbench.audit.checks.second_look import second_look
from contractbench.audit.checks.shown import ShownValues
from contractbench.audit.checks.times import Wait, early_retry, late_use, renews, superseded_use, wait_after
from contractbench.audit.conversation import Conversation
from contractbench.audit.report import Breach
from contractbench.diagnosis.foreign.near_copies import KnownValues
from contractbench.diagnosis.foreign.opaque import Kind, Opaque, find_opaque, parts_of
from contractbench.diagnosis.labels import Cause
from contractbench.guard.handles import lookalikes

_NO_TIMES = "The trace gives no times for its calls, so lateness and early retries were not checked."
_SOME_TIMES = "Some calls have no time, so they were not checked for lateness or early retries."
_NO_EPOCH = "The trace's times have no date, so deadlines that are dates were not checked."
_NO_CALLS = "A conversation has no tool calls, so nothing in it was checked."
_CARRIED = "Some commands carry values in variables, files or pipes, where the trace doesn't show them."
_HANDLES = "Some calls hold a guard's handles, whose values the trace doesn't have."
_REDACTED = "The trace seems to have been redacted afterwards, so its masked values were not checked."


class Walk:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        messages = conversation.transcript.messages
        self.calls = [
            Call(each, messages[each.reply].at, None if each.answer is None else messages[each.answer].at)
            for each in conversation.transcript.calls()
        ]
        self.uses = 0
        self._answered = {call.written.answer: call for call in self.calls if call.written.answer is not None}
        self._shown = ShownValues(messages)
        self._waits: dict[str, list[Wait]] = {}
        self._last_wait_ends = -inf
        self._damaged: dict[str, Suspect] = {}
        """By what was sent. An error may repeat it, which doesn't make it a value that was issued."""
        self._superseded: dict[str | None, bool] = {}
        """False for a value that turned out to be still good."""
        self._notes: set[str] = set()

    def breaches(self) -> list[Breach]:
        """In order, with repeats counted."""
        first: dict[object, Breach] = {}
        times: Counter[object] = Counter()
        for call in self.calls:
            if call.is_local:
                continue
            context = CallContext(self._conversation, self._shown, self._answered, call)
            for breach in dict.fromkeys([*self._of_values(context), *self._of_waits(context)]):
                key = breach.cause, breach.received or breach.source
                first.setdefault(key, breach)
                if breach.cause is Cause.REVOKED:
                    self._superseded.setdefault(breach.received, True)
                times[key] += 1
        redacted = _REDACTED in self._notes
        return [
            replace(breach, times=times[key])
            for key, breach in first.items()
            if not (redacted and breach.cause is Cause.MASKED)
            and (breach.cause is not Cause.REVOKED or self._superseded[breach.received])
        ]

    def unchecked(self) -> list[str]:
        timed = sum(call.made is not None for call in self.calls)
        notes = {
            _NO_CALLS: not self.calls,
            _NO_TIMES: self.calls and not timed,
            _SOME_TIMES: 0 < timed < len(self.calls),
            _NO_EPOCH: timed and self._conversation.epoch is None,
        }
        return [note for note, applies in notes.items() if applies] + sorted(self._notes)

    def _of_values(self, context: CallContext) -> Iterator[Breach]:
        call = context.call
        suspects: list[tuple[Suspect, Field]] = []
        timing: list[Breach] = []
        for field in call.fields:
            if _CARRIED not in self._notes and field.may_carry_values:
                self._notes.add(_CARRIED)
            if "guard_" in field.text and lookalikes(field.text):
                self._notes.add(_HANDLES)
            if field.role is Role.WRITTEN and not call.answer.refused_by_server:
                continue
            for each in self._in_field(context, field):
                self.uses += 1
                if isinstance(each, Suspect):
                    suspects.append((each, field))
                elif suspect := damaged_as_shown(context, each) or self._given_otherwise(context, each):
                    suspects.append((suspect, field))
                elif breach := late_use(context, each) or superseded_use(context, each):
                    timing.append(breach)
                elif call.answer.accepted and each.found.value in self._superseded:
                    self._superseded[each.found.value] = False
                elif call.made is not None and renews(call):
                    self._shown.renewed.add(each.found.value)
        sent = [field for field in call.fields if field.role is Role.SENT]
        if not (sent or suspects or timing):
            return
        answer = call.answer
        if answer.refused and not suspects and not (timing and answer.says("expir")):
            suspects = [(closer, field) for field in sent if (closer := second_look(context, field))]
        explained = bool(suspects) and (
            any(suspect.sure for suspect, _ in suspects) or (bool(timing) and answer.says("expir"))
        )
        for suspect, field in suspects:
            if counts(suspect, field, context, explained=explained):
                if suspect.breach.received and not self._shown.sightings(suspect.breach.received):
                    self._damaged[suspect.breach.received] = suspect
                yield suspect.breach
            elif answer.accepted and suspect.breach.cause is Cause.MASKED:
                self._notes.add(_REDACTED)
        # A refusal that damage explains says nothing about a value's replacement.
        yield from (each for each in timing if each.cause is Cause.EXPIRED or not suspects or not explained)

    def _in_field(self, context: CallContext, field: Field) -> Iterator[Suspect | Use]:
        taken: list[tuple[int, int]] = []
        for suspect, *span in marked_copies(context, field):
            taken.append((span[0], span[1]))
            yield suspect
        done = 0
        for found in find_opaque(field.text):
            if found.start < done or any(start < found.end and found.start < end for start, end in taken):
                continue
            self._shown.read_up_to(context.call.written.reply)
            if judged := self._judge(context, field, found):
                done = judged[1]
                yield judged[0]
            elif found.kind is not Kind.TOKEN:
                for part in parts_of(found.value):
                    if judged := self._judge(context, field, part):
                        yield judged[0]

    def _judge(self, context: CallContext, field: Field, found: Opaque) -> tuple[Suspect | Use, int] | None:
        if earlier := self._damaged.get(found.value):
            return earlier, found.end
        if found.value in self._shown.own:
            return None
        if sightings := self._shown.sightings(found.value):
            return Use(field, found, sightings), found.end
        if not (copy := damaged_copy(context, field, found)) and found.kind is Kind.TOKEN:
            self._shown.own.add(found.value)
        return copy

    @cached_property
    def _only_given(self) -> KnownValues:
        """The values that tools were given, and that no call holds."""
        known = KnownValues()
        texts = (field.text for call in self.calls for field in call.fields)
        written = {found.value for text in texts for found in find_opaque(text)}
        for run in self._conversation.transcript.tool_runs:
            for found in find_opaque(run.input or ""):
                if found.value not in written:
                    known.add(found.value)
        return known

    def _given_otherwise(self, context: CallContext, use: Use) -> Suspect | None:
        if not self._conversation.transcript.tool_runs or not context.call.answer.refused:
            return None
        return changed_before_the_tool(context, use, self._only_given.candidates(use.found.value))

    def _of_waits(self, context: CallContext) -> Iterator[Breach]:
        call = context.call
        if call.made is not None and call.made < self._last_wait_ends and call.target:
            waits = self._waits.get(call.target[0], [])
            known = (wait for wait in reversed(waits) if (wait.call.written.answer or 0) < call.written.reply)
            if breach := next(filter(None, (early_retry(context, wait) for wait in known)), None):
                yield breach
                return
        if (wait := wait_after(call, self._conversation.epoch)) and call.target:
            waits = self._waits.setdefault(call.target[0], [])
            waits[:] = [*waits[-7:], wait]
            self._last_wait_ends = max(self._last_wait_ends, wait.latest)
