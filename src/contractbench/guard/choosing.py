"""Which of a text's opaque values to hide."""

import base64
import re
from enum import Enum, auto

from contractbench.diagnosis.foreign.deadlines import is_credential, words_of
from contractbench.diagnosis.foreign.opaque import Kind, Opaque, parts_of
from contractbench.diagnosis.foreign.randomness import is_random, share_in_words

_SHORTEST_CREDENTIAL = 32
_SHORTEST_WATCHED = 16
_LONGEST_NAME = 200

_KEY_PREFIX = re.compile(
    r"(?:[a-z]{2}_(?:live|test)_|sk-|gh[opsur]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pypi-|whsec_|AIza|ya29\.|eyJ)"
)
_DIGEST = re.compile(r"[0-9a-fA-F]{40}|0x(?:[0-9a-fA-F]{40}|[0-9a-fA-F]{64})|sha[0-9]{1,3}-.*")
_SHA_256 = re.compile("[0-9a-fA-F]{64}")
_OF_A_DIGEST = re.compile(r"sha|hash|digest|sum|commit|/\Z")
_NUMBER_OR_ALPHABET = re.compile(r"[0-9.e+-]+j?\Z|.{0,70}(?i:abcdefghijk)")
_DIGEST_NAMES = frozenset({"sha", "md", "h", "blake", "hash", "digest", "checksum", "integrity", "commit"})
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_RUN = re.compile("[A-Za-z0-9]+")
_WORDS = re.compile("(?:[A-Z]?[a-z]{2,}(?:[A-Z][a-z]+)*|[A-Z]{3,})[0-9]{0,3}|[0-9]{1,4}")
_EXTENSION = re.compile(r"\.[a-z]{2,5}\Z")
_NEXT_LINE = re.compile(r"""["']?\r?(?:\n|\\n)[ \tb"']*[A-Za-z0-9+/=]{4,}["']?\r?(?:\n|\\n|\Z)""")


class Treatment(Enum):
    HIDE = auto()
    WATCH = auto()
    """Left in view, but checked when the model writes it out."""
    LEAVE = auto()


def shortest_credential(shortest: int) -> int:
    return min(shortest, _SHORTEST_CREDENTIAL)


def treatment(found: Opaque, shortest: int) -> Treatment:
    if found.kind is Kind.SIGNED_URL:
        return Treatment.HIDE if len(found.value) >= shortest else Treatment.WATCH
    if found.kind is Kind.TOKEN:
        return _of_token(found, shortest, shortest)
    if len(found.value) >= shortest:
        query = found.value.find("?") % (len(found.value) + 1)
        for part in parts_of(found.value):
            # An id in a path, such as a document's, is longer than most and still ordinary.
            long_enough = len(part.value) >= shortest_credential(shortest)
            if (
                long_enough
                and _of_token(part, shortest, shortest * (1 + (part.start < query))) is Treatment.HIDE
            ):
                return Treatment.HIDE
    return Treatment.LEAVE


def _of_token(found: Opaque, shortest: int, shortest_unnamed: int) -> Treatment:
    value = found.value
    if len(value) < min(shortest, _SHORTEST_WATCHED):
        return Treatment.LEAVE
    name = found.name
    if not _DIGEST_NAMES.isdisjoint(words_of(name)[-1:]):
        return Treatment.LEAVE
    if _KEY_PREFIX.match(value) or (is_credential(name) and not _is_name(value)):
        long = len(value) >= shortest_credential(shortest) and not _UUID.fullmatch(value)
        return Treatment.HIDE if long else Treatment.WATCH
    if len(value) < shortest_unnamed or _DIGEST.fullmatch(value) or _NUMBER_OR_ALPHABET.match(value):
        return Treatment.LEAVE
    return Treatment.LEAVE if _is_digest(found) or _is_name(value) or _is_file_data(found) else Treatment.HIDE


def _is_digest(found: Opaque) -> bool:
    """Many tokens have 64 hex digits too, so the text must say so, or be as `sha256sum` prints it."""
    text, start, end, value, _ = found
    if not _SHA_256.fullmatch(value):
        return False
    before = text[max(start - 60, 0) : start].lower()
    return text.startswith(("  ", " *"), end) or _OF_A_DIGEST.search(before) is not None


def _is_name(value: str) -> bool:
    """Such as a file's, a folder's or a test's, which may have a hash or a UUID in it."""
    if len(value) > _LONGEST_NAME:
        return False
    if share_in_words(value) >= 0.5:
        return True
    runs = _RUN.findall(_UUID.sub("-", value))
    words = sum(len(run) for run in runs if _WORDS.fullmatch(run) and (len(run) < 16 or not is_random(run)))
    return 2 * words >= sum(map(len, runs)) or (words > 4 and _EXTENSION.search(value[-6:]) is not None)


def _is_file_data(found: Opaque) -> bool:
    """A data: URI or a document, which a model may need to read, or a line of a block such as a key's."""
    text, start, width = found.text, found.start, found.end - found.start
    if text.endswith(";base64,", 0, start) or _is_encoded_text(found.value):
        return True
    if width <= 80 and _NEXT_LINE.match(text, found.end) and width in (60, 64, 70, 72, 76):
        return True
    return width <= 80 and re.match(r"(?:\r?\n|\\n)-----END", text[found.end : found.end + 12]) is not None


def _is_encoded_text(value: str) -> bool:
    try:
        lines = base64.b64decode(value[:400], validate=True).decode("ascii").splitlines()
    except ValueError:
        return False
    return len(lines) > 2 and all(line.expandtabs().isprintable() for line in lines)
