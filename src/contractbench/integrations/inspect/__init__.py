"""ContractBench in Inspect AI. Inspect imports this package through our entry point."""

from importlib.util import find_spec

from contractbench.errors import missing_extra

if find_spec("inspect_ai") is None:
    raise missing_extra("inspect", "Running in Inspect AI")

from contractbench.integrations.inspect.solvers import episode_tools, standard_agent
from contractbench.integrations.inspect.tasks import core

__all__ = ["core", "episode_tools", "standard_agent"]
