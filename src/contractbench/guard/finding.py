"""The opaque values that the guard may hide, found quickly on a page with hundreds of links."""

import heapq
import re
from collections.abc import Iterator
from operator import attrgetter

from contractbench.diagnosis.foreign.opaque import Kind, Opaque, find_opaque, signature_of
from contractbench.diagnosis.foreign.randomness import has_random_part
from contractbench.diagnosis.transforms import unescape_html

_URL = re.compile(r"""h(?<![^\s"'>(]h)ttps?://[!#-;=?-~]++(?![^\x00-\x7f])""")
_ID_FIELD = re.compile(r'": ?"(?:(?<=[iI]d":")|(?<=[iI]d": ")|(?<=sha":")|(?<=sha": "))[0-9a-f-]{12,40}"')
_UNQUOTED = re.compile(r"[\w:/?&;=%.+~-]*[\w=](?=\)?\Z)")
_MAYBE_SIGNED = re.compile("sig|mac=|hdnts=")
_ENTITY = re.compile(r"&[#\w]+;")
_REST_OF_URL = re.compile(r"[!#-;=?-\[\]-~]{0,2000}+")
_HIDABLE = re.compile(r"(?:[!#-\[\]-~]++|[^\W\x00-\x7f]++)*+")


def candidates(text: str, long_part: int) -> Iterator[Opaque]:
    """None holds a space, a control character, a double quote or a backslash, so each is valid in JSON.

    Ids in JSON are left out, and so is a URL with no signature and no part of `long_part` characters.
    """
    links: list[Opaque] = []

    def settled(url: re.Match[str]) -> str:
        path, _, query = url[0].partition("?")
        if not _MAYBE_SIGNED.search(query.lower()):
            plain = max(map(len, path.split("/") + query.split("="))) < long_part
        elif link := _signed_link(url):
            plain = True
            links.append(link)
        else:
            plain = False
        return " " * len(url[0]) if plain else url[0]

    rest = _ID_FIELD.sub(lambda field: " " * len(field[0]), _URL.sub(settled, text))
    others = (_in_full(each._replace(text=text)) for each in find_opaque(rest))
    end = 0
    for found in heapq.merge(links, others, key=attrgetter("start")):
        if found.start >= end and _HIDABLE.fullmatch(found.value):
            end = found.end
            yield found


def is_shortened(found: Opaque) -> bool:
    """A handle would make the text of a link look as good as its target."""
    return found.text.startswith(("...", "…", "&hellip;", "\\u2026"), found.end)


def _signed_link(url: re.Match[str]) -> Opaque | None:
    """The common cases, in which it is plain where it ends."""
    text, (start, end), written = url.string, url.span(), url[0]
    if text[start - 1 : start] + text[end : end + 1] != '""':
        if not start or not (bare := _UNQUOTED.match(written)):
            return None
        end, written = start + bare.end(), bare[0]
    if "\\" in written or "..." in written:
        return None
    value = written.replace("&amp;", "&")
    if _ENTITY.search(value) or not has_random_part(signature_of(value) or ""):
        return None
    return Opaque(text, start, end, value, Kind.SIGNED_URL)


def _in_full(found: Opaque) -> Opaque:
    """Alone, in double quotes or with more parameters to come, a signed URL goes on past ' or |."""
    text, start = found.text, found.start
    rest = _REST_OF_URL.match(text, found.end) if found.kind is Kind.SIGNED_URL else None
    if rest and rest[0].strip(".,") and ",http" not in rest[0] and not is_shortened(found):
        quoted = text.endswith('"', 0, start) and text.startswith(('"', '\\"'), rest.end())
        goes_on = re.search(r"&[\w-]+=[\w%=-]*\Z", rest[0])
        in_query = text[start - 1 : start].isspace() and goes_on
        value = found.value + unescape_html(rest[0])
        if (quoted or in_query or (start, rest.end()) == (0, len(text))) and _HIDABLE.fullmatch(value):
            found = found._replace(end=rest.end(), value=value)
    # With nothing around it, nothing says that `&amp;` is an escape.
    return found._replace(value=text) if found.end - start == len(text) and "\\" not in text else found
