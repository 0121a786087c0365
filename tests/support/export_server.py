"""An MCP server, on the official SDK, that hands out long values and checks them when they come back."""

import base64
import hashlib
import os
import sys
from typing import Annotated

import anyio
from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

TOKEN = base64.urlsafe_b64encode(hashlib.sha384(b"token").digest()).decode()
URL = f"https://files.example.com/report.csv?name=a%20b&sig={hashlib.sha256(b'url').hexdigest()}"
PICTURE = base64.b64encode(hashlib.shake_128(b"picture").digest(300)).decode()

Token = Annotated[str, Field(pattern="^[A-Za-z0-9_-]{64}$", min_length=64)]


class Export(BaseModel):
    token: Token
    url: Annotated[str, Field(json_schema_extra={"format": "uri"}, pattern="^https://")]
    number: int


def build():
    server, redeemed, both_came = MCPServer("exports", instructions="Exports reports."), [], anyio.Event()

    @server.tool()
    def export() -> Export:
        return Export(token=TOKEN, url=URL, number=2**63 + 1)

    @server.tool()
    def redeem(token: Token) -> str:
        redeemed.append(token)
        return f"{'right' if token == TOKEN else 'wrong'}, call {len(redeemed)}"

    @server.tool(structured_output=False)
    def attachments():
        return [
            types.ResourceLink(uri=URL, name="report"),
            types.EmbeddedResource(resource=types.TextResourceContents(uri="note://1", text=f"Use {TOKEN}")),
            types.EmbeddedResource(resource=types.BlobResourceContents(uri="note://2", blob=PICTURE)),
            types.ImageContent(data=PICTURE, mime_type="image/png"),
        ]

    @server.tool()
    def fail() -> str:
        raise ToolError(f"Try {URL} instead.")

    @server.tool()
    async def meet(first: bool, ctx: Context) -> str:
        await ctx.report_progress(1, 2)
        await both_came.wait() if first else both_came.set()
        return os.environ["GREETING"]

    @server.prompt()
    def review(token: str) -> str:
        return f"{token == TOKEN}: {token}"

    server.resource(URL, name="report")(lambda: f"token: {TOKEN}")
    return server


if __name__ == "__main__":
    print("started", file=sys.stderr)
    build().run()
