"""The commands, on the packs whose agents have tools but no shell."""

import io
import json
import re
import subprocess
import sys

import pytest

from contractbench.episode import spec
from contractbench.origin import install_command
from tests.support.provider import StandIn
from tests.support.provider_script import DONE, Call, Reply, replies
from tests.support.running import cli, records

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("workplace")]


@pytest.fixture(autouse=True)
def no_sandbox(monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("A sandbox was probed.")

    monkeypatch.setattr(spec, "choose_backend", refuse)


def run(provider, pack, task):
    agent = ["--agent", "vllm/any", "--base-url", provider.url]
    return cli("run", agent, "--pack", pack, "--tasks", task, "--outdir", "out")


def without_extras(*arguments):
    hide = "import sys; sys.modules.update(mcp=None, playwright=None)"
    code = f"{hide}; from contractbench.cli import main; sys.exit(main(sys.argv[1:]))"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_the_oracle_passes_and_its_results_are_verified_without_the_extras():
    assert cli("run", "--agent", "oracle", "--pack", "mcp", "--outdir", "out").code == 0
    assert [(each["strict"], each["sandbox"]) for each in records("out").values()] == [(True, "none")] * 4
    verified = without_extras("verify", "out")
    assert verified.returncode == 0, verified.stdout + verified.stderr
    (group,) = json.loads(cli("report", "--results-dir", "out", "--format", "json").out)["groups"]
    assert (group["pack"], group["passed"]) == ("mcp", 4)


def test_a_models_unquoted_ids_reach_the_task_as_numbers():
    def script(conversation):
        if conversation.turn == 0:
            return Reply(calls=[Call("{}", "read_alerts")])
        ts = re.search(r"ts ([\d.]+)", conversation.results[0])[1]
        post = Call(f'{{"text": "Done.", "thread_ts": {ts}}}', "post_message")
        return (
            Reply(calls=[post, Call('{"commit": 12e45678}', "roll_back")]) if conversation.turn == 1 else DONE
        )

    with StandIn(script) as provider:
        assert run(provider, "mcp", "mcp-numeric-strings").code == 0
    assert "bash" not in provider.conversations[0].tools
    ((folder, record),) = records("out").items()
    assert (record["label"], record["failure_labels"][0]["cause"]) == ("MUTATED_TOKEN", "retyped")
    assert cli("verify", "out").code == 0
    assert "JSON number" in cli("show", f"out/{folder}").out


@pytest.mark.needs("chromium")
def test_a_model_that_clicks_three_times_from_one_snapshot_revokes_the_wrong_keys():
    def script(conversation):
        if conversation.turn != 1:
            return DONE if conversation.turn else Reply(calls=[Call('{"url": "/"}', "open")])
        names = re.findall("- `(.+)`", conversation.instruction)
        refs = [re.search(rf'(?s)"{name}".*?ref=(\d+)', conversation.results[0])[1] for name in names]
        return Reply(calls=[Call(f'{{"ref": {ref}}}', "click") for ref in refs])

    with StandIn(script) as provider:
        assert run(provider, "browser", "browser-stale-view").code == 0
    assert provider.conversations[0].tools == ["open", "snapshot", "click", "type", "wait"]
    ((folder, record),) = records("out").items()
    assert (record["reward"], record["label"], record["sandbox"]) == (0, "VERSION_CONFLICT", "none")
    assert without_extras("verify", "out").returncode == 0
    assert "reordered" in cli("show", f"out/{folder}").out


@pytest.mark.parametrize("pack", ["mcp", "browser"])
def test_a_missing_extra_is_named_before_any_call(pack):
    with StandIn(replies()) as provider:
        ran = without_extras("run", "--agent", "vllm/any", "--base-url", provider.url, "--pack", pack)
    assert (ran.returncode, provider.conversations) == (2, [])
    assert install_command(pack) in ran.stderr


@pytest.mark.parametrize(
    ("variable", "value", "advice"),
    [
        ("CONTRACTBENCH_CHROMIUM", "/nowhere", "not a program"),
        ("CONTRACTBENCH_CHROMIUM", "false", "does not start"),
    ],
)
def test_a_missing_or_broken_chromium_is_named_before_any_call(monkeypatch, variable, value, advice):
    monkeypatch.delenv("CONTRACTBENCH_CHROMIUM", raising=False)
    monkeypatch.setenv(variable, value)
    with StandIn(replies()) as provider:
        ran = run(provider, "browser", "browser-stale-view")
    assert (ran.code, provider.conversations) == (2, [])
    assert advice in " ".join(ran.err.split())


def test_a_scripted_baseline_says_that_it_cannot_play():
    ran = cli("run", "--agent", "scripted/dawdler", "--pack", "mcp", "--outdir", "out")
    assert (ran.code, records("out")) == (2, {})
    assert "can't play mcp-" in ran.err


def test_a_person_can_play(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO(":call list_batches\n"))
    ran = cli("play", "mcp-expiring-handle")
    assert ran.code == 0
    assert "Tool renew_transaction" in ran.out
    assert "seconds_to_post" in ran.out
