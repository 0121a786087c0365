"""What happened to a value that came back wrong or late, and who did it. Nothing here does I/O."""

from contractbench.diagnosis.alignment import Difference, Tag, differences
from contractbench.diagnosis.attribution import attribute_all, cut_call, stopped_call
from contractbench.diagnosis.damage import Finding, diagnose
from contractbench.diagnosis.slices import diagnose_slice
from contractbench.diagnosis.typed_or_piped import carriage

VERSION = 3
"""Raise it when a cause, its evidence, its blame or `carriage` can come out differently for an episode."""

__all__ = [
    "Difference", "Finding", "Tag", "attribute_all", "carriage", "cut_call", "diagnose", "diagnose_slice",
    "differences", "stopped_call",
]  # fmt: skip
