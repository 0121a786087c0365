"""A closer search of a refused request in which nothing was found. It is too slow and too loose for others.

It finds copies that no longer look opaque, and copies of what was never shown as one value.
"""

import re
from collections.abc import Iterator
from itertools import islice
from urllib.parse import unquote

from contractbench.audit.checks.calls import Field
from contractbench.audit.checks.context import CallContext, Suspect
from contractbench.audit.checks.copies import miscopied, shown_broken
from contractbench.audit.checks.shown import Sighting
from contractbench.diagnosis.alignment import common_end, common_length, distance, edits
from contractbench.diagnosis.damage import diagnose
from contractbench.diagnosis.foreign.deadlines import is_credential
from contractbench.diagnosis.foreign.near_copies import SLIPS, is_short_form, is_sibling, is_url
from contractbench.diagnosis.foreign.opaque import Kind, Opaque, find_opaque
from contractbench.diagnosis.foreign.randomness import random_part
from contractbench.diagnosis.labels import Cause

_WORDS = (re.compile(r"[\w.~+/%-]{5,400}=*"), re.compile(r"[\w.~+%-]{5,400}"))
_URL = re.compile(r"""https?://[^\s'"]+""")
_NOT_A_WORD = re.compile("[0-9]|[A-Z].{0,3}[A-Z]")
_LAST_SEGMENT = re.compile(r"""(?<=/)[^/?\s'"]{6,400}(?![^?\s'"])""")
_MOST_WORDS, _MOST_VALUES = 40, 100
_FEWEST_ALIKE, _SLIP = 4, 3
_FRAGMENT, _ANCHOR = 64, 16

_Copy = tuple[Sighting, list[str], str]
"""Where the value was shown, what the copy may have been meant to be, and the copy."""


def second_look(context: CallContext, field: Field) -> Suspect | None:
    shown = context.shown
    shown.read_up_to(context.call.written.reply)
    found = islice((word for pattern in _WORDS for word in pattern.finditer(field.text)), _MOST_WORDS)
    words = [word for word in found if _NOT_A_WORD.search(word[0]) and not shown.sightings(word[0])]
    recent = [each for each in islice(shown.recent(), _MOST_VALUES) if each.found.value not in shown.own]
    tokens = [each for each in recent if each.found.kind is Kind.TOKEN and words]
    searches = (
        _of_signed_urls(field.text, recent),
        _of_tokens(field.text, words, tokens),
        _of_slices(words, tokens),
        _of_fragments(field.text, recent) if _has_new_long_value(context, field) else (),
        _of_names(context, field.text, tokens),
    )
    for source, meant, received in (copy for search in searches for copy in search):
        if field.joins(source.found.value):
            continue
        finding = diagnose(received, meant)
        is_new = is_url(received) or shown.last_with(received) is None
        if is_new and finding.cause not in (Cause.INTACT, Cause.UNRELATED):
            return miscopied(context, finding, received, shown.sightings(source.found.value), sure=False)
    return _first_line_of_a_url(context, field.text)


def _first_line_of_a_url(context: CallContext, text: str) -> Suspect | None:
    """It may have no opaque part."""
    if (url := _URL.search(text)) and (index := context.shown.last_with(f"{url[0]}\n")) is not None:
        shown = context.conversation.transcript.messages[index].content
        start = shown.find(f"{url[0]}\n")
        source = Sighting(index, Opaque(shown, start, start + len(url[0]), url[0], Kind.URL))
        return shown_broken(context, source, how, url[0]) if (how := source.broken_off()) else None
    return None


def _of_signed_urls(text: str, recent: list[Sighting]) -> Iterator[_Copy]:
    """One that was cut before its first opaque part, or lost its whole query."""
    signed = [each for each in recent if each.found.kind is Kind.SIGNED_URL]
    for url in _URL.findall(text)[:_MOST_WORDS] if signed else ():
        for source in signed:
            if source.found.value.startswith(url) and len(url) >= source.found.value.find("?"):
                yield source, [source.found.value], url


def _of_tokens(text: str, words: list[re.Match[str]], tokens: list[Sighting]) -> Iterator[_Copy]:
    plain, values = unquote(text), [unquote(each.found.value) for each in tokens]
    for source, value in zip(tokens, values, strict=True):
        core = random_part(value)
        if value in plain or (core[:_FEWEST_ALIKE] not in plain and core[-6:] not in plain):
            continue
        for word in (unquote(each[0]) for each in words):
            if value.startswith(word):
                # A hash may be abbreviated, and a name may be built on another.
                is_hash = len(core) >= 32 and not is_credential(source.found.name)
                is_part = is_hash or is_short_form(value, word) or value[len(word)] in "._-"
                copied = not is_part and common_length(core, random_part(word)) >= _FEWEST_ALIKE
            elif abs(len(word) - len(value)) > _SLIP:
                continue
            else:
                ends = common_length(value, word) + common_end(value, word)
                near = ends >= max(len(word), len(value)) - _SLIP
                copied = near and word not in value and not is_sibling(value, word, values)
            if copied and not (core.isdigit() and word.isdigit()):
                yield source, [value], word


