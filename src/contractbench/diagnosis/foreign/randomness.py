"""Whether letters and digits were drawn at random, or make up words."""

import re
from operator import add
from string import digits

# For each letter, those that often follow it in English and in code.
_FOLLOWERS = (
    "abcdgiklmnprstuvxy baeiloruy caehiklortu dadeiorsu eacdeflmnpqrstvwxy faefilortu gaehinrsu haeiot "
    "iabcdefglmnoprstvz jes kaeis ladeilostuy mabeimopu nacdefginopstuv oabcdfgiklmnoprstuvw paeiloprstuy qu "
    "racdegimnorstuvy sacehiopstuy taehioprstuy uabcdeilmnprst vaei waehior xpt yps ze"
)
_PAIRS = [entry[0] + follower for entry in _FOLLOWERS.split() for follower in entry[1:]]
_NATURAL = frozenset(
    [spell(pair) for pair in _PAIRS for spell in (str.lower, str.title, str.upper)]
    + [one + other for one in digits for other in digits]
)
_SAMPLE = 48
_SHORTEST_RUN = 8

_RUN = re.compile(f"[A-Za-z0-9]{{{_SHORTEST_RUN},}}")
_ALNUM = re.compile("[A-Za-z0-9]+")
_HEX = re.compile("[0-9a-f]+|[0-9A-F]+")
# A UUID, a long hex string, or letters and digits that take turns.
_PLAINLY_RANDOM = re.compile(
    r"\A(?:[A-Za-z]+[_-])?(?:[0-9a-f]{16}|(?:[A-Za-z]*+[0-9]++(?=[A-Za-z])){4})"
    r"|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
)
_TIME = re.compile("[0-9]{8}T[0-9]{4,9}Z?")
_ESCAPE = re.compile("%[0-9A-Fa-f]{2}")
_LOWER_WORD = re.compile("[A-Z][a-z]{3,15}|(?<![A-Za-z0-9])[a-z]{4,15}(?![a-z0-9])")
_WORD = re.compile("[A-Z]?[a-z]{3,}|[A-Z]{3,}")


def is_random(run: str) -> bool:
    """Of a run of letters and digits. A number counts from 16 digits on, where a double can't hold it."""
    if _HEX.fullmatch(run):
        return len(run) >= 16 or (len(run) >= _SHORTEST_RUN and not (run.isdigit() or run.isalpha()))
    sample = run[:_SAMPLE]
    if len(sample) < _SHORTEST_RUN or _TIME.fullmatch(sample):
        return False
    most = 0.4 if len(sample) < 12 else 0.55 if len(sample) < 24 or sample.isalpha() else 0.65
    return _naturalness(sample) < most


def is_unguessable(core: str) -> bool:
    """Whether a value's `random_part` is so long and so random that nobody writes its like by chance."""
    if len(core) < 16:
        return False
    if _HEX.fullmatch(core):
        return True
    return _naturalness(core[:_SAMPLE]) < 0.55 or _naturalness(core[-20:]) < 0.45


def share_in_words(value: str) -> float:
    """About 0.1 for a token, and over 0.5 for a long name in code, whatever its acronyms and numbers."""
    words = (word for word in _LOWER_WORD.findall(value) if _naturalness(word) > 0.6)
    return sum(map(len, words)) / len(value)


def has_random_part(value: str) -> bool:
    if "%" in value:
        value = _ESCAPE.sub("", value)
    if _PLAINLY_RANDOM.search(value[:200]) or any(is_random(run[0]) for run in _RUN.finditer(value)):
        return True
    # In Base64, the four marks may happen to leave only short runs.
    joined = "".join(filter(str.isalnum, value[:_SAMPLE]))
    mixed = len(joined) >= 13 and not (joined.islower() or joined.isupper())
    return mixed and len(value[:_SAMPLE]) - len(joined) <= len(joined) // 4 and _naturalness(joined) < 0.42


def random_part(value: str) -> str:
    """The value's letters and digits, without the words of its format, such as `sk_live_` or `.json`."""
    if value.isalnum():
        return value
    runs = _ALNUM.findall(_ESCAPE.sub("-", value) if "%" in value else value)
    while len(runs) > 1 and _is_word(runs[0]):
        del runs[0]
    while "." in value and len(runs) > 1 and _is_word(runs[-1]):
        del runs[-1]
    return "".join(runs)


def _is_word(run: str) -> bool:
    return len(run) < 16 and run.isalpha() and (len(run) < 3 or bool(_WORD.fullmatch(run)))


def _naturalness(text: str) -> float:
    """The share of natural pairs: 3 in 4 for a name such as `Base64UrlEncoder`, and 1 in 4 by chance."""
    return sum(map(_NATURAL.__contains__, map(add, text, text[1:]))) / (len(text) - 1)
