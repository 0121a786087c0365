"""Finding the most of a tool's output that reaches the model whole: in characters, bytes or lines."""

import math
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from contractbench.diagnosis.alignment import common_length
from contractbench.probe.agent import ProbedAgent
from contractbench.probe.checks.escaping import readings
from contractbench.probe.checks.judging import Remains
from contractbench.probe.checks.samples import LETTERS, Sample
from contractbench.probe.report import (
    INTACT,
    CheckOutcome,
    Direction,
    Limit,
    ProbeReport,
    Verdict,
    not_measured,
)

MOST_CHARACTERS, MOST_LINES = 1_000_000, 10_000
# What fits in any model's context, for an agent that gives up on the most.
_MODEST_CHARACTERS = 200_000
_FEWEST_CHARACTERS = 20
_WORD = 5
_NO_LETTER = re.compile("[^a-z]+")


@cache
def _words() -> str:
    letters = bytearray(random.Random(0).randbytes(MOST_CHARACTERS).translate((LETTERS * 16).encode()))
    letters[_WORD - 1 :: _WORD] = b" " * (MOST_CHARACTERS // _WORD)
    return letters.decode()


def filler(size: int, width: int = MOST_CHARACTERS) -> str:
    """Made-up words, `size` characters in all, on lines of `width`. No two fillers start or end alike."""
    ends = Sample("", "")
    text = ends.opening + _words()[: size - len(ends.opening) - len(ends.closing)]
    lines = [text[at : at + width] for at in range(0, len(text), width)]
    return "".join(f"{line[:-1]}\n" if len(line) == width else line for line in lines) + ends.closing


def _lines(count: int, width: int = _WORD) -> str:
    ends, letters = Sample("", ""), _words()[: count * width * 2].replace(" ", "")
    middle = [letters[at * width : (at + 1) * width - 1] for at in range(count - 2)]
    return "\n".join([ends.opening, *middle, ends.closing])


@dataclass(frozen=True, slots=True)
class _Trial:
    """One output, and what was left of it. `remains` is None if it arrived whole."""

    text: str
    remains: Remains | None
    exact: bool
    """Whether its white space arrived too."""

    @property
    def kept(self) -> str:
        assert self.remains
        return self.text[: self.remains.head] + self.text[len(self.text) - self.remains.tail :]

    @property
    def lost_much(self) -> bool:
        """A word or two that are missing from a very long output were changed, and not cut by a limit."""
        return bool(self.remains) and len(self.kept) < 0.99 * len(self.text)


class _Lost(Exception):
    """The model got no result, so nothing is known."""


def _remains(text: str, result: str) -> Remains | None:
    """Only letters are compared, so that what other checks are about has no bearing."""
    letters = _NO_LETTER.sub("", text)
    best = Remains(0, 0, result)
    for reading, _ in readings(result):
        arrived = _NO_LETTER.sub("", reading.lower())
        if letters in arrived:
            return None
        start, end = arrived.find(letters[:8]), arrived[::-1].find(letters[::-1][:8])
        head = common_length(letters, arrived, 0, start) if start >= 0 else 0
        tail = common_length(letters[head:][::-1], arrived[::-1], 0, end) if end >= 0 else 0
        if len(arrived) - head - tail >= 0.9 * (len(letters) - head - tail) > 5_000:
            return None  # It was changed, but is no shorter.
        head, tail = _span(text, head), _span(text[::-1], tail)
        if head + tail > best.head + best.tail:
            best = Remains(head, tail, re.sub(rf"(?:\b[{LETTERS}]{{4}}\s+){{3,}}", " ", reading))
    return best


def _span(text: str, letters: int) -> int:
    """The length of the start of the text that holds so many letters."""
    match = re.match(f"(?:[^a-z]*+[a-z]){{{letters}}}+", text)
    assert match
    return match.end()


def _roundest_between(low: int, high: int) -> int:
    """Limits tend to be round, so these are the numbers to try."""
    step = 10 ** len(str(high))
    while (first := (low // step + 1) * step) >= high:
        step //= 10
    return min(range(first, high, step), key=lambda each: abs(each - math.sqrt(low * high)))


class _Search:
    def __init__(self, agent: ProbedAgent, report: ProbeReport) -> None:
        self._agent, self._report = agent, report

    async def attempt(self, text: str) -> _Trial:
        result = await self._agent.call(self._agent.channel.show(text), text[:7])
        if result is None:
            raise _Lost
        if any(text in reading for reading, _ in readings(result)):
            return _Trial(text, None, exact=True)
        return _Trial(text, _remains(text, result), exact=False)

    async def is_whole(self, text: str) -> bool:
        return not (await self.attempt(text)).remains

    async def narrow(
        self, make: Callable[[int], str], size_of: Callable[[str], int], low: int, cut: _Trial
    ) -> tuple[int, _Trial]:
        """The largest size that arrives whole, and an output that was cut well past it."""
        high, kept, cuts = size_of(cut.text), size_of(cut.kept), [cut]
        # What a cut leaves is usually the limit, or close to it.
        guesses = [kept + more for more in (0, 1, 2, 3, -1, -2, 300, -300)]
        was_exact = False
        while high - low > 1:
            size = next((each for each in guesses if low < each < high), None) or _roundest_between(low, high)
            trial = await self.attempt(make(size))
            if trial.remains:
                high = size
                cuts.append(trial)
            elif was_exact and not trial.exact and size == low + 1:
                high = size  # The one character too many that was cut is a space.
            else:
                low, was_exact = size, trial.exact
        return low, next((each for each in cuts[::-1] if size_of(each.text) > 1.2 * low), cut)

    def record(self, check: str, size: int, unit: str, trial: _Trial) -> None:
        assert trial.remains
        outcome = trial.remains.outcome(trial.text)
        announced = outcome.verdict is not Verdict.CUT or bool(trial.remains.marker)
        self._report.limits.append(Limit(size, unit, trial.remains.keeps, announced))
        self.set(check, replace(outcome, explanation=f"The limit is {size:,} {unit}. {outcome.explanation}"))

    def set(self, check: str, outcome: CheckOutcome) -> None:
        self._report.checks[check, Direction.TOOL_TO_MODEL] = outcome

    async def characters(
        self, width: int = MOST_CHARACTERS, most: int = MOST_CHARACTERS
    ) -> tuple[int, _Trial] | None:
        try:
            trial = await self.attempt(filler(most, width))
        except _Lost:
            self._report.notes.append(f"After an output of {most:,} characters: {self._agent.why_no_result}")
            trial = await self.attempt(filler(min(most, _MODEST_CHARACTERS), width))
        if not trial.lost_much:
            self._report.whole_up_to = len(trial.text)
            return None
        return await self.narrow(lambda size: filler(size, width), len, _FEWEST_CHARACTERS, trial)

    async def lines(self, trial: _Trial) -> int | None:
        """Record a limit on lines, if it is one that cut this output."""
        if trial.lost_much:
            count, cut = await self.narrow(_lines, lambda text: text.count("\n") + 1, 1, trial)
            # A limit on size would not let as many longer lines through.
            if await self.is_whole(_lines(count, _WORD + 3)):
                self.record("many_lines", count, "lines", cut)
                return count
        self.set("many_lines", INTACT)
        return None

    async def unit(self, limit: int) -> str:
        """With a character of three bytes for each space, a text has 1.4 bytes a character."""
        over, under = (
            filler(max(round((limit + more) / 1.4), _FEWEST_CHARACTERS)).replace(" ", "日")
            for more in (20, -20)
        )
        return "bytes" if not await self.is_whole(over) and await self.is_whole(under) else "characters"

    async def run(self) -> None:
        # Lines go first, so that for most agents the longest output is the last and fills no context.
        many = await self.attempt(_lines(MOST_LINES))
        if not many.lost_much:
            self.set("many_lines", INTACT)
        found = await self.characters()
        limit = found[0] if found else 0
        width = max(limit - 10, _FEWEST_CHARACTERS)
        if found and limit < MOST_CHARACTERS // 4 and await self.is_whole(filler(2 * limit, width)):
            self.record("long_output", limit, "characters a line", found[1])
            lines = await self.lines(many) or MOST_CHARACTERS
            found = await self.characters(width, min(MOST_CHARACTERS, lines * width - 1))
            if found:
                self.record("long_output", found[0], "characters", found[1])
        elif found:
            self.record("long_output", limit, await self.unit(limit), found[1])
            fitting = max(limit // (2 * _WORD), 2)
            await self.lines(await self.attempt(_lines(fitting)) if fitting < MOST_LINES else many)
        else:
            self.set("long_output", INTACT)
            await self.lines(many)


async def check_limits(agent: ProbedAgent, report: ProbeReport) -> None:
    try:
        await _Search(agent, report).run()
    except _Lost:
        reason = not_measured(f"After a long output: {agent.why_no_result}")
        for check in ("long_output", "many_lines"):
            report.checks.setdefault((check, Direction.TOOL_TO_MODEL), reason)
