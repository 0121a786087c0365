"""The streams of the wire formats that `probe` doesn't speak, and Amazon's framing."""

import json
import struct
from zlib import crc32

from contractbench.probe.model.streams import messages, pieces


def anthropic(body, request):
    """A call's arguments are streamed as the script wrote them, even if they are cut off."""
    return messages(body, request, lambda arguments: arguments.text)


def gemini(body, _):
    (candidate,) = body["candidates"]
    parts = [
        piece
        for part in candidate["content"]["parts"]
        for piece in ([{"text": text} for text in pieces(part["text"])] if "text" in part else [part])
    ]
    so_far = {"usageMetadata": {"promptTokenCount": 1}} if "usageMetadata" in body else {}
    events = [
        {
            "candidates": [{"content": {"role": "model", "parts": [part]}}],
            "modelVersion": body["modelVersion"],
        }
        | so_far
        for part in parts
    ]
    return [
        *events,
        body | {"candidates": [candidate | {"content": {"role": "model", "parts": [{"text": ""}]}}]},
    ]


def converse(body, _):
    events = [{"messageStart": {"role": "assistant"}}]
    for index, block in enumerate(body["output"]["message"]["content"]):
        place = {"contentBlockIndex": index}
        if call := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}}
            events.append({"contentBlockStart": place | {"start": start}})
            deltas = [{"toolUse": {"input": piece}} for piece in pieces(call["input"].text)]
        elif "text" in block:
            deltas = [{"text": piece} for piece in pieces(block["text"])]
        else:
            thought = block["reasoningContent"]["reasoningText"]
            deltas = [{"reasoningContent": {name: value}} for name, value in thought.items()]
        events += [{"contentBlockDelta": place | {"delta": delta}} for delta in deltas]
        events.append({"contentBlockStop": place})
    usage = [{"metadata": {"usage": body["usage"], "metrics": body["metrics"]}}] if "usage" in body else []
    return [*events, {"messageStop": {"stopReason": body["stopReason"]}}, *usage]


def amazon_frame(event):
    """A message of `application/vnd.amazon.eventstream`."""
    ((name, content),) = event.items()
    kind = "exception" if name.endswith("Exception") else "event"
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(field)]) + field.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for field, value in fields.items()
    )
    payload = json.dumps(content).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", crc32(prelude)) + headers + payload
    return message + struct.pack(">I", crc32(message))
