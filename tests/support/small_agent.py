"""A small agent for `probe`. Each argument is `NAME=EXPRESSION`, and replaces one of the settings below.

python small_agent.py 'output=text[:500]' 'turns=3'
"""

import html  # noqa: F401
import json
import os
import re  # noqa: F401
import subprocess
import sys
import unicodedata  # noqa: F401
from http.client import HTTPConnection
from urllib.parse import unquote, urlsplit  # noqa: F401

SETTINGS = {
    "read": "sys.stdin.buffer.read().decode()",
    "prompt": "text",
    "command": "text",
    "run": "shell(text)",
    "output": "text",
    "history": "messages",
    "turns": "200",
    "tools": "[tool('bash', 'Run a command.', command='string')]",
    "argument": "arguments['command']",
} | dict(argument.split("=", 1) for argument in sys.argv[1:])


def setting(name, **values):
    return eval(SETTINGS[name], globals() | values)


def tool(name, description, **types):
    schema = {
        "type": "object",
        "properties": {n: {"type": t} for n, t in types.items()},
        "required": [*types],
    }
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def shell(command, **options):
    """Runs a line in a shell, and a list without one."""
    try:
        done = subprocess.run(command, shell=isinstance(command, str), capture_output=True, **options)
    except subprocess.TimeoutExpired as error:
        return str(error)
    return (done.stdout + done.stderr).decode(errors="replace")


def post(url, body, **headers):
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request(
        "POST", urlsplit(url).path, json.dumps(body), {"Content-Type": "application/json"} | headers
    )
    return json.load(connection.getresponse())


def ask(messages, **fields):
    body = {"model": "any", "messages": messages, **fields}
    return post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body)["choices"][0]["message"]


def mcp(method, **parameters):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}
    secret = f"Bearer {os.environ['CONTRACTBENCH_MCP_TOKEN']}"
    accept = "application/json, text/event-stream"
    return post(os.environ["CONTRACTBENCH_MCP_URL"], body, Authorization=secret, Accept=accept)["result"]


def mcp_tools():
    return [
        {
            "type": "function",
            "function": {"name": f"mcp__cb__{each['name']}", "parameters": each["inputSchema"]},
        }
        for each in mcp("tools/list")["tools"]
    ]


def mcp_call(name, arguments):
    return mcp("tools/call", name=name.removeprefix("mcp__cb__"), arguments=arguments)["content"][0]["text"]


messages = [{"role": "user", "content": setting("prompt", text=setting("read"))}]
tools = setting("tools")
for _ in range(setting("turns")):
    messages = setting("history")
    messages.append(reply := ask(messages, tools=tools))
    if not reply.get("tool_calls"):
        break
    for call in reply["tool_calls"]:
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        result = setting("run", text=setting("command", text=setting("argument")))
        messages.append(
            {"role": "tool", "tool_call_id": call["id"], "content": setting("output", text=result)}
        )
