"""Which of a text's opaque values to hide."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from contractbench.diagnosis.deadlines import is_credential, words_of
from contractbench.diagnosis.opaque import Kind, Opaque, find_opaque, parts_of
from contractbench.diagnosis.randomness import is_random
from contractbench.diagnosis.transforms import unescape_html

_SHORTEST_CREDENTIAL = 32
_SHORTEST_WATCHED = 16
_SAMPLE = 400

_KEY_PREFIX = re.compile(
    r"(?:[a-z]{2}_(?:live|test)_|sk-|gh[opsur]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pypi-|whsec_|AIza|ya29\.|eyJ)"
)
_DIGEST = re.compile(r"(?:0x)?(?:[0-9a-fA-F]{8}){4,16}|sha[0-9]{1,3}-.*")
_DIGEST_NAMES = frozenset({"sha", "md", "h", "blake", "hash", "digest", "checksum", "integrity", "commit"})
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_RUN = re.compile("[A-Za-z0-9]+")
_WORDS = re.compile("(?:[A-Z]?[a-z]{2,}|[A-Z]{3,})[0-9]{0,3}|[0-9]{1,4}")
_NEXT_LINE = re.compile(r"""["']?\r?(?:\n|\\n)[ \tb"']*[A-Za-z0-9+/=]{4,}["']?\r?(?:\n|\\n|\Z)""")
_REST_OF_URL = re.compile(r"[!#-;=?-\[\]-~]{0,2000}+")
_NEVER_HIDDEN = re.compile(r"[^!#-\[\]-~]")


class Treatment(Enum):
    HIDE = auto()
    WATCH = auto()
    """Left in view, but checked when the model writes it out."""
    LEAVE = auto()


def candidates(text: str) -> Iterator[Opaque]:
    """None holds a space, a control character, a double quote or a backslash, so each is valid in JSON."""
    end = 0
    for found in find_opaque(text):
        if found.start < end:
            continue
        if found.kind is Kind.SIGNED_URL:
            found = _whole(found)
        if found.end - found.start == len(text):  # Nothing around it says that it is escaped.
            found = found._replace(value=text) if "\\" not in text else found
        if not _NEVER_HIDDEN.search(found.value):
            end = found.end
            yield found


def is_shortened(found: Opaque) -> bool:
    """A handle would make the text of a link look as good as its target."""
    return found.text.startswith(("...", "…", "&hellip;", "\\u2026"), found.end)


def treatment(found: Opaque, shortest: int) -> Treatment:
    if found.kind is Kind.SIGNED_URL:
        return Treatment.HIDE if len(found.value) >= shortest else Treatment.WATCH
    if found.kind is Kind.TOKEN:
        return _of_token(found, shortest, shortest)
    if len(found.value) >= shortest:
        query = found.value.find("?") % (len(found.value) + 1)
        for part in parts_of(found.value):
            # An id in a path, such as a document's, is longer than most and still ordinary.
            long_enough = len(part.value) >= min(shortest, _SHORTEST_CREDENTIAL)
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
        long = len(value) >= min(shortest, _SHORTEST_CREDENTIAL) and not _UUID.fullmatch(value)
        return Treatment.HIDE if long else Treatment.WATCH
    if len(value) < shortest_unnamed or _DIGEST.fullmatch(value) or _is_name(value) or _is_file_data(found):
        return Treatment.LEAVE
    return Treatment.HIDE


def _is_name(value: str) -> bool:
    """Such as a file's, a folder's or a test's, which may have a hash or a UUID in it."""
    runs = _RUN.findall(_UUID.sub("-", value[:_SAMPLE]))
    drawn = [run for run in runs if not _WORDS.fullmatch(run) and is_random(run)]
    words = sum(len(run) for run in runs if _WORDS.fullmatch(run))
    if len(value) <= _SAMPLE and "." in value[-6:] and runs and _WORDS.fullmatch(runs[-1]) and words > 4:
        return True
    return value.isdigit() or not runs or (words > sum(map(len, drawn)) and 2 * words > sum(map(len, runs)))


def _is_file_data(found: Opaque) -> bool:
    """A data: URI, which a provider may need to read, or a line of a wrapped block such as a certificate."""
    text, start, width = found.text, found.start, found.end - found.start
    if text.endswith(";base64,", 0, start):
        return True
    if width <= 80 and _NEXT_LINE.match(text, found.end) and width in (60, 64, 70, 72, 76):
        return True
    return width <= 80 and re.match(r"(?:\r?\n|\\n)-----END", text[found.end : found.end + 12]) is not None


def _whole(url: Opaque) -> Opaque:
    """Between double quotes, or alone, a URL goes on past marks such as ' and | that end one in prose."""
    text = url.text
    if not (rest := _REST_OF_URL.match(text, url.end)) or not rest[0].strip(".,") or is_shortened(url):
        return url
    quoted = text.endswith('"', 0, url.start) and text.startswith(('"', '\\"'), rest.end())
    if quoted or (url.start, rest.end()) == (0, len(text)):
        longer = url._replace(end=rest.end(), value=url.value + unescape_html(rest[0]))
        return url if _NEVER_HIDDEN.search(longer.value) else longer
    return url
