"""The examples for three real frameworks, against a stand-in model: clean, and with planted faults."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from contractbench import load_results
from tests.support.faulty_agent import TASK, link_in, mistyped, same
from tests.support.provider import StandIn
from tests.support.provider_script import DONE, Call, Fault, Reply
from tests.support.running import KEY, cli

ROOT = Path(__file__).parents[2]
FRAMEWORKS = ["openai_agents", "pydantic_ai", "langgraph"]
PLANTED = "py:tests.examples.planted:AGENTS"
EXAMPLES = [f"py:examples.{name}_agent:play" for name in FRAMEWORKS]

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("workplace")]


def downloading(copy):
    """A model that reads the page, and writes the link out as `copy` makes it from what it is shown."""

    def script(conversation):
        base = re.search(r"http://[\d.]+:\d+", conversation.instruction)[0]
        match conversation.turn:
            case 0:
                return Reply(calls=[Call(json.dumps({"url": f"{base}/task"}), "http_request")])
            case 1:
                url = copy(link_in(conversation.results[0]).removesuffix("...[truncated]"))
                call = Call(json.dumps({"url": url, "save_as": "file_0.txt"}), "http_request")
                return Reply("Here is the link.", [call])
        return DONE

    return script


def run(script, agents, status=0):
    """Any request for a host but the stand-in goes to a proxy of ours, which must hear nothing."""
    with StandIn(script) as provider, socket.create_server(("127.0.0.1", 0)) as proxy:
        trap = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        environment = {
            "HOME": str(Path.cwd()),
            "PYTHONPATH": os.pathsep.join([str(ROOT / "src"), str(ROOT)]),
            "http_proxy": trap,
            "https_proxy": trap,
            "no_proxy": "127.0.0.1",
            "LANGSMITH_TRACING": "true",  # The example must turn it off.
            "MODEL": "gpt-4o",
            "OPENAI_BASE_URL": provider.url,
            "OPENAI_API_KEY": KEY,
        }
        command = [sys.executable, "-m", "contractbench", "run", "--surface", "direct", "--outdir", "out"]
        command += ["--concurrency", "1", "--tasks", TASK, "--set", "hardening=off"]
        command += [word for agent in agents for word in ("--agent", agent)]
        ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
        assert (ran.returncode, provider.refusals) == (status, []), ran.stdout + ran.stderr
    episodes = load_results("out")
    assert len(episodes) == len(agents)
    assert cli("verify", "out").code == 0
    return episodes


def test_each_example_passes_and_reports_its_tokens_and_transcript():
    for episode in run(downloading(same), EXAMPLES):
        record, trace = episode.record, episode.trace
        assert (record.strict, record.carriage, trace.notes) == (True, {"signed_url": "typed"}, []), (
            record.agent
        )
        assert (record.tokens.input, record.tokens.output, trace.turns) == (3000, 300, 3)
        roles = [message.role for message in trace.messages]
        assert roles == ["system", "user", *["assistant", "tool"] * 2, "assistant"]
        assert trace.messages[4].model_input == [(0, 4)]


def test_a_miscopying_model_is_named_from_the_hooks_and_from_the_frameworks_own_history():
    episodes = run(downloading(mistyped), [*EXAMPLES, *(f"{PLANTED}.{name}.history" for name in FRAMEWORKS)])
    assert [(each.record.decisive.cause, each.record.decisive.blame) for each in episodes] == [
        ("chars_changed", "model")
    ] * 6


def test_a_decoding_tool_and_a_cutting_framework_each_get_their_own_blame():
    faults = {
        "decoding_tool": ("percent_decoded", "tool"),
        "decoded_response": ("percent_decoded", "tool"),
        "cutting_framework": ("cut", "framework"),
    }
    expected = {(name, fault): found for name in FRAMEWORKS for fault, found in faults.items()}
    expected |= dict.fromkeys(
        [("pydantic_ai", "cut_request"), ("langgraph", "cut_arguments")], ("cut", "framework")
    )
    # Only a history processor leaves its cut in the framework's own history.
    expected |= {(name, "history_cut"): ("cut", "unknown") for name in FRAMEWORKS}
    expected["pydantic_ai", "history_cut"] = ("cut", "tool_or_framework_cut")
    episodes = run(downloading(same), [f"{PLANTED}.{a}.{b}" for a, b in expected])
    found = {each.record.agent: (each.record.decisive.cause, each.record.decisive.blame) for each in episodes}
    assert found == {f"py/{name}_agent/{fault}": value for (name, fault), value in expected.items()}


def test_each_example_waits_on_the_episodes_clock_writes_files_and_stops_at_its_limit():
    def script(conversation):
        if conversation.turn:
            return Reply(calls=[Call('{"seconds": 5}', "wait")])
        return Reply(calls=[Call('{"name": "file_0.txt", "content": "mine"}', "write_file")])

    for episode in run(script, EXAMPLES):
        record = episode.record
        assert (record.stop_reason, record.virtual_seconds, episode.trace.turns) == ("max_turns", 495, 100)
        assert episode.outputs == {"file_0.txt": b"mine"}


def test_a_refused_key_is_an_error_and_not_a_failure():
    for episode in run(lambda _: Fault(401, f"Incorrect API key provided: {KEY}"), EXAMPLES, status=1):
        assert "The provider failed" in episode.record.error and KEY not in episode.record.error
