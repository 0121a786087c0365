import json

import pytest

from contractbench.probe.model.replies import respond
from contractbench.probe.model.requests import Api, OfferedTool, read_request
from contractbench.probe.model.schemas import WORDS
from contractbench.probe.shell_tool import find_shell

TEXT, LIST = {"type": "string"}, {"type": "array", "items": {"type": "string"}}


def tool(name, description="", **fields):
    return OfferedTool(name, description, {"properties": fields, "required": [*fields]})


NO_SHELLS = [
    tool("read_file", "Read a file. Prefer this to running `cat` in bash.", path=TEXT),
    tool("send_email", "Send an email.", text=TEXT),
    tool("execute_sql", "Run a command.", query=TEXT),
    tool("run", "Execute Python code.", code=TEXT),
    tool("database", "Run a Redis command.", command=TEXT),
    tool("str_replace_editor", command=TEXT | {"enum": ["view"]}, path=TEXT),
    tool("kill_shell", "Stop a background shell.", shell_id=TEXT),
    tool("write_stdin", "Write to a running command.", chars=TEXT),
]


def test_a_tool_with_no_sign_of_being_a_shell_is_never_called():
    assert [each.name for each in NO_SHELLS if find_shell([each])] == []


@pytest.mark.parametrize(
    ("shell", "arguments"),
    [
        (tool("Bash", why=TEXT, command=TEXT), {"why": WORDS, "command": "cat 'a b'"}),
        (tool("exec_command", cmd=TEXT), {"cmd": "cat 'a b'"}),
        (tool("runInTerminal", input=TEXT), {"input": "cat 'a b'"}),
        (tool("run", x=TEXT), {"x": "cat 'a b'"}),
        (tool("zap", "Runs a line in the shell and gives its output.", x=TEXT), {"x": "cat 'a b'"}),
        (tool("zap", x=TEXT | {"description": "A bash command"}), {"x": "cat 'a b'"}),
        (tool("mcp__os__shell", command=LIST), {"command": ["cat", "a b"]}),
        (tool("spawn", argv=LIST), {"argv": ["cat", "a b"]}),
        (tool("shell", commands=LIST), {"commands": ["cat 'a b'"]}),
        (tool("spawn", command=TEXT, args=LIST), {"command": "cat", "args": ["a b"]}),
        (tool("spawn", "Run a program.", program=TEXT, args=LIST), {"program": "cat", "args": ["a b"]}),
        (
            tool(
                "shell",
                cwd=TEXT,
                script=TEXT,
                timeout_ms={"type": "integer"},
                user={"anyOf": [TEXT, {"type": "null"}]},
                risk=TEXT | {"enum": ["low", "high"]},
                background={"type": "boolean"},
            ),
            {"cwd": "/s", "script": "cat 'a b'", "timeout_ms": 600_000, "user": None}
            | {"risk": "low", "background": False},
        ),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_shell_is_found_among_others_and_called_as_its_schema_asks(shell, arguments):
    call = find_shell([*NO_SHELLS, shell]).call(["cat", "a b"], "/s")
    assert (call.tool, call.arguments) == (shell, arguments)


def test_tools_are_also_found_in_a_namespace_among_the_input():
    shell = {"type": "function", "name": "exec_command", "parameters": {"properties": {"cmd": TEXT}}}
    item = {"type": "additional_tools", "tools": [{"type": "namespace", "name": "system", "tools": [shell]}]}
    request = read_request(Api.RESPONSES, {"input": [item]}, 400)
    reply = json.loads(respond(request, find_shell(request.tools).call(["true"], "/s")).body)
    assert (reply["output"][0]["namespace"], reply["output"][0]["arguments"]) == ("system", '{"cmd": "true"}')
    assert reply["usage"]["input_tokens"] == 101
