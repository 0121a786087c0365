"""An MCP client for tests. Run as a script, it is an agent for `cmd:` that runs one command."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


@asynccontextmanager
async def connect(configuration, mode="auto"):
    """The SDK's client, from the configuration that the server hands out."""
    server = configuration["mcpServers"]["contractbench"]
    async with (
        httpx2.AsyncClient(headers=server["headers"], trust_env=False, timeout=120) as http,
        Client(streamable_http_client(server["url"], http_client=http), mode=mode) as client,
    ):
        yield client


async def say(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.content[0].text


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error, result.content
    return result.content[0].text


async def _play(command):
    configuration = json.loads(Path(os.environ["CONTRACTBENCH_MCP_CONFIG"]).read_text())
    async with connect(configuration) as client:
        print([tool.name for tool in (await client.list_tools()).tools])
        await say(client, "bash", command=command)
        print(await say(client, "finish"), await refusal(client, "bash", command="true"))


if __name__ == "__main__":
    asyncio.run(_play(sys.argv[1]))
