"""What a tool's result says of how the call went."""

import re
from enum import Enum, auto

from contractbench.diagnosis.foreign.deadlines import Deadline, unix_time, words_of

# An error is at the start of a result, or at the end of a traceback. The rest may be a page about errors.
_END = 400
_SHORT = 2000
_TERSE = 200

# These are for text in lower case, since ignoring case makes a search several times slower.
_STATUS_LINE = re.compile(r"http/[0-9.]+ ([2-5][0-9]{2})\b")
_NUMBER = re.compile(r"[2-5][0-9]{2}\b(?<![\w.,-]...)(?![.,:-][0-9])")
_BEFORE_STATUS = re.compile(
    r"""(?:\b(?:status(?:[ _]?code)?|http(?:[ _]?(?:error|status|code))?|error(?: code)?|response)"""
    r"""\\?["']?[\s:=\[(]{1,4}\\?["']?)\Z"""
)
_REASONS = (
    *(" ok", " created", " client error", " bad request", " unauthorized", " forbidden", " not found"),
    *(" too many", " gone", " conflict", " precondition", " service unavailable"),
)
_ERROR = re.compile(
    r"""\A\W{0,3}(?:tool.{0,12})?(?:error|fatal|failed|traceback)\b|\n(?:fatal|error):|<error>"""
    r"""|(?:errors?|error_?code)\\?["']\s*:\s*(?!\s|null|none|false|0|\[\]|\\?["']{2})"""
    r"""|["'](?:(?:ok|success)\\?["']\s*:\s*false|status\\?["']\s*:\s*\\?["'](?:error|failed))"""
)
_ERROR_SIGNS = ("error", "fatal", "failed", "traceback", "false")
_DENIALS = (
    *("invalid", "unauthori", "unauthenticated", "forbidden", "denied", "rejected", "expired", "revoked"),
    *("mismatch", "malformed", "not found", "not_found", "notfound", "not valid", "not recogni", "no such"),
    *("unknown", "bad object", "bad cred", "bad token", "bad sig", "bad_sig", "bad request", "not match"),
    *("notmatch", "incorrect", "corrupt", "stale", "conflict", "precondition", "superseded", "no longer"),
)
_OUTDATED = "expir|revok|replac|rotat|supersed|stale|no longer|already|reuse|invalid|conflict|mismatch"
_GRANT = r"invalid_grant|unauthori[sz]ed|bad credentials|request has expired"
# Headers such as X-RateLimit-Remaining come with every answer.
_THROTTLE = re.compile(r"rate.?limit(?!-)|too many requests|throttl|slow.?down|retry.?after")
_TO_A_LOGIN = re.compile(r"\blocation\W{1,5}\S*(?:log.?in|sign.?in|error=)")
_RETRY_AFTER = re.compile(
    r"""retry[-_ ]?after(?:[-_]?(ms|seconds))?\\?["']?(?:\s*[:=,]\s*|\s)\\?["']?"""
    r"([0-9]{1,7}(?:\.[0-9]+)?\b(?![:-][0-9])(?: ?(?:ms|milli|minute))?|[a-z]{3}, [\w :]{20} gmt)"
)


class _Went(Enum):
    ACCEPTED = auto()
    REFUSED = auto()
    THROTTLED = auto()
    UNCLEAR = auto()


