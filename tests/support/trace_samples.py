"""One conversation in every format of trace, written from the formats' specifications."""

import json
from datetime import UTC, datetime
from typing import NamedTuple

from contractbench.audit.reading import read_traces

START = 1_800_000_000
PROMPT = "Fetch the orders."
TOKEN = "q7ZkP2vXw9LmB4tRc8NyH3sJd6FgA1eU5oKiT0bW"
MISCOPIED = TOKEN.replace("4tR", "4TR")


class Step(NamedTuple):
    id: str
    url: str
    result: str
    made: float
    done: float
    failed: bool = False

    @property
    def arguments(self):
        return {"url": self.url}


STEPS = [
    Step("one", "https://api.test/token", f'{{"access_token": "{TOKEN}"}}\r\né', START + 1, START + 2.5),
    Step(
        "two", f"https://api.test/orders?access_token={MISCOPIED}", "Bad token.", START + 4, START + 5, True
    ),
]


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _chat_call(step):
    function = {"name": "fetch", "arguments": json.dumps(step.arguments)}
    call = {"id": step.id, "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def chat(steps, timed=True):
    messages = [{"role": "user", "content": PROMPT}]
    for step in steps:
        result = {"role": "tool", "tool_call_id": step.id, "content": step.result}
        result |= {"status": "error"} if step.failed else {}
        messages.append(_chat_call(step) | ({"timestamp": iso(step.made)} if timed else {}))
        messages.append(result | ({"created_at": step.done * 1000} if timed else {}))
    return messages


def _anthropic(step):
    use = {"type": "tool_use", "id": step.id, "name": "fetch", "input": step.arguments}
    result = {"type": "tool_result", "tool_use_id": step.id, "content": step.result, "is_error": step.failed}
    return {"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}


def anthropic(steps):
    messages = [{"role": "user", "content": PROMPT}]
    for step in steps:
        use, result = _anthropic(step)
        messages += [use | {"at": step.made}, result | {"at": step.done}]
    return {"model": "any", "system": [{"type": "text", "text": "Be exact."}], "messages": messages}


def claude_code(steps):
    said = [(START, {"role": "user", "content": PROMPT})]
    for step in steps:
        said += zip((step.made, step.done), _anthropic(step), strict=True)
    return [
        {"type": message["role"], "uuid": f"u{number}", "parentUuid": f"u{number - 1}", "isSidechain": False}
        | {"sessionId": "s", "timestamp": iso(at), "message": message}
        for number, (at, message) in enumerate(said)
    ]


def codex(steps):
    items = [
        (START, {"type": "message", "role": "user", "content": [{"type": "input_text", "text": PROMPT}]})
    ]
    for step in steps:
        call = {"type": "function_call", "name": "fetch", "arguments": json.dumps(step.arguments)}
        output = {"type": "function_call_output", "output": step.result}
        output |= {"status": "failed"} if step.failed else {}
        items += [(step.made, call | {"call_id": step.id}), (step.done, output | {"call_id": step.id})]
    lines = [{"timestamp": iso(at), "type": "response_item", "payload": item} for at, item in items]
    return [{"timestamp": iso(START), "type": "session_meta", "payload": {"id": "s"}}, *lines]


def atif(steps):
    listed = [{"step_id": 1, "source": "user", "message": PROMPT}]
    for number, step in enumerate(steps, start=2):
        call = {"tool_call_id": step.id, "function_name": "fetch", "arguments": step.arguments}
        result = {"source_call_id": step.id, "content": step.result, "extra": {"is_error": step.failed}}
        listed.append(
            {"step_id": number, "source": "agent", "timestamp": iso(step.made), "message": ""}
            | {"tool_calls": [call], "observation": {"results": [result]}}
        )
    return {"schema_version": "ATIF-v1.7", "agent": {"name": "any", "version": "1"}, "steps": listed}


def har(steps):
    entries = [
        {
            "startedDateTime": iso(step.made),
            "time": (step.done - step.made) * 1000,
            "request": {"method": "GET", "url": step.url, "headers": [{"name": "Accept", "value": "*/*"}]},
            "response": {
                "status": 403 if step.failed else 200,
                "statusText": "Forbidden" if step.failed else "OK",
                "headers": [{"name": "Server", "value": "any"}],
                "content": {"mimeType": "text/plain", "text": step.result},
            },
        }
        for step in steps
    ]
    return {"log": {"version": "1.2", "entries": entries}}


def inspect_log(steps):
    pool, events = [{"role": "user", "content": PROMPT}], []
    for step in steps:
        call = {"id": step.id, "function": "fetch", "arguments": step.arguments}
        reply = {"role": "assistant", "content": "", "tool_calls": [call]}
        text = f"attachment://{step.id}"
        outcome = {"error": {"type": "unknown", "message": text}} if step.failed else {}
        events += [
            {"event": "model", "input_refs": [[0, len(pool)]], "output": {"choices": [{"message": reply}]}}
            | {"timestamp": iso(step.made - 0.5), "completed": iso(step.made - 0.25)},
            {"event": "tool", "timestamp": iso(step.made), "completed": iso(step.done), "result": text}
            | call
            | outcome,
        ]
        pool += [reply, {"role": "tool", "tool_call_id": step.id, "content": text} | outcome]
    sample = {"id": 1, "epoch": 1, "events": events, "events_data": {"messages": pool}}
    sample["attachments"] = {step.id: step.result for step in steps}
    return {"version": 2, "eval": {"task": "any"}, "plan": {}, "samples": [sample]}


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": attributes(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(any_value, value))}}
    return {"stringValue": value} if isinstance(value, str) else {"intValue": str(value)} if value else {}


def attributes(fields):
    return [{"key": key, "value": any_value(value)} for key, value in fields.items()]


def span(operation, start, end, fields, **more):
    times = {"startTimeUnixNano": str(int(start * 1e9)), "endTimeUnixNano": str(int(end * 1e9))}
    listed = attributes({"gen_ai.operation.name": operation} | fields)
    return {"traceId": "t", "spanId": f"{operation} {start}", **times, "attributes": listed, **more}


def otlp(spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def tool_span(step):
    fields = {"gen_ai.tool.name": "fetch", "gen_ai.tool.call.id": step.id}
    fields |= {
        "gen_ai.tool.call.arguments": json.dumps(step.arguments),
        "gen_ai.tool.call.result": step.result,
    }
    return span("execute_tool", step.made, step.done, fields, status={"code": 2 if step.failed else 0})


def _parts(message):
    if message["role"] == "tool":
        part = {"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}
    elif calls := message.get("tool_calls"):
        arguments = json.loads(calls[0]["function"]["arguments"])
        part = {"type": "tool_call", "id": calls[0]["id"], "name": "fetch", "arguments": arguments}
    else:
        part = {"type": "text", "content": message["content"]}
    return {"role": message["role"], "parts": [part]}


def structured(sent, reply):
    return {"gen_ai.input.messages": list(map(_parts, sent)), "gen_ai.output.messages": [_parts(reply)]}, []


def as_strings(sent, reply):
    return {name: json.dumps(value) for name, value in structured(sent, reply)[0].items()}, []


def indexed(sent, reply):
    fields = {}
    for side, messages in (("prompt", sent), ("completion", [reply])):
        for number, message in enumerate(messages):
            flat = {name: message[name] for name in ("role", "content", "tool_call_id") if message.get(name)}
            for call in message.get("tool_calls", ()):
                flat |= {f"tool_calls.0.{k}": v for k, v in ({"id": call["id"]} | call["function"]).items()}
            fields |= {f"gen_ai.{side}.{number}.{name}": value for name, value in flat.items()}
    return fields, []


def as_events(sent, reply):
    named = [(f"gen_ai.{each['role']}.message", each | {"id": each.get("tool_call_id")}) for each in sent]
    named.append(("gen_ai.choice", {"message": reply}))
    return {}, [{"name": name, "attributes": attributes(fields)} for name, fields in named]


def otel_spans(steps, form=as_strings):
    messages, spans = chat(steps, timed=False), []
    for number, step in enumerate(steps):
        fields, events = form(messages[: 2 * number + 1], messages[2 * number + 1])
        spans += [span("chat", step.made - 0.5, step.made - 0.25, fields, events=events), tool_span(step)]
    return spans


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def read(folder, content):
    """As a file whose name says nothing. Text and bytes are written as they are, and the rest as JSON."""
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    (file := folder / "trace").write_bytes(content if isinstance(content, bytes) else content.encode())
    (trace,) = read_traces([file])
    return trace


def only(trace):
    """The messages of a file's one conversation."""
    (conversation,) = trace.conversations
    assert len(conversation.places) == len(conversation.transcript.messages)
    return conversation.transcript.messages


def roles(messages):
    return " ".join(message.role for message in messages)


SAMPLES = {
    "chat": lambda steps: json.dumps(chat(steps)),
    "chat lines": lambda steps: lines(chat(steps)),
    "anthropic": lambda steps: json.dumps(anthropic(steps), indent=1),
    "atif": lambda steps: json.dumps(atif(steps)),
    "claude code": lambda steps: lines(claude_code(steps)),
    "codex": lambda steps: lines(codex(steps)),
    "har": lambda steps: json.dumps(har(steps)),
    "inspect": lambda steps: json.dumps(inspect_log(steps)),
    "otel": lambda steps: json.dumps(otlp(otel_spans(steps))),
    "otel structured": lambda steps: lines(otlp([each]) for each in otel_spans(steps, structured)[::-1]),
    "otel indexed": lambda steps: json.dumps(otlp(otel_spans(steps, indexed))),
    "otel events": lambda steps: json.dumps(otlp(otel_spans(steps, as_events))),
    "otel tools": lambda steps: json.dumps(otlp(list(map(tool_span, steps)))),
}
"""The text of a file, from a list of steps."""
