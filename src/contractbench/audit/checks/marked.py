"""Values that a call holds with a mask or an ellipsis in them, such as `sk-ab…yz` or `[REDACTED]`."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from contractbench.audit.checks.calls import Field, Role
from contractbench.audit.checks.context import CallContext, Suspect
from contractbench.audit.checks.copies import miscopied
from contractbench.diagnosis.damage import diagnose
from contractbench.diagnosis.foreign.deadlines import is_credential
from contractbench.diagnosis.foreign.near_copies import is_url
from contractbench.diagnosis.foreign.opaque import name_before
from contractbench.diagnosis.foreign.randomness import random_part
from contractbench.diagnosis.labels import Blame, Cause, Label
from contractbench.diagnosis.markers import MASK, marker_kind
from contractbench.diagnosis.transforms import unescape_html

_SIGNS = re.compile(r"\.\.\.|…|\*\*\*|xxxx|XXXX|[•●█]|%2A|%E2|%5B|%3C|REDACTED|[a-zA-Z][\]>}]")
_ELLIPSIS = r"(?:\.{3,5}|…|%E2%80%A6)"
_NOTE = r"[\[<(][\w ,.:…-]{1,60}[\]>)]"
_MARKER = re.compile(
    rf"(?P<mask>{MASK.pattern})|{_ELLIPSIS}(?: ?{_NOTE}{_ELLIPSIS}?)?|{_NOTE}", re.IGNORECASE
)
_VALUE = re.compile(r"[\w.~:/?&;=%+-]*", re.ASCII)
_HEADER = re.compile("authorization|cookie|x-.*", re.IGNORECASE)
_MOST_MARKERS = 50
_LONGEST, _LONGEST_SLICE = 100_000, 100
_FEWEST_KEPT = 4


def marked_copies(context: CallContext, field: Field) -> Iterator[tuple[Suspect, int, int]]:
    """Each with its span in the field."""
    text, end = field.text, 0
    if not _SIGNS.search(text):
        return
    for _, marker in zip(range(_MOST_MARKERS), _MARKER.finditer(text), strict=False):
        if marker.start() < end or not marker_kind(marker[0]):
            continue
        if field.role is Role.RUN and not context.call.answer.refused_by_server:
            return
        head = _run(text[max(marker.start() - _LONGEST, end) : marker.start()][::-1])[::-1]
        tail = _run(text[marker.end() : marker.end() + _LONGEST])
        context.shown.read_up_to(context.call.written.reply)
        for before, after in _readings(head, tail, refused=context.call.answer.refused):
            span = marker.start() - len(before), marker.end() + len(after)
            if suspect := _of_a_whole_value(context, before, marker[0], after):
                break
        else:
            before, after = list(_readings(head, tail, refused=False))[-1]
            span = marker.start() - len(before), marker.end() + len(after)
            if not marker["mask"] or not (suspect := _of_no_whole_value(context, field, *span)):
                continue
        yield suspect, *span
        end = span[1]


def _run(text: str) -> str:
    return found[0] if (found := _VALUE.match(text)) else ""


def _readings(head: str, tail: str, *, refused: bool) -> Iterator[tuple[str, str]]:
    """The marker may stand in a whole URL, or in one value of a URL, a form or a cookie."""
    if is_url(head):
        yield head, tail
    for pattern in ("[:?&;]", "[:?&;/]"):
        yield re.split(f"=|{pattern}", head)[-1], re.split(pattern, tail)[0]
    if refused and len(start := re.split("[=:?&;/]", head)[-1]) > _FEWEST_KEPT:
        yield start, ""  # What follows may be the end of a longer text, of which the value was a part.


def _of_a_whole_value(context: CallContext, head: str, marker: str, tail: str) -> Suspect | None:
    if len(head) + len(tail) < _FEWEST_KEPT:
        return None
    start, end = (unescape_html(each) if is_url(head) else unquote(each) for each in (head, tail))
    as_url = is_url(head)
    for sighting in context.shown.recent():
        value = sighting.found.value
        value = unquote(value) if "%" in value and not as_url else value
        fits = value.startswith(start) and value.endswith(end) and len(value) > len(start) + len(end)
        if not fits and context.call.answer.refused and not as_url and (part := _part(value, start, end)):
            finding, sightings = diagnose(start + marker + end, [part]), context.shown.sightings(value)
            return miscopied(context, finding, head + marker + tail, sightings, sure=False)
        if not fits or not context.shown.has_whole(value):
            continue
        # A format's prefix, such as `sk_live_`, is not enough to tell a value by.
        prefix = 0 if is_url(value) else max(value.find(random_part(value)[:2]), 0)
        kept = max(len(start) - prefix, 0) + len(end)
        if kept >= _FEWEST_KEPT or (context.call.answer.refused and is_credential(sighting.found.name)):
            finding, sightings = diagnose(start + marker + end, [value]), context.shown.sightings(value)
            return miscopied(context, finding, head + marker + tail, sightings, sure=kept >= _FEWEST_KEPT)
    return None


def _part(value: str, start: str, end: str) -> str:
    """The slice of a long value that starts and ends so."""
    if min(len(start), len(end)) < _FEWEST_KEPT or start.isalpha() or (at := value.find(start)) < 0:
        return ""
    stop = value.find(end, at + len(start) + 1, at + _LONGEST_SLICE)
    return value[at : stop + len(end)] if stop >= 0 else ""


def _of_no_whole_value(context: CallContext, field: Field, start: int, end: int) -> Suspect | None:
    """A mask that was sent as a credential. A trace that was redacted afterwards looks much the same."""
    received, name = field.text[start:end], name_before(field.text, start) or field.name
    if not is_credential(name):
        return None
    partial = len(MASK.sub("", received)) >= 4
    kind = Label.MUTATED_TOKEN if partial else Label.WRONG_VALUE, Cause.MASKED
    if (source := context.shown.last_with(received)) is not None:
        explanation = (
            f"It was already masked at {context.place(source)}, and was sent with its mask. The server, a "
            "tool or the framework may have masked it."
        )
        breach = context.breach(kind, Blame.UNKNOWN, name, explanation, source, (None, received))
        # Written back to the field that showed it, a mask replaces the secret.
        shown = context.conversation.transcript.messages[source].content
        same_field = name == name_before(shown, shown.find(received))
        silent = partial and same_field and context.call.writes and not _HEADER.fullmatch(name)
        return Suspect(breach, silent or (partial and context.call.answer.text is None), silent)
    secrets = (each for each in context.shown.recent() if is_credential(each.found.name))
    if partial or not (whole := next(secrets, None)):
        return None
    explanation = "A mask was sent in place of a value, unless the trace was redacted afterwards."
    values = whole.found.value, received
    return Suspect(context.breach(kind, Blame.UNKNOWN, name, explanation, whole.message, values), False)
