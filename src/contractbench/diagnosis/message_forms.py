"""Read the messages of providers and frameworks, as their own objects or as JSON, importing none of them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from contractbench.diagnosis.transcript import Message, ToolCall

_ROLES: dict[str, Any] = {
    **{role: role for role in ("system", "user", "assistant", "tool")},
    "developer": "system",
    "function": "tool",
    "human": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
}
_THOUGHTS = ("reasoning", "thinking", "redacted_thinking")
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")
_RESULT_BLOCKS = ("tool_result", "tool_call_response")
_MEDIA = ("image", "audio", "video", "file", "document", "binary", "blob")


class _Attributes:
    """An object's attributes, read as a dictionary's items are."""

    def __init__(self, item: object) -> None:
        self._item = item

    def get(self, name: str) -> Any:
        return getattr(self._item, name, None)


Fields = Mapping[str, Any] | _Attributes


def read_messages(items: object) -> list[Message]:
    """One message or many, from chat completions, Responses, Anthropic's API, pydantic-ai or LangChain.

    Raises ValueError, naming the first that can't be read.
    """
    if _is_message(items):
        items = [items]
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise ValueError(f"it is of type {type(items).__name__}, and not a message or a list of them")
    reader = MessageReader()
    for number, item in enumerate(items, start=1):
        try:
            reader.add(item)
        except (LookupError, TypeError, ValueError, RecursionError) as error:
            reason = f"lacks {error}" if isinstance(error, KeyError) else f"is in no known form: {error}"
            raise ValueError(f"message {number} {reason.splitlines()[0][:200]}") from None
    return reader.messages


class MessageReader:
    """Reads a conversation item by item."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._instructions: object = None

    def add(self, item: object) -> None:
        """An item may add any number of messages, or a call to the last. One that raises adds nothing."""
        messages, fields = self.messages, item if type(item) is dict else _fields(item)
        read = self._read(item, fields)
        # pydantic-ai repeats them with every request.
        if (stated := fields.get("instructions")) and stated != self._instructions:
            messages.append(Message(role="system", content=stated))
            self._instructions = stated
        # Responses gives one reply as several items.
        if not fields.get("role") and _is_call_item(fields) and messages and messages[-1].role == "assistant":
            last, call = messages[-1], read.pop(0)
            last.tool_calls = last.tool_calls or []
            last.tool_calls += call.tool_calls or ()
        messages += read

    def _read(self, item: object, fields: Fields) -> list[Message]:
        if (role := fields.get("role")) is not None:
            if fields is not item and isinstance(item, Message):
                return [item.model_copy(update={"at": None, "model_input": None, "inserted": None})]
            return self._with_role(role, fields)
        if fields.get("kind") in ("request", "response"):
            return list(self._pydantic_ai(fields))
        # LangChain's `messages_to_dict` puts the fields under `data`.
        if (kind := fields.get("type")) in _ROLES:
            return self._with_role(kind, _fields(fields.get("data") or item))
        if kind == "constructor":  # LangChain's `dumpd`.
            return self._with_role(_need(inner := _fields(fields.get("kwargs")), "type"), inner)
        if isinstance(kind, str):
            return self._responses(kind, fields)
        raise KeyError("role")

    def _with_role(self, name: str, message: Fields) -> list[Message]:
        """Chat completions and LangChain; Anthropic and OpenTelemetry, whose calls and results are blocks."""
        if (role := _ROLES.get(name)) is None:
            raise ValueError(f"its role is {name!r}")
        read: list[Message] = []
        calls = message.get("tool_calls")
        if others := message.get("invalid_tool_calls") or ((old := message.get("function_call")) and [old]):
            calls = [*(calls or ()), *others]
        if (text := message.get("content")) is None:
            text = message.get("parts")
        if isinstance(text, list | tuple):
            text, written = self._blocks(text, read)
            calls = calls or written
        elif not isinstance(text, str):
            text = _content(text)
        if role == "tool" and not read:
            read.append(self.result(message.get("tool_call_id"), text, message))
        elif calls:
            read.append(
                Message(role=role, content=text, tool_calls=[self._call(_fields(each)) for each in calls])
            )
        elif text or not read:
            read.append(Message(role=role, content=text))
        return read

    def _blocks(self, blocks: Iterable[object], results: list[Message]) -> tuple[str, list[object]]:
        """The text and the calls. The results are added to `results`."""
        texts, calls = [], []
        for block in blocks:
            kind = (fields := _fields(block)).get("type")
            if kind in _CALL_BLOCKS:
                calls.append(block)
            elif kind == "tool_result":
                text = _content(fields.get("content"))
                results.append(self.result(_need(fields, "tool_use_id"), text, fields))
            elif kind == "tool_call_response":
                text = _response(_first(fields, "response", "result"))
                results.append(self.result(fields.get("id"), text, fields))
            elif (shown := _block(block)) is not None:
                texts.append(shown)
        return "\n".join(texts), calls

    def _responses(self, kind: str, item: Fields) -> list[Message]:
        if kind.endswith("_call"):
            return [Message(role="assistant", content="", tool_calls=[self._call(item)])]
        if kind.endswith("_call_output"):
            return [self.result(_first(item, "call_id", "id"), _content(_need(item, "output")), item)]
        if kind not in (*_THOUGHTS, "compaction") and not kind.startswith(("mcp_", "tool_search")):
            raise ValueError(f"its type is {kind!r}")
        return []

    def _pydantic_ai(self, message: Fields) -> Iterator[Message]:
        parts = [(_need(part, "part_kind"), part) for part in map(_fields, _need(message, "parts"))]
        if message.get("kind") == "response":
            text = "\n".join(_content(part.get("content")) for kind, part in parts if kind == "text")
            calls = [self._call(part) for kind, part in parts if kind == "tool-call"]
            yield Message(role="assistant", content=text, tool_calls=calls or None)
            return
        for kind, part in parts:
            content = part.get("content")
            if part.get("tool_name"):
                failed = kind == "retry-prompt" or part.get("outcome") in ("failed", "denied")
                yield self.result(part.get("tool_call_id"), as_message_text(content), {"is_error": failed})
            elif content is not None:
                yield Message(role="system" if kind == "system-prompt" else "user", content=_content(content))

    def _call(self, call: Fields) -> ToolCall:
        body = _fields(inner) if (inner := call.get("function") or call.get("custom")) else call
        arguments = _first(body, "arguments", "args", "input", "action")
        return self.call(
            call.get("call_id") or call.get("tool_call_id") or call.get("id") or "",
            body.get("name") or body.get("tool_name") or _need(call, "type"),
            {} if arguments is None else arguments,
        )

    def call(self, call_id: str, tool: str, arguments: object) -> ToolCall:
        return ToolCall.of(call_id, tool, as_message_text(arguments))

    def result(self, call_id: str | None, text: str, flags: Fields) -> Message:
        """`flags` are the fields that may say that the tool failed."""
        return Message(role="tool", content=text, tool_call_id=call_id)


