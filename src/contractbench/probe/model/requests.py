"""A request to the model, in one form whichever API it came by."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from contractbench.contracts.response import Json


class Api(StrEnum):
    CHAT = "chat"
    RESPONSES = "responses"
    MESSAGES = "messages"


@dataclass(frozen=True, slots=True)
class OfferedTool:
    name: str
    description: str
    schema: Json
    namespace: str | None = None
    built_in: bool = False
    """Whether it is the `shell` tool of Responses, whose calls have a form of their own."""


@dataclass(frozen=True, slots=True)
class ApiMessage:
    text: str
    from_model: bool = False
    answers: str | None = None
    """The id of the call whose result it is."""


@dataclass(frozen=True, slots=True)
class ApiRequest:
    api: Api
    body: Json
    size: int
    """In bytes."""
    messages: tuple[ApiMessage, ...]
    tools: tuple[OfferedTool, ...]

    @property
    def streamed(self) -> bool:
        return bool(self.body.get("stream"))

    @property
    def shown(self) -> str:
        """All that the model is told."""
        return "\n".join(message.text for message in self.messages if not message.from_model)

    @property
    def forced_tool(self) -> OfferedTool | None:
        """The one tool that the reply has to call."""
        choice = self.body.get("tool_choice")
        name = (choice.get("function") or choice).get("name") if isinstance(choice, dict) else None
        return next((tool for tool in self.tools if tool.name == name), None)

    @property
    def reply_schema(self) -> Json | None:
        """The JSON Schema that a reply in words has to fit."""
        holder = self.body.get("text") or self.body.get("output_config") or {}
        form = self.body.get("response_format") or holder.get("format") or {}
        schema: Json = (form.get("json_schema") or form).get("schema") or {"type": "object"}
        return schema if str(form.get("type")).startswith("json") else None


# The schemas of the shell tools that the providers define, which a request doesn't spell out.
_BASH: Json = {"properties": {"command": {"type": "string"}}}
_SHELL: Json = {"properties": {"commands": {"type": "array"}}}


def read_request(api: Api, body: Json, size: int) -> ApiRequest:
    items = body.get("input", []) if api is Api.RESPONSES else body["messages"]
    messages = [ApiMessage(_text(body.get("system") or body.get("instructions")))]
    tools = list(_tools(body.get("tools") or []))
    listed: list[Json] = [{"content": items}] if isinstance(items, str) else items
    for item in listed:
        messages += _messages(item)
        tools += _tools(item.get("tools") or [])  # Responses also takes tools as an item of the input.
    return ApiRequest(api, body, size, tuple(messages), tuple(tools))


def _messages(item: Json) -> Iterator[ApiMessage]:
    kind, content = item.get("type") or "", item.get("content")
    if item.get("role") == "assistant" or kind.endswith(("_call", "reasoning", "reference")):
        yield ApiMessage(_text(content), from_model=True)
    elif kind.endswith("_call_output"):
        yield ApiMessage(_text(item.get("output")), answers=item.get("call_id"))
    else:
        blocks = content if isinstance(content, list) else []
        results = [each for each in blocks if isinstance(each, dict) and each.get("type") == "tool_result"]
        for result in results:
            yield ApiMessage(_text(result.get("content")), answers=result.get("tool_use_id"))
        rest = [each for each in blocks if each not in results] if results else content
        yield ApiMessage(_text(rest), answers=item.get("tool_call_id"))


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(map(_text, content))
    if isinstance(content, dict):
        return "".join(_text(content.get(field)) for field in ("text", "stdout", "stderr"))
    return "" if content is None else str(content)


def _tools(listed: list[Json], namespace: str | None = None) -> Iterator[OfferedTool]:
    for tool in listed:
        kind, fields = tool.get("type") or "", tool.get("function") or tool
        if kind == "namespace":
            yield from _tools(tool["tools"], tool["name"])
        elif kind == "shell":
            yield OfferedTool(kind, "", _SHELL, built_in=True)
        else:
            schema = fields.get("parameters") or fields.get("input_schema") or {}
            name, description = fields.get("name") or kind, fields.get("description") or ""
            yield OfferedTool(name, description, _BASH if kind.startswith("bash_") else schema, namespace)
