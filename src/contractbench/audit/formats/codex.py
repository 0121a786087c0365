"""Codex CLI's rollouts, whose lines wrap Responses items."""

from typing import Any

from contractbench.audit.conversation import Conversation
from contractbench.audit.formats.draft import Draft, Notes
from contractbench.audit.formats.records import Records
from contractbench.audit.formats.times import read_time

NAME = "Codex CLI"

_BOOKKEEPING = frozenset({"event_msg", "turn_context", "world_state", "token_usage_record"})
_PRINTED = (
    "It is the output of `codex exec --json`, in which Codex masks secrets, so nothing was checked. Give the "
    "rollout in ~/.codex/sessions."
)


def recognises(value: object) -> bool:
    return _is_printed(value) or (
        type(value) is dict and value.get("type") in ("session_meta", "response_item") and "payload" in value
    )


def _is_printed(value: object) -> bool:
    return type(value) is dict and value.get("type") == "thread.started"


def read(records: Records, notes: Notes) -> list[Conversation]:
    if _is_printed(records.values[0]):
        notes.say(_PRINTED)
        return []
    drafts = [Draft(notes)]
    for place, line in records.placed():
        with notes.reading(place):
            kind, draft = line["type"], drafts[-1]
            if kind == "response_item":
                draft.add(line["payload"], place, read_time(line.get("timestamp")))
            elif kind == "session_meta":
                if draft.messages and draft.messages[-1].role != "system":  # Files were joined.
                    drafts.append(draft := Draft(notes, place))
                if instructions := (line["payload"].get("base_instructions") or {}).get("text"):
                    draft.add({"role": "system", "content": instructions}, place)
            elif kind == "compacted":
                _compact(draft, line["payload"], place)
            elif kind not in _BOOKKEEPING:
                notes.left_out(place)
    return [each for draft in drafts for each in draft.finish()]


def _compact(draft: Draft, payload: dict[str, Any], place: str) -> None:
    draft.compact()
    start = len(draft.messages)
    for item in payload.get("replacement_history") or [{"role": "user", "content": payload["message"]}]:
        draft.add(item, place)
    for message in draft.messages[start:]:
        if message.role == "assistant":
            message.inserted = True
