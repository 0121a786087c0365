"""What a measure is given, and what it gives back."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Bench:
    scratch: Path
    small: bool = False
    """Do each thing once and tiny, to see that it works. The figures then mean nothing."""
    wall: bool = False
    """Measure the wall-clock baseline again."""

    def size(self, full: int, small: int = 1) -> int:
        return small if self.small else full

    @property
    def tasks(self) -> list[str]:
        return ["basic-oauth-token"] if self.small else ["*"]


@dataclass(frozen=True)
class Figure:
    """A value and its target, which applies to its ratio to the baseline if there is one."""

    name: str
    unit: str
    value: float
    baseline: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    @property
    def score(self) -> float:
        return self.value if self.baseline is None else self.value / self.baseline

    @property
    def holds(self) -> bool:
        if self.at_most is not None:
            return self.score <= self.at_most
        return self.at_least is not None and self.score >= self.at_least

    def cells(self) -> list[str]:
        target = f"≥ {self.at_least:g}" if self.at_most is None else f"≤ {self.at_most:g}"
        if self.baseline is None:
            comparison = ["", "", f"{target} {self.unit}"]
        else:
            comparison = [
                f"{_rounded(self.baseline)} {self.unit}",
                f"{_rounded(self.score)} ×",
                f"{target} ×",
            ]
        verdict = "holds" if self.holds else "MISSED"
        return [self.name, f"{_rounded(self.value)} {self.unit}", *comparison, verdict]


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
