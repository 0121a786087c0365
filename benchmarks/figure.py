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
    """A value and any target, which applies to its ratio to the baseline if there is one."""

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
        too_high = self.at_most is not None and self.score > self.at_most
        return not too_high and (self.at_least is None or self.score >= self.at_least)

    def cells(self) -> list[str]:
        unit, comparison, judgement = self.unit, ["", ""], ["", ""]
        if self.baseline is not None:
            unit, comparison = "×", [f"{_rounded(self.baseline)} {self.unit}", f"{_rounded(self.score)} ×"]
        for sign, bound in (("≤", self.at_most), ("≥", self.at_least)):
            if bound is not None:
                judgement = [f"{sign} {bound:g} {unit}", "holds" if self.holds else "MISSED"]
        return [self.name, f"{_rounded(self.value)} {self.unit}", *comparison, *judgement]


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
