"""Follow a value on from where the log ends: through an outside agent's tool and framework, to its model.

The log shows that the agent was given the value and sent a damaged copy. The way out is examined first: did
the model write that copy? If it did, the way in follows: what had it been shown?
"""

from contractbench.diagnosis.inside_agent.way_out import TracedCopy

__all__ = ["TracedCopy"]
