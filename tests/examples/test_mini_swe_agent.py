import os
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import platformdirs
import pytest

from tests.support.outside import only_record, only_trace, reported, solving, trial
from tests.support.provider import StandIn
from tests.support.provider_script import Fault, replies
from tests.support.running import KEY

ROOT = Path(__file__).parents[2]
PACKAGE = "mini-swe-agent==2.4.6"

pytestmark = [pytest.mark.heavy, pytest.mark.needs("bwrap"), pytest.mark.usefixtures("workplace")]


@pytest.fixture(scope="module")
def python():
    """A cached environment that adds the package, which is large, to what is installed in ours."""
    folder = platformdirs.user_cache_path("contractbench") / f"{PACKAGE}-{sys.implementation.cache_tag}"
    python, installed = folder / "bin" / "python", folder / "installed"
    ours = sysconfig.get_path("purelib")
    if not installed.exists() or installed.read_text() != ours:
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        (next(folder.glob("lib/*/site-packages")) / "ours.pth").write_text(
            f"import site; site.addsitedir({ours!r})\n"
        )
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", PACKAGE], check=True)
        installed.write_text(ours)
    return python


def run(python, script):
    """Any request for a host but the stand-in goes to a proxy of ours, which must hear nothing."""
    with StandIn(script) as provider, socket.create_server(("127.0.0.1", 0)) as proxy:
        trap = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(Path.cwd()),
            "PYTHONPATH": str(ROOT),
            "http_proxy": trap,
            "https_proxy": trap,
            "no_proxy": "127.0.0.1",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "MSWEA_MODEL_NAME": "openai/gpt-4o",
            "OPENAI_BASE_URL": provider.url,
            "OPENAI_API_KEY": KEY,
        }
        command = [
            python,
            "-m",
            "contractbench",
            "run",
            "--agent",
            "py:examples.mini_swe_agent:play",
            *trial(),
        ]
        ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
        assert not provider.refusals
    return ran


def test_the_real_package_solves_a_task_and_reports_its_usage(python):
    ran = run(python, replies(solving(), "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"))
    assert (ran.returncode, only_trace()["notes"]) == (0, []), ran.stderr
    record, trace = only_record(), only_trace()
    assert (record["stop_reason"], record["tokens"]["input"], trace["turns"]) == ("finished", 2000, 2)
    assert record["cost"] > 0 and trace["messages"][2]["tool_calls"][0]["command"] == solving()
    assert (reported()["agent"], reported()["passed"]) == ("py/mini-swe-agent/openai/gpt-4o", 1)


def test_a_refused_key_is_an_error_and_not_a_failure(python):
    ran = run(python, lambda _: Fault(401, f"Incorrect API key provided: {KEY}"))
    assert ran.returncode == 1, ran.stderr
    assert "The provider failed" in only_record()["error"] and KEY not in only_record()["error"]
