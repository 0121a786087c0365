"""Find the opaque values in any text: tokens, cursors, ids, and the URLs that hold them."""

import re
from collections.abc import Iterator
from enum import StrEnum
from string import ascii_lowercase, ascii_uppercase, digits
from typing import NamedTuple

from contractbench.diagnosis.foreign.randomness import has_random_part, is_random
from contractbench.diagnosis.transforms import unescape_html

SHORTEST = 12


class Kind(StrEnum):
    TOKEN = "token"
    URL = "url"
    SIGNED_URL = "signed_url"


class Opaque(NamedTuple):
    text: str
    start: int
    end: int
    value: str
    """As it must be sent, with the escapes of the JSON or HTML around it decoded."""
    kind: Kind

    @property
    def name(self) -> str:
        """The field, header or parameter that holds it, if any."""
        return name_before(self.text, self.start)


def _classes(**members: str) -> bytes:
    table = bytearray(b" " * 256)
    for symbol, characters in members.items():
        for character in characters:
            table[ord(character)] = ord(symbol)
    return bytes(table)


# A pattern that starts with a class of characters takes ten times as long to search for as one that starts
# with a literal. So the text is first spelt in classes, in which the likely places are literals.
_CLASSES = _classes(u=ascii_uppercase, l=ascii_lowercase, d=digits, p="!#$%&'()*+,-./:;=?@[\\]_~")
_SIGNS = tuple(
    re.compile(sign + b"[^ ]*")
    for sign in (
        rb"d(?:[ul](?:[uld]{4}|(?<=[uld]{6})|(?<=[uld]{4})[uld]{2})|d{15}|(?<=[uld][ul]d)d{4}[dp ])",
        rb"u(?:lu(?:[uld]{3}|(?<=[uld]{6}))|u{19})",
    )
)
_LONG_WORD = b"l" * 20

_SLASH = r"\\*/|\\+u002[fF]|&#(?:47|x2[fF]);"
_PLUS = r"\\+u002[bB]|&#(?:43|x2[bB]);"
_EQUALS = r"=|\\+u003[dD]|&#(?:61|x3[dD]);"
_AMPERSAND = r"(?:&|\\+u0026)(?!(?:quot|lt|gt|apos|nbsp|hellip|#3[49]|#039|#x2[27]);)"
_SIGNED_BY = r"(?i:[\w-]{0,20}signature|sig|hmac|mac|hdnts)"
_IN_URL = (
    rf"[\w~:/?#@!$*+,;=%-]++|\.(?!\.\.)|{_SLASH}|{_PLUS}|{_EQUALS}|{_AMPERSAND}"
    r"|\[[\w:]{0,40}\](?=[=:/\[])|\([\w,=%.-]{0,80}\)"
    # These end a URL, unless its signature is still to come.
    rf"|(?:'++(?![,:;])|[^\x00-\xa0]++)(?=(?:[^\s\"<>:]|:(?!/)){{0,600}}?[?&;6]{_SIGNED_BY}=)"
)
_COLOUR = re.compile(r"\[[0-9;?]{0,40}[A-Za-z]|\(B")
_PIECE = re.compile(
    rf"(?P<url>(?:(?:https?|wss?):(?:{_SLASH}){{2}}|(?<![\w.~%/-])(?:\\?/[\w.~%-]*+){{1,32}}\?(?=[\w$.-]+=))"
    rf"(?:{_IN_URL})*+)"
    rf"|(?P<word>(?:[\w+~%-]++|(?<=[\w=-])\.(?=[\w-])|{_SLASH}|{_PLUS})++(?:(?:{_EQUALS}){{1,2}}+(?![\w+/%]))?)"
    rf"|\\++(?:u001[bB]|x1b|033)(?:{_COLOUR.pattern})"
    r"|\\++(?:u[0-9a-fA-F]{4}|x[0-9a-f]{2}|[nrt])?|&#?\w{1,6};",
    re.ASCII,
)
_NEXT_COLUMN = re.compile(r"(?=,https?://)|=[\w%+/.~-]{16,}+={0,2}(?=,[^&]{0,2000}\Z)")
_PLAIN = re.compile(r"[\w-]+", re.ASCII)
_DECIMAL = re.compile(r"[-+]?[0-9]+\.[0-9]+(?:[eE][-+]?[0-9]+)?")
_JSON_ESCAPE = re.compile(r"\\+(?:u(00[0-9a-fA-F]{2})|/)")
_BASE64 = re.compile("[A-Za-z0-9+/]+={0,2}")
_SEGMENT = re.compile(r"(?:[^/\\&]|\\(?!\\*/|\\*u002[fF])|&(?!#47;|#x2[fF];)){12,}")
_URL_PART = re.compile(r"(?<=[/=:,])[\w.~+%-]{12,}", re.ASCII)
_QUERY_PART = re.compile(r"[\w.~+%/-]{12,}(?:={1,2}(?![\w+/%]))?", re.ASCII)
_SIGNATURE = re.compile(rf"[?&]{_SIGNED_BY}=([^&#]{{8,}})")

_NAME = r"(?<![\w-])((?:[A-Za-z_$-]+[0-9]{0,3}){1,2}+)"
_QUOTE = r"""(?:\\*["'`]|&quot;|\*\*)"""
_NAMED = re.compile(
    rf"(?:{_NAME}{_QUOTE}*\s*[:=>]|(?<![\w-])--([a-z-]+) |\b(token|key|cursor|secret|bearer|code)(?: is)? )"
    rf"(?:\s|\[|{_QUOTE}|(?:bearer|basic|token) |W/|<code>|[0-9]{{1,16}}[|:])*\Z",
    re.IGNORECASE,
)
_JSON_FIELD = re.compile(r'"([a-z_]{1,24}(?:[A-Z][a-z]{1,15}){0,3})": ?"\Z')
_INPUT_NAME = re.compile(rf"\b(?:name|id)={_QUOTE}{_NAME}")