class Answer:
    """Most results that went well don't say so. Then it is neither accepted nor refused."""

    __slots__ = ("_ends", "accepted", "refused", "statuses", "text", "throttled")

    def __init__(self, text: str | None) -> None:
        self.text = text
        """None if the trace ends before the result."""
        text = text or ""
        self._ends = (text if len(text) <= 2 * _END else f"{text[:_END]}\n{text[-_END:]}").lower()
        self.statuses = _statuses(text, self._ends)
        """One command may make several requests."""
        went = self._judge(text)
        self.accepted, self.throttled = went is _Went.ACCEPTED, went is _Went.THROTTLED
        self.refused = went is _Went.REFUSED
        """Whether the call was turned down for what it held, and not for load or a fault of the server."""

    @property
    def refused_by_server(self) -> bool:
        """As opposed to a command that failed, or a test."""
        is_response = bool(self.statuses) or self._ends.lstrip().startswith(("{", "<?xml"))
        return self.refused and is_response and not self.says(r"assert|\b[0-9]+ (?:passed|failed)")

    def says(self, pattern: str) -> bool:
        """The pattern is in lower case."""
        return re.search(pattern, self._ends) is not None

    def objects_to(self, name: str) -> bool:
        """Whether it refuses a value of this name as no longer good, and not something else in the call."""
        if not self.refused or self.says("scope|permission"):
            return False
        subjects = "|".join(
            ["token|key|credential|session|authenticat|cursor|etag|link", *words_of(name)[-1:]]
        )
        about_it = self.says(f"(?:{subjects}).{{0,40}}(?:{_OUTDATED})|(?:{_OUTDATED}).{{0,16}}(?:{subjects})")
        says_no_more = 403 in self.statuses and not self.says("invalid|missing|required")
        return about_it or says_no_more or not {401, 410, 412}.isdisjoint(self.statuses) or self.says(_GRANT)

    def _judge(self, text: str) -> _Went:
        ends, failures = self._ends, [status for status in self.statuses if status >= 400]
        if failures:
            # GitHub throttles with a 403.
            if self.statuses[-1] in (425, 429, 503, 529) or (403 in failures and _THROTTLE.search(ends)):
                return _Went.THROTTLED
            is_refusal = any(status < 500 and status not in (402, 405, 408, 429) for status in failures)
            return _Went.REFUSED if is_refusal else _Went.UNCLEAR
        if self.statuses and self.statuses[-1] in (302, 303) and _TO_A_LOGIN.search(ends):
            return _Went.REFUSED
        is_error = any(map(ends.__contains__, _ERROR_SIGNS)) and _ERROR.search(ends) is not None
        if is_error or (len(text) <= _TERSE and not self.statuses):
            if _THROTTLE.search(ends):
                return _Went.THROTTLED
            if any(map(ends.__contains__, _DENIALS)) or (is_error and "signature" in ends):
                return _Went.REFUSED
        return _Went.ACCEPTED if self.statuses and not is_error else _Went.UNCLEAR


def _statuses(text: str, ends: str) -> list[int]:
    if "HTTP/" in (start := text[: 10 * _SHORT]) and (lines := _STATUS_LINE.findall(start.lower())):
        return [*map(int, lines)]
    # Further into a record, a status is as likely to be that of something that it describes.
    searched = ends if "error" in ends or (len(text) <= _SHORT and ends[:1] not in "{[") else ends[:100]
    for number in _NUMBER.finditer(searched):
        at, after = number.start(), searched[number.end() : number.end() + 20]
        is_first = at == 0 and after[:1] in ("", ":", "\n")
        # In a log or a commit's message, it is not the status of this call.
        leads = at < _TERSE // 4 and "\n" not in searched[:at] and searched.count(" ", 0, at) < 4
        is_told = leads or re.search("error|<title>|<h1>", searched[max(at - 60, 0) : at])
        if is_first or (after.startswith(_REASONS) and is_told):
            return [int(number[0])]
        if _BEFORE_STATUS.search(searched, max(at - 20, 0), at):
            return [int(number[0])]
    return []


def announced_wait(result: str) -> Deadline | None:
    """The end of the wait that a result announces."""
    text = result[:_SHORT]
    if not ("etry" in text or "ETRY" in text) or not (found := _RETRY_AFTER.search(text.lower())):
        return None
    if not (number := re.match("[0-9.]+", found[2])):
        return Deadline(end, False, "`Retry-After`") if (end := unix_time(found[2].upper())) else None
    unit = f"{found[1] or ''}{found[2][number.end() :]}"
    scale = 60 if "minute" in unit else 0.001 if "ms" in unit or "milli" in unit else 1
    return Deadline(float(number[0]) * scale, True, "`Retry-After`")
