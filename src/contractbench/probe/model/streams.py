"""A whole reply of each API, cut into the events of a stream."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from contractbench.contracts.response import Json

Event = Json | str

_PIECE = 24


def pieces(text: str | None) -> list[str]:
    return [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)] if text else []


def server_sent(event: Event) -> bytes:
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def chat(body: Json, request: Json) -> list[Event]:
    (choice,) = body["choices"]
    message = choice["message"]
    opening = {name: value for name, value in message.items() if name != "tool_calls"} | {"content": None}
    deltas = [opening, *({"content": piece} for piece in pieces(message["content"]))]
    for index, call in enumerate(message.get("tool_calls", [])):
        first = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        rest = [{"index": index, "function": {"arguments": p}} for p in pieces(call["function"]["arguments"])]
        deltas += [{"tool_calls": [each]} for each in (first, *rest)]
    head = {name: value for name, value in body.items() if name != "usage"}
    head["object"] = "chat.completion.chunk"
    last: Json = {name: value for name, value in choice.items() if name != "message"} | {"delta": {}}
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    events: list[Event] = [head | {"choices": [each]} for each in (*choices, last)]
    if "usage" in body and (request.get("stream_options") or {}).get("include_usage"):
        events.append(head | {"choices": [], "usage": body["usage"]})
    return [*events, "[DONE]"]


def responses(body: Json, _: Json) -> list[Event]:
    events: list[tuple[str, Json]] = [
        ("created", {"response": body | {"status": "in_progress", "output": [], "usage": None}})
    ]
    for index, item in enumerate(body["output"]):
        blank: Json = {"content": [], "arguments": "", "encrypted_content": None}
        opening = {name: blank.get(name, value) for name, value in item.items()}
        place = {"item_id": item["id"], "output_index": index}
        events.append(("output_item.added", {"output_index": index, "item": opening}))
        events += [(kind, place | fields) for kind, fields in _item_events(item)]
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append((body["status"], {"response": body}))
    return [
        {"type": f"response.{kind}", "sequence_number": number, **fields}
        for number, (kind, fields) in enumerate(events)
    ]


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    if "arguments" in item:
        yield from (("function_call_arguments.delta", {"delta": p}) for p in pieces(item["arguments"]))
        yield "function_call_arguments.done", {"name": item["name"], "arguments": item["arguments"]}
    for index, part in enumerate(item.get("content", [])):
        place: Json = {"content_index": index}
        yield "content_part.added", place | {"part": part | {"text": ""}}
        yield from (("output_text.delta", place | {"delta": p, "logprobs": []}) for p in pieces(part["text"]))
        yield "output_text.done", place | {"text": part["text"], "logprobs": []}
        yield "content_part.done", place | {"part": part}


def messages(body: Json, _: Json, as_text: Callable[[Any], str] = json.dumps) -> list[Event]:
    """`as_text` writes the arguments of a call."""
    opening: Json = body | {"content": [], "stop_reason": None, "usage": body["usage"] | {"output_tokens": 1}}
    events: list[Event] = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(body["content"]):
        if (kind := block["type"]) == "tool_use":
            blank: Json = {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": p} for p in pieces(as_text(block["input"]))
            ]
        else:
            blank = {name: "" for name in block if name != "type"}
            deltas = [
                {"type": f"{name}_delta", name: piece}
                for name in blank
                for piece in (pieces(block[name]) if name == kind else [block[name]])
            ]
        events.append({"type": "content_block_start", "index": index, "content_block": block | blank})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    usage = {"output_tokens": body["usage"]["output_tokens"]}
    closing = {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": usage}
    return [*events, closing, {"type": "message_stop"}]
