"""The four wire formats of the stand-in provider.

Each refuses what the real API refuses: a call without its result, a result without its call, an empty
message, and reasoning state that is missing or changed. That state is a digest of the id of the call that
it led to, so the server keeps nothing between requests.
"""

import base64
import hashlib
import json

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


def as_object(call):
    """Anthropic and Gemini carry arguments as an object, so text that was cut off can't cross."""
    try:
        return json.loads(call.arguments)
    except ValueError:
        return {}


class Pending(list):
    """The calls that still lack a result."""

    def answer(self, call_id):
        require(call_id in self, f"The result for {call_id} answers no open tool call.")
        self.remove(call_id)

    def require_answered(self):
        require(not self, f"Tool calls without a result: {self}")


class Chat:
    name = "chat"
    overflow = "This model's maximum context length is 8192 tokens."

    def key(self, headers):
        return headers.get("authorization", "").removeprefix("Bearer ")

    def error(self, fault):
        return {"error": {"message": fault.message, "type": "api_error", "code": fault.code}}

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
        reason = "length" if reply.cut_off else "tool_calls" if calls else "stop"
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
    overflow = "Your input exceeds the context window of this model."

    def read(self, path, body):
        tools = [tool["name"] for tool in body.get("tools", [])]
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

    def reasons(self, body):
        reasons = body["model"].startswith(("gpt-5", "gpt-6"))
        require(
            not reasons or "reasoning.encrypted_content" in body.get("include", []), "Ask for the reasoning."
        )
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


class Anthropic:
    name = "anthropic"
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
        seen = Conversation(self.name, body["model"], body, system=text_of(body.get("system")), tools=tools)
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
            {"type": "tool_use", "id": i, "name": call.name, "input": as_object(call)} for i, call in calls
        ]
        read, written = reply.usage or (0, 0)
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": seen.model,
            "content": content,
            "stop_reason": "max_tokens" if reply.cut_off else "tool_use" if calls else "end_turn",
            "usage": {
                "input_tokens": read - reply.cached,
                "output_tokens": written,
                "cache_read_input_tokens": reply.cached,
            },
        }


class Gemini:
    name = "gemini"
    overflow = "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."

    def key(self, headers):
        return headers.get("x-goog-api-key")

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
        seen = Conversation(self.name, path.rpartition("/")[2].partition(":")[0], body)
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
        parts = [{"functionCall": {"id": i, "name": call.name, "args": as_object(call)}} for i, call in calls]
        if calls:
            parts[0]["thoughtSignature"] = seal(calls[0][0])
        content = {"role": "model", "parts": ([{"text": reply.text}] if reply.text else []) + parts}
        candidate = {"content": content, "finishReason": "MAX_TOKENS" if reply.cut_off else "STOP"}
        body = {"candidates": [candidate], "modelVersion": seen.model}
        if reply.usage:
            body["usageMetadata"] = {
                "promptTokenCount": reply.usage[0],
                "candidatesTokenCount": reply.usage[1],
                "totalTokenCount": sum(reply.usage),
                "cachedContentTokenCount": reply.cached,
            }
        return body


def wire_for(path):
    if path.startswith("/v1beta/models/") and path.endswith(":generateContent"):
        return Gemini()
    wires = {
        "/v1/chat/completions": Chat,
        "/api/v1/chat/completions": OpenRouter,
        "/v1/responses": Responses,
        "/v1/messages": Anthropic,
    }
    return wires[path]() if path in wires else None
