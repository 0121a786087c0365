"""Our own traces: `agent_trace.json`. The episode's log is never read, since no other trace has one."""

import json
from contextlib import suppress
from dataclasses import replace
from importlib.resources.abc import Traversable
from typing import Any

from contractbench.audit.conversation import Conversation
from contractbench.audit.formats.draft import MALFORMED, Draft, Notes
from contractbench.audit.formats.times import read_time
from contractbench.diagnosis.transcript import Message, ToolRun

NAME = "ContractBench"
TRACE = "agent_trace.json"
OTHER_FILES = frozenset({"events.jsonl", "lifetimes.json", "output", "reward.json", "reward.txt"})


def recognises(value: dict[str, Any]) -> bool:
    return value.keys() >= {"messages", "turns", "tokens", "notes"}


def read(trace: dict[str, Any], folder: Traversable, notes: Notes) -> list[Conversation]:
    draft = Draft(notes)
    for number, item in enumerate(trace["messages"], start=1):
        try:
            message = Message.model_validate(item)
        except MALFORMED:
            notes.left_out(f"message {number}")
            message = Message(role="user", content="")  # `model_input` counts messages.
        draft.append(message, f"message {number}")
    with notes.reading("the tools' runs"):
        draft.tool_runs = [ToolRun.model_validate(run) for run in trace.get("tool_runs", ())]
    epoch, external = _from_record(folder)
    if external is None:
        timed = any(message.real_seconds is not None for message in draft.messages)
        external = not timed and not str(trace.get("agent")).startswith(("oracle", "scripted/", "builtin/"))
    if (reported := trace.get("reported")) == "in_part":
        notes.say("The agent's transcript could be read only in part when it was stored.")
    found = draft.finish(by_model=reported == "yes" or not external, reported=reported == "yes")
    return [replace(each, epoch=epoch) for each in found]


def _from_record(folder: Traversable) -> tuple[float | None, bool | None]:
    """The Unix time of the episode's start, and whether its agent was an outside one."""
    epoch = external = None
    with suppress(OSError, *MALFORMED):
        if (file := folder / "reward.json").is_file():
            record = json.loads(file.read_bytes())
            epoch = time.seconds if (time := read_time((record.get("site") or {}).get("epoch"))) else None
            external = bool(record["configuration"]["conduct"].get("external"))
    return epoch, external
