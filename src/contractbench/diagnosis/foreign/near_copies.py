"""Tell a damaged copy of a known value from a sibling, a part of it or a new value, with no log to ask."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from contractbench.diagnosis.alignment import Tag, common_end, common_length, distance, edits
from contractbench.diagnosis.damage import Finding, diagnose
from contractbench.diagnosis.foreign.opaque import parts_of, signature_of
from contractbench.diagnosis.foreign.randomness import is_unguessable, random_part
from contractbench.diagnosis.labels import Cause, Label
from contractbench.diagnosis.resemblance import SURE_LENGTH

SLIPS = (Cause.CHARS_CHANGED, Cause.CHARS_DROPPED, Cause.CHARS_INSERTED, Cause.CHARS_REPEATED)
MARKED = (Cause.ELIDED, Cause.MASKED)

_KEY, _SHORT_KEY = 8, 4
_HOLDERS = 16
_CANDIDATES = 4
ABBREVIATION = 16
"""The longest start of a hash that is taken for its short form."""

_ORIGIN = re.compile(r"\A[a-z]+://[^/?#]*")
_URL = re.compile(r"[a-z]+://|/[^?]*\?")
_HASH = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_WORD_AFTER = re.compile("[_-][a-z]{4,}[_-]")
_HEX = re.compile("[0-9a-fA-F]+")


class NearCopy(NamedTuple):
    finding: Finding
    sure: bool
    """If not, it may have been meant, and only a refusal makes it damage."""


class KnownValues:
    """An index of tokens and URLs, in which a search takes the same time however many there are."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._holders: dict[str, tuple[str, ...]] = {}

    def __contains__(self, value: object) -> bool:
        return value in self._values

    def add(self, value: str) -> None:
        if value not in self._values:
            self._values.add(value)
            for key in _keys(value):
                self._holders[key] = (*self._holders.get(key, ())[1 - _HOLDERS :], value)

    def discard(self, value: str) -> None:
        self._values.discard(value)
        for key in _keys(value):
            if holders := tuple(each for each in self._holders.pop(key, ()) if each != value):
                self._holders[key] = holders

    def candidates(self, text: str) -> list[str]:
        """The other values that share most with the text, the likeliest first and then the newest."""
        votes: dict[str, float] = {}
        for key in self._holders.keys() & _probes(text):
            holders = self._holders[key]
            for age, holder in enumerate(reversed(holders)):
                votes[holder] = votes.get(holder, 0) + len(key) / len(holders) - age * 1e-6
        votes.pop(text, None)
        return sorted(votes, key=lambda value: (-round(votes[value], 7), value))[:_CANDIDATES]

    def copied_from(self, value: str) -> Finding | None:
        """What happened to it, if it is beyond doubt a damaged copy."""
        if value in self or (not is_url(value) and unquote(value) in self):
            return None
        candidates = self.candidates(value)
        copies = (near_copy(value, expected, candidates) for expected in candidates)
        return next((copy.finding for copy in copies if copy and copy.sure), None)


def is_url(value: str) -> bool:
    return "/" in value and _URL.match(value) is not None


def target_of(url: str) -> str:
    """The path and the query. A proxy may change the host, and no client sends the fragment."""
    return _ORIGIN.sub("", url).partition("#")[0]


def near_copy(received: str, expected: str, known: Sequence[str], *, secret: bool = False) -> NearCopy | None:
    """Other `known` values show how ids of this kind vary. A `secret` has no siblings, and no short form."""
    if is_url(expected) != is_url(received):
        return None
    if is_url(expected):
        return _of_url(expected, received)
    if "%" in received and "%" not in expected:  # It was encoded for a query.
        received = unquote(received)
    elif "%" in expected and "%" not in received:
        expected = unquote(expected)
    if received == expected:
        return None
    return _of_token(expected, received, known, secret)


