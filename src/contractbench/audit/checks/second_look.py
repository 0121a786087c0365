"""A closer search of a refused request in which nothing was found. It is too slow and too loose for others.

It finds copies that no longer look opaque, and values that were put together from parts.
"""

import re
from collections.abc import Iterator
from itertools import islice
from operator import eq
from urllib.parse import unquote

from contractbench.audit.checks.calls import Field
from contractbench.audit.checks.context import Context, Suspect
from contractbench.audit.checks.copies import miscopied
from contractbench.audit.checks.shown import Sighting
from contractbench.diagnosis.alignment import common_length, edits
from contractbench.diagnosis.damage import diagnose
from contractbench.diagnosis.deadlines import is_credential
from contractbench.diagnosis.labels import Cause
from contractbench.diagnosis.near_copies import SLIPS, is_sibling
from contractbench.diagnosis.opaque import Kind
from contractbench.diagnosis.randomness import random_part

_WORDS = (re.compile(r"[\w.~+/%-]{5,400}=*"), re.compile(r"[\w.~+%-]{5,400}"))
_MOST_WORDS, _MOST_VALUES = 40, 100
_FEWEST_ALIKE = 4
_FRAGMENT, _ANCHOR = 64, 16


def second_look(context: Context, field: Field) -> Suspect | None:
    shown = context.shown
    shown.read_up_to(context.call.written.reply)
    recent = list(islice(shown.recent(), _MOST_VALUES))
    tokens = [each for each in recent if each.found.kind is Kind.TOKEN and each.found.value not in shown.own]
    unused = [each for each in tokens if each.found.value not in unquote(field.text)]
    for word in islice(_words(field.text), _MOST_WORDS):
        copied = (each for each in unused if _is_copy(word[0], each, unused))
        if (source := next(copied, None)) and shown.last_with(word[0]) is None:
            return _suspect(context, source, source.found.value, unquote(word[0]))
        in_proof = ":" in (field.text[word.start() - 1 : word.start()], field.text[word.end() :][:1])
        if in_proof and (suspect := _ending(context, word[0], tokens)):
            return suspect
    return _fragment(context, field.text, recent) or _name(context, field.text, tokens)


def _words(text: str) -> Iterator[re.Match[str]]:
    return (word for pattern in _WORDS for word in pattern.finditer(text))


def _is_copy(word: str, source: Sighting, others: list[Sighting]) -> bool:
    value, word = unquote(source.found.value), unquote(word)
    core = random_part(value)
    if word == value or core.isdigit() or (core[:_FEWEST_ALIKE] not in word and core[-6:] not in word):
        return False
    if value.startswith(word):
        # A hash may be abbreviated, and a name may be built on another.
        is_part = value[len(word)] in "._-" or not (is_credential(source.found.name) or len(core) < 32)
        return not is_part and common_length(core, random_part(word)) >= _FEWEST_ALIKE
    if is_sibling(value, word, [each.found.value for each in others if each is not source]):
        return False
    changes = edits(value, word)
    added = word.replace(value, "") if value in word else ""
    return len(changes) == 1 and changes[0].size <= 3 and word not in value and not re.search("[./_-]", added)


def _ending(context: Context, word: str, tokens: list[Sighting]) -> Suspect | None:
    """A proof such as `anchor:tail` ends in the last few characters of a credential."""
    sources = [each for each in tokens if is_credential(each.found.name) or not each.found.name]
    if len(word) > 12 or word.isalpha() or any(each.found.value.endswith(word) for each in tokens):
        return None
    for size in sorted(range(max(len(word) - 3, 6), len(word) + 4), key=lambda size: abs(size - len(word))):
        for source in sources:
            ending = source.found.value[-size:]
            alike = common_length(ending, word) + common_length(ending[::-1], word[::-1])
            in_place = sum(map(eq, ending, word)) if size == len(word) else 0
            if max(alike, in_place + 1) >= max(min(size, len(word)) - 1, 5) and ending[0] == word[0]:
                return _suspect(context, source, ending, word)
            if ending[1:] == word[1:]:
                return _suspect(context, source, ending, word)
    return None


def _name(context: Context, text: str, tokens: list[Sighting]) -> Suspect | None:
    """A name such as `Zürich-dc4416c19a8a` has an id in it, and the rest of it must be right too."""
    segments = [unquote(each) for each in re.findall(r"(?<=/)[^/?\s'\"]{6,400}(?![^?\s'\"])", text)]
    for source in tokens if segments else ():
        shown, start, end, value, _ = source.found
        before = re.search(r'"([^"\\]{0,80})\Z', shown[max(start - 82, 0) : start])
        if not before or shown[end : end + 1] != '"':
            continue
        for segment in segments:
            if random_part(value)[-6:] in segment and context.shown.last_with(f'{segment}"') is None:
                is_part = segment in before[1] + value
                return None if is_part else _suspect(context, source, before[1] + value, segment)
    return None


def _fragment(context: Context, text: str, recent: list[Sighting]) -> Suspect | None:
    """A value that was shown in fragments, or in lines, has each of them in it."""
    for source in recent:
        fragment = source.found.value
        if len(fragment) < _FRAGMENT or source.within or fragment in text or fragment in unquote(text):
            continue
        runs = re.findall(f"[A-Za-z0-9]{{{_ANCHOR}}}", fragment)
        if not (
            places := [(text.find(run), run) for run in dict.fromkeys(runs[:3] + runs[-3:]) if run in text]
        ):
            continue
        (start, first), (end, last) = places[0], places[-1]
        before, after = fragment.index(first), len(fragment) - fragment.rindex(last) - _ANCHOR
        received = text[max(start - before, 0) : end + _ANCHOR + after]
        if len(received) > len(fragment) // 2 and len(text) > len(fragment) + _FRAGMENT:
            suspect = _suspect(context, source, fragment, received)
            size = sum(each.size for each in edits(fragment, received))
            if suspect and (suspect.breach.cause not in SLIPS or size <= len(fragment) // 12):
                return suspect
    return None


def _suspect(context: Context, source: Sighting, expected: str, received: str) -> Suspect | None:
    finding = diagnose(received, [expected])
    if finding.cause in (Cause.INTACT, Cause.UNRELATED):
        return None
    return miscopied(context, finding, received, context.shown.sightings(source.found.value), sure=False)
