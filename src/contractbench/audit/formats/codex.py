"""Codex CLI's rollouts, which hold Responses items, and the events that `codex exec --json` prints."""

from typing import Any

from contractbench.audit.conversation import Conversation
from contractbench.audit.formats.draft import MALFORMED, Draft, Notes
from contractbench.audit.formats.records import Records
from contractbench.audit.formats.times import read_time

NAME = "Codex CLI"

_BOOKKEEPING = frozenset(
    {
        "event_msg",
        "turn_context",
        "world_state",
        "token_usage_record",
        "error",
        "item.started",
        "item.updated",
    }
    | {"thread.started", "turn.started", "turn.completed", "turn.failed"}
)


def recognises(value: object) -> bool:
    return type(value) is dict and (
        (value.get("type") in ("session_meta", "response_item") and "payload" in value)
        or (value.get("type") == "item.completed" and "item" in value)
    )


def read(records: Records, notes: Notes) -> list[Conversation]:
    drafts, printed = [Draft(notes)], False
    for place, line in records.placed():
        try:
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
            elif kind == "item.completed":
                _add_event(draft, line["item"], place)
                printed = True  # The events have what a command wrote, not what the model was sent.
            elif kind not in _BOOKKEEPING:
                notes.left_out(place)
        except MALFORMED:
            notes.left_out(place)
    return [each for draft in drafts for each in draft.finish(reported=printed)]


def _compact(draft: Draft, payload: dict[str, Any], place: str) -> None:
    draft.compact()
    start = len(draft.messages)
    for item in payload.get("replacement_history") or [{"role": "user", "content": payload["message"]}]:
        draft.add(item, place)
    for message in draft.messages[start:]:
        if message.role == "assistant":
            message.inserted = True


def _add_event(draft: Draft, item: dict[str, Any], place: str) -> None:
    if item["type"] == "command_execution":
        tool, arguments, result = "shell", {"command": item["command"]}, item.get("aggregated_output")
    elif item["type"] == "mcp_tool_call":
        tool, arguments = item["tool"], item["arguments"]
        result = (item.get("result") or {}).get("content") or (item.get("error") or {}).get("message")
    else:
        if item["type"] == "agent_message":
            draft.add({"role": "assistant", "content": item["text"]}, place)
        return
    call = {"id": item["id"], "name": tool, "arguments": arguments}
    draft.add({"role": "assistant", "tool_calls": [call]}, place)
    draft.add(
        {"role": "tool", "tool_call_id": item["id"], "content": result, "status": item.get("status")}, place
    )
