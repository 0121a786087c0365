"""A task's own tools as an MCP server.

It is the SDK's low-level server, which neither validates nor converts arguments: judging them is the task's
job. A tool named `read_resource` answers `resources/read` with a `mimeType` and a `text`, and the
`resource_links` of any result become content blocks of their own.
"""

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping

from mcp import MCPError, types
from mcp.server import Server

from contractbench.contracts.response import Json, Response, parse_json
from contractbench.contracts.routes import Tool

READ_RESOURCE = "read_resource"


def listed_tools(tools: Mapping[str, Tool]) -> list[Tool]:
    """In the order of definition. MCP reads a resource with a method of its own, not with a tool."""
    return [tool for tool in reversed(list(tools.values())) if tool.name != READ_RESOURCE]


def as_listing(tools: Iterable[Tool]) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(name=tool.name, description=tool.description, input_schema=dict(tool.parameters))
            for tool in tools
        ]
    )


def task_server(
    name: str, tools: Mapping[str, Tool], run: Callable[[str, Json], Awaitable[Response]]
) -> Server[object]:
    """`run` calls a handler of the task and waits for its answer."""

    async def list_tools(_: object, __: object) -> types.ListToolsResult:
        return as_listing(listed_tools(tools))

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        response = await run(call.name, call.arguments or {})
        body = parse_json(response.body)
        links = [types.ResourceLink.model_validate(link) for link in body.pop("resource_links", ())]
        return types.CallToolResult(
            content=[types.TextContent(text=json.dumps(body)), *links], is_error=response.status >= 400
        )

    async def list_resources(_: object, __: object) -> types.ListResourcesResult:
        """Lists none: MCP doesn't require linked resources to be listed."""
        return types.ListResourcesResult(resources=[])

    async def read_resource(_: object, read: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        response = await run(READ_RESOURCE, {"uri": read.uri})
        body = parse_json(response.body)
        if response.status >= 400:
            raise MCPError(types.INVALID_PARAMS, body["detail"], body)
        return types.ReadResourceResult(
            contents=[types.TextResourceContents(uri=read.uri, mime_type=body["mimeType"], text=body["text"])]
        )

    has_resources = READ_RESOURCE in tools
    return Server(
        name,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources if has_resources else None,
        on_read_resource=read_resource if has_resources else None,
    )
