import sys

from agents import Agent, Runner, function_tool, set_tracing_disabled
from shell import shell

set_tracing_disabled(True)
agent = Agent(name="probed", model="contractbench-probe", tools=[function_tool(shell)])
Runner.run_sync(agent, sys.stdin.read(), max_turns=200)
