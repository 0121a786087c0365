import sys

from deepagents import create_deep_agent
from deepagents.backends import LocalShellBackend

agent = create_deep_agent(model="openai:contractbench-probe", backend=LocalShellBackend())
agent.invoke({"messages": [{"role": "user", "content": sys.stdin.read()}]})
