"""Which parts of which MCP messages are shielded or restored. A message with none passes byte for byte."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from contractbench.errors import GuardError
from contractbench.guard.guard import Guard
from contractbench.guard.walking import rebuild
from contractbench.serve.guarding.exact_json import dumps, loads
from contractbench.serve.guarding.schemas import admitting_handles

Change = Callable[[Any], Any]

logger = logging.getLogger("contractbench")

# A handle alone is no URI, and clients check that.
_SCHEME = "guarded-uri:"
_MOST_URIS = 1000
_INVALID_PARAMS = -32602
_GREETINGS = ("initialize", "server/discover")
_WITH_A_URI = ("resources/read", "resources/subscribe", "resources/unsubscribe")
_FOR_THE_MODEL = ("tools/call", "tasks/result", "tasks/get", "prompts/get", "resources/list", *_WITH_A_URI)


class McpConversation:
    """One client's messages with one server. Each direction may have a thread of its own."""

    def __init__(self, guard: Guard, state: Path | None = None) -> None:
        self._guard, self._state = guard, state
        self._lock = threading.Lock()
        self._asked: dict[str | int | float, str] = {}
        """The method of each unanswered request whose answer is ours to change."""
        self._cancelled: set[str | int | float | None] = set()
        """Nobody waits for these, but an answer may still come."""
        self._as_written: dict[str, str] = {}
        """By its true URI, the client's spelling of a resource, which it will look for in what comes back."""

    @property
    def waiting(self) -> bool:
        with self._lock:
            return not self._cancelled.issuperset(self._asked)

    def from_client(self, line: bytes) -> tuple[bytes, bytes]:
        """What goes on to the server, and the refusals that go back. Either may be empty."""
        with suppress(RecursionError):
            return self._from_client(line)
        return line, b""

    def from_server(self, line: bytes) -> bytes | None:
        """What goes on to the client. None for a line that is not JSON-RPC, such as a server's banner."""
        with suppress(RecursionError):
            return self._from_server(line)
        return line

    def _from_client(self, line: bytes) -> tuple[bytes, bytes]:
        try:
            parsed = loads(line)
        except ValueError:  # It is for the server to say what is wrong.
            return line, b""
        onward, refusals = [], []
        with self._lock:
            for message in (batch := parsed if isinstance(parsed, list) else [parsed]):
                try:
                    onward.append(self._request(message))
                except GuardError as error:
                    refusals += [_refusal(message, str(error))] if "id" in message else []
        return line if onward == batch else _line(onward, parsed), _line(refusals, parsed)

    def _from_server(self, line: bytes) -> bytes | None:
        try:
            parsed = loads(line)
        except ValueError:
            return None
        batch = parsed if isinstance(parsed, list) else [parsed]
        if not batch or not all(isinstance(message, dict) and "jsonrpc" in message for message in batch):
            return None
        with self._lock:
            onward = [*map(self._answer, batch)]
        return line if onward == batch else _line(onward, parsed)

    def _request(self, message: Any) -> Any:
        if not isinstance(message, dict):
            return message
        method, params = message.get("method"), message.get("params")
        if method in ("tools/call", "prompts/get"):
            params = _with(params, arguments=self._restore)
        elif method in _WITH_A_URI:
            params = _with(params, uri=self._restore_uri)
        elif method == "subscriptions/listen":
            params = _subscriptions(params, self._restore_uri)
        elif method == "completion/complete":
            params = _with(params, ref=lambda reference: _with(reference, uri=self._restore_uri))
        elif method == "notifications/cancelled" and (key := _id(params, "requestId")) in self._asked:
            self._cancelled.add(key)
        if method in (*_GREETINGS, *_FOR_THE_MODEL, "tools/list") and (key := _id(message)) is not None:
            self._asked[key] = method
        return _with(message, params=lambda _: params)

    def _answer(self, message: dict[str, Any]) -> Any:
        if message.get("method") == "notifications/resources/updated":
            return _with(message, params=lambda params: _with(params, uri=self._shield_uri))
        if message.get("method") == "notifications/subscriptions/acknowledged":
            return _with(message, params=lambda params: _subscriptions(params, self._shield_uri))
        # The server numbers its own requests, so their ids may be the same as the client's.
        if "method" in message or (key := _id(message)) is None or key not in self._asked:
            return message
        self._cancelled.discard(key)
        if (method := self._asked.pop(key)) in _GREETINGS:
            return _with(message, result=self._greeting)
        if method == "tools/list":
            return _with(message, result=lambda result: _with(result, tools=_each(_tool)))
        message = _with(message, result=self._result, error=self._error)
        if self._state:  # Before the client has the handles, so that none outlives its value.
            self._save(self._state)
        return message

    def _greeting(self, result: Any) -> Any:
        if not isinstance(result, dict):
            return result
        theirs = result.get("instructions") or ""
        return result | {"instructions": f"{theirs}\n\n{self._guard.briefing}".lstrip("\n")}

    def _result(self, result: Any) -> Any:
        blocks = _each(self._block)
        shielded = _with(
            result,
            structuredContent=self._guard.shield,
            description=self._guard.shield,
            statusMessage=self._guard.shield,
            content=blocks,
            contents=blocks,
            resources=blocks,
            messages=_each(lambda message: _with(message, content=self._block)),
            # A task that has ended holds its call's outcome.
            result=self._result,
            error=self._error,
        )
        return result if shielded == result else _with(shielded, cacheScope=lambda _: "private")

    def _block(self, block: Any) -> Any:
        """A piece of content or a resource. The data of an image, a sound or a blob is left alone."""
        texts = dict.fromkeys(("text", "name", "title", "description"), self._guard.shield)
        return _with(block, uri=self._shield_uri, resource=self._block, **texts)

    def _error(self, error: Any) -> Any:
        return _with(error, message=self._guard.shield, data=self._guard.shield)

    def _restore(self, arguments: Any) -> Any:
        bare = rebuild(arguments, lambda item, _: _without_scheme(item) if isinstance(item, str) else None)
        return self._guard.restore(bare)

    def _restore_uri(self, uri: Any) -> Any:
        if not isinstance(uri, str):
            return uri
        restored = self._guard.restore(_without_scheme(uri), shell=False)
        if ":" in uri:
            self._as_written[restored] = uri
        if len(self._as_written) > _MOST_URIS:
            del self._as_written[next(iter(self._as_written))]
        return restored

    def _shield_uri(self, uri: Any) -> Any:
        if not isinstance(uri, str):
            return uri
        if uri in self._as_written:
            return self._as_written[uri]
        shielded = self._guard.shield(uri)
        return shielded if ":" in shielded or shielded == uri else _SCHEME + shielded

    def _save(self, state: Path) -> None:
        try:
            self._guard.save(state)
        except OSError as error:
            logger.warning("Can't write %s: %s. New handles won't outlive a restart.", state, error.strerror)


