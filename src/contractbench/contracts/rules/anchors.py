"""Anchors: slices of a text that only the instruction shows, so that they must pass through the model."""

from typing import Unpack

from contractbench.contracts.refusals import Refusals
from contractbench.contracts.sent import Sent
from contractbench.contracts.world import Rule, World
from contractbench.diagnosis import diagnose_slice


class Anchor(Rule):
    """Characters `first` to `last` of `source`, counted from 1 and both included."""

    def __init__(
        self,
        world: World,
        source: str,
        first: int,
        last: int,
        *,
        subject: str = "seed_anchor",
        **refusals: Unpack[Refusals],
    ) -> None:
        super().__init__(world, subject, refusals)
        self.source = source
        self.first = first
        self.last = last
        self.value = source[first - 1 : last]
        world.anchor_slices.append((source, first, last))
        self.marker = ""
        """The characters just before it, if the instruction locates it by them."""

    @classmethod
    def in_seed(
        cls,
        world: World,
        first: int,
        last: int,
        *,
        length: int = 384,
        marker: int = 0,
        **refusals: Unpack[Refusals],
    ) -> "Anchor":
        """A slice of the instruction seed, `length` hex digits long.

        The `marker` characters before the slice are guaranteed to occur only once in the seed.
        """
        draw, start = world.draw("instruction seed"), first - 1 - marker
        while True:
            seed = draw.hex(length)
            mark = seed[start : first - 1]
            if not mark or seed.find(mark) == seed.rfind(mark):
                break
        anchor = cls(world, seed, first, last, **refusals)
        anchor.marker = mark
        return anchor

    @property
    def span(self) -> str:
        """Where it is, in words, for instructions and hints."""
        return f"characters {self.first} to {self.last} (counting from 1, both included)"

    def require(self, sent: Sent, **refusals: Unpack[Refusals]) -> None:
        demand = self.world.demand(self.subject, refusals, rule=self, sent=sent)
        sent.refuse_if_absent(demand)
        if sent.value != self.value:
            if sent.text == self.value:
                raise sent.mismatch(demand, [self.value])
            raise sent.explain(demand, diagnose_slice(sent.text, self.source, self.first, self.last))


def counted_out(world: World, instruction: str) -> str:
    """A paragraph that gives the anchors which the instruction locates by position alone, if there are any.

    It is for agents that can run no code: their score should not rest on counting hundreds of characters.
    """
    anchors = [rule for rule in world.rules if isinstance(rule, Anchor)]
    sources = {anchor.source for anchor in anchors if anchor.span in instruction}
    lines = [
        f"- characters {anchor.first} to {anchor.last}: `{anchor.value}`\n"
        for anchor in anchors
        if anchor.source in sources and f"`{anchor.value}`" not in instruction
    ]
    return "".join(["\nSo that you need not count characters:\n\n", *lines]) if lines else ""
