import json
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

from contractbench.cli import main
from tests.support.manual import ROOT

SERVE = ROOT / "scripts" / "serve-small-model"


@pytest.fixture
def served(tmp_path):
    subprocess.run([SERVE, "--install"], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path / "server.log"
    with log.open("w") as sink:
        server = subprocess.Popen(
            [SERVE, str(port)], stdout=sink, stderr=sink, env=os.environ | {"OMP_NUM_THREADS": "1"}
        )
    try:
        deadline = time.monotonic() + 900
        while not listening(port):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.slow
@pytest.mark.needs("bwrap")
def test_a_real_model_is_scored_end_to_end(served):
    command = (
        f"run --agent vllm/HuggingFaceTB/SmolLM2-135M-Instruct --base-url {served} --tool-format text "
        "--tasks scheduled-maintenance --max-turns 1 --max-tokens 80 --temperature 0 --outdir results"
    )

    assert main(command.split()) == 0

    (folder,) = Path("results").glob("*/run_0/scheduled-maintenance")
    record = json.loads((folder / "reward.json").read_text())
    trace = json.loads((folder / "agent_trace.json").read_text())
    assert (record["status"], record["cost"]) == ("scored", None)
    assert record["tokens"]["output"] > 0
    assert any(call["command"] for message in trace["messages"] for call in message.get("tool_calls") or [])
    events = [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]
    assert {"turn", "request"} <= {event.get("kind") for event in events}
    assert main(["verify", "results"]) == 0
