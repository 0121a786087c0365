"""Values that a call holds just as they were shown, and that were damaged before that, or afterwards."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from contractbench.audit.checks.calls import Role
from contractbench.audit.checks.context import CallContext, Suspect, Use
from contractbench.audit.checks.copies import miscopied, shown_broken
from contractbench.audit.checks.shown import Sighting
from contractbench.diagnosis.damage import diagnose
from contractbench.diagnosis.foreign.near_copies import MARKED, SLIPS, near_copy
from contractbench.diagnosis.foreign.opaque import Kind, find_opaque
from contractbench.diagnosis.labels import Blame, Cause

_ETAG = re.compile(r'(?:W/)?"[^"]+"')
_QUOTED = re.compile(r"""\\.|'[^']*+'|"(?:\\.|[^"\\])*+\"""", re.DOTALL)
_DOWNLOADS = re.compile(r"\b(?:curl|wget)\b")
_LONGEST_LINE = 20_000


def damaged_as_shown(context: CallContext, use: Use) -> Suspect | None:
    if suspect := _escaped(context, use):
        return suspect
    if use.found.kind is not Kind.TOKEN and (suspect := _unquoted(context, use) or _broken_off(context, use)):
        return suspect
    if not context.call.answer.refused:
        return None
    checks = (_broken_off, _requoted, _summarised, _echoed, _plus)
    return next(filter(None, (check(context, use) for check in checks)), None)


def changed_before_the_tool(context: CallContext, use: Use, given: Iterable[str]) -> Suspect | None:
    """The trace has what the tool itself was given, and that is not what the model wrote."""
    for received in given:
        if (copy := near_copy(received, use.found.value, [], secret=True)) and copy.sure:
            why = Blame.FRAMEWORK, "The model wrote it whole, and its tool was given this."
            return Suspect(context.damage(copy.finding, received, use.sightings, why), True)
    return None


def _escaped(context: CallContext, use: Use) -> Suspect | None:
    """An entity was left in, outside markup, or a JSON escape where nothing will decode it."""
    text, start, end, value, _ = use.found
    if end - start == len(value):
        return None
    written = text[start:end]
    is_markup = text.lstrip().startswith("<") or "href=" in text[max(start - 8, 0) : start]
    if written == text or (("&amp;" in written or "&#" in written) and not is_markup):
        return miscopied(context, diagnose(written, [value]), written, use.sightings, sure=True)
    return None


def _requoted(context: CallContext, use: Use) -> Suspect | None:
    """A field's whole text is the value, but for quotes or white space around it."""
    field, source = use.field, use.sightings[-1].found
    expected = source.value
    if source.name.lower() == "etag":
        tag = _ETAG.search(source.text, max(source.start - 3, 0), source.end + 1)
        if not tag or "\n" not in source.text[source.end :][:3] or not field.name.lower().endswith("match"):
            return None
        expected = tag[0]
    bare = field.text.removeprefix("W/").strip(" \r\n\t\"'`")
    if bare != source.value or field.text == expected or (expected == bare and "match" in field.name.lower()):
        return None
    return miscopied(context, diagnose(field.text, [expected]), field.text, use.sightings, sure=False)


def _unquoted(context: CallContext, use: Use) -> Suspect | None:
    """A shell ends a command at a URL's first `&`."""
    text, start, end, value, kind = use.found
    if not use.field.is_code or "&" not in value:
        return None
    before = _outside_quotes(text)[max(start - _LONGEST_LINE, 0) : start].rpartition("\n")[2]
    if not before.endswith(" ") or "'" in before or '"' in before or not _DOWNLOADS.search(before):
        return None
    arguments = context.call.written.arguments
    words = arguments.get(use.field.name) if isinstance(arguments, dict) else None
    if isinstance(words, list) and text[start:end] in words:  # A program is given its words with no shell.
        return None
    received, why = value.partition("&")[0], (Blame.SHELL, "The command has the URL whole, with no quotes.")
    breach = context.damage(diagnose(received, [value]), received, use.sightings, why)
    return Suspect(breach, kind is Kind.SIGNED_URL)


