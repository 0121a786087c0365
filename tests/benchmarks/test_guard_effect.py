"""A small case of each claim in docs/guard-results.md. mini-swe-agent's is with the examples' tests."""

import pytest

from benchmarks.guard_effect.__main__ import COLUMNS, cells, no_shell
from benchmarks.guard_effect.trials import Trial, measure

pytestmark = pytest.mark.heavy

DOWNLOAD = "presigned-url-download"


def effect_on(agent, task, *flags, folder, k=1):
    return measure(Trial("", [*no_shell(agent, *flags, k=k, tasks=task), "--workers", "1"]), folder)


@pytest.mark.parametrize(
    ("agent", "task", "flags", "passes", "failure"),
    [
        ("scripted/cutter:100", DOWNLOAD, [], (0, 1), ""),
        ("oracle", "extreme-url-length", ["--cut-output", "1000"], (0, 0), "OTHER"),
        ("scripted/dawdler:200", DOWNLOAD, [], (0, 0), "EXPIRED_BEFORE_USE"),
        ("scripted/impatient", "scheduled-maintenance", [], (0, 0), "SCHEDULED_UNAVAILABLE"),
        ("scripted/impatient", DOWNLOAD, [], (1, 1), ""),
        ("scripted/typist:0.2", "lost-update", ["--pack", "field"], (0, 0), None),
    ],
)
def test_who_passes_without_the_guard_and_with_it(agent, task, flags, passes, failure, workplace):
    effect = effect_on(agent, task, *flags, folder=workplace)
    assert (effect.plain.passed, effect.guarded.passed) == passes
    assert effect.guarded.failure == (effect.plain.failure if failure is None else failure)
    assert len(cells(effect)) == len(COLUMNS) - 1


def test_the_typist_miscopies_handles_too(workplace):
    flags = ["--set", "hardening=off"]
    effect = effect_on("scripted/typist:0.3", DOWNLOAD, *flags, folder=workplace, k=2)
    assert (
        effect.guarded.passed == 0
        and "guard_url_" in next(workplace.glob("guarded/**/events.jsonl")).read_text()
    )


def test_damage_inside_the_tool_is_beyond_the_guard(workplace):
    effect = measure(Trial("", ["--agent", "scripted/reencoder", "--tasks", DOWNLOAD]), workplace)
    assert effect.plain.failure == effect.guarded.failure == "MUTATED_TOKEN, pipeline"


@pytest.mark.parametrize(("task", "quicker"), [("extreme-url-length", True), ("session-cookie-chain", False)])
def test_passing_a_value_on_takes_less_time_and_reading_one_takes_more(task, quicker, workplace):
    effect = effect_on("oracle", task, folder=workplace)
    assert (effect.guarded.passed, effect.guarded.seconds < effect.plain.seconds) == (1, quicker)
