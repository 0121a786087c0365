"""Run a pydantic-ai agent, with its own HTTP tool. From the checkout, with OPENAI_API_KEY set:

pip install httpx
MODEL=gpt-5.2 contractbench run --surface direct --agent py:examples.pydantic_ai_agent:play
"""

import os
from pathlib import Path

import httpx
from pydantic_ai import Agent, ModelAPIError, UsageLimitExceeded, UsageLimits
from pydantic_ai.capabilities import Hooks

from contractbench import HarnessError, StopReason

MODEL = os.environ.get("MODEL", "gpt-5.2")


def reporting(report):
    """This hook has each request as it was sent. `all_messages()` may hold more than that, or less."""

    async def after(context, *, request_context, response):
        tokens = {"input_tokens": response.usage.input_tokens, "output_tokens": response.usage.output_tokens}
        report(model_input=request_context.messages, messages=response, model=response.model_name, **tokens)
        return response

    return Hooks(after_model_request=after)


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

    tools = [http_request, write_file, wait]
    agent = Agent(
        f"openai:{MODEL}", instructions=episode.briefing, tools=tools, capabilities=[reporting(report)]
    )
    try:
        async with agent, httpx.AsyncClient(trust_env=False) as client:
            await agent.run(episode.instruction, usage_limits=UsageLimits(request_limit=100))
    except UsageLimitExceeded:
        return StopReason.MAX_TURNS
    except ModelAPIError as error:
        raise HarnessError(f"The provider failed: {error}") from error


play.agent_name = f"pydantic-ai/{MODEL}"
