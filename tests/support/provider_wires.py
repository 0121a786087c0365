"""The wire formats of the stand-in provider.

Each refuses what the real API refuses: a call without its result, a result without its call, an empty
message, and reasoning state that is missing or changed. That state is a digest of the id of the call that
it led to, so the server keeps nothing between requests.
"""

import base64
import hashlib
import json
import re
from contextlib import suppress
from urllib.parse import unquote

from contractbench.probe.model.streams import chat, responses, server_sent
from tests.support import provider_streams as streams
from tests.support.provider_script import Conversation

THOUGHT = "Let me think.\n"


class Invalid(Exception):
    """The real API would answer 400."""


def require(condition, message):
    if not condition:
        raise Invalid(message)


def seal(call_id):
    return base64.b64encode(hashlib.sha384(call_id.encode()).digest()).decode()


def text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


def numbered(conversation, reply):
    return [(f"call_{conversation.turn}_{n}", call) for n, call in enumerate(reply.calls)]


class Arguments(dict):
    """Where arguments travel as an object, text that was cut off crosses only in a stream."""

    def __init__(self, call):
        self.text = call.arguments
        with suppress(ValueError):
            self.update(json.loads(call.arguments))


def stop_reason(reply):
    return reply.finish or ("max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn")


def model_in(path):
    return path.rpartition("/")[2].partition(":")[0]


class Pending(list):
    """The calls that still lack a result."""

    def answer(self, call_id):
        require(call_id in self, f"The result for {call_id} answers no open tool call.")
        self.remove(call_id)

    def require_answered(self):
        require(not self, f"Tool calls without a result: {self}")


class Wire:
    stream_type = "text/event-stream"
    frame = staticmethod(server_sent)

    def error_event(self, fault):
        return self.error(fault)

    def error_headers(self, fault):
        return {}


