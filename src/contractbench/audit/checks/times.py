"""Values used after their deadline or their replacement, and retries that came before a wait was over."""

import re
from itertools import islice
from typing import NamedTuple

from contractbench.audit.checks.answers import announced_wait
from contractbench.audit.checks.calls import Call, Role
from contractbench.audit.checks.context import CallContext, Use
from contractbench.audit.checks.shown import Sighting
from contractbench.audit.report import Breach
from contractbench.diagnosis.foreign.deadlines import is_credential, words_of
from contractbench.diagnosis.foreign.near_copies import target_of
from contractbench.diagnosis.foreign.opaque import Kind, find_opaque
from contractbench.diagnosis.labels import Cause, Label
from contractbench.diagnosis.wording import seconds

# Clocks and logs are not exact.
_TOLERANCE = 0.05
_MOST_SUCCESSORS = 200
_RENEWS = re.compile("refresh|rotat|renew|reissue|regenerat", re.IGNORECASE)
_EXTENDS = re.compile("renew|extend|keep.?alive|heartbeat|touch", re.IGNORECASE)
_TAKES_OLD_VALUES = re.compile(
    "refresh|renew|revoke|introspect|logout|tokeninfo|decode|inspect", re.IGNORECASE
)


class Wait(NamedTuple):
    call: Call
    earliest: float
    """It ended no sooner than this, if the server began it as soon as the call was made."""
    latest: float
    length: float


def late_use(context: CallContext, use: Use) -> Breach | None:
    call, answer = context.call, context.call.answer
    if call.made is None or answer.accepted or not (use.field.role is Role.SENT or answer.refused_by_server):
        return None
    # Reading a saved response again doesn't issue its token again.
    issues = [use.sightings[0], *(each for each in use.sightings[1:] if _from_an_api(context, each))]
    limits = list(filter(None, (_limit(context, each) for each in issues)))
    if not limits or (use.found.value in context.shown.renewed and not answer.says("expir")):
        return None
    limit, stated_by, source = max(limits, key=lambda each: each[0])
    if call.made > limit + _TOLERANCE:
        since = _shown_at(context, use.sightings[0])
        deliberate = (since is not None and since > limit) or _TAKES_OLD_VALUES.search(_address(call))
        if deliberate and not answer.refused:
            return None
        when = f"It was used {seconds(call.made - limit)} after the deadline"
    elif call.done is not None and call.done > limit and answer.refused and answer.says("expir"):
        when = (
            f"The call was made {seconds(max(limit - call.made, 0))} before, and refused after, the deadline"
        )
    else:
        return None
    explanation = f"{when} that {stated_by} gave at {context.place(source.message)}."
    kind, value = (Label.EXPIRED_BEFORE_USE, Cause.EXPIRED), use.found.value
    return context.breach(kind, None, source.subject, explanation, source.message, (value, value))


def renews(call: Call) -> bool:
    """Whether it may have moved the deadlines of the values in it."""
    return _EXTENDS.search(_address(call)) is not None and not call.answer.refused


def _from_an_api(context: CallContext, sighting: Sighting) -> bool:
    call = context.answered.get(sighting.message)
    return call is None or call.target is not None


def _limit(context: CallContext, sighting: Sighting) -> tuple[float, str, Sighting] | None:
    if not (deadline := context.shown.deadline(sighting)):
        return None
    start = _shown_at(context, sighting) if deadline.relative else context.conversation.epoch
    if start is None:
        return None
    return deadline.seconds + (start if deadline.relative else -start), deadline.stated_by, sighting


def _shown_at(context: CallContext, sighting: Sighting) -> float | None:
    if (at := context.conversation.transcript.messages[sighting.message].at) is not None:
        return at
    call = context.answered.get(sighting.message)
    return call.made if call and not call.waits else None


def superseded_use(context: CallContext, use: Use) -> Breach | None:
    """Having two tokens is no fault, so the new one must have come in the old one's place."""
    answer, old = context.call.answer, use.sightings[0]
    if use.field.role is not Role.SENT or not (answer.text is None or answer.objects_to(old.found.name)):
        return None
    is_version = "etag" in old.found.name.lower()
    for new in islice(context.shown.recent(), _MOST_SUCCESSORS):
        if new.message <= use.sightings[-1].message and not (
            new.message > old.message and _echo(context, use)
        ):
            break
        issuer = context.answered.get(new.message)
        if not issuer or not _same_kind(old, new, use) or issuer.answer.refused:
            continue
        if any(new.found.value in field.text for field in context.call.fields):
            return None
        renewed = _RENEWS.search(f"{_address(issuer)} {new.found.name}") or any(
            "refresh_token" in field.text or "refresh_token" in field.name for field in issuer.fields
        )
        first = context.answered.get(old.message)
        again = first is not None and first.target is not None and _same_request(first, issuer, is_version)
        answered = any(use.found.value in field.text for field in issuer.fields)
        if not (renewed or (answer.text is not None and (again or answered))):
            continue
        kind = (
            (Label.VERSION_CONFLICT, Cause.STALE) if is_version else (Label.EXPIRED_BEFORE_USE, Cause.REVOKED)
        )
        places = context.place(old.message), context.place(new.message)
        explanation = "It was shown at {}, and a new one had taken its place at {}.".format(*places)
        value = use.found.value
        subject = old.subject if old.found.name else new.subject
        return context.breach(kind, None, subject, explanation, old.message, (value, value))
    return None


