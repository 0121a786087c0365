"""Run an agent of the OpenAI Agents SDK, with its own HTTP tool. From the checkout, with OPENAI_API_KEY set:

pip install openai-agents httpx
MODEL=gpt-5.2 contractbench run --surface direct --agent py:examples.openai_agents_agent:play
"""

import os
from pathlib import Path

import httpx
import openai
from agents import Agent, MaxTurnsExceeded, RunConfig, RunHooks, Runner, function_tool

from contractbench import HarnessError, StopReason

MODEL = os.environ.get("MODEL", "gpt-5.2")


class Reporting(RunHooks):
    """These hooks run after any input filter. `to_input_list()` has the history from before it."""

    def __init__(self, report):
        self.report = report

    async def on_llm_start(self, context, agent, system_prompt, input_items):
        self.sent = [{"role": "system", "content": system_prompt}, *input_items]

    async def on_llm_end(self, context, agent, response):
        tokens = {"input_tokens": response.usage.input_tokens, "output_tokens": response.usage.output_tokens}
        self.report(model_input=self.sent, messages=response.output, **tokens)


async def play(episode, report):
    @function_tool(strict_mode=False)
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

    @function_tool
    async def write_file(name: str, content: str) -> str:
        """Write a text file in the output folder."""
        Path(episode.output_dir, Path(name).name).write_bytes(content.encode())
        return "Written."

    @function_tool
    async def wait(seconds: float) -> str:
        """Let time pass."""
        return await episode.wait(seconds)

    agent = Agent(
        "API client", instructions=episode.briefing, model=MODEL, tools=[http_request, write_file, wait]
    )
    config = RunConfig(tracing_disabled=True)
    try:
        async with httpx.AsyncClient(trust_env=False) as client:
            await Runner.run(
                agent, episode.instruction, max_turns=100, hooks=Reporting(report), run_config=config
            )
    except MaxTurnsExceeded:
        return StopReason.MAX_TURNS
    except openai.APIError as error:
        raise HarnessError(f"The provider failed: {error}") from error


play.agent_name = f"openai-agents/{MODEL}"
