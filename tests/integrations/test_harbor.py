"""The export, the server, the verifier and `collect`, without Harbor or containers."""

import asyncio
import json
import socket
import subprocess
import sys
import tarfile
import time
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from contractbench.agents.builtin.reference import read_solution, solution_command
from contractbench.contracts.seeds import episode_seed, epoch_for
from contractbench.episode.surfaces import in_process
from contractbench.integrations.harbor import server
from contractbench.integrations.harbor.folder import LEDGER
from contractbench.integrations.harbor.handover import ServerLog, Ticket
from contractbench.integrations.harbor.verifier import verify
from contractbench.packs import list_tasks
from tests.support.running import cli, records, snapshot

pytestmark = pytest.mark.usefixtures("workplace")

FORM, RECALL = "csrf-form-submit", "multi-turn-recall"
CONNECT = "connect((host, int(port)))"


def export(*more, tasks=(FORM,)):
    return cli("export", "harbor", "--output", "tasks", "--tasks", *tasks, *more)


def ticket(name):
    return Ticket.model_validate_json(Path("tasks", name, "tests/ticket.json").read_bytes())


def test_every_core_task_is_exported_and_its_seed_is_only_with_the_server_and_the_verifier():
    assert cli("export", "harbor", "--seed", 918273645, "--output", "tasks").code == 0

    for task in list_tasks():
        folder = Path("tasks", task.name)
        assert (
            tomllib.loads((folder / "task.toml").read_text())["task"]["name"] == f"contractbench/{task.name}"
        )
        seeds = (b"918273645", str(episode_seed(918273645, task.name, 0)).encode())
        holders = {
            file for file, (content, *_) in snapshot(folder).items() if any(s in content for s in seeds)
        }
        assert holders == {folder / "environment/api/ticket.json", folder / "tests/ticket.json"}


def test_the_packed_source_is_all_of_ours_that_the_server_and_verifier_import():
    export()
    with tarfile.open(f"tasks/{FORM}/tests/contractbench.tar.gz") as archive:
        archive.extractall("image", filter="data")
    program = """
import contractbench.integrations.harbor.server, contractbench.integrations.harbor.verifier
print(contractbench.__file__, len(contractbench.list_tasks()))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd="image", text=True)
    assert printed.split() == [str(Path("image/contractbench/__init__.py").resolve()), "33"]


def test_a_new_export_replaces_the_last_and_leaves_other_files():
    export(tasks=(FORM, RECALL))
    Path("tasks/notes.txt").write_text("mine")

    assert export("--seed", 5).code == 0
    assert {path.name for path in Path("tasks").iterdir()} == {FORM, LEDGER, "notes.txt"}
    assert ticket(FORM).spec.run_seed == 5


def edit_a_file():
    export()
    Path(f"tasks/{FORM}/task.toml").write_text("edited")


def put_a_task_there():
    Path(f"tasks/{FORM}").mkdir(parents=True)
    Path(f"tasks/{FORM}/instruction.md").write_text("mine")


def put_a_link_there():
    Path("tasks").mkdir()
    Path("elsewhere").mkdir()
    Path(f"tasks/{FORM}").symlink_to(Path("elsewhere").absolute())


def put_a_file_there():
    Path("tasks").mkdir()
    Path(f"tasks/{FORM}").write_text("mine")


@pytest.mark.parametrize("prepare", [edit_a_file, put_a_task_there, put_a_link_there, put_a_file_there])
def test_it_overwrites_nothing_that_it_did_not_write(prepare):
    prepare()
    before = snapshot(".")
    ran = export("--seed", 1)

    assert (ran.code, snapshot(".")) == (2, before)
    assert "is in the way" in " ".join(ran.err.split())


@pytest.mark.parametrize(
    "wrong",
    [["--seed", "x"], ["--pack", "core@0.1.0"], ["--set", "ttl_scal=2"], ["--base-image", "a\nRUN b"]],
)
def test_a_wrong_option_writes_nothing(wrong):
    assert export(*wrong).code == 2
    assert not Path("tasks").exists()


def play(name, *, solve=True, first=lambda: None):
    """Run the exported instruction's solution against the server, and return the server's log."""
    export(tasks=(name,))
    Path("output").mkdir(exist_ok=True)

    async def trial():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            over, port = asyncio.Event(), listener.getsockname()[1]
            serving = asyncio.create_task(server.serve(ticket(name), listener, over))
            await asyncio.sleep(0.01)
            first()
            if solve:
                text = Path("tasks", name, "instruction.md").read_text().replace("/root/output", "./output")
                solution = read_solution(ticket(name).spec.task)
                command = solution_command(solution, ".py", text)
                assert CONNECT in command
                command = command.replace(CONNECT, f"connect(('127.0.0.1', {port}))")
                await asyncio.to_thread(subprocess.run, ["bash", "-c", command], check=True)
            over.set()
            return await serving

    return asyncio.run(trial())


def judge(name, log, trial="job/one", **result):
    """Run the verifier, and leave a trial's folder as Harbor would."""
    folder = Path(trial)
    folder.mkdir(parents=True)
    if log:
        (folder / "log.json").write_text(log.model_dump_json())
    code = verify(ticket(name), folder / "log.json", Path("output").absolute(), folder / "verifier")
    (folder / "trial.log").touch()
    agent = {"name": "terminus", "model_info": {"provider": "acme", "name": "big"}}
    usual = {"task_name": f"contractbench/{name}", "reward_valid": code == 0, "agent_info": agent}
    (folder / "result.json").write_text(json.dumps(usual | {"exception_info": None} | result))
    reward = folder / "verifier/reward.json"
    return json.loads(reward.read_text()) if reward.exists() else None


