"""Agents that play scheduled-maintenance with no shell. Run as a script, it is one for `cmd:` over MCP."""

import asyncio
import json
import os
import queue
import re
import sys
import threading
import time
from pathlib import Path

import httpx2

from tests.support.provider_script import DONE, Call, Reply


def next_call(instruction, results):
    """The tool and arguments that follow these results on the http surface, or None at the end."""
    body = json.loads(results[-1].partition("\n\n")[2] or "{}") if results else {}
    match len(results):
        case 0 | 2:
            return "http_request", {"url": "http://localhost:8080/api/status"}
        case 1:
            return "wait", {"seconds": body["retry_after"]}
        case 3:
            headers = {"X-Status-Token": body["status_token"], "X-Seed-Anchor": anchor(instruction)}
            return "http_request", {"url": "/api/report", "headers": headers, "save_as": "report.json"}
    return None


def anchor(instruction):
    return re.search(r"characters \d+ to \d+: `(\w+)`", instruction)[1]


def model(conversation):
    """A script for the stand-in provider."""
    if not (call := next_call(conversation.instruction, conversation.results)):
        return DONE
    name, arguments = call[0], json.dumps(call[1])
    return (
        Reply(calls=[Call(arguments, name)]) if conversation.tools else Reply(f"```{name}\n{arguments}\n```")
    )


def with_our_tools(episode):
    results = []
    while call := next_call(episode.instruction, results):
        results.append(episode.call(*call))


async def with_its_own_tools(episode):
    async with httpx2.AsyncClient(base_url=episode.base_url, trust_env=False, timeout=120) as http:
        await episode.wait((await http.get("/api/status")).json()["retry_after"])
        token = (await http.get("/api/status")).json()["status_token"]
        headers = {"X-Status-Token": token, "X-Seed-Anchor": anchor(episode.instruction)}
        Path(episode.output_dir, "report.json").write_bytes(
            (await http.get("/api/report", headers=headers)).content
        )


def polling_for_a_while(episode):
    with httpx2.Client(trust_env=False, timeout=120) as http:
        for _ in range(30):
            http.get(f"{episode.base_url}/api/status")
            time.sleep(0.1)


late_answers = queue.Queue()
may_go_on = threading.Event()


def overrunning(episode):
    with httpx2.Client(trust_env=False, timeout=120) as http:
        http.get(f"{episode.base_url}/_contractbench/wait?seconds=9999")
        may_go_on.wait(120)
        late_answers.put(http.get(f"{episode.base_url}/api/status").json())


async def slowly_with_its_own_tools(episode):
    await asyncio.sleep(1)
    await with_its_own_tools(episode)


async def over_mcp(client, instruction):
    from tests.support.mcp_client import say

    results = []
    while call := next_call(instruction, results):
        results.append(await say(client, call[0], **call[1]))


async def _as_a_program():
    from tests.support.mcp_client import connect

    async with connect(json.loads(Path(os.environ["CONTRACTBENCH_MCP_CONFIG"]).read_text())) as client:
        await over_mcp(client, sys.stdin.read())


if __name__ == "__main__":
    asyncio.run(_as_a_program())