def as_message_text(value: object) -> str:
    """Text stays as it is, and anything else becomes JSON, as frameworks send it to a model."""
    if isinstance(value, str):
        return value
    if isinstance(value, Iterator):  # Reading it would use it up.
        return repr(value)
    try:
        return json.dumps(to_jsonable_python(value, fallback=str), ensure_ascii=False)
    except ValueError:  # Binary, or it holds itself.
        return repr(value)


def _is_message(item: object) -> bool:
    return any(isinstance(_fields(item).get(name), str) for name in ("role", "type", "kind"))


def _is_call_item(item: Fields) -> bool:
    return str(item.get("type")).endswith("_call")


def _response(value: object) -> str:
    """What a tool returned, which is a list of blocks only if each item says so."""
    blocks = isinstance(value, list) and all(_fields(each).get("type") in ("text", "image") for each in value)
    return _content(value) if value is None or (value and blocks) else as_message_text(value)


def _content(content: object) -> str:
    if not isinstance(content, list | tuple):
        return "" if content is None else as_message_text(content)
    return "\n".join([text for block in content if (text := _block(block)) is not None])


def _block(block: object) -> str | None:
    fields = _fields(block)
    kind = str(fields.get("type") or fields.get("kind"))
    if kind.endswith(("text", "text-content")):
        return as_message_text(fields.get("text") or fields.get("content") or "")
    if kind in (*_THOUGHTS, *_CALL_BLOCKS, *_RESULT_BLOCKS):
        return None
    return f"[{kind}]" if any(medium in kind for medium in _MEDIA) else as_message_text(block)


def _fields(item: Any) -> Fields:
    return item if type(item) is dict or isinstance(item, Mapping) else _Attributes(item)


def _first(item: Fields, *names: str) -> Any:
    for name in names:
        if (value := item.get(name)) is not None:
            return value
    return None


def _need(item: Fields, name: str) -> Any:
    if (value := item.get(name)) is None:
        raise KeyError(name)
    return value
