"""One conversation out of requests to a model, each of which repeats what came before."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable
from typing import Any, NamedTuple

from contractbench.audit.conversation import Conversation
from contractbench.audit.formats.draft import Draft, as_error, tool_call
from contractbench.audit.formats.times import Time
from contractbench.diagnosis.message_forms import as_message_text
from contractbench.diagnosis.repeats import identity, ranges
from contractbench.diagnosis.search import flattened
from contractbench.diagnosis.transcript import Message, ToolCall, ToolRun


class Run(NamedTuple):
    """One run of a tool, as the framework recorded it."""

    place: str
    call_id: str
    tool: str
    arguments: object
    result: object
    failed: bool
    start: Time | None
    end: Time | None


class History:
    """Each message stands once in `draft`, and a reply says which of them the model was sent."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._indexes: dict[Hashable, list[int]] = defaultdict(list)
        self._replied: dict[str, tuple[Message, Hashable]] = {}
        """The replies that were seen as they left the model, with their keys, by the ids of their calls."""
        self._unindexed = False
        self._sent: list[int] | None = []
        """The messages of the last request, or None if it went on from all before it."""
        self._uses: Counter[Hashable] = Counter()
        self._items: list[Any] = []
        self._system: object = None
        self._requests = 0
        self._open: dict[str, tuple[Message, ToolCall]] = {}
        """The calls that have not run yet, by id."""
        self._runs: dict[str, tuple[Run, int]] = {}
        """The runs whose results were not sent yet, and how many requests came before each."""
        self._latest: dict[str, deque[str]] = defaultdict(deque)
        """The ids of the latest reply's calls by their tools, for the runs that have no id."""
        self._timed: set[int] = set()

    def extends(self, items: list[Any]) -> bool:
        """Whether a request starts with all of the last one."""
        return items[: len(self._items)] == self._items

    def request(self, items: list[Any], place: str, adds: bool = False, system: object = None) -> None:
        """With `adds`, the items are only what is new, and the server keeps the rest."""
        same_system, self._system = system == self._system, system
        if self._items and not adds and same_system and self.extends(items):
            self.go_on(items[len(self._items) :], place)
            return
        self._index_first_request()
        if not items:
            self._add_unsent_results()
        # Many conversations are one request, whose messages need not be told again.
        self._unindexed = not self.draft.messages and not self._runs
        read = self.draft if self._unindexed else Draft(self.draft.notes)
        if system and not (adds and same_system):
            read.add({"role": "system", "content": system}, f"{place}, instructions".removeprefix(", "))
        read.add_all(items, place)
        self._requests, self._items, self._uses = self._requests + 1, list(items), Counter()
        self._sent = None if adds or not items or _answers_unseen_call(read.messages) else []
        if not self._unindexed:
            self._locate(read)

    def go_on(self, items: list[Any], place: str) -> None:
        """A request that is the last one and these items."""
        self._index_first_request()
        (read := Draft(self.draft.notes)).add_all(items, place, len(self._items) + 1)
        self._requests += 1
        self._items += items
        self._locate(read, repeats_reply=True)

    def reply(self, items: list[Any], place: str, time: Time | None) -> None:
        self._index_first_request()
        read = Draft(self.draft.notes)
        for item in items:
            read.add(item, place, time)
        self._latest.clear()
        sent = ranges(self._sent) if self._sent and len(self._sent) < len(self.draft.messages) else None
        for message in read.messages:
            message.__dict__["model_input"] = sent if message.role == "assistant" else None
            key = _key(message)
            for call in message.tool_calls or ():
                self._replied[call.call_id] = message, key
                self._latest[call.tool].append(call.call_id)
            self.draft.append(message, place)
            self._index(len(self.draft.messages) - 1, key)
        self.draft.take_clock(read)

    def _index_first_request(self) -> None:
        if self._unindexed:
            self._unindexed = False
            for index, message in enumerate(self.draft.messages):
                self._index(index, key := _key(message))
                self._uses[key] += 1
            self._sent = self._sent if self._sent is None else list(range(len(self.draft.messages)))

    def _locate(self, read: Draft, repeats_reply: bool = False) -> None:
        """Find each message among the earlier ones, or add it."""
        for message, place in zip(read.messages, read.places, strict=True):
            key, rewritten = _key(message), False
            calls = message.tool_calls
            if calls and key not in self._indexes and (found := self._replied.get(calls[0].call_id)):
                rewritten = identity(message)[-1] != identity(found[0])[-1]
                key = key if rewritten else found[1]
            indexes, uses = self._indexes[key], self._uses[key]
            if uses == len(indexes) or (self._sent is None and not repeats_reply):
                uses = len(indexes)
                if rewritten:
                    message.inserted = True
                self.draft.append(message, place)
                self._index(len(self.draft.messages) - 1, key)
            if self._sent is not None:
                self._sent.append(indexes[uses])
            self._uses[key] = uses + 1
        self.draft.take_clock(read)

    def ran(self, run: Run) -> None:
        """Its times go to the call and the result, as and when those come."""
        self._index_first_request()
        waiting = self._latest[run.tool]
        call_id = run.call_id or (waiting.popleft() if waiting else "")
        if call_id in self._open:
            self._started(*self._open.pop(call_id), run)
        if call_id:
            self._runs.setdefault(call_id, (run, self._requests))

    def finish(self) -> list[Conversation]:
        self._add_unsent_results()
        return self.draft.finish()

    def _add_unsent_results(self) -> None:
        """Add what the tools gave since the last request."""
        runs, self._runs = self._runs, {}
        for call_id, (run, requests) in runs.items():
            if requests == self._requests and call_id in self._replied:
                add_result(self.draft, run._replace(call_id=call_id))

    def _started(self, reply: Message, call: ToolCall, run: Run) -> None:
        if run.start and id(reply) not in self._timed:
            self._timed.add(id(reply))
            self.draft.set_time(reply, run.start)
        if run.arguments is not None:
            given = tool_call("", "", run.arguments)
            if given.raw_arguments != call.raw_arguments and given.arguments != call.arguments:
                self.draft.tool_runs.append(ToolRun(input=flattened(given.arguments)))

    def _index(self, index: int, key: Hashable) -> None:
        self._indexes[key].append(index)
        message = self.draft.messages[index]
        if message.role == "tool":
            self._open.pop(message.tool_call_id or "", None)
            if found := self._runs.pop(message.tool_call_id or "", None):
                run = found[0]
                if run.end:
                    self.draft.set_time(message, run.end)
                if run.failed:
                    message.content = as_error(message.content)
        for call in message.tool_calls or () if message.is_reply else ():
            if call.call_id in self._runs and call.call_id not in self._replied:
                self._started(message, call, self._runs[call.call_id][0])
            else:
                self._runs.pop(call.call_id, None)
                self._open[call.call_id] = message, call


def add_result(draft: Draft, run: Run) -> None:
    if run.result is not None or run.failed:
        text = "" if run.result is None else as_message_text(run.result)
        result = Message(
            role="tool", content=as_error(text) if run.failed else text, tool_call_id=run.call_id
        )
        draft.append(result, run.place, run.end)


def _key(message: Message) -> Hashable:
    """A reply with calls is known by those, since its text often comes back trimmed or without thoughts."""
    if calls := message.tool_calls:
        return tuple([(call.call_id, call.raw_arguments) for call in calls])
    return message.role, message.content, message.tool_call_id


def _answers_unseen_call(messages: list[Message]) -> bool:
    """No provider takes a result without its call, so such a request was recorded without its history."""
    return next((each.role for each in messages if each.role in ("assistant", "tool")), None) == "tool"
