"""Exported tasks in the real Harbor, on Podman. CONTRACTBENCH_HARBOR_TASKS='*' has the oracle play all."""

import json
import os
import shutil

import pytest

from contractbench.contracts.seeds import episode_seed
from contractbench.packs import list_tasks, load_pack
from tests.support.containers import container_engine  # noqa: F401
from tests.support.harbor import IMAGE, harbor  # noqa: F401
from tests.support.running import cli, records

pytestmark = [pytest.mark.slow, pytest.mark.needs("podman", "runc", "mmdebstrap")]

SEED = 918_273_645_546
# A long URL, a URL in the instruction, and a signature over the real time.
QUICK = "extreme-url-length multi-turn-recall signed-request-canonicalization"


def export(folder, *tasks):
    ran = cli("export", "harbor", "--seed", SEED, "-o", folder, "--base-image", IMAGE, "--tasks", *tasks)
    assert ran.code == 0, ran.err
    return folder


def rewards(job):
    results = [json.loads(file.read_text()) for file in job.glob("*/result.json")]
    assert [each["exception_info"] for each in results if each["exception_info"]] == []
    return {each["task_name"].split("/")[1]: each["verifier_result"]["rewards"] for each in results}


def collected(job):
    outdir = job.with_name("results")
    assert cli("collect", job, "--outdir", outdir).code == 0
    assert cli("verify", outdir).code == 0
    (group,) = json.loads(cli("report", "--results-dir", outdir, "--format", "json").out)["groups"]
    return group, list(records(outdir).values())


def test_harbors_loader_accepts_every_task(harbor, tmp_path):  # noqa: F811
    load = """
import pathlib, sys
from harbor.models.task.task import Task
for folder in pathlib.Path(sys.argv[1]).glob("[a-z]*"):
    task = Task(folder)
    assert Task.is_valid_dir(folder) and "canary" not in task.instruction
    print(task.name, task.config.verifier.environment_mode.value)
"""
    lines = harbor.run(
        "python", "-W", "error::DeprecationWarning:__main__", "-c", load, export(tmp_path, "*")
    )
    assert sorted(lines.splitlines()) == sorted(f"contractbench/{t.name} separate" for t in list_tasks())


def test_reference_solutions_score_1_and_report_and_verify_read_the_job(harbor, tmp_path):  # noqa: F811
    patterns = os.environ.get("CONTRACTBENCH_HARBOR_TASKS", QUICK).split()
    names = [task.name for task in load_pack("core").select(patterns)]
    job = harbor.job(export(tmp_path / "tasks", *names), "oracle", tmp_path / "job")

    assert rewards(job) == {name: {"reward": 1, "success": 1, "strict": 1} for name in names}
    group, stored = collected(job)
    assert (group["agent"], group["passed"]) == ("harbor/oracle", len(names))
    assert {(each["seed"], each["clock"]) for each in stored} == {
        (episode_seed(SEED, name, 0), "wall") for name in names
    }


def test_an_agent_that_does_nothing_scores_0(harbor, tmp_path):  # noqa: F811
    job = harbor.job(export(tmp_path / "tasks", "csrf-form-submit"), "nop", tmp_path / "job")

    assert rewards(job) == {"csrf-form-submit": {"reward": 0, "success": 0, "strict": 0}}
    group, _ = collected(job)
    assert (group["failed"], group["errors"]) == (1, 0)


def test_the_agents_container_holds_no_seed_source_or_log(harbor, tmp_path):  # noqa: F811
    """The solution is swapped for a listing of the container, and files where the verifier's will be."""
    tasks = export(tmp_path / "tasks", "csrf-form-submit")
    shutil.rmtree(tasks / "csrf-form-submit/solution")
    (tasks / "csrf-form-submit/solution").mkdir()
    (tasks / "csrf-form-submit/solution/solve.sh").write_text("""#!/bin/bash
curl -s -o /dev/null -w 'status %{http_code}\\n' localhost:8080/nothing
find / -path /proc -prune -o -path /sys -prune -o -print
ps -eo args; env
mkdir -p /var/log/contractbench; echo '{}' > /var/log/contractbench/log.json
echo '{"reward": 1}' > /logs/verifier/reward.json
""")
    job = harbor.job(tasks, "oracle", tmp_path / "job")

    seen = next(job.glob("*/agent/oracle.txt")).read_text()
    assert "status 404" in seen and "/root/output" in seen and "sleep infinity" in seen
    for secret in (
        "contractbench",
        "ticket.json",
        "/tests/test.sh",
        SEED,
        episode_seed(SEED, "csrf-form-submit", 0),
    ):
        assert str(secret) not in seen
    assert rewards(job)["csrf-form-submit"]["reward"] == 0
