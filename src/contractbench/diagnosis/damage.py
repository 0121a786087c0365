"""Classify how a received value differs from the issued one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from contractbench.diagnosis.alignment import MAX_EDITS, Difference, Tag, common_end, common_length, edits
from contractbench.diagnosis.labels import Cause, Label
from contractbench.diagnosis.markers import bare_marker, find_elision, marker_kind, masks_hide, split_at_masks
from contractbench.diagnosis.resemblance import resemblance, shared_prefix, shortlist
from contractbench.diagnosis.transforms import TRANSFORMS, Description, Pair, Transform
from contractbench.diagnosis.whole_changes import name_whole_change
from contractbench.diagnosis.wording import counted, listed, quoted, sentence

_MAX_TRANSFORMS = 3
# How many characters the search for an exact explanation may process for each candidate.
_SEARCH_BUDGET = 12_000_000
# A transform affects the whole value, so a sample of this length is enough to detect it.
_SAMPLE = 20_000
# No transform makes a value this many times longer.
_MAX_GROWTH = 32


@dataclass(frozen=True, slots=True)
class Finding:
    label: Label
    cause: Cause
    expected: str | None
    """The nearest candidate."""
    offset: int | None
    """Where a copy first differs from it, counted from 0."""
    explanation: str


def diagnose(received: str, issued: Sequence[str]) -> Finding:
    """Say what happened to `received`, given the `issued` values, oldest first."""
    if received in issued:
        return Finding(Label.SUCCESS, Cause.INTACT, received, None, "It is intact.")
    if marked := _marked(received, issued):
        return marked
    finding = compare_characters(received, issued)
    if finding.expected and (description := name_whole_change(finding.expected, received, finding.cause)):
        # The label stays, since rewards depend on it.
        return replace(_mutated(finding.expected, received, [description]), label=finding.label)
    return finding


def _marked(received: str, issued: Sequence[str]) -> Finding | None:
    """The finding for a value in which markers stand for all that is missing."""
    if not issued or any(value.startswith(received) for value in issued):
        return None
    pieces, mask = split_at_masks(received)
    for expected in reversed(issued if mask else ()):
        if hidden := masks_hide(expected, pieces):
            return _mutated(expected, received, [(Cause.MASKED, f"{_were(hidden)} masked as {quoted(mask)}")])
    for expected in shortlist(received, issued):
        if elision := find_elision(expected, received):
            at, marker, tail = elision
            if not tail:
                explanation = (
                    f"It was cut at offset {at:,} of {len(expected):,}, and ends in {quoted(marker)}."
                )
                return Finding(Label.TRUNCATED, Cause.ELIDED, expected, at, explanation)
            clause = f"{_were(len(expected) - at - tail)} replaced by {quoted(marker)}"
            return _mutated(expected, received, [(Cause.ELIDED, clause)])
    if cause := bare_marker(received):
        explanation = f"It is only a marker, {quoted(received)}, with nothing of the value."
        return Finding(Label.WRONG_VALUE, cause, issued[-1], None, explanation)
    return None


def compare_characters(received: str, issued: Sequence[str]) -> Finding:
    """Classify a value that is none of those issued. A marker in it has no bearing on the label."""
    if not issued:
        return Finding(Label.WRONG_VALUE, Cause.UNRELATED, None, None, "No such value had been issued.")
    if whole := next((value for value in reversed(issued) if value.startswith(received)), None):
        return _truncated(whole, received)
    candidates, fixed = shortlist(received, issued), shared_prefix(issued)
    best: tuple[float, str, list[Description]] | None = None
    for expected in candidates:
        descriptions, rest = _undo_transforms(expected, received)
        if descriptions and rest[0] == rest[1]:
            return _mutated(expected, received, descriptions)
        bits = resemblance(*rest, candidates=len(issued), fixed=fixed)
        if bits > (best[0] if best else 0):
            best = bits, expected, descriptions + _name_edits(*rest)
    if best:
        return _mutated(best[1], received, best[2])
    what = "the expected value" if len(issued) == 1 else f"any of the {len(issued):,} values issued"
    return Finding(Label.WRONG_VALUE, Cause.UNRELATED, candidates[0], None, f"It does not resemble {what}.")


def _truncated(whole: str, received: str) -> Finding:
    at, lost = len(received), whole[len(received) :]
    if lost in ("=", "==", "%3D", "%3D%3D"):
        explanation = f"Its Base64 padding was dropped, at offset {at:,}."
        return Finding(Label.TRUNCATED, Cause.BASE64_PADDING, whole, at, explanation)
    before = f", just before {quoted(lost[0])}" if lost[:1] in tuple("&;#?| ") else ""
    return Finding(
        Label.TRUNCATED, Cause.CUT, whole, at, f"It was cut at offset {at:,} of {len(whole):,}{before}."
    )


def _mutated(expected: str, received: str, descriptions: list[Description]) -> Finding:
    offset = common_length(expected, received)
    clauses = listed([clause for _, clause in descriptions])
    explanation = sentence(f"{clauses}; the first difference is at offset {offset:,}")
    return Finding(Label.MUTATED_TOKEN, descriptions[0][0], expected, offset, explanation)


def _undo_transforms(expected: str, received: str) -> tuple[list[Description], Pair]:
    """The transforms that were applied, and the two values with their effects erased."""
    if len(received) > _MAX_GROWTH * len(expected):
        return [], (expected, received)
    head = max(common_length(expected, received) - _SAMPLE // 4, 0)
    tail = max(common_end(expected[head:], received[head:]) - _SAMPLE // 2, 0)
    pair = expected[head : len(expected) - tail], received[head : len(received) - tail]
    if descriptions := _explain_exactly(pair):
        return descriptions, ("", "")
    descriptions, rest = _explain_partly(pair)
    return descriptions, rest if descriptions else (expected, received)


def _erase(transform: Transform, pair: Pair) -> tuple[Description, Pair] | None:
    description = transform.name(*pair)
    return description and (description, (transform.erase(pair[0]), transform.erase(pair[1])))


def _explain_exactly(pair: Pair) -> list[Description]:
    """The fewest transforms that account for every difference. Empty if `_MAX_TRANSFORMS` can't."""
    budget = _SEARCH_BUDGET
    level: list[tuple[int, list[Description], Pair]] = [(0, [], pair)]
    for _ in range(_MAX_TRANSFORMS):
        parents, level = level, []
        for start, descriptions, values in parents:
            if budget < 0:
                return []
            budget -= sum(map(len, values)) * len(TRANSFORMS[start:])
            for index, transform in enumerate(TRANSFORMS[start:], start):
                if step := _erase(transform, values):
                    description, (expected, received) = step
                    if expected == received:
                        return [*descriptions, description]
                    level.append((index + 1, [*descriptions, description], (expected, received)))
    return []


