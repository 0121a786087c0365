import sys

import inspect_ai
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.tool import bash

task = inspect_ai.Task(dataset=[Sample(sys.stdin.read())], solver=react(tools=[bash()]), sandbox="local")
inspect_ai.eval(task, model="openai/contractbench-probe", display="plain")
