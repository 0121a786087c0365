"""How a handle is written: `guard_url_report_pdf_482193551207`, with any options in brackets after it."""

import hashlib
import re
from dataclasses import dataclass
from typing import Self

from contractbench.guard.stops import BadOptions

DIGITS = 12
_LONGEST_LABEL = 17
_KINDS = "(?:url|token|base64|text)"
_LOOKALIKE = re.compile(
    rf"guard_{_KINDS}_(?:(?:(?!guard)[a-z0-9]){{1,11}}_){{0,9}}[0-9]{{12}}(?![0-9])"
    rf"|[gG](?i:uard[_-]?{_KINDS}(?:(?!guard)[a-z0-9_-]){{0,26}})"
    r"(?:[0-9]{4,40}|[0-9]{0,3} [0-9]{8,12})"
)
NUMBER = re.compile(r"[0-9](?<![0-9]{2})[0-9]{11}(?![0-9])")
_OPTIONS = re.compile(r"\[([^\[\]\n]{0,60})\]")
_SLICE = re.compile(r"(-?[0-9]{1,9})?:(-?[0-9]{1,9})?")
_RUNS_ON = re.compile(r"(?!guard_)[A-Za-z0-9\[]")
_LABEL_WORD = re.compile(r"(?<![a-z0-9])(?:[a-z]{1,11}|[a-z]{0,7}[0-9]{1,4}|[0-9]{5,8})(?![a-z0-9])")


def number_for(key: bytes, identity: str) -> str:
    """Ten digits that only this key gives, and two that catch any changed digit or swapped pair."""
    digest = hashlib.blake2b(identity.encode(errors="surrogatepass"), key=key, digest_size=8).digest()
    body = int.from_bytes(digest) % 10**10
    return f"{body:010}{_check(key, body):02}"


def is_well_formed(key: bytes, number: str) -> bool:
    return bool(NUMBER.fullmatch(number)) and _check(key, int(number[:-2])) == int(number[-2:])


def _check(key: bytes, body: int) -> int:
    return (key[0] - 100 * body) % 97


def url_stem(url: str) -> str:
    """With the last words of the path, so that a model can tell one link from another."""
    words = _LABEL_WORD.findall(url.partition("?")[0].rpartition("//")[2][-48:].lower())
    label = ""
    while words and len(label) + len(words[-1]) < _LONGEST_LABEL and "guard" not in words[-1]:
        label = f"{words.pop()}_{label}"
    return f"guard_url_{label}"


def token_stem(token: str) -> str:
    """`base64` warns the model that the value may need encoding in a query or a form."""
    return "guard_base64_" if "+" in token or "/" in token or "=" in token else "guard_token_"


def lookalikes(text: str) -> list[re.Match[str]]:
    """Handles, whole or miscopied."""
    return list(_LOOKALIKE.finditer(text))


def runs_on(text: str, end: int) -> bool:
    """Whether the text from here on would be read as part of a handle that ends here."""
    return _RUNS_ON.match(text, end) is not None


@dataclass(frozen=True, slots=True)
class HandleOptions:
    end: int
    """Of the handle with its brackets."""
    first: int | None = None
    last: int | None = None
    show: bool = False
    urlencoded: bool = False
    expired: bool = False

    @classmethod
    def after(cls, handle: re.Match[str]) -> Self:
        if not (brackets := _OPTIONS.match(handle.string, handle.end())):
            if runs_on(handle.string, handle.end()):
                raise _misspelt(handle[0], "runs into the text after it")
            return cls(handle.end())
        words = set(brackets[1].replace(" ", "").split(","))
        flags = dict.fromkeys(words & {"show", "urlencoded", "expired"}, True)
        if not (bounds := _SLICE.fullmatch(",".join(words - flags.keys()) or ":")):
            raise _misspelt(handle[0], "has an unknown option")
        first, last = (None if each is None else int(each) for each in bounds.groups())
        return cls(brackets.end(), first, last, **flags)

    def part_of(self, value: str, handle: str) -> str:
        part = value[self.first : self.last]
        if not part or max(abs(self.first or 0), abs(self.last or 0)) > len(value):
            raise BadOptions(
                f"Not sent: that slice of {handle} is empty or out of range. The value has {len(value)} "
                "characters, and slices count from 0, as in Python."
            )
        return part


def _misspelt(handle: str, how: str) -> BadOptions:
    return BadOptions(
        f"Not sent: {handle} {how}. Write the handle alone, or with options such as [10:20], [-8:], [show] "
        "or [urlencoded]. To join it to other text, put [:] between."
    )
