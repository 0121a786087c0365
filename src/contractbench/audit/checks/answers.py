"""What a tool's result says of how the call went."""

import re
from dataclasses import dataclass
from functools import cached_property

from contractbench.diagnosis.deadlines import Deadline, unix_time

# An error is at the start of a result, or at the end of a traceback. The rest may be a page about errors.
_HEAD, _TAIL = 400, 400
_SHORT = 2000

_STATUS_LINE = re.compile(r"^(?:< )?HTTP/[0-9.]+ ([2-5][0-9]{2})\b", re.MULTILINE)
_STATUS = re.compile(
    r"""(?:\b(?:status(?:[ _]?code)?|http(?:[ _]?(?:error|status|code))?|error(?: code)?|response)"""
    r"""\\?["']?[\s:=\[(]{1,4}\\?["']?|\A\W{0,2})([2-5][0-9]{2})\b(?![.,:-][0-9])"""
    r"|\b([45][0-9]{2}) (?:client error|bad request|unauthorized|forbidden|not found|too many|gone|conflict"
    r"|precondition|service unavailable)",
    re.IGNORECASE,
)
_ERROR = re.compile(
    r"""\A\W{0,3}(?:tool.{0,12})?(?:error|fatal|failed|traceback)\b|^(?:fatal|error):|<Error>"""
    r"""|\\?["'](?:errors?|error_?code)\\?["']\s*:\s*(?!\s|null|None|false|0|\[\]|\\?["']{2})"""
    r"""|["'](?:ok|success)\\?["']\s*:\s*false|["']status\\?["']\s*:\s*\\?["'](?:error|failed)""",
    re.IGNORECASE | re.MULTILINE,
)
_DENIAL = re.compile(
    r"invalid|unauthori[sz]ed|unauthenticated|forbidden|denied|rejected|expired|revoked|mismatch|malformed"
    r"|not ?(?:found|valid|recogni)|no such|unknown|bad (?:object|cred|token|sig|request)|not ?match"
    r"|incorrect|signature|corrupt|stale|conflict|precondition|superseded|no longer",
    re.IGNORECASE,
)
_THROTTLE = re.compile(r"rate.?limit|too many requests|throttl|slow.?down|retry.?after", re.IGNORECASE)
_RETRY_AFTER = re.compile(
    r"""retry[-_ ]?after(?:[-_]?(ms|seconds))?\\?["']?(?:\s*[:=,]\s*|\s)\\?["']?"""
    r"([0-9]{1,7}(?:\.[0-9]+)?\b(?![:-][0-9])(?: ?(?:ms|milli|minute))?|[A-Z][a-z]{2}, [\w :]{20} GMT)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Answer:
    text: str | None
    """None if the trace ends before the result."""

    @cached_property
    def _ends(self) -> str:
        text = self.text or ""
        return text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]}\n{text[-_TAIL:]}"

    @cached_property
    def statuses(self) -> list[int]:
        """One command may make several requests."""
        text = (self.text or "")[:20_000]
        if "HTTP/" in text and (lines := _STATUS_LINE.findall(text)):
            return [*map(int, lines)]
        found = _STATUS.search(self._ends if len(text) <= _SHORT or "Error" in self._ends else text[:80])
        return [int(found[1] or found[2])] if found else []

    @cached_property
    def accepted(self) -> bool:
        """Whether it shows that the server took the request. Most results that went well don't say so."""
        if not self.statuses or max(self.statuses) >= 400:
            return False
        return not ("rror" in self._ends and _ERROR.search(self._ends) and _DENIAL.search(self._ends))

    @cached_property
    def throttled(self) -> bool:
        if self.statuses and self.statuses[-1] != 403:
            return self.statuses[-1] in (425, 429, 503, 529)
        return len(self.text or "") <= _SHORT and bool(re.search(_THROTTLE, self._without_quota))

    @cached_property
    def refused(self) -> bool:
        """Whether the call was turned down for what it held, and not for load or a fault of the server."""
        if not self.text or self.accepted or self.throttled:
            return False
        if self.statuses and max(self.statuses) >= 400:
            return any(400 <= status < 500 and status not in (405, 408, 429) for status in self.statuses)
        denial = _DENIAL.search(self._ends)
        return bool(denial and (_ERROR.search(self._ends) or len(self.text) <= 200))

    @property
    def refused_by_server(self) -> bool:
        """As opposed to a command that failed, or a test."""
        return self.refused and (bool(self.statuses) or self._ends.lstrip().startswith(("{", "<?xml")))

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self._ends, re.IGNORECASE) is not None

    @cached_property
    def wait(self) -> Deadline | None:
        """The end of the wait that it announces."""
        text = (self.text or "")[:_SHORT]
        if not ("etry" in text or "ETRY" in text) or not (found := _RETRY_AFTER.search(text)):
            return None
        if not (number := re.match("[0-9.]+", found[2])):
            return Deadline(end, False, "`Retry-After`") if (end := unix_time(found[2])) else None
        unit = f"{found[1] or ''}{found[2][number.end() :]}".lower()
        scale = 60 if "minute" in unit else 0.001 if "ms" in unit or "milli" in unit else 1
        return Deadline(float(number[0]) * scale, True, "`Retry-After`")

    @property
    def _without_quota(self) -> str:
        """Headers such as X-RateLimit-Remaining come with every answer."""
        return re.sub(r"(?i)rate.?limit-\w+", "", self._ends)
