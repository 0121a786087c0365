import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import contractbench
from contractbench.integrations.ray import private_cluster_environment
from contractbench.packs import load_pack
from tests.support.provider import StandIn
from tests.support.provider_script import Fault, replies
from tests.support.running import KEY, TASK, alive, cli, descendants, records, start, verdicts, wait_until

pytestmark = pytest.mark.usefixtures("workplace")

HEAD = """
import ray, sys
small = {"num_cpus": 1, "include_dashboard": False, "object_store_memory": 80 << 20}
context = ray.init("local", _temp_dir=sys.argv[1], **small)
print("address", context.address_info["gcs_address"], flush=True)
sys.stdin.read()
"""


class Cluster:
    """Nodes on loopback that have no key and a current folder of their own."""

    def __init__(self, folder):
        self.folder, self.nodes = folder, []
        head = self._start("-c", HEAD, folder)
        self.address = next(line for line in head.stdout if line.startswith("address ")).split()[1]
        assert self.address.startswith("127.0.0.1:")
        self.flags = ["--executor", "ray", "--ray-address", self.address]

    def add_node(self, **variables):
        options = f"--address={self.address} --num-cpus=1 --object-store-memory={80 << 20} --block"
        node = self._start("-m", "ray.scripts.scripts", "start", *options.split(), **variables)
        next(line for line in node.stdout if "Ray runtime started" in line)
        return node

    def stop(self, node):
        processes = [*descendants(node.pid), psutil.Process(node.pid)]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        node.wait()
        wait_until(lambda: not alive(processes))

    def _start(self, *arguments, **variables):
        with private_cluster_environment():
            environment = os.environ | {"PYTHONUNBUFFERED": "1"} | variables
        del environment["OPENAI_API_KEY"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.nodes.append(
            subprocess.Popen([sys.executable, *arguments], env=environment, cwd=self.folder, **pipes)
        )
        return self.nodes[-1]


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # The drivers keep to loopback too.
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # Ray's socket paths are too long for pytest's own folders.
    with tempfile.TemporaryDirectory(prefix="ray-") as folder:
        cluster = Cluster(folder)
        try:
            yield cluster
        finally:
            for node in reversed(cluster.nodes):
                if node.poll() is None:
                    cluster.stop(node)


@contextmanager
def running(*arguments):
    process = start("run", "--tasks", TASK, *arguments)
    try:
        yield process
    finally:
        process.kill()


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    ran = cli("run", "--agent", "null", "--tasks", TASK, "--executor", "ray")
    assert ran.code == 2 and "pip install '.[ray]'" in ran.err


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
        with running(flags, cluster.flags, "--outdir", "ray") as driver:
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

    with running("--agent", "oracle", "--k", 8, cluster.flags, "--outdir", "out") as driver:
        _, notes = driver.communicate(timeout=300)
    assert driver.returncode == 0 and "it has pack core 9.9.9" in notes, notes
    assert cli("verify", "out").out == "Verified: 8.\n"

    shutil.copytree(core.folder, "mine")
    with running(
        "--agent", "oracle", "--k", 8, "--pack", "mine", cluster.flags, "--outdir", "sent"
    ) as driver:
        _, notes = driver.communicate(timeout=300)
    assert driver.returncode == 0 and "refused" not in notes, notes
    assert verdicts("sent") == verdicts("out")


@pytest.mark.heavy
@pytest.mark.needs("bwrap")
def test_without_an_address_a_cluster_lasts_as_long_as_the_run_and_a_bad_key_stops_it():
    with StandIn(replies(Fault(401, "Incorrect API key provided"))) as provider:
        flags = ["--agent", "openai/gpt-4o", "--base-url", provider.url, "--executor", "ray"]
        with running(flags) as driver:
            wait_until(lambda: provider.conversations or driver.poll() is not None, 300)
            started = descendants(driver.pid)
            _, notes = driver.communicate(timeout=300)
    assert driver.returncode == 2 and "OPENAI_API_KEY" in notes, notes
    wait_until(lambda: not alive(started))
