"""Run mini-swe-agent on ContractBench. From the checkout, with your provider's key set:

pip install mini-swe-agent
MSWEA_MODEL_NAME=openai/gpt-5.2 contractbench run --agent py:examples.mini_swe_agent:play
"""

import litellm.cost_calculator  # mini-swe-agent needs this module, which LiteLLM doesn't load by itself.
import openai
from minisweagent.agents.default import DefaultAgent
from minisweagent.exceptions import Submitted
from minisweagent.models import get_model, get_model_name

from contractbench import HarnessError, StopReason

MODEL = get_model_name()
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
STOPS = {"LimitsExceeded": StopReason.MAX_TURNS}


class EpisodeEnvironment:
    """Sends mini-swe-agent's commands to an episode's sandbox."""

    def __init__(self, episode):
        self.episode = episode

    def execute(self, action, cwd=""):
        if str(action["command"]).strip() == SUBMIT:
            raise Submitted({"role": "exit", "content": "", "extra": {"exit_status": "Submitted"}})
        return {"output": self.episode.bash(action["command"])}

    def get_template_vars(self):
        return {"briefing": self.episode.briefing}

    def serialize(self):
        return {}


def play(episode, report):
    agent = DefaultAgent(
        # The template of its own mini.yaml drops the middle of a long output, and with it part of a URL.
        get_model(MODEL, {"observation_template": "{{ output.output }}", "cost_tracking": "ignore_errors"}),
        EpisodeEnvironment(episode),
        system_template="You solve tasks with the bash tool.\n\n{{ briefing }}",
        instance_template="{{ task }}\nWhen you are done, run `" + SUBMIT + "` by itself.",
        step_limit=30,
    )
    try:
        return STOPS.get(agent.run(episode.instruction)["exit_status"])
    except litellm.ContextWindowExceededError:
        return StopReason.CONTEXT_OVERFLOW
    except openai.APIError as error:  # LiteLLM's errors for every provider derive from it.
        raise HarnessError(f"The provider failed: {error}") from error
    finally:
        report(cost=agent.cost or None, messages=[each for each in agent.messages if each["role"] != "exit"])
        for message in agent.messages:
            if (reply := message.get("extra", {}).get("response")) and (usage := reply.get("usage")):
                tokens = {"input_tokens": usage["prompt_tokens"], "output_tokens": usage["completion_tokens"]}
                report(model=reply["model"], **tokens)


play.agent_name = f"mini-swe-agent/{MODEL}"
