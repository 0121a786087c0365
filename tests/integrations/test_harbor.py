"""The export, the server, the verifier and `collect`, without Harbor or containers."""

import asyncio
import json
import shutil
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
from contractbench.integrations.harbor.handover import ServerLog, Ticket
from contractbench.integrations.harbor.verifier import verify
from contractbench.integrations.pack_files import LEDGER
from contractbench.packs import list_tasks
from tests.support.packs import write_task
from tests.support.running import cli, records, snapshot

pytestmark = pytest.mark.usefixtures("workplace")

FORM, RECALL = "csrf-form-submit", "multi-turn-recall"
CONNECT = "connect((host, int(port)))"


def export(*more, tasks=(FORM,)):
    return cli("export", "harbor", "--output", "tasks", "--tasks", *tasks, *more)


def ticket(name):
    return Ticket.open(image(name))


def image(name):
    """The folder that the verifier's Dockerfile makes."""
    folder = Path("images", name).absolute()
    shutil.copytree(Path("tasks", name, "tests"), folder, dirs_exist_ok=True)
    if not (folder / "contractbench").exists():
        with tarfile.open(folder / "contractbench.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    return folder


def loaded_in_image(name):
    """The pack, version and folder of the task that a new process finds there."""
    program = """
import pathlib
from contractbench.integrations.harbor import server, verifier
task = verifier.Ticket.open(pathlib.Path.cwd()).spec.task
print(task.pack, task.manifest.version, task.pack_folder.relative_to(pathlib.Path.cwd()))
"""
    return subprocess.check_output([sys.executable, "-c", program], cwd=image(name), text=True).split()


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


def play(name, *more, solve=True, first=lambda: None):
    """Run the exported instruction's solution against the server, and return the server's log."""
    export(*more, tasks=(name,))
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


def test_an_outside_pack_is_played_from_the_export_and_collected_once_the_user_names_it(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    log = play("ticket", "--pack", write_task(Path("mine")))
    Path("mine").rename("moved")

    assert judge("ticket", log, "job/a") == {"reward": 1, "success": 1, "strict": 1}
    judge("ticket", None, "job/b")
    unnamed = cli("collect", "job", "--outdir", "out")
    assert (unnamed.code, "--pack" in unnamed.err, Path("out").exists()) == (2, True, False)
    assert cli("collect", "job", "--outdir", "out", "--pack", "moved").code == 1
    assert [(each["pack"], each["reward"]) for each in records("out").values()] == [
        ("trial", 1),
        ("trial", None),
    ]
    assert cli("verify", "out", "--pack", "moved").code == 0


def test_an_earlier_version_of_another_built_in_pack_loads_in_the_image():
    assert export("--pack", "field@1.0.0", tasks=("lost-update",)).code == 0
    assert loaded_in_image("lost-update") == ["field", "1.0.0", "contractbench/packs/field"]


def test_an_installed_pack_that_imports_itself_by_name_loads_in_the_image(monkeypatch):
    pack = write_task(
        Path("site/acme_api"), "ticket", ('source = "RFC 6750"', "from acme_api.rfc import source")
    )
    (pack / "rfc.py").write_text("source = 'RFC 9110'")
    (info := Path("site/acme-1.0.dist-info")).mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[contractbench.packs]\ntrial = acme_api\n")
    monkeypatch.syspath_prepend(Path("site").absolute())

    assert export("--pack", "trial", tasks=("ticket",)).code == 0
    assert loaded_in_image("ticket") == ["trial", "0.1.0", "outside-packs/acme_api"]


def test_a_packs_hidden_files_environments_and_earlier_exports_stay_behind(workplace):
    write_task(Path())
    for name in (".env", ".git/config", "venv/pyvenv.cfg", "venv/lib/big.py", "data/prices.csv"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    assert export("--pack", ".", tasks=("ticket",)).code == export("--pack", ".", tasks=("ticket",)).code == 0

    copied = image("ticket") / "outside-packs" / workplace.name
    assert {path.name for path in copied.iterdir()} == {"pack.toml", "ticket", "data"}
    assert not any(bytes(workplace) in content for content, *_ in snapshot("tasks").values())


def test_a_pack_that_is_too_large_to_copy_into_every_task_is_refused():
    with (write_task(Path("mine")) / "dump.bin").open("wb") as file:
        file.truncate(17 << 20)
    ran = export("--pack", "mine", tasks=("ticket",))

    assert (ran.code, "dump.bin" in ran.err.replace("\n", ""), Path("tasks").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("pack", "reason"), [("mcp", "own mcp tools"), ("browser", "own browser tools"), ("cli", "home folder")]
)
def test_tasks_that_harbor_cannot_play_are_refused_with_the_reason(pack, reason):
    ran = export("--pack", pack, tasks=("*",))

    assert (ran.code, reason in " ".join(ran.err.split()), Path("tasks").exists()) == (2, True, False)


def test_a_refusal_says_how_to_export_the_other_tasks():
    write_task(Path("mine"), "by_tools", ("    tier =", '    surface = "mcp"\n    tier ='))
    ran = export("--pack", write_task(Path("mine")), tasks=("*",))

    assert " ".join(ran.err.split()).endswith("Export the others with --tasks ticket")


def test_the_agents_image_checks_for_the_programs_that_a_task_needs():
    needs = ("    tier =", '    programs = ("sh", "no-such-program")\n    tier =')
    export("--pack", write_task(Path("mine"), "ticket", needs), tasks=("ticket",))
    lines = Path("tasks/ticket/environment/Dockerfile").read_text().splitlines()

    steps = [line.removeprefix("RUN ") for line in lines if "command -v" in line]
    found, missing = (subprocess.run(["sh", "-c", step], capture_output=True, text=True) for step in steps)
    assert (found.returncode, missing.returncode, "--base-image" in missing.stderr) == (0, 1, True)
