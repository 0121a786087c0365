"""One conversation out of requests to a model, each of which repeats what came before."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any

from contractbench.audit.formats.draft import Draft
from contractbench.audit.formats.times import Time
from contractbench.diagnosis.repeats import identity, ranges
from contractbench.diagnosis.transcript import Message


class History:
    """Each message stands once in `draft`, and a reply says which of them the model was sent."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._indexes: dict[Hashable, list[int]] = defaultdict(list)
        self._replied: set[str] = set()
        """The ids of the calls that were seen as they left the model."""
        self._sent: list[int] = []
        self._uses: Counter[Hashable] = Counter()
        self._items: list[Any] = []
        self._system: object = None

    def extends(self, items: list[Any]) -> bool:
        """Whether a request starts with all of the last one."""
        return items[: len(self._items)] == self._items

    def request(self, items: list[Any], place: str, adds: bool = False, system: object = None) -> None:
        """With `adds`, the items are only what is new, and the server keeps the rest."""
        known = len(self._items) if not adds and system == self._system and self.extends(items) else 0
        read = Draft(self.draft.notes)
        if system and not known and not (adds and system == self._system):
            read.add({"role": "system", "content": system}, f"{place}, instructions".removeprefix(", "))
        read.add_all(items[known:], place, known + 1)
        if not (known or adds or _answers_unseen_call(read.messages)):
            self._sent, self._uses = [], Counter()
        elif not known:
            self._sent = list(range(len(self.draft.messages)))
            self._uses = Counter({key: len(indexes) for key, indexes in self._indexes.items()})
        self._items, self._system = items, system
        for message, where in zip(read.messages, read.places, strict=True):
            indexes = self._indexes[key := _identity(message)]
            if self._uses[key] == len(indexes):
                # The framework has rewritten a reply, and the model wrote it otherwise.
                if any(call.call_id in self._replied for call in message.tool_calls or ()):
                    message.inserted = True
                self._append(message, key, where)
            self._sent.append(indexes[self._uses[key]])
            self._uses[key] += 1
        self.draft.take_clock(read)

    def reply(self, items: list[Any], place: str, time: Time | None) -> None:
        read = Draft(self.draft.notes)
        for item in items:
            read.add(item, place, time)
        sent = ranges(self._sent) if 0 < len(self._sent) < len(self.draft.messages) else None
        for message in read.messages:
            if message.role == "assistant":
                message.model_input = sent
                self._replied.update(call.call_id for call in message.tool_calls or () if call.call_id)
            self._append(message, _identity(message), place)
        self.draft.take_clock(read)

    def _append(self, message: Message, key: Hashable, place: str) -> None:
        self._indexes[key].append(len(self.draft.messages))
        self.draft.append(message, place)


def _identity(message: Message) -> Hashable:
    """A reply with calls is known by those, since its text often comes back trimmed or without thoughts."""
    return identity(message)[3] if message.tool_calls else identity(message)


def _answers_unseen_call(messages: list[Message]) -> bool:
    """No provider takes a result without its call, so such a request was recorded without its history."""
    return next((each.role for each in messages if each.role in ("assistant", "tool")), None) == "tool"
