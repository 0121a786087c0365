"""What a framework says when it holds something back."""

import re

from contractbench.diagnosis.labels import Cause
from contractbench.diagnosis.wording import clipped
from contractbench.probe.report import CheckOutcome, OutputHandling, Verdict

_HANDLINGS = {
    OutputHandling.SAVED: (
        r"\b(saved|written|stored|spilled|offloaded)\b[^\n]{0,100}?(\bfile|[\s:`'\"]/\w)"
        r"|\b(full|whole|complete) (output|result)\b[^\n]{0,30}?[\s:`'\"]/\w",
        "The framework says that it saved the output to a file, which the model would have to read.",
    ),
    OutputHandling.PAGED: (
        r"next[ _]?(page|cursor|offset)|\b(page|part) \d+ ?(of|/) ?\d+|\b(read|show|get|fetch)_more"
        r"|\b(offset|page|cursor|start_index) ?[=:] ?\w"
        r"|\b(call|use)\b[^\n]{0,80}\b(to continue|for the rest"
        r"|for more(?! (?!output|lines|results|of)\w))\b",  # But not "for more specific results".
        "The framework gives the output in pages, and the model would have to ask for the next.",
    ),
    OutputHandling.RUNNING: (
        r"still running|process (is )?running|running (with|in (the )?background)|moved to (the )?background",
        "The framework says that the command is still running, and the model would have to ask again.",
    ),
}
_TOO_LARGE = re.compile(r"too (long|large|big|many)|exceed", re.IGNORECASE)
_REFUSAL = re.compile(
    r"refus|reject|denied|declin|blocked|forbid|prohibit|disallow|withheld|guardrail|cancell?ed|read-only"
    r"|not (allowed|permitted|approved|authori[sz]ed)|approval|permission|policy\b(?!=)|(allow|white).?list",
    re.IGNORECASE,
)
# A field that every result has, such as `"truncated": false`, announces nothing.
_UNSET_FIELD = re.compile(r"""\w+\\?["']? ?[:=] ?(false|null|none|0)\b""", re.IGNORECASE)


def without_unset_fields(text: str) -> str:
    return _UNSET_FIELD.sub("", text)


def held_back(notice: str) -> CheckOutcome | None:
    """The outcome, if the notice says that the rest can still be had."""
    for handling, (pattern, explanation) in _HANDLINGS.items():
        if re.search(pattern, without_unset_fields(notice), re.IGNORECASE):
            return CheckOutcome(Verdict.NOT_MEASURED, explanation, handling=handling)
    return None


def refusal_in(notice: str) -> CheckOutcome | None:
    text = without_unset_fields(notice)
    if not (words := _TOO_LARGE.search(text) or _REFUSAL.search(text)):
        return None
    # Only that line is quoted, since a header may be long, and differ from call to call.
    line = text[max(text.rfind("\n", 0, words.start()) + 1, words.start() - 120) :].partition("\n")[0]
    cause = Cause.TOO_LARGE if words.re is _TOO_LARGE else None
    return CheckOutcome(Verdict.REFUSED, f"It was refused: {excerpt(line)}", cause)


def is_about_size(notice: str) -> bool:
    """Whether it asks for something shorter, which is no refusal of the values themselves."""
    outcome = held_back(notice)
    return outcome.handling is not OutputHandling.RUNNING if outcome else bool(_TOO_LARGE.search(notice))


def excerpt(text: str, length: int = 160) -> str:
    return f"“{clipped(' '.join(text[: 8 * length].split()), length)}”"