@lru_cache(1)
def _outside_quotes(command: str) -> str:
    """The command with what is quoted blanked out. A here-document has other rules, so that gives nothing."""
    return "" if "<<" in command else _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), command)


def _broken_off(context: CallContext, use: Use) -> Suspect | None:
    """What was shown was only the start of the value."""
    ends = [each.broken_off() for each in use.sightings]
    if not (all(ends) and ends[-1]):
        return None
    source, received = use.sightings[-1], use.found.value
    if _is_joined(use, source):
        return None
    is_url, start = use.found.kind is not Kind.TOKEN, source.found.value
    for whole in context.shown.near(start):
        if whole.startswith(start) and context.shown.has_whole(whole):
            sightings = context.shown.sightings(whole)
            return miscopied(context, diagnose(start, [whole]), received, sightings, sure=is_url)
    return shown_broken(context, source, ends[-1], received)


def _is_joined(use: Use, source: Sighting) -> bool:
    """Whether a command puts the next line of the value straight after it."""
    text, _, end, value, _ = source.within or source.found
    return use.field.joins(value[-8:] + text[end : end + 10].strip())


def _is_own_note(context: CallContext, summary: int, received: str, sources: list[int]) -> bool:
    """Whether the summary passes on the model's last reply, which it wrote with the right value in view."""
    transcript = context.conversation.transcript
    note, passed_on = transcript.messages[summary - 1], transcript.messages[summary].content
    saw_it = not set(sources).isdisjoint(transcript.shown_before(summary - 1))
    return note.is_reply and saw_it and received in note.content and note.content in passed_on


def _summarised(context: CallContext, use: Use) -> Suspect | None:
    """The framework replaced the history with a summary, in which the value is wrong."""
    summary, received = use.sightings[0].message, use.found.value
    if summary in context.answered or not context.model_input:
        return None
    for expected in context.shown.near(received):
        sightings = context.shown.sightings(expected)
        replaced = all(each.message < summary and not context.was_sent(each.message) for each in sightings)
        if replaced and (copy := near_copy(received, expected, [], secret=True)) and copy.sure:
            why = Blame.FRAMEWORK, f"The summary at {context.place(summary)} already has it so."
            if _is_own_note(context, summary, received, [each.message for each in sightings]):
                why = Blame.MODEL, f"The model wrote it so in its note at {context.place(summary - 1)}."
            return Suspect(context.damage(copy.finding, received, sightings, why), False)
    return None


def _echoed(context: CallContext, use: Use) -> Suspect | None:
    """The error names the URL that was sent, and that is not the one that the model wrote."""
    expected = use.found.value
    if use.found.kind is not Kind.SIGNED_URL or use.field.is_code or not context.conversation.by_model:
        return None
    for echo in find_opaque((context.call.answer.text or "")[: 4 * len(expected) + 2000]):
        copy = near_copy(echo.value, expected, [])
        # An error may well shorten, mask or escape what it quotes.
        if copy and copy.sure and copy.finding.cause not in (*SLIPS, *MARKED, Cause.CUT, Cause.HTML_ENTITY):
            why = Blame.TOOL_OR_FRAMEWORK, "The call has it whole, and its error shows what was sent."
            return Suspect(context.damage(copy.finding, echo.value, use.sightings, why), True)
    return None


def _plus(context: CallContext, use: Use) -> Suspect | None:
    """In a query or a form, a server reads `+` as a space."""
    (text, start, _, value, kind), source = use.found, use.sightings[-1]
    if kind is not Kind.TOKEN or "+" not in value or use.field.role is not Role.SENT:
        return None
    if (source.within and "+" in source.found.value) or use.field.name.lower() == "cookie":
        return None
    name = re.search(r"""(?:\A|[?&]|-d ['"]?)([\w.-]+)=\Z""", text[max(start - 64, 0) : start])
    answer = context.call.answer
    # Some servers take it as it is, so the refusal must be about this very parameter.
    if not name or not answer.says(re.escape(name[1])) or answer.says("expir|replac|revok"):
        return None
    received = value.replace("+", " ")
    reason = "Its `+` was not encoded, and in a query or a form that stands for a space."
    finding = replace(diagnose(received, [value]), explanation=reason)
    return miscopied(context, finding, received, use.sightings, sure=False)