def find_opaque(text: str) -> Iterator[Opaque]:
    """In order, with none inside another, and in linear time."""
    for start, end in _likely_places(text):
        if _PLAIN.fullmatch(text, start, end):
            if end - start >= SHORTEST and has_random_part(word := text[start:end]):
                yield Opaque(text, start, end, word, Kind.TOKEN)
            continue
        while piece := _PIECE.search(text, start, end):
            first, start = piece.span()
            if piece.lastgroup == "url":
                start = first + len(_without_what_follows(piece[0]))
                yield from _url(text, first, start)
            elif piece.lastgroup and start - first >= SHORTEST:
                yield from _tokens(text, first, start)


def parts_of(url: str) -> Iterator[Opaque]:
    """The tokens in a URL's path and query, with their percent-escapes as they stand."""
    query = len(url) if (mark := url.find("?")) < 0 else mark
    for pattern, start, end in ((_URL_PART, 0, query), (_QUERY_PART, query, len(url))):
        for part in pattern.finditer(url, start, end):
            if has_random_part(part[0]):
                yield Opaque(url, *part.span(), part[0], Kind.TOKEN)


def signature_of(url: str) -> str | None:
    return found[1] if (found := _SIGNATURE.search(url)) else None


def name_before(text: str, position: int) -> str:
    before = text[max(position - 64, 0) : position].replace("\\n", "\n")
    if (field := _JSON_FIELD.search(before)) is not None:
        return field[1]
    # A name stands on the value's line, or at the end of the line before.
    line = before.rstrip(" \t\r\n\"'`").rfind("\n") + 1
    if not (found := _NAMED.search(before, line)):
        return ""
    name = found[1] or found[2] or found[3]
    if found[1] in ("value", "content", "code"):  # Of a tag in HTML.
        tag = text[max(position - 200, 0) : position].rpartition("<")[2]
        name = named[1] if (named := _INPUT_NAME.search(tag)) else name
    return "" if has_random_part(name) else name.lstrip("$-")


def _likely_places(text: str) -> Iterator[tuple[int, int]]:
    """The stretches between spaces or double quotes that have a sign of randomness."""
    if len(text) < SHORTEST:
        return
    shapes = text.encode("ascii", "replace").translate(_CLASSES)
    signs = [sign.start() for pattern in _SIGNS for sign in pattern.finditer(shapes)]
    at = 0
    while (at := shapes.find(_LONG_WORD, at)) >= 0:
        signs.append(at)
        at += len(_LONG_WORD)
    end = 0
    for at in sorted(signs):
        if at >= end:
            start, end = shapes.rfind(b" ", 0, at) + 1, shapes.find(b" ", at) % (len(shapes) + 1)
            colour = _COLOUR.match(text, start) if text[start - 1 : start] == "\x1b" else None
            yield colour.end() if colour else start, end


def _url(text: str, start: int, end: int) -> Iterator[Opaque]:
    url = _decoded(text[start:end])
    if next(parts_of(url), None):
        yield Opaque(text, start, end, url, Kind.SIGNED_URL if signature_of(url) else Kind.URL)


def _without_what_follows(url: str) -> str:
    """Punctuation, and the next columns of a CSV row."""
    if "," in url and (column := _NEXT_COLUMN.search(url)):
        url = url[: column.end()]
    bare = url.rstrip(".,;:!?*")
    return url[: len(bare) + 1] if re.search(r"&#\w+\Z", bare[-6:]) else bare


def _tokens(text: str, start: int, end: int) -> Iterator[Opaque]:
    word = _decoded(text[start:end])
    if "/" not in word:
        if len(word) >= SHORTEST and not _DECIMAL.fullmatch(word) and has_random_part(word):
            yield Opaque(text, start, end, word, Kind.TOKEN)
    elif _is_base64(word) or _is_prefixed_base64(word):
        yield Opaque(text, start, end, word, Kind.TOKEN)
    else:
        for segment in _SEGMENT.finditer(text, start, end):
            if segment[0].startswith(("u002", "#47;", "#x2")) or not has_random_part(segment[0]):
                continue
            yield Opaque(text, *segment.span(), _decoded(segment[0]), Kind.TOKEN)


def _is_base64(word: str) -> bool:
    """As opposed to a path, in which some folder is a word, or all is in one case."""
    if not _BASE64.fullmatch(word) or word.islower():
        return False
    start = word[:200]
    named = sum(len(each) for each in start.split("/") if each.isalpha() and each.islower() and len(each) > 2)
    marked = "+" in word or "=" in word
    return (marked or named <= len(start) // 8) and is_random(re.sub("[/+=]", "", start))


def _is_prefixed_base64(word: str) -> bool:
    """Such as `cur_a/b+c=`, `v1.a/b+c.d/e=` or Google's `1//0gAb-c_d`."""
    if word.startswith(("1//", "4/0")):
        return has_random_part(word)
    rest = re.sub(r"\A(?:[A-Za-z0-9]{1,12}[_.-]){1,3}", "", word)
    return len(rest) >= 20 and rest[0] != "/" and _is_base64(re.sub("=*[.]", "", rest))


def _decoded(written: str) -> str:
    if "\\" in written:
        written = _JSON_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else "/", written)
    return unescape_html(written) if "&" in written else written