def test_a_url_that_was_signed_at_the_export_is_good():
    log = play(RECALL)

    assert log.site.epoch == epoch_for(episode_seed(0, RECALL, 0))
    assert f"Unix time {log.site.epoch:.0f}" in Path(f"tasks/{RECALL}/instruction.md").read_text()
    assert judge(RECALL, log) == {"reward": 1, "success": 1, "strict": 1}
    assert cli("verify", "job/one/verifier/episode").code == 0


def test_the_wait_for_the_first_request_is_not_on_the_clock(monkeypatch):
    hours = []
    monkeypatch.setattr(
        in_process, "time", SimpleNamespace(time=time.time, monotonic=lambda: 3600 * len(hours))
    )

    assert play(FORM, first=lambda: hours.append(1)).elapsed == 0


def test_the_right_files_score_nothing_without_the_requests_or_after_the_limit():
    solved, idle = play(FORM), play(FORM, solve=False)

    assert judge(FORM, solved, "job/a")["reward"] == 1
    assert judge(FORM, idle, "job/b")["reward"] == 0
    assert judge(FORM, solved.model_copy(update={"elapsed": 601}), "job/c")["reward"] == 0


def test_a_lost_log_or_a_fault_of_the_task_gives_no_reward():
    log = play(FORM, solve=False)

    assert judge(FORM, None, "job/a") is None
    assert judge(FORM, ServerLog(**dict(log) | {"error": "It broke."}), "job/b") is None
    ran = cli("collect", "job")
    assert ran.code == 2 and "No trial" in ran.err


def test_collect_names_the_agent_and_counts_a_providers_fault_as_an_error():
    log = play(FORM)
    judge(FORM, log, "job/a", agent_result={"n_input_tokens": 70, "cost_usd": 0.25})
    fault = {"exception_type": "ApiRateLimitError", "exception_message": "Slow down."}
    judge(FORM, log, "job/b", reward_valid=False, exception_info=fault)

    assert cli("collect", "job", "--outdir", "out").code == 1
    first, second = records("out").values()
    assert (first["agent"], first["reward"]) == ("harbor/terminus/acme/big", 1)
    assert (first["tokens"]["input"], first["cost"]) == (70, 0.25)
    assert (second["reward"], second["error"]) == (None, "Harbor reported ApiRateLimitError: Slow down.")
    assert cli("verify", "out").code == 0

    before = snapshot("out")
    assert cli("collect", "job", "--outdir", "out").code == 2
    assert cli("collect", "tasks").code == 2
    assert snapshot("out") == before
