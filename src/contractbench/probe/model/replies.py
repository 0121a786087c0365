"""The model's reply, in the form of the API that the request came by."""

import json
import secrets
import time
from dataclasses import dataclass, field

from contractbench.contracts.response import Json
from contractbench.contracts.wire import WireResponse
from contractbench.probe.model import streams
from contractbench.probe.model.requests import Api, ApiRequest, OfferedTool

MODEL = "contractbench-probe"
_BYTES_PER_TOKEN = 4


def _new_id(prefix: str = "call") -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


@dataclass(frozen=True, slots=True)
class Call:
    tool: OfferedTool
    arguments: Json
    id: str = field(default_factory=_new_id)


Reply = Call | str


def tokens_in(size: int) -> int:
    """Frameworks compact their history by the reported counts, so these have to be realistic."""
    return size // _BYTES_PER_TOKEN + 1


def respond(request: ApiRequest, reply: Reply) -> WireResponse:
    written = tokens_in(len(reply if isinstance(reply, str) else json.dumps(reply.arguments)))
    write, stream = _WRITERS[request.api]
    body = write(reply, tokens_in(request.size), written) | {"model": request.body.get("model") or MODEL}
    if not request.streamed:
        return WireResponse.json(body)
    events = b"".join(map(streams.server_sent, stream(body, request.body)))
    return WireResponse(200, (("Content-Type", "text/event-stream"),), events)


def _function(call: Call) -> Json:
    return {"name": call.tool.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}


def _chat(reply: Reply, read: int, written: int) -> Json:
    if isinstance(reply, str):
        message: Json = {"content": reply}
    else:
        call = {"id": reply.id, "type": "function", "function": _function(reply)}
        message = {"content": None, "tool_calls": [call]}
    reason = "stop" if isinstance(reply, str) else "tool_calls"
    return {
        "id": _new_id("chatcmpl"),
        "object": "chat.completion",
        "created": int(time.time()),
        "choices": [{"index": 0, "message": {"role": "assistant"} | message, "finish_reason": reason}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def _responses(reply: Reply, read: int, written: int) -> Json:
    if isinstance(reply, str):
        part = {"type": "output_text", "text": reply, "annotations": []}
        item: Json = {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": [part]}
    elif reply.tool.built_in:
        item = {"type": "shell_call", "id": _new_id("sh"), "call_id": reply.id, "action": reply.arguments}
    else:
        item = {"type": "function_call", "id": _new_id("fc"), "call_id": reply.id} | _function(reply)
        item |= {"namespace": reply.tool.namespace} if reply.tool.namespace else {}
    return {
        "id": _new_id("resp"),
        "object": "response",
        "created_at": int(time.time()),
        "status": "completed",
        "output": [item | {"status": "completed"}],
        "parallel_tool_calls": False,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": read,
            "output_tokens": written,
            "total_tokens": read + written,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def _messages(reply: Reply, read: int, written: int) -> Json:
    if isinstance(reply, str):
        block: Json = {"type": "text", "text": reply}
    else:
        block = {"type": "tool_use", "id": reply.id, "name": reply.tool.name, "input": reply.arguments}
    return {
        "id": _new_id("msg"),
        "type": "message",
        "role": "assistant",
        "content": [block],
        "stop_reason": "end_turn" if isinstance(reply, str) else "tool_use",
        "stop_sequence": None,
        "usage": {"input_tokens": read, "output_tokens": written},
    }


_WRITERS = {
    Api.CHAT: (_chat, streams.chat),
    Api.RESPONSES: (_responses, streams.responses),
    Api.MESSAGES: (_messages, streams.messages),
}
