"""What happened to a value that came back wrong or late, and who did it. Nothing here does I/O."""

from contractbench.contracts.diagnosis.alignment import Difference, Tag, differences
from contractbench.contracts.diagnosis.attribution import attribute_all, cut_call
from contractbench.contracts.diagnosis.carriage import carriage
from contractbench.contracts.diagnosis.damage import Finding, diagnose
from contractbench.contracts.diagnosis.slices import diagnose_slice

__all__ = [
    "Difference",
    "Finding",
    "Tag",
    "attribute_all",
    "carriage",
    "cut_call",
    "diagnose",
    "diagnose_slice",
    "differences",
]