class Chat(Wire):
    name = "chat"
    events = staticmethod(chat)
    overflow = "This model's maximum context length is 8192 tokens."

    def key(self, headers):
        return headers.get("authorization", "").removeprefix("Bearer ")

    def error(self, fault):
        return {"error": {"message": fault.message, "type": "api_error", "code": fault.code}}

    def error_event(self, fault):
        return {"error": {"message": fault.message, "code": fault.code or fault.status}}

    def reasoning(self, call_id):
        return {"reasoning_content": THOUGHT + seal(call_id)}

    def read(self, path, body):
        tools = [tool["function"]["name"] for tool in body.get("tools", [])]
        seen, pending, previous = Conversation(self.name, body["model"], body, tools=tools), Pending(), None
        for message in body["messages"]:
            role, text = message["role"], text_of(message.get("content"))
            if role == "tool":
                pending.answer(message["tool_call_id"])
            else:
                pending.require_answered()
                require(role != previous and (previous, role) != ("tool", "user"), "Roles must alternate.")
            previous = role
            if role in ("system", "developer"):
                seen.system = text
            elif role == "assistant":
                calls = message.get("tool_calls", [])
                require(text or calls, "An assistant message needs content or tool calls.")
                if calls:
                    self.check_reasoning(message, calls[0]["id"])
                pending += [call["id"] for call in calls]
                seen.arguments += [json.loads(call["function"]["arguments"]) for call in calls]
                seen.turn += 1
            else:
                seen.heard.append(text)
        pending.require_answered()
        require(previous in ("user", "tool"), "The last message must be the user's or a tool's.")
        return seen

    def check_reasoning(self, message, call_id):
        require(self.reasoning(call_id).items() <= message.items(), "The reasoning must be passed back.")

    def write(self, seen, reply):
        calls = numbered(seen, reply)
        message = {"role": "assistant", "content": reply.text or None}
        if calls:
            message |= self.reasoning(calls[0][0])
            message["tool_calls"] = [
                {
                    "id": call_id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                for call_id, call in calls
            ]
        reason = reply.finish or ("length" if reply.cut_off else "tool_calls" if calls else "stop")
        choice = {"index": 0, "message": message, "finish_reason": reason}
        body = {
            "id": "chat_1",
            "object": "chat.completion",
            "created": 1,
            "model": seen.model,
            "choices": [choice],
        }
        if reply.usage:
            body["usage"] = {
                "prompt_tokens": reply.usage[0],
                "completion_tokens": reply.usage[1],
                "total_tokens": sum(reply.usage),
                "prompt_tokens_details": {"cached_tokens": reply.cached},
            }
        return body


class OpenRouter(Chat):
    """Chat completions with OpenRouter's own form of reasoning state, and its own account of the cost."""

    cost = 0.0042

    def reasoning(self, call_id):
        detail = {
            "type": "reasoning.encrypted",
            "data": seal(call_id),
            "id": "rs_1",
            "format": "openai-responses-v1",
            "index": 0,
        }
        return {"reasoning_details": [detail]}

    def check_reasoning(self, message, call_id):
        sealed = [detail.get("data") for detail in message.get("reasoning_details", [])]
        require(sealed == [seal(call_id)], "The reasoning details must be passed back.")

    def write(self, seen, reply):
        body = super().write(seen, reply) | {"provider": "Stand-in"}
        body["choices"][0]["native_finish_reason"] = body["choices"][0]["finish_reason"]
        if reply.usage:
            body["usage"]["cost"] = self.cost
        return body


class Responses(Chat):
    name = "responses"
    events = staticmethod(responses)
    overflow = "Your input exceeds the context window of this model."

    def read(self, path, body):
        tools = [tool.get("name", tool["type"]) for tool in body.get("tools", [])]
        seen = Conversation(
            self.name, body["model"], body, system=body.get("instructions") or "", tools=tools
        )
        pending, previous = Pending(), {}
        for item in body["input"]:
            kind = item.get("role") or item["type"]
            from_model = kind in ("reasoning", "assistant", "function_call")
            require(
                from_model or previous.get("type") != "reasoning",
                "A reasoning item lacks its following item.",
            )
            if from_model and not previous.get("from_model"):
                pending.require_answered()
                seen.turn += 1
                sealed = item.get("encrypted_content")
            if kind == "function_call":
                if not pending and self.reasons(body):
                    require(sealed == seal(item["call_id"]), "A function call lacks its reasoning item.")
                pending.append(item["call_id"])
                seen.arguments.append(json.loads(item["arguments"]))
            elif kind == "function_call_output":
                pending.answer(item["call_id"])
                seen.heard.append(text_of(item["output"]))
            elif kind == "user":
                pending.require_answered()
                seen.heard.append(text_of(item["content"]))
            elif kind in ("system", "developer"):
                seen.system = text_of(item["content"])
            previous = item | {"from_model": from_model}
        pending.require_answered()
        return seen

    def error_event(self, fault):
        return {"type": "error", "code": fault.code, "message": fault.message, "sequence_number": 99}

    def reasons(self, body):
        reasons = not body["model"].startswith(("gpt-4", "plain"))
        asked = "reasoning.encrypted_content" in body.get("include", [])
        require(asked or not reasons, "Ask for the reasoning.")
        return reasons

    def write(self, seen, reply):
        calls, output = numbered(seen, reply), []
        status = "incomplete" if reply.cut_off else "completed"
        if self.reasons(seen.body):
            sealed = seal(calls[0][0] if calls else "")
            output.append(
                {"type": "reasoning", "id": f"rs_{seen.turn}", "summary": [], "encrypted_content": sealed}
            )
        if reply.text:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            output.append(
                {
                    "type": "message",
                    "id": f"msg_{seen.turn}",
                    "role": "assistant",
                    "status": status,
                    "content": content,
                }
            )
        output += [
            {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "status": status}
            | vars(call)
            for call_id, call in calls
        ]
        body = {"id": f"resp_{seen.turn}", "object": "response", "created_at": 1, "model": seen.model}
        body |= {"status": status, "output": output}
        if reply.cut_off:
            body["incomplete_details"] = {"reason": "max_output_tokens"}
        if reply.usage:
            body["usage"] = {
                "input_tokens": reply.usage[0],
                "output_tokens": reply.usage[1],
                "total_tokens": sum(reply.usage),
                "input_tokens_details": {"cached_tokens": reply.cached},
                "output_tokens_details": {"reasoning_tokens": 0},
            }
        return body


class Anthropic(Wire):
    name = "anthropic"
    events = staticmethod(streams.anthropic)
    overflow = "prompt is too long: 200251 tokens > 200000 maximum"

    def key(self, headers):
        return headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")

    def error(self, fault):
        kinds = {
            400: "invalid_request",
            401: "authentication",
            402: "billing",
            404: "not_found",
            429: "rate_limit",
        }
        return {
            "type": "error",
            "error": {"type": f"{kinds.get(fault.status, 'api')}_error", "message": fault.message},
        }

    def read(self, path, body):
        require("max_tokens" in body, "max_tokens: Field required")
        require(
            body["max_tokens"] > body.get("thinking", {}).get("budget_tokens", 0),
            "max_tokens must be greater than thinking.budget_tokens",
        )
        tools = [tool["name"] for tool in body.get("tools", [])]
        model = body.get("model") or model_in(path)
        seen = Conversation(self.name, model, body, system=text_of(body.get("system")), tools=tools)
        pending = Pending()
        for message in body["messages"]:
            blocks = message["content"]
            require(
                blocks and all(block.get("text", "x").strip() for block in blocks),
                "Content must not be empty.",
            )
            if message["role"] == "assistant":
                pending += [block["id"] for block in blocks if block["type"] == "tool_use"]
                require(
                    not pending or blocks[0] == self.thinking(pending[0]),
                    "A thinking block is missing or changed.",
                )
                seen.arguments += [block["input"] for block in blocks if block["type"] == "tool_use"]
                seen.turn += 1
                continue
            for block in blocks:
                if block["type"] == "tool_result":
                    pending.answer(block["tool_use_id"])
                    require(text_of(block["content"]).strip(), "Content must not be empty.")
                else:
                    pending.require_answered()
                seen.heard.append(block.get("text") or text_of(block["content"]))
            pending.require_answered()
        require(body["messages"][-1]["role"] == "user", "The conversation must end with a user message.")
        return seen

    def thinking(self, call_id):
        return {"type": "thinking", "thinking": THOUGHT, "signature": seal(call_id)}

    def write(self, seen, reply):
        calls = numbered(seen, reply)
        content = [self.thinking(calls[0][0])] if calls else []
        content += [{"type": "text", "text": reply.text}] if reply.text else []
        content += [
            {"type": "tool_use", "id": i, "name": call.name, "input": Arguments(call)} for i, call in calls
        ]
        read, written = reply.usage or (0, 0)
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": seen.model,
            "content": content,
            "stop_reason": stop_reason(reply),
            "usage": {
                "input_tokens": read - reply.cached,
                "output_tokens": written,
                "cache_read_input_tokens": reply.cached,
            },
        }


