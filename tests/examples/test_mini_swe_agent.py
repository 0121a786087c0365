import socket
import subprocess
from pathlib import Path

import pytest

from benchmarks.guard_effect.trials import MINI, Trial, measure
from tests.support.mini_swe import environment_for, python_with_mini
from tests.support.outside import only_record, only_trace, reported, solving, trial
from tests.support.provider import StandIn
from tests.support.provider_script import Fault, replies
from tests.support.running import KEY

pytestmark = [pytest.mark.heavy, pytest.mark.needs("bwrap"), pytest.mark.usefixtures("workplace")]


@pytest.fixture(scope="module")
def python():
    return python_with_mini()


def run(python, script):
    """Any request for a host but the stand-in goes to a proxy of ours, which must hear nothing."""
    with StandIn(script) as provider, socket.create_server(("127.0.0.1", 0)) as proxy:
        trap = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        proxies = {"http_proxy": trap, "https_proxy": trap, "no_proxy": "127.0.0.1"}
        environment = environment_for(provider, Path.cwd()) | proxies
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


def test_the_guard_saves_a_url_from_its_default_output_limit():
    tasks = ("--tasks", "presigned-url-download", "extreme-url-length")
    effect = measure(Trial("", (*MINI, *tasks), behind_mini=True), Path.cwd())
    assert (effect.pairs, effect.plain.passed, effect.guarded.passed) == (2, 1, 2)
    assert effect.plain.failure == "TRUNCATED, framework"
