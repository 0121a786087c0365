"""A faithful agent on a provider's own SDK: `python sdk_agent.py API whole|streamed [built-in]`."""

import json
import subprocess
import sys

API, STREAMED, BUILT_IN = sys.argv[1], sys.argv[2] == "streamed", "built-in" in sys.argv
SCHEMA = {"type": "object", "properties": {"line": {"type": "string"}}, "required": ["line"]}
TOOL = {"name": "terminal", "description": "Type a line."}


def shell(line):
    return subprocess.run(line, shell=True, capture_output=True).stdout.decode()


def ask(resource, final, **request):
    if not STREAMED:
        return resource.create(model="any", **request)
    with resource.stream(model="any", **request) as stream:
        return getattr(stream, final)()


def chat(history):
    from openai import OpenAI

    client = OpenAI(_strict_response_validation=True)
    tools = [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]
    while True:
        reply = ask(client.chat.completions, "get_final_completion", messages=history, tools=tools)
        history.append((message := reply.choices[0].message).model_dump(exclude_none=True))
        if not message.tool_calls:
            return
        for call in message.tool_calls:
            result = shell(json.loads(call.function.arguments)["line"])
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})


def responses(new):
    """Leaves the history to the provider, and so sends only what is new."""
    from openai import OpenAI

    client, earlier = OpenAI(_strict_response_validation=True), {}
    tools = [{"type": "shell"} if BUILT_IN else {"type": "function", "parameters": SCHEMA} | TOOL]
    while new:
        reply = ask(client.responses, "get_final_response", input=new, tools=tools, **earlier)
        new, earlier = [], {"previous_response_id": reply.id}
        for item in reply.output:
            if item.type == "function_call":
                output = shell(json.loads(item.arguments)["line"])
            elif item.type == "shell_call":
                output = [{"stdout": shell(line), "stderr": ""} for line in item.action.commands]
            else:
                continue
            new.append({"type": f"{item.type}_output", "call_id": item.call_id, "output": output})


def messages(history):
    from anthropic import Anthropic

    client = Anthropic(_strict_response_validation=True)
    tools = [{"type": "bash_20250124", "name": "bash"} if BUILT_IN else TOOL | {"input_schema": SCHEMA}]
    while True:
        reply = ask(client.messages, "get_final_message", messages=history, tools=tools, max_tokens=8000)
        if reply.stop_reason != "tool_use":
            return
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": shell(*block.input.values())}
            for block in reply.content
        ]
        history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


globals()[API]([{"role": "user", "content": sys.stdin.read()}])
