import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import contractbench
from contractbench.integrations.ray import private_cluster_environment
from contractbench.origin import install_command
from contractbench.packs import load_pack
from tests.support.provider import StandIn
from tests.support.provider_script import Fault, replies
from tests.support.running import KEY, TASK, alive, cli, descendants, records, start, verdicts, wait_until

pytestmark = pytest.mark.usefixtures("workplace")

NODES = """
import json, os, sys
from ray.cluster_utils import Cluster
small = {"num_cpus": 1, "object_store_memory": 80 << 20}
cluster = Cluster(initialize_head=True, head_node_args=small | {"include_dashboard": False})
print("ready", cluster.address, flush=True)
for line in sys.stdin:
    os.environ.update(json.loads(line))
    print("ready", cluster.add_node(**small).all_processes["raylet"][0].process.pid, flush=True)
"""


class Cluster:
    """Nodes on loopback that have no API key and a current folder of their own."""

    def __init__(self, folder):
        self.folder = folder
        with private_cluster_environment():
            environment = {name: value for name, value in os.environ.items() if value != KEY}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.keeper = subprocess.Popen([sys.executable, "-c", NODES], env=environment, cwd=folder, **pipes)

    def await_head(self):
        address = self._answer()
        assert address.startswith("127.0.0.1:")
        self.flags = ["--executor", "ray", "--ray-address", address]

    def add_node(self, **variables):
        print(json.dumps(variables), file=self.keeper.stdin, flush=True)
        return int(self._answer())

    def stop(self, pid):
        processes = [*descendants(pid), psutil.Process(pid)]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        wait_until(lambda: not alive(processes))

    def _answer(self):
        return next(line for line in self.keeper.stdout if line.startswith("ready ")).split()[1]


@pytest.fixture
def cluster(workplace):
    os.environ |= {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # The drivers keep to loopback too.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    # Ray's socket paths are too long for pytest's own folders.
    with tempfile.TemporaryDirectory(prefix="ray-") as folder:
        os.environ["RAY_TMPDIR"] = folder
        cluster = Cluster(folder)
        try:
            cluster.await_head()
            yield cluster
        finally:
            cluster.stop(cluster.keeper.pid)
            cluster.keeper.communicate()


@contextmanager
def running(*arguments):
    process = start("run", *arguments)
    try:
        yield process
    finally:
        process.kill()


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    ran = cli("run", "--agent", "null", "--tasks", TASK, "--executor", "ray")
    assert ran.code == 2 and install_command("ray") in ran.err


@pytest.mark.heavy
@pytest.mark.needs("bwrap")
def test_a_node_is_stopped_in_mid_run_and_the_results_equal_a_local_runs(cluster):
    node, honest = cluster.add_node(), replies("curl -s localhost:8080/api/status")

    def script(conversation):
        # The first two episodes end, and the next four wait on both nodes until one node is gone.
        if conversation.turn == 1 and not stopped and len(ended) >= 2:
            waiting.append(conversation)
            wait_until(lambda: stopped)
        elif conversation.turn == 1:
            ended.append(conversation)
        return honest(conversation)

    stopped, ended, waiting = [], [], []
    with StandIn(script, key=KEY) as provider:
        flags = ["--agent", "openai/gpt-4o", "--base-url", provider.url, "--k", 12, "--concurrency", 4]
        with running(flags, "--tasks", TASK, cluster.flags, "--outdir", "ray") as driver:
            wait_until(lambda: len(waiting) == 4 or driver.poll() is not None, 300)
            cluster.stop(node)
            stopped.append(node)
            _, notes = driver.communicate(timeout=300)
        assert (driver.returncode, notes.count("A worker was lost")) == (0, 1), notes
        assert sum(conversation.turn == 0 for conversation in provider.conversations) > 12
        assert cli("run", "--tasks", TASK, flags, "--outdir", "local").code == 0
    assert len(records("ray")) == 12
    assert verdicts("ray") == verdicts("local")
    kept = (file for file in Path(cluster.folder).rglob("*") if file.is_file())
    assert not any(KEY.encode() in file.read_bytes() for file in kept)


@pytest.mark.heavy
@pytest.mark.needs("bwrap")
def test_a_worker_with_another_pack_version_is_refused_and_a_folder_pack_is_sent(cluster):
    core = load_pack("core")
    shutil.copytree(Path(contractbench.__file__).parent, "other/contractbench")
    manifest = Path("other/contractbench/packs/core/pack.toml")
    manifest.write_text(
        manifest.read_text().replace(f'version = "{core.manifest.version}"', 'version = "9.9.9"')
    )
    cluster.add_node(PYTHONPATH=str(Path("other").absolute()))

    with running("--agent", "oracle", "--k", 8, "--tasks", TASK, cluster.flags, "--outdir", "out") as driver:
        _, notes = driver.communicate(timeout=300)
    assert driver.returncode == 0 and "it has pack core 9.9.9" in notes, notes
    assert cli("verify", "out").out == "Verified: 8.\n"

    assert cli("new", "mine").code == 0
    with running(
        "--agent", "oracle", "--k", 8, "--pack", "mine", cluster.flags, "--outdir", "sent"
    ) as driver:
        _, notes = driver.communicate(timeout=300)
    assert driver.returncode == 0 and "refused" not in notes, notes
    assert [record["strict"] for record in records("sent").values()] == [True] * 8


@pytest.mark.heavy
@pytest.mark.needs("bwrap")
def test_without_an_address_a_cluster_lasts_as_long_as_the_run_and_a_bad_key_stops_it():
    seen = threading.Event()
    with StandIn(lambda _: seen.wait(300) and Fault(401, "Incorrect API key provided")) as provider:
        flags = ["--agent", "openai/gpt-4o", "--base-url", provider.url, "--executor", "ray"]
        with running(flags, "--tasks", TASK) as driver:
            wait_until(lambda: provider.conversations or driver.poll() is not None, 300)
            assert provider.conversations, driver.communicate()[1]
            started = descendants(driver.pid)
            seen.set()
            _, notes = driver.communicate(timeout=300)
    assert driver.returncode == 2 and "OPENAI_API_KEY" in notes, notes
    wait_until(lambda: not alive(started))