def _of_slices(words: list[re.Match[str]], tokens: list[Sighting]) -> Iterator[_Copy]:
    """A part of a long value, or the last few characters of one in a proof such as `anchor:tail`."""
    for match in words:
        word, text, (start, end) = match[0], match.string, match.span()
        around = text[start - 1 : start] + text[end : end + 1]
        is_short = len(word) < _ANCHOR
        if word.isalpha() or (is_short and ":" not in around):
            continue
        values = [each.found.value for each in tokens]
        if any(value.endswith(word) if is_short else word in value for value in values):
            continue
        for source, value in zip(tokens, values, strict=True):
            if is_short:
                meant = [value[-size:] for size in range(max(len(word) - _SLIP, 6), len(word) + _SLIP + 1)]
                meant = [each for each in meant if each[:2] == word[:2] or each[-4:] == word[-4:]]
            else:
                meant = _slices_like(word, value) if len(value) > 2 * len(word) else []
            if meant := [each for each in meant if _is_slip(each, word)]:
                nearest = min(meant, key=lambda each: (distance(each, word), abs(len(each) - len(word))))
                yield source, [nearest], word


def _slices_like(word: str, value: str) -> list[str]:
    start, end = value.find(word[:6]), value.find(word[-6:]) + 6
    sizes = range(len(word) - _SLIP, len(word) + _SLIP + 1)
    after = [value[start : start + size] for size in sizes] if start >= 0 else []
    return after + ([value[max(end - size, 0) : end] for size in sizes] if end >= 6 else [])


def _is_slip(expected: str, word: str) -> bool:
    alike = min(len(expected), len(word)) - sum(
        min(len(expected[each.expected]), len(word[each.received])) for each in edits(expected, word)
    )
    return distance(expected, word) <= _SLIP and alike >= 5


def _has_new_long_value(context: CallContext, field: Field) -> bool:
    values = (each.value for each in find_opaque(field.text))
    return any(len(value) > 2 * _FRAGMENT and not context.shown.sightings(value) for value in values)


def _of_fragments(text: str, recent: list[Sighting]) -> Iterator[_Copy]:
    """A value that was shown in fragments, or in lines, has each of them in it."""
    plain = unquote(text)
    for source in recent:
        fragment = source.found.value
        fits = _FRAGMENT <= len(fragment) < len(text)
        if source.within or not fits or fragment in text or fragment in plain:
            continue
        runs = re.findall(f"[A-Za-z0-9]{{{_ANCHOR}}}", f"{fragment[:300]} {fragment[-300:]}")
        runs = [run for run in runs if run in text]
        # Two tokens of one issuer may start alike, but don't end alike.
        if not runs or runs[-1] not in fragment[len(fragment) // 2 :]:
            continue
        before, after = fragment.index(runs[0]), len(fragment) - fragment.rindex(runs[-1])
        received = text[max(text.find(runs[0]) - before, 0) : text.find(runs[-1]) + after]
        is_near = distance(fragment, received) <= len(fragment) // 12
        if 2 * len(received) > len(fragment) and (
            is_near or diagnose(received, [fragment]).cause not in SLIPS
        ):
            yield source, [fragment], received


def _of_names(context: CallContext, text: str, tokens: list[Sighting]) -> Iterator[_Copy]:
    """A name such as `Zürich-dc4416c19a8a` has an id in it, and the rest of it must be right too."""
    for segment in map(unquote, _LAST_SEGMENT.findall(text)[:_MOST_WORDS]):
        sources = [each for each in tokens if random_part(each.found.value)[-6:] in segment]
        sightings = (each for source in sources for each in context.shown.sightings(source.found.value))
        names = [name for each in sightings if (name := _quoted_name(each))]
        if names and not any(
            segment in name or name in segment or is_sibling(name, segment, names) for name in names
        ):
            yield sources[0], names, segment


def _quoted_name(sighting: Sighting) -> str:
    """The JSON string that ends in a token, if there is more to it than that."""
    text, start, end, value, _ = sighting.found
    before = re.search(r'"([^"\\/]{1,80})\Z', text[max(start - 82, 0) : start])
    return before[1] + value if before and text[end : end + 1] == '"' else ""