class Gemini(Wire):
    name = "gemini"
    events = staticmethod(streams.gemini)
    overflow = "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."

    def key(self, headers):
        return headers.get("x-goog-api-key") or headers.get("authorization", "").removeprefix("Bearer ")

    def error(self, fault):
        kinds = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
        return {
            "error": {
                "code": fault.status,
                "message": fault.message,
                "status": kinds.get(fault.status, "UNKNOWN"),
            }
        }

    def read(self, path, body):
        seen = Conversation(self.name, model_in(path), body)
        seen.system = text_of(body.get("systemInstruction", {}).get("parts"))
        seen.tools = [
            function["name"] for tool in body.get("tools", []) for function in tool["functionDeclarations"]
        ]
        pending = Pending()
        for content in body["contents"]:
            parts = content["parts"]
            require(
                parts and all(part.get("text", "x") for part in parts), "contents.parts must not be empty."
            )
            if content["role"] == "model":
                calls = [part for part in parts if "functionCall" in part]
                pending += [part["functionCall"]["id"] for part in calls]
                if calls:
                    signature = calls[0].get("thoughtSignature", "").replace("-", "+").replace("_", "/")
                    require(signature == seal(pending[0]), "Function call is missing a thought_signature.")
                seen.arguments += [part["functionCall"].get("args", {}) for part in calls]
                seen.turn += 1
                continue
            for part in parts:
                if result := part.get("functionResponse"):
                    pending.answer(result["id"])
                seen.heard.append(next(iter(result["response"].values())) if result else part["text"])
            pending.require_answered()
        require(body["contents"][-1]["role"] == "user", "The conversation must end with a user turn.")
        return seen

    def write(self, seen, reply):
        calls = numbered(seen, reply)
        parts = [{"functionCall": {"id": i, "name": call.name, "args": Arguments(call)}} for i, call in calls]
        if calls:
            parts[0]["thoughtSignature"] = seal(calls[0][0])
        content = {"role": "model", "parts": ([{"text": reply.text}] if reply.text else []) + parts}
        candidate = {
            "content": content,
            "finishReason": reply.finish or ("MAX_TOKENS" if reply.cut_off else "STOP"),
        }
        body = {"candidates": [candidate], "modelVersion": seen.model}
        if reply.usage:
            body["usageMetadata"] = {
                "promptTokenCount": reply.usage[0],
                "candidatesTokenCount": reply.usage[1],
                "totalTokenCount": sum(reply.usage),
                "cachedContentTokenCount": reply.cached,
            }
        return body


