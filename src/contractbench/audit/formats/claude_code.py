"""Claude Code's transcripts, and the events that it prints as `stream-json`. Each line wraps a message."""

from collections.abc import Hashable
from typing import Any

from contractbench.audit.conversation import Conversation
from contractbench.audit.formats.draft import Draft, Notes
from contractbench.audit.formats.records import Records
from contractbench.audit.formats.times import read_time

NAME = "Claude Code"

_LONGEST_JOINED = 50_000
"""Each further piece copies a reply's text, so past this length it starts a new message."""
_OWN_FIELDS = frozenset({"uuid", "sessionId", "session_id", "parentUuid"})
_BOOKKEEPING = frozenset(
    {"system", "summary", "progress", "result", "stream_event", "checkpoint", "file-history-snapshot"}
    | {"queue-operation", "last-prompt", "custom-title", "ai-title", "permission-mode"}
)


def recognises(value: object) -> bool:
    return (
        type(value) is dict
        and value.get("type") in ("user", "assistant")
        and "message" in value
        and not _OWN_FIELDS.isdisjoint(value)
    )


def read(records: Records, notes: Notes) -> list[Conversation]:
    session = _Session(notes)
    for place, line in records.placed():
        with notes.reading(place):
            session.add(line, place)
    return [each for draft in session.drafts.values() for each in draft.finish()]


class _Session:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self.drafts: dict[Hashable, Draft] = {}
        self._agents: dict[str, Hashable] = {}
        """Whose each line is, by its uuid."""
        self._replies: dict[Hashable, tuple[str, int]] = {}
        """The id and the index of each agent's latest reply."""

    def add(self, line: dict[str, Any], place: str) -> None:
        kind, uuid = line["type"], line.get("uuid")
        if uuid in self._agents:  # A resumed session repeats lines.
            return
        agent = self._agent(line)
        if uuid:
            self._agents[uuid] = agent
        if kind in ("user", "assistant"):
            if not line.get("isApiErrorMessage"):
                self._add_message(agent, line, place)
        elif line.get("subtype") == "compact_boundary":
            self._draft(agent, place).compact()
        elif kind == "attachment":
            if (prompt := line["attachment"].get("prompt")) is not None:
                self._draft(agent, place).add({"role": "user", "content": prompt}, place)
            else:
                self._notes.left_out(place, "an attachment, whose wording to the model is not recorded")
        elif kind not in _BOOKKEEPING:
            self._notes.left_out(place)

    def _agent(self, line: dict[str, Any]) -> Hashable:
        """None for the main one. Older sidechains have no id, and are told apart by their first lines."""
        if not line.get("isSidechain"):
            return line.get("parent_tool_use_id")
        return line.get("agentId") or self._agents.get(line.get("parentUuid", "")) or line.get("uuid", "")

    def _draft(self, agent: Hashable, place: str) -> Draft:
        if agent not in self.drafts:
            self.drafts[agent] = Draft(self._notes, "" if agent is None else f"sidechain from {place}")
        return self.drafts[agent]

    def _add_message(self, agent: Hashable, line: dict[str, Any], place: str) -> None:
        draft, message, time = self._draft(agent, place), line["message"], read_time(line.get("timestamp"))
        message["role"] = line["type"]
        reply_id, start = message.get("id"), len(draft.messages)
        # A reply has a line for each block, and a quick tool's result may stand between them.
        latest = self._replies.get(agent)
        if latest and latest[0] == reply_id and len(draft.messages[latest[1]].content) < _LONGEST_JOINED:
            draft.extend(latest[1], message, place, time)
            return
        draft.add(message, place, time)
        if reply_id and len(draft.messages) > start and draft.messages[-1].role == "assistant":
            self._replies[agent] = reply_id, len(draft.messages) - 1
