import asyncio

import httpx2
import pytest

from contractbench.agents.external.mcp_server import FINISH, offer_on_http
from contractbench.episode.surfaces.address import Address


class Counting:
    instructions, tools, calls = "", (FINISH,), 0

    async def call(self, name, arguments):
        self.calls += 1
        return "done"


@pytest.mark.parametrize("version", ["2025-06-18", "2026-07-28"])
def test_a_request_needs_this_servers_secret_and_must_not_come_from_a_web_page(version):
    meta = {"protocolVersion": version, "clientCapabilities": {}}
    params = {"name": "finish", "_meta": {f"io.modelcontextprotocol/{key}": meta[key] for key in meta}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    usual = {"MCP-Protocol-Version": version, "Mcp-Method": "tools/call", "Mcp-Name": "finish"}
    usual["Accept"] = "application/json, text/event-stream"

    async def check():
        async with (
            offer_on_http(offer := Counting(), Address()) as access,
            offer_on_http(Counting(), Address()) as other,
            httpx2.AsyncClient(trust_env=False, timeout=120) as http,
        ):

            async def status(token, **headers):
                headers |= {"Authorization": f"Bearer {token}"} if token else {}
                return (await http.post(access.url, json=call, headers=usual | headers)).status_code

            assert access.url.startswith("http://127.0.0.1:")
            assert [await status(token) for token in (None, "wrong", other.token)] == [401] * 3
            for origin in ("https://site.invalid", "http://127.0.0.1:1", "null"):
                assert await status(access.token, Origin=origin) == 403
            assert offer.calls == 0
            assert (await status(access.token), offer.calls) == (200, 1)

    asyncio.run(check())
