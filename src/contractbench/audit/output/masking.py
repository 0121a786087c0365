"""Choose the few characters of each value that an audit's output may show.

Each character shown is counted against every secret that holds it: the value, its damaged copy, a token in
either, and a token's part between dots, such as a JWT's signature. The count runs over the whole report.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

from contractbench.analysis.excerpt import Excerpt, Shown, Stretch
from contractbench.audit.report import AuditReport, Breach
from contractbench.diagnosis.alignment import Difference, Tag, differences
from contractbench.diagnosis.foreign.near_copies import is_url
from contractbench.diagnosis.foreign.opaque import SHORTEST, parts_of, signature_of
from contractbench.diagnosis.markers import bare_marker, marker_kind
from contractbench.diagnosis.transforms import unescape_html


class _Limits(NamedTuple):
    differences: int
    context: int
    differing: int


_MASKED, _REVEALED = _Limits(3, 4, 6), _Limits(6, 20, 96)
_SHARE = 4
# So many differing characters come before any context, which is enough for `%2F`.
_HEAD_START = 3
_BETWEEN_DOTS = re.compile(rf"[^.]{{{SHORTEST},}}")
_QUOTED_CHANGE = re.compile(r"`[^`]*` was changed to `.+?`(?=[;.] |\.?\Z)")


@dataclass(frozen=True, slots=True)
class MaskedBreach:
    file: str
    breach: Breach
    """Its `expected` and `received` are None unless they were to be revealed."""
    excerpt: Excerpt | None
    """If there are two values, and they differ."""
    value: Shown | None
    """If there is only one, such as a value that came late."""


def mask(report: AuditReport, *, reveal: bool = False) -> list[MaskedBreach]:
    """The findings in order, with at most a quarter of any value among them all, unless `reveal` is set."""
    masker = _Masker(reveal)
    # The same two values always give the same excerpt, which tells nothing new.
    excerpt, ending = cache(masker.excerpt), cache(masker.ending)
    masked = []
    for file in report.files:
        for breach in file.breaches:
            expected, received = breach.expected, breach.received
            if not reveal:
                breach = replace(breach, expected=None, received=None, explanation=_unquoted(breach))
            if expected is None or received is None:
                # Pieces of a value that the trace never has whole can't be counted against it.
                lone = expected or received
                value = Shown.ends(lone, _REVEALED.differing if reveal else 0) if lone else None
                masked.append(MaskedBreach(file.path, breach, None, value))
            elif expected == received:
                masked.append(MaskedBreach(file.path, breach, None, ending(expected)))
            else:
                masked.append(MaskedBreach(file.path, breach, excerpt(expected, received), None))
    return masked


def _unquoted(breach: Breach) -> str:
    """The explanation, less what a diagnosis quotes of the values."""
    text = _QUOTED_CHANGE.sub(
        lambda found: f"{'a' if found.start() else 'A'} part of it was changed", breach.explanation
    )
    for quote in re.findall("`([^`]+)`", text):
        if marker_kind(quote) and not _is_only_a_marker(quote, breach.expected or ""):
            text = text.replace(f"`{quote}`", "`…`")
    for value in (breach.expected, breach.received):
        if value and len(value) > _MASKED.context and not bare_marker(value):
            text = text.replace(f", {value};", ";").replace(value, "…")
    return text


class _Wish(NamedTuple):
    """The `number`th character that one side of a stretch would like to show."""

    rank: int
    stretch: int
    side: str
    number: int
    expected_at: int
    received_at: int | None


class _Masker:
    def __init__(self, reveal: bool) -> None:
        self._reveal, self._limits = reveal, _REVEALED if reveal else _MASKED
        self._shown: Counter[str] = Counter()
        self._secrets = cache(_secrets_in)

    def ending(self, value: str) -> Shown:
        """The end, which tells one value from another better than a start that its issuer always uses."""
        if self._reveal:
            return Shown.ends(value, self._limits.differing, self._limits.context)
        count = 0
        while count < self._limits.context and self._allow(self._holders(value, len(value) - 1 - count)):
            count += 1
        return Shown.ends(value, 0, count)

    def excerpt(self, expected: str, received: str) -> Excerpt:
        stretches = differences(expected, received)
        later = [index for index, each in enumerate(stretches) if each.tag is not Tag.EQUAL]
        if later := later[self._limits.differences :]:
            stretches = stretches[: later[0]]
        granted: Counter[tuple[int, str]] = Counter()
        for index, each in enumerate(stretches):
            if each.tag is not Tag.EQUAL and _is_only_a_marker(received[each.received], expected):
                granted[index, "received"] = each.size
        for wish in sorted(_wishes(stretches, self._limits)):
            if granted[wish.stretch, wish.side] == wish.number and (
                self._reveal
                or self._allow(
                    self._holders(expected, wish.expected_at) | self._holders(received, wish.received_at)
                )
            ):
                granted[wish.stretch, wish.side] += 1
        shown = []
        for index, each in enumerate(stretches):
            if each.tag is Tag.EQUAL:
                was = now = Shown.ends(
                    expected[each.expected], granted[index, "head"], granted[index, "tail"]
                )
            else:
                was = Shown.ends(expected[each.expected], granted[index, "expected"])
                now = Shown.ends(received[each.received], granted[index, "received"])
            shown.append(Stretch(each.tag, each.expected_start, was, now))
        return Excerpt(shown, (len(expected), len(received)), len(later))

    def _holders(self, value: str, at: int | None) -> set[str]:
        if at is None:
            return set()
        whole, parts = self._secrets(value)
        return {whole, *(secret for start, end, secret in parts if start <= at < end)}

    def _allow(self, holders: set[str]) -> bool:
        if allowed := all(self._shown[secret] < len(secret) // _SHARE for secret in holders):
            self._shown.update(holders)
        return allowed


def _wishes(stretches: Sequence[Difference], limits: _Limits) -> Iterator[_Wish]:
    """Ranked so that all the differences grow evenly, from their own characters outwards."""
    for index, each in enumerate(stretches):
        i, j = each.expected_start, each.received_start
        if each.tag is Tag.EQUAL:
            head = min(limits.context, each.size) if index else 0
            tail = min(limits.context, each.size - head) if index < len(stretches) - 1 else 0
            for n in range(head):
                yield _Wish(n + _HEAD_START, index, "head", n, i + n, j + n)
            for n in range(tail):
                yield _Wish(
                    n + _HEAD_START, index, "tail", n, each.expected_end - 1 - n, each.received_end - 1 - n
                )
            continue
        for n in range(min(limits.differing, each.expected_end - i)):
            yield _Wish(n, index, "expected", n, i + n, None)
        # A character of the copy may be the value's own, moved or in another case, so it counts for both.
        for n in range(min(limits.differing, each.received_end - j)):
            yield _Wish(n, index, "received", n, min(i + n, max(each.expected_end - 1, i)), j + n)


def _is_only_a_marker(text: str, expected: str) -> bool:
    """Such as `[REDACTED]`. What passes for a marker may also have a piece of the value stuck to it."""
    if not marker_kind(text):
        return False
    value = expected.lower()
    return not any(
        not word.isascii()
        or value.startswith(word)
        or value.endswith(word)
        or (len(word) > 3 and word in value)
        for word in re.findall(r"[^\W_]+", unquote(text).lower())
    )


def _secrets_in(value: str) -> tuple[str, list[tuple[int, int, str]]]:
    """The value, and each secret inside it with its span, all in one spelling."""
    tokens = [(0, len(value))]
    if is_url(value):
        tokens = [(part.start, part.end) for part in parts_of(value)]
        if signature := signature_of(value):
            at = value.find(f"={signature}") + 1
            tokens.append((at, at + len(signature)))
    parts = [part.span() for start, end in tokens for part in _BETWEEN_DOTS.finditer(value, start, end)]
    return _one_spelling(value), [
        (start, end, _one_spelling(value[start:end])) for start, end in {*tokens, *parts}
    ]


def _one_spelling(secret: str) -> str:
    plain = unquote(unquote(unescape_html(secret))).lower()
    return plain.replace("+", "-").replace("/", "_").rstrip("=")
