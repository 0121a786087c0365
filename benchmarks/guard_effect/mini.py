"""mini-swe-agent with the observation template of its own mini.yaml, which has its default output limit."""

import yaml
from minisweagent import package_dir
from minisweagent.agents.default import DefaultAgent
from minisweagent.models import get_model

from examples.mini_swe_agent import MODEL, SUBMIT, EpisodeEnvironment

TEMPLATE = yaml.safe_load((package_dir / "config" / "mini.yaml").read_text())["model"]["observation_template"]


class Environment(EpisodeEnvironment):
    def execute(self, action, cwd=""):
        output = super().execute(action, cwd)["output"]
        self.episode.report(tool_output=output)
        # The template wants an exit status. Ours is in the output, where it isn't 0.
        return {"output": output, "returncode": 0, "exception_info": ""}


def play(episode, report):
    model = get_model(MODEL, {"observation_template": TEMPLATE, "cost_tracking": "ignore_errors"})
    prompts = {"system_template": "{{ briefing }}", "instance_template": "{{ task }}\nEnd with: " + SUBMIT}
    agent = DefaultAgent(model, Environment(episode), **prompts)
    agent.run(episode.instruction)
    report(messages=agent.messages[:-1])