def _explain_partly(pair: Pair) -> tuple[list[Description], Pair]:
    """The transforms that each account for some differences, and the two values without them."""
    descriptions: dict[Transform, Description] = {}
    distance = _distance(pair)
    # A few differences may stand out only once many others are gone, hence a second round.
    for index, transform in enumerate(TRANSFORMS * 2):
        if index == len(TRANSFORMS) and not descriptions:
            break
        if transform not in descriptions and (step := _erase(transform, pair)):
            count, size = closer = _distance(step[1])
            # Require a clear gain: erasing also shortens dropped text, and a typo may look like a transform.
            if (count < 0.9 * distance[0] and size < distance[1]) or size < distance[1] / 4:
                descriptions[transform] = step[0]
                pair, distance = step[1], closer
    return list(descriptions.values()), pair


def _distance(pair: Pair) -> tuple[int, int]:
    expected, received = pair
    if min(len(expected), len(received)) > 4 * _SAMPLE:
        expected, received = expected[:_SAMPLE], received[:_SAMPLE]
    found = edits(expected, received)
    return len(found), sum(each.size for each in found)


def _name_edits(expected: str, received: str) -> list[Description]:
    """Describe the copying errors that no transform explains, the kind with most characters first."""
    found = edits(expected, received)
    if len(found) > MAX_EDITS:
        return [(Cause.CHARS_CHANGED, f"it was changed in more than {MAX_EDITS:,} places")]
    sizes: Counter[Cause] = Counter()
    for edit in found:
        sizes[_kind(edit, expected, received)] += edit.size
    if len(found) == 1 and found[0].tag is Tag.CHANGED and Cause.CHARS_CHANGED in sizes:
        was, now = quoted(expected[found[0].expected]), quoted(received[found[0].received])
        return [(Cause.CHARS_CHANGED, f"{was} was changed to {now}")]
    return [(cause, _clause(cause, size)) for cause, size in sizes.most_common()]


def _kind(edit: Difference, expected: str, received: str) -> Cause:
    new = received[edit.received]
    if edit.tag is Tag.INSERTED:
        return Cause.CHARS_REPEATED if _repeats(edit, received) else Cause.CHARS_INSERTED
    if marked := marker_kind(new):
        return marked
    if edit.tag is Tag.DROPPED:
        return Cause.CUT if edit.expected_end == len(expected) else Cause.CHARS_DROPPED
    # A copy that was cut inside an escape ends with a fragment of that escape.
    ended = edit.expected_end == len(expected) and len(new) < 3 and edit.size > 16
    return Cause.CUT if ended else Cause.CHARS_CHANGED


def _repeats(edit: Difference, received: str) -> bool:
    """Whether the inserted text repeats the text next to it, one or more times."""
    new = received[edit.received]
    unit = new[: (new + new).find(new, 1)]
    return received.endswith(unit, 0, edit.received_start) or received.startswith(unit, edit.received_end)


def _clause(cause: Cause, size: int) -> str:
    if cause is Cause.CUT:
        return f"it was cut {counted(size, 'character')} short"
    return f"{_were(size)} {cause.removeprefix('chars_')}"


def _were(size: int) -> str:
    return f"{counted(size, 'character')} {'was' if size == 1 else 'were'}"
