import sys

from pydantic_ai import Agent, UsageLimits
from shell import shell

agent = Agent("openai:contractbench-probe", tools=[shell])
agent.run_sync(sys.stdin.read(), usage_limits=UsageLimits(request_limit=200))
