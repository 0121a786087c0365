"""The deadline that a value, or the text around it, states."""

import base64
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from string import ascii_letters, digits
from urllib.parse import unquote

from contractbench.diagnosis.foreign.opaque import Kind, Opaque, find_opaque

# The fields of one object may have other long values between them.
_REACH = 6000
_MOST_FIELDS = 12
_IN_A_NAME = f"{ascii_letters}{digits}_-"
_SIGNS = ("xpir", "XPIR", "alid for", "alid_until", "alidUntil", "eadline")
_SECONDS = {"second": 1, "sec": 1, "s": 1, "minute": 60, "min": 60, "hour": 3600, "day": 86_400, "ms": 0.001}

_JWT = re.compile(r"eyJ[\w-]+\.(eyJ[\w-]{1,16384})\.[\w-]*")
_PARAMETER = re.compile(r"[?&](x-(?:amz|goog)-(?:date|expires)|expires|expiry|exp|se)=([^&#]{1,40})", re.I)
_COOKIE = re.compile(r"(?:; *[^;\n\"]*)*?; *(?:(max-age)=([0-9]{1,9})\b|(expires)=([^;\n\"\\]{20,40}))", re.I)
_PROSE = re.compile(
    r"\b(?:expires in|valid for|expires after)\W{1,8}(?:b> )?"
    r"([0-9]{1,9}) ?(second|sec|s|minute|min|hour|day)s?\b",
    re.IGNORECASE,
)
_FIELD = re.compile(
    r"""(?<![\w-])([\w-]{0,40}?)(expir(?:es|y|ation)|valid[_-]?until|deadline)([\w-]{0,16})\\*["']?\s*[:=]\s*\\*["']?"""
    r"([0-9][\w:.+-]{0,40}(?: [0-9][\w:.+-]{4,20})?)",
    re.IGNORECASE,
)
_INNER_OBJECT = re.compile(r"\{[^{}]*\}")
_WORDS = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CREDENTIALS = frozenset(
    {"token", "key", "secret", "password", "url", "link", "cursor", "ticket", "nonce", "jwt", "bearer"}
    | {"authorization", "session", "cookie", "credential", "signature", "sig", "apikey", "code", "auth"}
    | {"tokens", "csrf", "xsrf", "sid", "sessionid", "jsessionid", "phpsessid"}
)


@dataclass(frozen=True, slots=True)
class Deadline:
    seconds: float
    relative: bool
    """Whether it is counted from when the text came. If not, it is a Unix time."""
    stated_by: str


def stated_deadline(text: str, found: Opaque) -> Deadline | None:
    """None unless it is plain that the deadline is this value's."""
    if found.kind is not Kind.TOKEN and (deadline := _of_url(found)):
        return deadline
    if deadline := _of_jwt(found.value):
        return deadline
    if (
        text.startswith(";", found.end)
        and "set-cookie" in text[max(found.start - 80, 0) : found.start].lower()
    ):
        return _of_cookie(text[found.end : found.end + 400])
    before, after = _own_object(text, found)
    if not _has_a_sign(before + after):
        return None
    name = words_of(found.name)
    return _beside(before, after, name) or _in_prose(after[:240], found.kind, name)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


def is_credential(name: str) -> bool:
    """Whether a field of this name grants something, and doesn't merely identify it."""
    words = words_of(name)
    return not _CREDENTIALS.isdisjoint(words) and words[-1] != "id" and "idempotency" not in words


def unix_time(text: str) -> float | None:
    """From seconds, milliseconds, ISO 8601 or an HTTP date. A time with no zone is unknown."""
    if re.fullmatch(r"[0-9]{10}(?:\.[0-9]+)?|[0-9]{13}", text):
        return int(text) / 1000 if len(text) == 13 and text.isdigit() else float(text)
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            if (time := parse(text)).tzinfo:
                return time.timestamp()
    return None


def _of_url(url: Opaque) -> Deadline | None:
    stated = {name.lower(): (name, unquote(value)) for name, value in _PARAMETER.findall(url.value)}
    for cloud in ("x-amz", "x-goog"):
        (_, date), (name, length) = (stated.get(f"{cloud}-{each}", ("", "")) for each in ("date", "expires"))
        if (start := unix_time(date)) and length.isascii() and length.isdigit():
            return Deadline(start + int(length), False, f"its `{name}`")
    for key in ("expires", "se", "expiry", "exp"):
        # In a URL with no signature, it may as well be a filter.
        if key in stated and url.kind is Kind.SIGNED_URL and (end := unix_time(stated[key][1])):
            return Deadline(end, False, f"its `{stated[key][0]}`")
    return None


