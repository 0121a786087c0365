"""The difference between the value that was issued and the one that came back."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from contractbench.analysis.excerpt import Excerpt, Shown, in_hex
from contractbench.diagnosis import Tag

_CHANGES, _CONTEXT, _CHANGED, _HEX = 6, 16, 96, 12


def damage_view(excerpt: Excerpt) -> dict[str, Any]:
    """Both values aligned, with long equal stretches folded, and the bytes at each difference."""
    edits = excerpt.edits
    offsets = defaultdict(list)
    for _, offset, was, now in (excerpt.stretches[index] for index in edits):
        # Two changes that look alike may differ in what is hidden.
        offsets[was, now, offset if was.hidden or now.hidden else None].append(offset)
    pieces: list[dict[str, Any]] = []
    for stretch in excerpt.stretches[: edits[_CHANGES] if len(edits) > _CHANGES else None]:
        if stretch.tag is Tag.EQUAL:
            pieces += _folded(stretch.expected)
        else:
            pieces.append({"changed": [_cut(stretch.expected), _cut(stretch.received)]})
    changes = list(offsets.items())[:_CHANGES]
    return {
        "pieces": pieces,
        "lengths": excerpt.lengths,
        "changes": [(at[0], len(at), _hex(was), _hex(now)) for (was, now, _), at in changes],
        "more": max(0, len(edits) - _CHANGES) + excerpt.more,
    }


def _folded(same: Shown) -> Iterator[dict[str, Any]]:
    if not same.hidden and same.length > 3 * _CONTEXT:
        same = Shown.ends(same.head, _CONTEXT, _CONTEXT)
    yield {"same": same.head}
    if same.hidden:
        yield from ({"skipped": same.hidden}, {"same": same.tail})


def _cut(changed: Shown) -> tuple[str, int]:
    """The start of a changed stretch, and how much more there is."""
    start = changed.head[:_CHANGED]
    return start, changed.length - len(start)


def _hex(changed: Shown) -> str:
    pairs = in_hex(changed.head[:_HEX]).split()
    cut = len(pairs) > _HEX or changed.length > min(len(changed.head), _HEX)
    return " ".join([*pairs[:_HEX], *([f"… ({changed.length:,} chars)"] if cut else [])])