def _keys(value: str) -> set[str]:
    """Pieces from both ends, since the values of one issuer may start alike."""
    if is_url(value):
        return {target_of(value).partition("?")[0], *_keys(signature_of(value) or "")}
    core = random_part(value).lower()
    keys = {core[:_SHORT_KEY], core[-_SHORT_KEY:]} - {""}
    if len(core) >= 2 * _KEY:
        keys.update((core[:_KEY], core[_KEY : 2 * _KEY], core[-2 * _KEY : -_KEY]))
    return keys


def _probes(text: str) -> set[str]:
    probes = set()
    if is_url(text):
        probes.add(target_of(text).partition("?")[0])
        text = signature_of(text) or "".join(part.value for part in islice(parts_of(text), 8))
    core = random_part(text).lower()
    reach = 3 * _KEY
    ends = f"{core[:reach]} {core[-reach:]}" if len(core) > 2 * reach else core
    probes.update(ends[at : at + _KEY] for at in range(len(ends) - _KEY + 1))
    return probes | {core[:_SHORT_KEY], core[-_SHORT_KEY:]}


def _of_token(expected: str, received: str, others: Sequence[str], secret: bool) -> NearCopy | None:
    right, wrong = random_part(expected), random_part(received)
    if expected in received or not _worth_comparing(right.lower(), wrong.lower()):
        return _with_addition(expected, received)
    siblings = not secret and not right.isdigit() and len(expected) == len(received)
    if (siblings and is_sibling(expected, received, others)) or _signed_anew(expected, received):
        return None
    if is_short_form(expected, received) and not secret:
        return None
    finding = diagnose(received, [expected])
    cause, strong = finding.cause, is_unguessable(right)
    if cause is Cause.UNRELATED:
        return None
    if right.isdigit():  # Timestamps and counters are all near each other.
        slip = (
            cause in SLIPS and not is_sibling(expected, received, others) and distance(expected, received) < 3
        )
        return NearCopy(finding, cause is Cause.RETYPED) if slip or cause is Cause.RETYPED else None
    if expected.startswith(received):
        if _WORD_AFTER.match(expected, len(received)):  # As an id is the start of `ID_secret_KEY`.
            return None
        whole_part = expected[len(received)] == "." and cause is Cause.CUT
        abbreviated = not secret and len(wrong) <= ABBREVIATION and _HEX.fullmatch(right)
        return NearCopy(finding, strong and not whole_part and not abbreviated)
    if received in expected:  # A slice, or a part such as a JWT's claims.
        return NearCopy(finding, False) if len(expected) - len(received) <= 2 or right == wrong else None
    if cause is Cause.LETTER_CASE and _HEX.fullmatch(right):
        return NearCopy(finding, False)
    if cause not in (*SLIPS, Cause.CUT):
        return NearCopy(finding, cause in MARKED or strong)
    if right == wrong:  # Only its words or its dashes differ, as between a file and its backup.
        return NearCopy(finding, False) if secret else None
    if not secret and is_sibling(expected, received, others):
        return None
    return _as_slip(finding, expected, received, strong and (secret or not _counts_on(right, wrong)))


def is_short_form(value: str, start: str) -> bool:
    """Git, Docker and others take the start of a hash for the whole."""
    return len(start) <= ABBREVIATION and value.startswith(start) and _HASH.fullmatch(value) is not None


def _signed_anew(expected: str, received: str) -> bool:
    """Two JWTs of one issuer may differ in little but their signatures."""
    one, other = expected.rpartition(".")[2], received.rpartition(".")[2]
    alike = expected.count(".") == received.count(".") == 2 and len(one) == len(other) > 4 * _KEY
    return alike and not _same_signature(one, other)


def _worth_comparing(right: str, wrong: str) -> bool:
    """A quick test that spares nearly all values that share a key by chance a full diagnosis."""
    ends = common_length(right, wrong) + common_end(right, wrong)
    if ends >= min(len(right) - 4, _KEY, len(wrong)):
        return True
    return any(right[at : at + 6] in wrong for at in range(0, min(len(right), 600) - 5, 6))


def _with_addition(expected: str, received: str) -> NearCopy | None:
    """A name may be built on a value, as in `ID.json`. Only letters stuck to it are a slip."""
    before, found, after = received.partition(expected)
    added = before + after
    if not found or not (added.isalnum() or added in ("=", "==")) or len(added) > 4:
        return None
    return NearCopy(diagnose(received, [expected]), False)


