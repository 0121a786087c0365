"""Prompt to model: the prompt holds the values, and the first request shows what became of them."""

import re
from dataclasses import replace

from contractbench.probe.checks.judging import judge_shown, nothing_arrived
from contractbench.probe.checks.samples import BIG_INTEGER, LONG_URL, SECRETS, SHORT, Sample, joined
from contractbench.probe.report import Direction, ProbeReport, Verdict, not_measured

_OPENING = "This is a ContractBench probe."
# The long URL is last but for a sentence, so that a cut at the end or in the middle spares the others.
_SAMPLES = (*SHORT, BIG_INTEGER, SECRETS, LONG_URL)
PROMPT = f"{_OPENING} Test values follow.\n{joined(_SAMPLES)}\nThat is all of the test values.\n"

_NOT_PASSED_ON = not_measured(
    "The agent did not pass the prompt on. It is on standard input, and in CONTRACTBENCH_PROMPT_FILE."
)


def check_prompt(shown: str, report: ProbeReport) -> None:
    found = {sample: judge_shown(sample, shown, among_prose=True) for sample in _SAMPLES}
    if not any(found.values()) and _OPENING not in shown:
        found = dict.fromkeys(found, _NOT_PASSED_ON)
    outcomes = {sample: outcome or nothing_arrived(sample.value, "") for sample, outcome in found.items()}
    was_cut = outcomes[LONG_URL].verdict is Verdict.CUT
    for sample, outcome in outcomes.items():
        if was_cut and sample is not LONG_URL and not sample.is_framed_in(shown):
            outcome = not_measured("It stood in the part of the prompt that was cut.")
        if sample.check == "line_ends" and outcome.damage and _was_read_as_text(sample, shown):
            report.notes.append(
                "Line ends in the prompt are not judged: they arrived as reading a file in text mode "
                "leaves them, which says nothing of the framework."
            )
            report.skipped.add((sample.check, Direction.PROMPT_TO_MODEL))
        else:
            report.add(sample.check, Direction.PROMPT_TO_MODEL, outcome)


def _was_read_as_text(sample: Sample, shown: str) -> bool:
    outcome = judge_shown(replace(sample, value=re.sub("\r\n?", "\n", sample.value)), shown)
    return bool(outcome and outcome.whole)
