import asyncio

from benchmarks.audit_accuracy.__main__ import audit_ordinary_work, judge
from benchmarks.audit_accuracy.episodes import DAMAGED, EARLY, LATE, REPLACED, no_code_tasks

TASKS = ("presigned-url-download", "token-refresh-workflow", "api-key-rotation", "scheduled-maintenance")


def test_an_audit_agrees_with_the_logs_that_it_never_saw(tmp_path):
    tasks = [task for task in no_code_tasks() if task.name in TASKS]

    episodes = asyncio.run(judge(tasks, {"http": range(1)}, tmp_path))

    truths = [truth for each in episodes for truth in each.truths]
    damaged = [truth for truth in truths if truth.kind == DAMAGED]
    assert len(damaged) >= 30
    assert sum(truth.finding is not None for truth in damaged) >= 0.95 * len(damaged)
    assert {truth.kind for truth in truths if truth.finding} >= {LATE, REPLACED, EARLY}
    assert [finding for each in episodes for finding, true in each.findings if not true] == []


def test_ordinary_coding_and_shopping_give_no_finding(tmp_path):
    file = audit_ordinary_work(range(12), tmp_path)

    assert file.uses > 300
    assert file.breaches == []