def _of_jwt(value: str) -> Deadline | None:
    if "eyJ" in value and (jwt := _JWT.search(value[:20_000])):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            if end := unix_time(str(json.loads(base64.urlsafe_b64decode(f"{jwt[1]}=="))["exp"])):
                return Deadline(end, False, "its `exp`")
    return None


def _of_cookie(attributes: str) -> Deadline | None:
    if not (found := _COOKIE.match(attributes)):
        return None
    if found[1]:
        return Deadline(int(found[2]), True, "its `Max-Age`")
    return Deadline(end, False, "its `Expires`") if (end := unix_time(found[4].strip())) else None


def _has_a_sign(text: str) -> bool:
    return any(map(text.__contains__, _SIGNS))


def _own_object(text: str, found: Opaque) -> tuple[str, str]:
    """The text before and after a value, as far as its object or its paragraph goes, less inner objects."""
    first, last = max(found.start - _REACH, 0), found.end + _REACH
    before = text[max(text.rfind("{", first, found.start), first) : found.start]
    after = text[found.end : text.find("}", found.end, last) + 1 or last]
    if "}" in before or "{" in after:
        before, after = text[first : found.start], text[found.end : last]
        if _has_a_sign(before + after):
            for _ in range(3):
                before, after = _INNER_OBJECT.sub("", before), _INNER_OBJECT.sub("", after)
    return before.rpartition("{")[2].rpartition("\n\n")[2], after.partition("}")[0].partition("\n\n")[0]


def _beside(before: str, after: str, name: list[str]) -> Deadline | None:
    if not is_credential("_".join(name)):
        return None
    scope = f"{before}\n{after}".replace("\\n", "\n")
    fields = [(words_of(each[1]), each) for each in _fields(scope)]
    # With no name of its own, it is for the main value: RFC 6749's `expires_in` is not the refresh token's.
    side_value = {"refresh", "csrf", "xsrf", "client", "id"}.intersection(name)
    own = [field for stem, field in fields if stem and side_value <= {*stem} <= {*name}]
    rivals = "access" not in name and re.search(r"access_?token", scope, re.IGNORECASE)
    # A URL or a cursor has it only if no token beside it could.
    is_lesser = {"url", "next", "page", "cursor"}.intersection(name)
    others = is_lesser and re.search("token|session|key", before.rpartition(",")[0] + after, re.IGNORECASE)
    if not (own or side_value or rivals or others):
        own = [field for stem, field in fields if not stem and field[2].lower() != "deadline"]
    deadlines = [deadline for field in own if (deadline := _of_field(field))]
    kinds = [deadline.relative for deadline in deadlines]
    # Two of a kind belong to two values. Of one of each, the relative one needs no common clock.
    return max(deadlines, key=lambda each: each.relative) if kinds and len({*kinds}) == len(kinds) else None


def _fields(scope: str) -> list[re.Match[str]]:
    """Found by their signs, which is quicker than by the pattern. Too many of them belong to a list."""
    if sum(map(scope.count, _SIGNS)) > _MOST_FIELDS:
        return []
    starts = set()
    for sign in _SIGNS:
        at = -1
        while (at := scope.find(sign, at + 1)) >= 0:
            before = scope[max(at - 42, 0) : at]
            starts.add(at - len(before) + len(before.rstrip(_IN_A_NAME)))
    return [field for start in sorted(starts) if (field := _FIELD.match(scope, start))]


def _of_field(field: re.Match[str]) -> Deadline | None:
    suffix, value, stated_by = words_of(field[3]), field[4], f"`{field[1]}{field[2]}{field[3]}`"
    if end := unix_time(value):
        return Deadline(end, False, stated_by)
    unit = _SECONDS.get(suffix[-1] if suffix[-1:] == ["ms"] else "".join(suffix[1:]).removesuffix("s") or "s")
    if suffix[:1] == ["in"] and unit and re.fullmatch(r"[0-9]{1,9}(?:\.[0-9]+)?", value) and float(value):
        return Deadline(float(value) * unit, True, stated_by)
    return None


def _in_prose(after: str, kind: Kind, name: list[str]) -> Deadline | None:
    """As in `Your token is X. It expires in 60 seconds.`"""
    if not (found := _PROSE.search(after)) or "refresh" in name:
        return None
    between = after[: found.start()]
    if re.search(r"""[{}]|["']\s*:""", between) or next(find_opaque(between), None):
        return None
    if kind is Kind.SIGNED_URL or is_credential("_".join(name)):
        return Deadline(int(found[1]) * _SECONDS[found[2].lower()], True, "the text after it")
    return None
