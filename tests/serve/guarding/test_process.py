"""`contractbench guard` as a client starts it."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from mcp import Client, MCPError, StdioServerParameters
from pydantic import AnyUrl

import contractbench
from contractbench import Guard
from tests.support import export_server
from tests.support.export_server import PICTURE, TOKEN, URL
from tests.support.mcp_client import refusal, say
from tests.support.running import alive, cli, descendants, start, wait_until

pytestmark = pytest.mark.usefixtures("workplace")


def guarded(*flags, **options):
    arguments = ["-m", "contractbench", "guard", *flags, "--", sys.executable, export_server.__file__]
    environment = {"GREETING": "hello", "PYTHONPATH": str(Path(contractbench.__file__).parents[1])}
    return Client(StdioServerParameters(command=sys.executable, args=arguments, env=environment), **options)


@pytest.mark.parametrize("mode", ["auto", pytest.param("legacy", marks=pytest.mark.heavy)])
def test_the_official_client_works_with_handles_and_the_official_server_gets_the_values(mode):
    async def play():
        async with guarded(mode=mode) as client:
            assert client.instructions == f"Exports reports.\n\n{Guard.briefing}"
            schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
            results = [await client.call_tool(name, {}) for name in ("export", "attachments", "fail")]
            exported, (link, _, blob, image) = results[0].structured_content, results[1].content
            assert json.loads(results[0].content[0].text) == exported and exported["number"] == 2**63 + 1
            assert (blob.resource.blob, image.data) == (PICTURE, PICTURE)

            jsonschema.validate(arguments := {"token": exported["token"]}, schemas["redeem"])
            assert "unknown handle" in await refusal(client, "redeem", token=exported["token"][:-1])
            assert "damaged copy" in await refusal(client, "redeem", token=f"{TOKEN[:30]}_{TOKEN[31:]}")
            assert await say(client, "redeem", **arguments) == "right, call 1"

            results += [
                read := await client.read_resource(str(AnyUrl(link.uri))),
                await client.list_resources(),
            ]
            assert (read.contents[0].uri, read.contents[0].text) == (link.uri, f"token: {exported['token']}")
            with pytest.raises(MCPError, match="unknown handle"):
                await client.read_resource(link.uri[:-1])
            prompt = await client.get_prompt("review", arguments)
            assert prompt.messages[0].content.text == f"True: {exported['token']}"
            assert not any(value in each.model_dump_json() for each in results for value in (TOKEN, URL))

            progress = []

            async def note(*report):
                progress.append(report)

            waiting = asyncio.create_task(client.call_tool("meet", {"first": True}, progress_callback=note))
            assert await say(client, "meet", first=False) == (await waiting).content[0].text == "hello"
            assert progress == [(1, 2, None)]

    asyncio.run(play())


@pytest.mark.heavy
def test_handles_outlive_a_restart_only_with_a_state_file():
    async def play():
        async with guarded("--state", "state.json") as client:
            handle = (await client.call_tool("export", {})).structured_content["token"]
        async with guarded("--state", "state.json") as client:
            assert await say(client, "redeem", token=handle) == "right, call 1"
        async with guarded() as client:
            assert "unknown handle" in await refusal(client, "redeem", token=handle)

    asyncio.run(play())
    assert Path("state.json").stat().st_mode & 0o777 == 0o600


def test_only_protocol_reaches_the_client_and_the_rest_passes_through():
    large = json.dumps({"jsonrpc": "2.0", "method": "notifications/new", "params": [TOKEN * 100_000]}) + "\n"
    server = 'echo "banner $GREETING"; echo warning >&2; cat; exit 7'
    proxy = start(
        "guard", "--", "sh", "-c", server, stdin=subprocess.PIPE, env=os.environ | {"GREETING": "hi"}
    )
    out, err = proxy.communicate(large * 2, timeout=120)
    assert (out == large * 2, sorted(err.splitlines()), proxy.returncode) == (
        True,
        ["banner hi", "warning"],
        7,
    )


@pytest.mark.heavy
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL, "end of input"])
def test_no_process_is_left_behind(ending):
    server = """setsid sleep 600 & echo '{"jsonrpc": "2.0", "method": "up"}'; exec sleep 600"""
    with start("guard", "--", "sh", "-c", server, stdin=subprocess.PIPE) as proxy:
        proxy.stdout.readline()
        started = descendants(proxy.pid)
        assert len(started) == 3
        proxy.stdin.close() if ending == "end of input" else proxy.send_signal(ending)
        wait_until(lambda: not alive(started) and proxy.poll() is not None)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "contractbench guard -- python server.py"),
        (["--", "no-such-server"], "'no-such-server' is not a program"),
        (["--state", "notes.txt", "--", "cat"], "notes.txt is damaged, or is not a guard's state"),
        (["--state", "notes.txt/state", "--", "cat"], "Give --state another file"),
    ],
)
def test_wrong_usage_is_explained_and_loses_nothing(arguments, advice):
    Path("notes.txt").write_text("mine")
    ran = cli("guard", *arguments)
    assert (ran.code, ran.out, Path("notes.txt").read_text()) == (2, "", "mine")
    assert advice in " ".join(ran.err.split())
