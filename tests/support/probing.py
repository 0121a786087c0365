"""Run `contractbench probe` on a small agent, and read its JSON."""

import json
import sys
from pathlib import Path

from tests.support.running import cli

SUPPORT = Path(__file__).parent
PROMPT, OUTPUT, INPUT = "prompt_to_model", "tool_to_model", "model_to_tool"
OVER_MCP = ("tools=mcp_tools()", "argument=arguments", "run=mcp_call(name, text)")


def small_agent(*settings):
    return [sys.executable, "-S", SUPPORT / "small_agent.py", *settings]


class Probed:
    def __init__(self, command, *flags):
        ran = cli("probe", "--format", "json", "--timeout", 120, *flags, "--", command)
        self.code, self.err = ran.code, ran.err
        self.json = json.loads(ran.out) if ran.out else None

    @property
    def findings(self):
        """Each check that is not intact, as its verdict and its cause or handling."""
        return {
            (each["name"], each["direction"]): (each["verdict"], each["cause"] or each["handling"])
            for each in self.json["checks"]
            if each["verdict"] != "intact"
        }

    def check(self, name, direction=OUTPUT):
        return next(c for c in self.json["checks"] if (c["name"], c["direction"]) == (name, direction))

    def assert_faithful(self):
        assert self.code == 0, self.err
        assert (self.findings, self.json["output_limit"], len(self.json["checks"])) == ({}, None, 32)
