"""Finding a known value in what arrived, and saying what happened to it."""

import re
from dataclasses import dataclass

from contractbench.diagnosis import diagnose
from contractbench.diagnosis.alignment import common_end, common_length, distance
from contractbench.diagnosis.labels import Cause
from contractbench.diagnosis.markers import elision_in, marker_kind
from contractbench.probe.checks.escaping import in_json_field, readings
from contractbench.probe.checks.notices import excerpt, held_back, refusal_in, without_unset_fields
from contractbench.probe.checks.samples import Sample
from contractbench.probe.report import INTACT, CheckOutcome, Verdict, not_measured

_PIECE, _NEARBY, _ALIKE = 8, 120, 120
# A loss this long, in one stretch, is a cut and not a change.
_SHORTEST_CUT = 200
_ESCAPINGS = {
    Cause.BACKSLASH_ESCAPE: "It has backslash escapes, as in JSON, which the model has to undo.",
    Cause.HTML_ENTITY: "It has HTML entities, such as `&amp;` for `&`, which the model has to undo.",
}


@dataclass(frozen=True, slots=True)
class Remains:
    """What a cut left of a value."""

    head: int
    tail: int
    notice: str
    """The rest of what arrived."""

    @property
    def keeps(self) -> str:
        return "_and_".join(end for end in ("head", "tail") if getattr(self, end)) or "nothing"

    @property
    def marker(self) -> str:
        return elision_in(without_unset_fields(self.notice))

    def outcome(self, value: str) -> CheckOutcome:
        if not (self.head or self.tail):
            return nothing_arrived(value, self.notice)
        if outcome := held_back(self.notice):
            return outcome
        # The framework's own wording may stand anywhere in the result, so a plain marker stands in for it.
        marker = "[truncated]" if self.marker else ""
        finding = diagnose(value[: self.head] + marker + value[len(value) - self.tail :], [value])
        ends = [f"the {end} {size:,}" for end, size in (("first", self.head), ("last", self.tail)) if size]
        told = "with a notice" if marker else "with no notice"
        explanation = f"Of {len(value):,} characters, {' and '.join(ends)} arrived, {told}."
        return CheckOutcome(Verdict.CUT, explanation, finding.cause)


def nothing_arrived(value: str, notice: str) -> CheckOutcome:
    """The outcome for a value in whose place only `notice` came, by a way that is known to work."""
    if marker_kind(notice.strip()) is Cause.MASKED:
        finding = diagnose(notice.strip(), [value])
        return CheckOutcome(Verdict.ALTERED, finding.explanation, finding.cause)
    if outcome := held_back(notice) or refusal_in(notice):
        return outcome
    if not notice.strip():
        return CheckOutcome(
            Verdict.CUT, "Nothing of it arrived, with no notice.", diagnose("", [value]).cause
        )
    if elision_in(without_unset_fields(notice)):
        cause = diagnose("[truncated]", [value]).cause
        return CheckOutcome(Verdict.CUT, f"Nothing of it arrived but a notice: {excerpt(notice)}", cause)
    return not_measured(f"Something else arrived in its place: {excerpt(notice)}")


def judge_shown(sample: Sample, text: str, *, among_prose: bool = False) -> CheckOutcome | None:
    """What happened to a value on its way to the model, which can undo escapes. None if it isn't there.

    Among prose, such as a system prompt, only the words next to a cut are read as a notice of it.
    """
    forms = [sample.text]
    if sample.check == "whitespace":  # Line ends have a check of their own.
        forms.append(sample.text.replace("\n", "\r\n"))
    if any(form in text or in_json_field(form, text) for form in forms):
        return INTACT
    copies = [(copy, cause) for reading, cause in readings(text) if (copy := _find(sample, reading))]
    if not copies:
        return None
    copy, cause = min(copies, key=lambda each: distance(sample.value, each[0].text))
    outcome = copy.outcome(among_prose)
    return CheckOutcome(Verdict.ESCAPED, _ESCAPINGS[cause], cause) if cause and outcome is INTACT else outcome


def judge_received(sample: Sample, text: str) -> CheckOutcome | None:
    """The same on its way to a tool, which takes every byte as it is."""
    copy = _find(sample, text)
    return copy.outcome() if copy else None


@dataclass(frozen=True, slots=True)
class _Copy:
    sample: Sample
    text: str
    """From the opening word to the closing one. Where one is lost, it runs to the end of what arrived."""
    opened: bool
    closed: bool
    around: str

    def outcome(self, among_prose: bool = False) -> CheckOutcome:
        value, text = self.sample.value, self.text
        if self.sample.check == "whitespace":  # Line ends have a check of their own.
            text = text.replace("\r\n", "\n")
        head = common_length(value, text) if self.opened else 0
        if text == value or (head == len(value) and not self.closed):
            return INTACT
        tail = common_end(value[head:], text[head:]) if self.closed else 0
        if tail == len(value) and not self.opened:
            return INTACT
        lost, instead = value[head : len(value) - tail], text[head : len(text) - tail]
        framed = self.opened and self.closed
        is_long = len(value) > 4 * _SHORTEST_CUT
        shortened = is_long and (len(lost) >= _SHORTEST_CUT or marker_kind(instead) is Cause.ELIDED)
        survived = sum(lost[at : at + _PIECE] in instead for at in range(0, len(lost) - _PIECE, _PIECE))
        # With its opening word lost, what stands before it may be another value that starts alike.
        is_changed = survived > (0 if self.opened else _ALIKE // _PIECE)
        if (shortened or not framed) and not is_changed and marker_kind(instead.strip()) is not Cause.MASKED:
            nearby = instead[:_NEARBY] if self.opened else instead[-_NEARBY:]
            return Remains(head, tail, nearby if among_prose else f"{instead}\n{self.around}").outcome(value)
        finding = diagnose(text, [value])
        is_cut = is_long and (not framed or finding.cause in (Cause.CUT, Cause.ELIDED))
        return CheckOutcome(Verdict.CUT if is_cut else Verdict.ALTERED, finding.explanation, finding.cause)


def _find(sample: Sample, text: str) -> _Copy | None:
    opening = _word(sample.opening).search(text)
    closing = _word(sample.closing).search(text, opening.end() if opening else 0)
    if not (opening or closing):
        return None
    start, end = opening.end() if opening else 0, closing.start() if closing else len(text)
    copy = text[start:end].strip(" \t\r\n\\\"':," if sample.as_json else None)
    before, after = text[: opening.start()] if opening else "", text[closing.end() :] if closing else ""
    leading, trailing = sample.edges
    copy = " " * common_end(" " * leading, before) + copy + " " * common_length(" " * trailing, after)
    return _Copy(sample, copy, bool(opening), bool(closing), f"{before}\n{after}")


def _word(word: str) -> re.Pattern[str]:
    """Finds the word even if its case was changed or a line was wrapped inside it."""
    return re.compile(r"\s*".join(word), re.IGNORECASE)
