"""Values that a call holds in a damaged form, though they had been shown whole."""

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from contractbench.audit.checks.calls import Field, Role
from contractbench.audit.checks.context import CallContext, Suspect
from contractbench.audit.checks.shown import ELLIPSES, Sighting
from contractbench.diagnosis.damage import Finding
from contractbench.diagnosis.foreign.deadlines import is_credential
from contractbench.diagnosis.foreign.near_copies import ABBREVIATION, MARKED, SLIPS, is_url, near_copy
from contractbench.diagnosis.foreign.opaque import Kind, Opaque
from contractbench.diagnosis.labels import Blame, Cause, Label
from contractbench.diagnosis.search import link_texts

_ANCHOR = 6
_SHORTENS = re.compile(r"\|\s*(?:head|tail|cut|fold)\b|\[:[0-9]+\]")
_RUN = re.compile("[A-Za-z0-9]{4,}")
_REST = re.compile(r"[\w%=+/-]*", re.ASCII)


def damaged_copy(context: CallContext, field: Field, found: Opaque) -> tuple[Suspect, int] | None:
    """For a value that was never shown: what it is a copy of, and where that copy ends in the field."""
    shown, answer = context.shown, context.call.answer
    if answer.accepted and not context.call.stores(field):
        return None
    if field.role is Role.RUN and len(found.value) <= ABBREVIATION:
        return None
    near = shown.near(found.value)
    candidates = [each for each in near if shown.has_whole(each)]
    for expected in candidates:
        sightings = shown.sightings(expected)
        secret = is_credential(found.name or field.name) or is_credential(sightings[0].found.name)
        for received, end in _extents(found, expected):
            if not (copy := near_copy(received, expected, candidates, secret=secret)):
                continue
            # An API that answers with this very id knows it.
            is_known = not (secret or answer.refused) and f'"{received}"' in (answer.text or "")
            if is_known or field.joins(expected):
                return None
            # Text may lie between two pieces that are each a value of their own.
            if received == found.value or copy.finding.cause not in SLIPS:
                # A command that has the right value as well compares the two, or replaces one.
                sure = copy.sure and not (field.is_code and expected in field.text)
                received = received if "%" in str(copy.finding.expected) else unquote(received)
                suspect = miscopied(context, copy.finding, received, sightings, sure=sure)
                stored = copy.finding.cause in SLIPS and not secret and context.call.stores(field)
                return suspect._replace(silent=stored and expected not in field.text), end
    return _completed(context, found, [each for each in near if each not in candidates])


def _completed(context: CallContext, found: Opaque, starts: list[str]) -> tuple[Suspect, int] | None:
    """Only its start was shown. Its end was made up, or taken from after the gap."""
    for start in filter(found.value.startswith, starts):
        source = context.shown.sightings(start)[-1]
        if how := source.broken_off():
            return (shown_broken(context, source, how, found.value), found.end) if how[1] else None
    return None


def shown_broken(context: CallContext, source: Sighting, how: tuple[Cause, str], received: str) -> Suspect:
    """The value was never shown whole, so the model is not to blame."""
    cause, marker = how
    blame, did = Blame.TOOL_OR_FRAMEWORK_CUT, "had been cut"
    if cause is Cause.LINE_WRAP:
        blame, did = Blame.TOOL_OR_FRAMEWORK, "had been broken into lines"
    producer = context.answered.get(source.message)
    if producer and any(field.is_code and _SHORTENS.search(field.text) for field in producer.fields):
        blame, did = Blame.PIPELINE, f"{did} by the agent's own command"
    elif marker in ELLIPSES or not producer or not context.conversation.by_model:
        blame = Blame.UNKNOWN  # The server, or a person, may have written it so.
    explanation = (
        f"It {did} after {len(source.found.value):,} characters before it was shown at "
        f"{context.place(source.message)}, and was not used whole."
    )
    kind = Label.TRUNCATED, cause
    breach = context.breach(kind, blame, source.subject, explanation, source.message, (None, received))
    used_as_shown = received == source.found.value and is_url(received)
    return Suspect(breach, used_as_shown and marker not in ("", *ELLIPSES))


def miscopied(
    context: CallContext, finding: Finding, received: str, sightings: list[Sighting], *, sure: bool
) -> Suspect:
    """A call was written with a damaged copy of a value that the trace has whole."""
    if any(_is_link_text(each.found, received) for each in sightings):
        explanation = "It is the visible text of a link, not its target."
        label, cause = Label.VISIBLE_TEXT_MISMATCH, Cause.LINK_TEXT
        finding = replace(finding, label=label, cause=cause, explanation=explanation)
    return Suspect(
        context.damage(finding, received, sightings, _blame(context, sightings, finding.cause)), sure
    )


def _blame(context: CallContext, sightings: list[Sighting], cause: Cause) -> tuple[Blame, str]:
    came = f"It came whole at {context.place(sightings[-1].message)}"
    if not context.conversation.by_model:
        return Blame.UNKNOWN, f"{came}. The trace has no model's messages to show who changed it."
    if not (sent := [each.message for each in sightings if context.was_sent(each.message)]):
        return Blame.UNKNOWN, f"{came}, but that had been taken out of the model's input."
    is_history = context.conversation.transcript.reported != "no" and not context.model_input
    if is_history and cause in (Cause.CUT, *MARKED):
        return Blame.UNKNOWN, f"{came}, but the model may have been sent less than its history holds."
    return Blame.MODEL, f"The model was shown it whole at {context.place(sent[-1])}."


def counts(suspect: Suspect, field: Field, context: CallContext, *, explained: bool) -> bool:
    """Whether to report it. `explained` says that another breach accounts for a refusal."""
    answer, slip = context.call.answer, suspect.breach.cause in SLIPS
    if answer.accepted:
        return suspect.silent
    if suspect.sure and (field.role is Role.SENT or (field.role is Role.RUN and slip)):
        return True
    if not answer.refused or (explained and not suspect.sure):
        return False
    return field.role is Role.SENT or (suspect.sure and answer.refused_by_server)


def _extents(found: Opaque, expected: str) -> Iterator[tuple[str, int]]:
    """Where the copy may start and end, widest first. A space or a line break splits it into pieces."""
    if runs := _RUN.findall(f"{expected[:60]} {expected[-60:]}"):
        text, start, end, *_ = found
        head, tail = runs[0][:_ANCHOR], runs[-1][-_ANCHOR:]
        if tail not in found.value[-60:] and (at := text.find(tail, end, start + 2 * len(expected))) >= 0:
            end = at + len(rest[0]) if (rest := _REST.match(text, at)) else at
        if found.kind is Kind.TOKEN and not is_url(expected) and head not in found.value[:60]:
            at = text.rfind(head, max(start - len(expected), 0), start)
            start = max(at - expected.index(head), 0) if at >= 0 else start
        if (start, end) != (found.start, found.end):
            yield text[start:end], end
    yield found.value, found.end


def _is_link_text(source: Opaque, received: str) -> bool:
    if source.kind is Kind.TOKEN or not is_url(received):
        return False
    link = source.text[max(source.start - 220, 0) : source.end + 220 + 2 * len(source.value)]
    texts = (text for target, text in link_texts(link) if target == source.value != text)
    return any(text.rstrip(".…").endswith(received.rstrip(".…")) for text in texts)