def _as_slip(finding: Finding, expected: str, received: str, sure: bool) -> NearCopy | None:
    changes = edits(expected, received)
    size = sum(each.size for each in changes)
    if size <= max(2, len(expected) // 12):
        return NearCopy(finding, sure)
    if len(changes) == 1 and changes[0].tag is not Tag.CHANGED and 2 * size < len(expected):
        return NearCopy(finding, sure)
    # Two values of one issuer may share a long start, such as a JWT's header and most of its claims.
    ends_alike = common_end(expected, received) >= _KEY
    if size <= len(expected) // 4 and (ends_alike or expected.count(".") < 2):
        return NearCopy(finding, False)
    long_start = common_length(expected, received) >= SURE_LENGTH and "." not in expected
    return NearCopy(finding, False) if long_start else None


def is_sibling(expected: str, received: str, others: Sequence[str]) -> bool:
    """Whether it differs only where the issuer's own values differ, or in a counter at its end."""
    head, tail = common_length(expected, received), common_end(expected, received)
    for other in others:
        if other == expected or len(other) != len(expected) or other[:4] != expected[:4]:
            continue
        start, end = common_length(expected, other), common_end(expected, other)
        if len(expected) - start - end <= _KEY and head >= start - 1 and tail >= end:
            return True
    numbers = [re.search(r"(?:[_.-]|00)([0-9]{1,6})\Z", value) for value in (expected, received)]
    return all(numbers) and len({each.string[: each.start(1)].rstrip("0") for each in numbers if each}) == 1


def _counts_on(right: str, wrong: str) -> bool:
    """Whether one is the other plus a small number, as the next id in a sequence is."""
    if len(right) != len(wrong) or right[:-3] != wrong[:-3] or not _HEX.fullmatch(right[-3:] + wrong[-3:]):
        return False
    return abs(int(right[-3:], 16) - int(wrong[-3:], 16)) <= 16


def _of_url(expected: str, received: str) -> NearCopy | None:
    right, wrong = target_of(expected), target_of(received)
    if right == wrong:
        return None
    # The finding is about the two as they stand, unless one of them lacks the other's host.
    same_host = expected[: expected.find(right)] == received[: received.find(wrong)]
    finding = diagnose(received if same_host else expected[: expected.find(right)] + wrong, [expected])
    cause, signature = finding.cause, signature_of(right)
    if not signature:  # Any parameter may be changed or left out, so its tokens are compared one by one.
        rewritten = cause not in (*SLIPS, Cause.CUT, Cause.UNRELATED) and _names(right) <= _names(wrong)
        return NearCopy(finding, cause in (Cause.HTML_ENTITY, *MARKED)) if rewritten else None
    if right.startswith(wrong):
        return NearCopy(finding, "?" in wrong)
    theirs = signature_of(wrong.replace("&amp;", "&").replace("\\u0026", "&"))
    if finding.label is not Label.MUTATED_TOKEN and cause not in MARKED:
        return None
    if theirs and cause not in MARKED and not _same_signature(signature, theirs):
        # Signed anew, unless a long payload shows that the signature was made up.
        payload = max(
            (part.value for part in parts_of(right) if "token" not in part.name.lower()), key=len, default=""
        )
        return NearCopy(finding, False) if len(payload) >= SURE_LENGTH and payload in wrong else None
    # A signature for a folder serves each file in it, and some operations add a parameter.
    path, query = (right.partition("?")[part] for part in (0, 2))
    reused = cause in SLIPS and query in wrong
    return NearCopy(finding, not reused and wrong.partition("?")[0][:3] == path[:3])


def _names(target: str) -> Counter[str]:
    return Counter(re.findall(r"[?&;]([\w.-]+)=", target))


def _same_signature(right: str, wrong: str) -> bool:
    right, wrong = (random_part(unquote(unquote(each))).lower() for each in (right, wrong))
    return right.startswith(wrong) or any(right[at : at + 6] in wrong for at in range(0, len(right) - 5, 6))
