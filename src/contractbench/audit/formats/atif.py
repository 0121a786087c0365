"""Trajectories in Harbor's Agent Trajectory Interchange Format."""

from typing import Any

from contractbench.audit.conversation import Conversation
from contractbench.audit.formats.draft import Draft, Notes
from contractbench.audit.formats.records import Records
from contractbench.audit.formats.times import read_time

NAME = "ATIF"

_ROLES = {"system": "system", "user": "user", "agent": "assistant"}
_ERROR_FLAGS = ("is_error", "tool_result_is_error")


def recognises(value: object) -> bool:
    return type(value) is dict and str(value.get("schema_version")).startswith("ATIF") and "steps" in value


def read(records: Records, notes: Notes) -> list[Conversation]:
    conversations = []
    pending = list(records.documents())[::-1]
    while pending:
        prefix, trajectory = pending.pop()
        draft = Draft(notes, prefix.removesuffix(", "))
        with notes.reading(draft.name or "the trajectory"):
            for number, step in enumerate(trajectory["steps"], start=1):
                with notes.reading(place := f"{prefix}step {number}"):
                    _add_step(draft, step, place)
            inner = enumerate(trajectory.get("subagent_trajectories") or (), start=1)
            pending += reversed([(f"{prefix}subagent {number}, ", each) for number, each in inner])
        conversations += draft.finish()
    return conversations


def _add_step(draft: Draft, step: dict[str, Any], place: str) -> None:
    role = _ROLES[step["source"]]
    if ((step.get("extra") or {}).get("context_management") or {}).get("boundary") == "replace":
        draft.compact()
    calls = [
        {"id": call.get("tool_call_id"), "name": call["function_name"], "arguments": call.get("arguments")}
        for call in step.get("tool_calls") or ()
    ]
    start = len(draft.messages)
    message = {"role": role, "content": step.get("message"), "tool_calls": calls}
    draft.add(message, place, read_time(step.get("timestamp")))
    if step.get("is_copied_context") and role == "assistant" and len(draft.messages) > start:
        draft.messages[-1].inserted = True  # The trajectory that it was copied from has the call.
    results = (step.get("observation") or {}).get("results") or ()
    for number, result in enumerate(results):
        if result.get("content") is None:
            continue
        call_id = result.get("source_call_id")
        # With no id, results answer the calls in order, or one terminal's screen follows them all.
        if call_id is None and calls:
            call_id = calls[number if len(results) == len(calls) else -1]["id"] or ""
        failed = any(map((result.get("extra") or {}).get, _ERROR_FLAGS))
        answer = {"content": result["content"], "tool_call_id": call_id, "is_error": failed}
        draft.add(answer | {"role": "user" if call_id is None else "tool"}, place)
