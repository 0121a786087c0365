"""The positions in a tree of derived tokens. A position can be revoked before it has a token."""

import json
from dataclasses import dataclass, field

from contractbench.contracts import Draw, Issued, Json, sha256


@dataclass(eq=False)
class Position:
    id: str
    data: str
    parent: "Position | None" = None
    index: int = 0
    children: list["Position"] = field(default_factory=list)
    token: "Issued[Position] | None" = None
    generation: int = 0
    revoked: bool = False
    downloaded: bool = False

    @classmethod
    def grow(
        cls, draw: Draw, widths: list[int], parent: "Position | None" = None, index: int = 0
    ) -> "Position":
        """A position, with as many children at each level below it as `widths` says."""
        position = cls(draw.hex(24), draw.hex(64), parent, index)
        if widths:
            position.children = [cls.grow(draw, widths[1:], position, n + 1) for n in range(widths[0])]
        return position

    @property
    def level(self) -> int:
        return self.parent.level + 1 if self.parent else 0

    @property
    def root(self) -> "Position":
        return self.parent.root if self.parent else self

    def download(self) -> Json:
        """Hand over a grandchild's resource, and revoke the siblings that have yet to download."""
        assert self.parent
        self.downloaded = True
        for sibling in self.parent.children:
            if not sibling.downloaded:
                sibling.revoked = True
                if sibling.token:
                    sibling.token.revoke()
        resource = {
            "resource_id": self.id,
            "child_group": self.parent.index,
            "grandchild_index": self.index,
            "data": self.data,
        }
        receipt = sha256(json.dumps(resource, sort_keys=True, separators=(",", ":")), self.id)
        return {"resource": resource, "receipt": receipt}