class Converse(Wire):
    name = "converse"
    overflow = "Input is too long for requested model."
    stream_type = "application/vnd.amazon.eventstream"
    events, frame = staticmethod(streams.converse), staticmethod(streams.amazon_frame)

    def key(self, headers):
        """The bearer token, or the id of the key that signed the request."""
        return re.sub(r"^Bearer |^AWS4.*Credential=|/.*", "", headers.get("authorization", ""))

    def error(self, fault):
        return {"message": fault.message}

    def error_headers(self, fault):
        kinds = {
            400: "Validation",
            401: "UnrecognizedClient",
            403: "AccessDenied",
            404: "ResourceNotFound",
            424: "ModelError",
            429: "Throttling",
            503: "ServiceUnavailable",
        }
        return {"x-amzn-ErrorType": f"{kinds.get(fault.status, 'InternalServer')}Exception"}

    def error_event(self, fault):
        kind = {400: "validation", 424: "modelStreamError", 429: "throttling"}.get(
            fault.status, "internalServer"
        )
        return {f"{kind}Exception": self.error(fault)}

    def read(self, path, body):
        seen = Conversation(self.name, unquote(path.split("/")[-2]), body, system=text_of(body.get("system")))
        offered = body.get("toolConfig", {}).get("tools", [])
        seen.tools, pending = [tool["toolSpec"]["name"] for tool in offered if "toolSpec" in tool], Pending()
        for place, message in enumerate(body["messages"]):
            blocks = [block for block in message["content"] if "cachePoint" not in block]
            require(message["role"] == ("user", "assistant")[place % 2], "Roles must alternate.")
            require(blocks and all(block.get("text", "x").strip() for block in blocks), "The text is blank.")
            if message["role"] == "assistant":
                calls = [block["toolUse"] for block in blocks if "toolUse" in block]
                pending += [call["toolUseId"] for call in calls]
                require(
                    not calls or "claude" not in seen.model or blocks[0] == self.thinking(pending[0]),
                    "The reasoning is missing or changed.",
                )
                seen.arguments += [call["input"] for call in calls]
                seen.turn += 1
                continue
            for block in blocks:
                if result := block.get("toolResult"):
                    pending.answer(result["toolUseId"])
                seen.heard.append(text_of(result["content"]) if result else block["text"])
            pending.require_answered()
        require(body["messages"][-1]["role"] == "user", "The conversation must end with a user message.")
        return seen

    def thinking(self, call_id):
        return {"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": seal(call_id)}}}

    def write(self, seen, reply):
        calls = numbered(seen, reply)
        content = [self.thinking(calls[0][0])] if calls and "claude" in seen.model else []
        content += [{"text": reply.text}] if reply.text else []
        content += [{"toolUse": {"toolUseId": i, "name": c.name, "input": Arguments(c)}} for i, c in calls]
        body = {"output": {"message": {"role": "assistant", "content": content}}, "metrics": {"latencyMs": 1}}
        if reply.usage:
            body["usage"] = {
                "inputTokens": reply.usage[0] - reply.cached,
                "outputTokens": reply.usage[1],
                "totalTokens": sum(reply.usage),
                "cacheReadInputTokens": reply.cached,
            }
        return body | {"stopReason": stop_reason(reply)}


VERTEX = r"(/projects/[\w-]+/locations/[\w-]+)"
PATHS = {
    r"/v1/chat/completions": Chat,
    r"/api/v1/chat/completions": OpenRouter,
    r"(/openai)?/v1/responses": Responses,
    r"/v1/messages": Anthropic,
    rf"/v1{VERTEX}/publishers/anthropic/models/[^/]+:(streamR|r)awPredict": Anthropic,
    rf"/(v1beta|v1beta1{VERTEX}?/publishers/google)/models/[^/]+:(streamG|g)enerateContent": Gemini,
    r"/model/[^/]+/converse(-stream)?": Converse,
}


def wire_for(path):
    return next((wire() for pattern, wire in PATHS.items() if re.fullmatch(pattern, path)), None)
