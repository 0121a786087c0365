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
_MEDIA = ("image", "audio", "video", "file", "document", "binary")


def read_messages(items: object) -> list[Message]:
    """One message or many, from chat completions, Responses, Anthropic's API, pydantic-ai or LangChain.

    Raises ValueError, naming the first that can't be read.
    """
    if _is_message(items):
        items = [items]
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise ValueError(f"it is of type {type(items).__name__}, and not a message or a list of them")
    messages: list[Message] = []
    instructions, in_reply = None, False
    for number, item in enumerate(items, start=1):
        try:
            # pydantic-ai repeats them with every request.
            if (stated := _get(item, "instructions")) and stated != instructions:
                messages.append(Message(role="system", content=(instructions := stated)))
            read = list(_read(item))
        except (LookupError, TypeError, ValueError, RecursionError) as error:
            reason = f"lacks {error}" if isinstance(error, KeyError) else f"is in no known form: {error}"
            raise ValueError(f"message {number} {reason.splitlines()[0][:200]}") from None
        # Responses gives one reply as several items.
        if in_reply and read and read[0].role == "assistant" and _is_call_item(item):
            last = messages[-1]
            last.tool_calls = [*(last.tool_calls or ()), *(read[0].tool_calls or ())]
        else:
            messages += read
        in_reply = bool(messages) and messages[-1].role == "assistant"
    return messages


def as_text(value: object) -> str:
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
    return any(isinstance(_get(item, name), str) for name in ("role", "type", "kind"))


def _read(item: object) -> Iterable[Message]:
    kind = _get(item, "type")
    if isinstance(item, Message):
        return [item.model_copy(update={"at": None, "model_input": None, "inserted": None})]
    if _get(item, "kind") in ("request", "response"):
        return _pydantic_ai(item)
    if (role := _get(item, "role")) is not None:
        return _with_role(role, item)
    if kind in _ROLES:  # LangChain. Its `messages_to_dict` puts the fields under `data`.
        return _with_role(kind, _get(item, "data") or item)
    if isinstance(kind, str):
        return _responses(kind, item)
    raise KeyError("role")


def _with_role(name: str, message: object) -> Iterator[Message]:
    """Chat completions, LangChain and Anthropic, whose calls and results are blocks of the content."""
    if (role := _ROLES.get(name)) is None:
        raise ValueError(f"its role is {name!r}")
    content = _get(message, "content")
    blocks = content if isinstance(content, list) else []
    results = [block for block in blocks if _get(block, "type") == "tool_result"]
    for block in results:
        yield _result(_need(block, "tool_use_id"), _content(_get(block, "content")))
    calls = [*(_get(message, "tool_calls") or ()), *(_get(message, "invalid_tool_calls") or ())]
    calls = calls or [block for block in blocks if _get(block, "type") in _CALL_BLOCKS]
    if (text := _content(content)) or not results:
        yield Message(
            role=role,
            content=text,
            tool_call_id=_get(message, "tool_call_id"),
            tool_calls=[_call(call) for call in calls] or None,
        )


def _responses(kind: str, item: object) -> Iterator[Message]:
    if _is_call_item(item):
        yield Message(role="assistant", content="", tool_calls=[_call(item)])
    elif kind.endswith("_call_output"):
        yield _result(_first(item, "call_id", "id"), _content(_need(item, "output")))
    elif kind not in (*_THOUGHTS, "compaction") and not kind.startswith(("mcp_", "tool_search")):
        raise ValueError(f"its type is {kind!r}")


def _is_call_item(item: object) -> bool:
    return str(_get(item, "type")).endswith("_call")


def _pydantic_ai(message: object) -> Iterator[Message]:
    parts = [(_need(part, "part_kind"), part) for part in _need(message, "parts")]
    if _get(message, "kind") == "response":
        text = "\n".join(_content(_get(part, "content")) for kind, part in parts if kind == "text")
        calls = [_call(part) for kind, part in parts if kind == "tool-call"]
        yield Message(role="assistant", content=text, tool_calls=calls or None)
        return
    for kind, part in parts:
        content = _get(part, "content")
        if _get(part, "tool_name"):
            yield _result(_get(part, "tool_call_id"), as_text(content))
        elif content is not None:
            yield Message(role="system" if kind == "system-prompt" else "user", content=_content(content))


def _call(call: object) -> ToolCall:
    body = _first(call, "function", "custom") or call
    arguments = _first(body, "arguments", "args", "input", "action")
    return ToolCall.of(
        _first(call, "call_id", "tool_call_id", "id") or "",
        _first(body, "name", "tool_name") or _need(call, "type"),
        as_text({} if arguments is None else arguments),
    )


def _result(call_id: str | None, text: str) -> Message:
    return Message(role="tool", content=text, tool_call_id=call_id)


def _content(content: object) -> str:
    if not isinstance(content, list | tuple):
        return "" if content is None else as_text(content)
    return "\n".join(text for block in content if (text := _block(block)) is not None)


def _block(block: object) -> str | None:
    kind = str(_first(block, "type", "kind"))
    if kind in (*_THOUGHTS, *_CALL_BLOCKS, "tool_result"):
        return None
    if kind.endswith(("text", "text-content")):
        return as_text(_first(block, "text", "content") or "")
    return f"[{kind}]" if any(medium in kind for medium in _MEDIA) else as_text(block)


def _get(item: object, name: str) -> Any:
    return item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)


def _first(item: object, *names: str) -> Any:
    return next((value for name in names if (value := _get(item, name)) is not None), None)


def _need(item: object, name: str) -> Any:
    if (value := _get(item, name)) is None:
        raise KeyError(name)
    return value
