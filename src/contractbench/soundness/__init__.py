"""`contractbench check`: the proof that a task's scoring is sound."""

from contractbench.soundness.checking import check_tasks
from contractbench.soundness.findings import Aspect, Fault, Soundness

__all__ = ["Aspect", "Fault", "Soundness", "check_tasks"]