def _echo(context: CallContext, use: Use) -> bool:
    """Whether the old value was last seen in a refusal, which doesn't issue it again."""
    call = context.answered.get(use.sightings[-1].message)
    return bool(call and call.answer.refused)


def _same_kind(old: Sighting, new: Sighting, use: Use) -> bool:
    one, other = old.found, new.found
    if one.kind is not other.kind or old.within or new.within or one.value == other.value:
        return False
    if not len(one.value) / 2 <= len(other.value) <= 2 * len(one.value):
        return False
    if one.kind is not Kind.TOKEN:
        paths = {target_of(each.value).partition("?")[0] for each in (one, other)}
        return one.kind is Kind.SIGNED_URL and len(paths) == 1
    name, new_name = _stem(one.name), _stem(other.name)
    if not (is_credential(other.name) or new_name == ["etag"]):
        return False
    if name == new_name:
        return True
    # Under another name, as when a header rotates the key that the instruction gave.
    prefix = re.match("(?:[A-Za-z]{2,}[_-])+", one.value)
    alike = other.value.startswith(prefix[0]) if prefix else len(one.value) == len(other.value)
    announced = len(name) <= 1 or "rotation" in new_name
    return (
        alike and announced and "refresh" not in new_name and is_credential(use.found.name or use.field.name)
    )


def _stem(name: str) -> list[str]:
    words = words_of(name.replace("ETag", "etag"))
    return [word for word in words if word not in ("new", "next", "initial")]


def _same_request(one: Call, other: Call, is_version: bool) -> bool:
    """The same endpoint gives tokens for other users and scopes too."""
    return (
        one.target == other.target
        if is_version
        else one.fields == other.fields and one.target == other.target
    )


def _address(call: Call) -> str:
    """The tool's name, and the path of its request."""
    path = call.target[1] if call.target and call.target[0] != call.written.tool else ""
    return f"{call.written.tool} {path}"


def wait_after(call: Call, epoch: float | None) -> Wait | None:
    if call.made is None or not (wait := announced_wait(call.written.result or "")) or call.target is None:
        return None
    if wait.relative:
        latest = call.made if call.done is None or call.waits else call.done
        return Wait(call, call.made + wait.seconds, latest + wait.seconds, wait.seconds)
    end = None if epoch is None else wait.seconds - epoch
    return None if end is None else Wait(call, end, end, end - (call.done or call.made))


def early_retry(context: CallContext, wait: Wait) -> Breach | None:
    """`wait` was announced by the same host or tool, before the call was made."""
    call, first = context.call, wait.call
    polled = 202 in first.answer.statuses and (call.answer.refused or 202 in call.answer.statuses)
    again = call.answer.throttled or polled
    if not (again or (first.answer.throttled and _is_retry(call, first))):
        return None
    arrived = _latest_arrival(context)
    if arrived is None or arrived < (first.made or 0):  # A clock may be set back.
        return None
    if (early := (wait.latest if again else wait.earliest) - arrived) <= _TOLERANCE:
        return None
    assert first.written.answer is not None
    explanation = (
        f"It came {seconds(early)} before the end of a wait of {seconds(wait.length)}, which `Retry-After` "
        f"announced at {context.place(first.written.answer)}."
    )
    downtime = first.answer.says("maintenance")
    label = Label.SCHEDULED_UNAVAILABLE if downtime else Label.RATE_LIMITED
    return context.breach((label, Cause.EARLY), None, "retry_after", explanation, first.written.answer)


def _is_retry(call: Call, first: Call) -> bool:
    """With another key, it may count against another quota."""
    return call.target == first.target and _credentials(call) == _credentials(first)


def _credentials(call: Call) -> set[str]:
    values = ((field, found) for field in call.fields for found in find_opaque(field.text))
    return {found.value for field, found in values if is_credential(found.name or field.name)}


def _latest_arrival(context: CallContext) -> float | None:
    call = context.call
    if call.made is None or (call.waits and not call.sleeps and not call.answer.throttled):
        return None
    done = call.done
    # The call's own time may be from before the model began to think.
    if done is None and call.answer.accepted:
        later = context.conversation.transcript.messages[call.written.reply + 1 : call.written.reply + 9]
        done = next((each.at for each in later if each.at is not None), None)
    return max(call.made + call.sleeps, call.made if done is None else done)