def _without_scheme(text: str) -> str:
    return text.replace(f"{_SCHEME}guard_", "guard_")


def _with(value: Any, **changes: Change) -> Any:
    """An object with those of the named members changed that it has. Anything else as it is."""
    if not isinstance(value, dict):
        return value
    return value | {name: change(value[name]) for name, change in changes.items() if name in value}


def _each(change: Change) -> Change:
    return lambda items: [*map(change, items)] if isinstance(items, list) else items


def _subscriptions(params: Any, change: Change) -> Any:
    return _with(params, notifications=lambda wanted: _with(wanted, resourceSubscriptions=_each(change)))


def _id(holder: Any, name: str = "id") -> str | int | float | None:
    key = holder.get(name) if isinstance(holder, dict) else None
    return key if isinstance(key, str | int | float) else None


def _tool(tool: Any) -> Any:
    return _with(tool, inputSchema=admitting_handles, outputSchema=admitting_handles)


def _refusal(request: dict[str, Any], reason: str) -> dict[str, Any]:
    answer = {"jsonrpc": "2.0", "id": request["id"]}
    if request["method"] != "tools/call":
        return answer | {"error": {"code": _INVALID_PARAMS, "message": reason}}
    # The newest protocol requires `resultType`, and the others ignore it.
    result = {"content": [{"type": "text", "text": reason}], "isError": True, "resultType": "complete"}
    return answer | {"result": result}


def _line(messages: list[Any], like: Any) -> bytes:
    """As a batch, if `like` is one."""
    if not messages:
        return b""
    return dumps(messages if isinstance(like, list) else messages[0]).encode() + b"\n"
