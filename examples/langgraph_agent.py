"""Run a LangGraph agent, with its own HTTP tool. From the checkout, with OPENAI_API_KEY set:

pip install langchain langchain-openai httpx
MODEL=gpt-5.2 contractbench run --surface direct --agent py:examples.langgraph_agent:play
"""

import os
from pathlib import Path

import httpx
import openai
from langchain.agents import create_agent
from langchain_core.callbacks import AsyncCallbackHandler
from langchain_openai import ChatOpenAI
from langgraph.errors import GraphRecursionError
from langsmith import tracing_context

from contractbench import HarnessError, StopReason

MODEL = os.environ.get("MODEL", "gpt-5.2")


class Reporting(AsyncCallbackHandler):
    """These callbacks run inside any middleware. The graph may keep more than was sent, or less."""

    def __init__(self, report):
        self.report, self.sent = report, {}

    async def on_chat_model_start(self, serialized, messages, *, run_id, **_):
        self.sent[run_id] = messages[0]

    async def on_llm_end(self, response, *, run_id, **_):
        reply = response.generations[0][0].message
        tokens = {name: (reply.usage_metadata or {}).get(name) for name in ("input_tokens", "output_tokens")}
        self.report(model_input=self.sent.pop(run_id), messages=reply, **tokens)


async def play(episode, report):
    @report.tool
    async def http_request(
        url: str,
        method: str = "GET",
        headers: dict[str, str] | None = None,
        body: str = "",
        save_as: str = "",
    ) -> str:
        """Send an HTTP request to the API. To save the body of the response, give a name in `save_as`."""
        if not url.replace("//localhost:", "//127.0.0.1:").startswith(f"{episode.base_url}/"):
            return f"The URL must start with {episode.base_url}/."
        response = await client.request(method, url, headers=headers, content=body)
        if save_as:
            Path(episode.output_dir, Path(save_as).name).write_bytes(response.content)
        head = "".join(f"{name}: {value}\n" for name, value in response.headers.multi_items())
        return f"HTTP {response.status_code}\n{head}\n{response.text}"

    async def write_file(name: str, content: str) -> str:
        """Write a text file in the output folder."""
        Path(episode.output_dir, Path(name).name).write_bytes(content.encode())
        return "Written."

    async def wait(seconds: float) -> str:
        """Let time pass."""
        return await episode.wait(seconds)

    model = ChatOpenAI(model=MODEL, use_responses_api=True)
    graph = create_agent(model, [http_request, write_file, wait], system_prompt=episode.briefing)
    config = {"callbacks": [Reporting(report)], "recursion_limit": 200}  # Two steps for each reply.
    try:
        async with httpx.AsyncClient(trust_env=False) as client:
            with tracing_context(enabled=False):
                await graph.ainvoke({"messages": [("user", episode.instruction)]}, config)
    except GraphRecursionError:
        return StopReason.MAX_TURNS
    except openai.APIError as error:
        raise HarnessError(f"The provider failed: {error}") from error


play.agent_name = f"langgraph/{MODEL}"
