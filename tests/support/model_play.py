"""A model agent playing a real episode against the stand-in provider."""

import asyncio
import os
from dataclasses import dataclass
from unittest.mock import patch

import pytest

from contractbench.agents import AgentOptions, key_variables, resolve_agent
from contractbench.episode.episode import open_episode_async
from contractbench.episode.result import Result
from contractbench.results.trace import Trace
from tests.support.provider import StandIn

KEY = "sk-dummy-0123456789abcdef"
CHAT = "vllm/org/model"
RESPONSES = "openai/gpt-5.2"
ANTHROPIC = "anthropic/claude-sonnet-5-5"
GEMINI = "google/gemini-3.8-flash"
OPENROUTER = "openrouter/openai/gpt-5.2"
AZURE = "azure/team-deployment"
VERTEX = "vertex/gemini-3.8-flash"
VERTEX_CLAUDE = "vertex/claude-sonnet-5-5"
BEDROCK = "bedrock/us.anthropic.claude-sonnet-4-6"


def on_bedrock(*values):
    """A case that needs the `bedrock` extra."""
    return pytest.param(*values, marks=pytest.mark.heavy)


WIRES = [CHAT, RESPONSES, ANTHROPIC, GEMINI, on_bedrock(BEDROCK)]
EVERY_SDK = [*WIRES, OPENROUTER, AZURE, VERTEX, VERTEX_CLAUDE]


def signed_in(spec):
    """Dummy credentials, given in full so that no SDK goes looking for any."""
    if spec.startswith("vertex/claude"):
        return {"GOOGLE_OAUTH_ACCESS_TOKEN": KEY, "GOOGLE_CLOUD_PROJECT": "dummy-project"}
    return {key_variables(spec)[0]: KEY, "AWS_REGION": "us-east-1"}


@dataclass
class Played:
    trace: Trace
    requests: list
    result: Result | None = None
    error: Exception | None = None

    @property
    def shown(self):
        """What the provider was last told, after the instruction."""
        return self.requests[-1].results


def play(
    spec,
    script,
    *,
    task="scheduled-maintenance",
    episode=None,
    fails=(),
    server=None,
    environment=None,
    query="",
    **options,
):
    """Play one episode. With `fails`, the agent must raise that, and it is kept as `error`."""

    async def run(agent, played):
        async with open_episode_async(task, seed=7, **{"sandbox": "local"} | (episode or {})) as opened:
            try:
                played.result = await opened.finish(await agent.play(opened, played.trace))
            except fails as error:
                played.error = error
            finally:
                await agent.close()

    with StandIn(script, **{"key": KEY} | (server or {})) as provider:
        played = Played(Trace(), provider.conversations)
        with patch.dict(os.environ, signed_in(spec) if environment is None else environment):
            url = provider.url_for(spec.partition("/")[0]) + query
            asyncio.run(run(resolve_agent(spec, AgentOptions(base_url=url, **options)), played))
    assert provider.refusals == []
    assert (played.error is not None) == bool(fails)
    return played
