"""Every kind of agent, on the surfaces that have no shell."""

import asyncio
import json
import re
import resource
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from mcp import Client, StdioServerParameters

from tests.support import no_shell
from tests.support.mcp_client import say
from tests.support.model_play import CHAT, WIRES, play
from tests.support.provider import StandIn
from tests.support.running import TASK, cli, records, start

pytestmark = pytest.mark.usefixtures("workplace")

SUPPORT = Path(no_shell.__file__).parent
AGENTS = "py:tests.support.no_shell"


def run(surface, *more, tasks=TASK):
    return cli("run", "--surface", surface, "--tasks", tasks, "--outdir", "out", *more)


def passed(surface):
    """The one stored record, which must be a strict pass on this surface that verifies."""
    (record,) = records("out").values()
    assert (record["strict"], record["clock"], record["sandbox"]) == (True, "virtual", "none"), record
    assert (record["configuration"]["surface"], record["clock_exact"]) == (surface, True)
    assert cli("verify", "out").code == 0
    return record


@pytest.mark.parametrize("surface", ["http", "direct"])
def test_tasks_that_need_code_are_left_out_with_a_notice(surface):
    ran = run(surface, "--agent", "oracle", tasks=f"{TASK},cumulative-hash-chain")
    assert ran.code == 0 and f"virtual clock, {surface} surface" in ran.out
    assert re.search(r"(?s)Left out, and not scored: 1 of 2.*cumulative-hash-chain", ran.err)
    passed(surface)
    assert f"surface={surface}" in cli("report", "out").out


def test_a_run_with_no_task_left_is_refused():
    ran = run("http", "--agent", "oracle", tasks="cumulative-hash-chain")
    assert (ran.code, "@no_code" in ran.err, records("out")) == (2, True, {})


def test_a_folder_is_not_resumed_on_another_surface():
    run("http", "--agent", "null")
    ran = run("direct", "--agent", "null")
    assert ran.code == 2 and "surface" in ran.err


@pytest.mark.parametrize("surface", ["http", "direct"])
def test_a_scripted_agent_has_its_flaw_and_no_other(surface):
    run(surface, "--agent", "scripted/reencoder", tasks=f"{TASK},presigned-url-download")
    labels = {record["task_id"]: record["label"] for record in records("out").values()}
    assert labels == {TASK: "SUCCESS", "presigned-url-download": "MUTATED_TOKEN"}


@pytest.mark.parametrize("tool_format", ["text", "native"])
def test_a_model_passes_with_our_tools(tool_format):
    with StandIn(no_shell.model) as provider:
        ran = run("http", "--agent", CHAT, "--base-url", provider.url, "--tool-format", tool_format)
    assert ran.code == 0, ran.err
    assert passed("http")["configuration"]["conduct"]["max_turns"] == 100
    assert "There is no shell" in provider.conversations[0].system
    assert "max_turns" not in cli("report", "out").out


@pytest.mark.heavy
@pytest.mark.parametrize("wire", WIRES)
def test_every_wire_lets_a_model_name_any_header(wire):
    played = play(wire, no_shell.model, episode={"surface": "http", "sandbox": "auto"})
    assert played.result.strict
    assert played.requests[0].tools == ["http_request", "wait", "write_file"]
    sent = json.dumps(played.requests[0].body)
    assert '"additionalProperties": {"type": "string"}' in sent


def test_a_model_is_refused_on_the_direct_surface_before_any_request():
    with StandIn(no_shell.model) as provider:
        ran = run("direct", "--agent", CHAT, "--base-url", provider.url)
    assert (ran.code, "no tools of its own" in ran.err, provider.conversations) == (2, True, [])


def test_settings_that_leave_no_time_to_type_are_refused():
    with StandIn(no_shell.model) as provider:
        more = ["--agent", CHAT, "--base-url", provider.url, "--typing-cost", 30]
        ran = run("http", *more, tasks="presigned-url-download")
    assert (ran.code, "infeasible" in ran.err, provider.conversations) == (2, True, [])


@pytest.mark.parametrize(
    ("surface", "function"), [("http", "with_our_tools"), ("direct", "with_its_own_tools")]
)
def test_a_function_passes(surface, function):
    assert run(surface, "--agent", f"{AGENTS}:{function}").code == 0
    passed(surface)


@pytest.mark.heavy
def test_an_agent_that_only_sends_requests_is_not_taken_for_silent():
    assert run("direct", "--agent", f"{AGENTS}:polling_for_a_while", "--provider-timeout", 2).code == 0


def test_a_function_that_runs_on_is_still_answered_by_its_own_episode(monkeypatch):
    monkeypatch.setattr("contractbench.episode.supervised.SECONDS_TO_WIND_UP", 0)
    run("direct", "--agent", f"{AGENTS}:overrunning")
    no_shell.may_go_on.set()
    assert no_shell.late_answers.get(timeout=120)["error"] == "episode_over"
    assert [record["stop_reason"] for record in records("out").values()] == ["timeout"]


@pytest.mark.heavy
def test_a_low_limit_on_open_files_lowers_the_concurrency_and_no_score():
    flags = ["--surface", "direct", "--tasks", TASK, "--k", 60, "--concurrency", 60, "--workers", 1]
    with start(
        *(
            "run",
            "--agent",
            f"{AGENTS}:slowly_with_its_own_tools",
            *flags,
            "--outdir",
            Path("out").absolute(),
        ),
        cwd=SUPPORT.parents[1],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)),
    ) as process:
        assert "only 8 episodes at once" in process.communicate()[1]
    assert [record["strict"] for record in records("out").values()] == [True] * 60


@pytest.mark.heavy
def test_a_program_passes_over_mcp():
    command = (
        f"cd {shlex.quote(str(SUPPORT.parents[1]))} && {shlex.quote(sys.executable)} -m {no_shell.__name__}"
    )
    assert run("http", "--agent", f"cmd:{command}").code == 0
    passed("http")


@pytest.mark.heavy
@pytest.mark.needs("node")
def test_a_node_program_passes_with_its_own_fetch():
    assert run("direct", "--agent", f"cmd:node {shlex.quote(str(SUPPORT / 'own_tools.mjs'))}").code == 0
    passed("direct")
    shown = cli("show", f"out/{next(iter(records('out')))}").out
    assert shown.index("Waited") < shown.index("GET /api/report")


@pytest.mark.heavy
def test_an_mcp_client_is_offered_the_tools_from_the_start():
    arguments = ["-m", "contractbench", "serve", "--mcp", "--surface", "http", TASK, "--outdir", "out"]

    async def client():
        async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            assert names == ["next_task", "http_request", "wait", "write_file", "finish"]
            await no_shell.over_mcp(client, await say(client, "next_task"))
            await say(client, "finish")

    asyncio.run(client())
    passed("http")


@pytest.mark.heavy
def test_one_task_is_served_on_the_virtual_clock():
    with start("serve", TASK, "--surface", "direct", "--outdir", "out", stdin=subprocess.PIPE) as server:
        address = next(found[1] for line in server.stderr if (found := re.search(r"at (http\S+)\.", line)))
        with requests.Session() as session:
            session.trust_env = False
            session.get(f"{address}/_contractbench/wait?seconds=601")
        server.wait(120)
    assert [record["stop_reason"] for record in records("out").values()] == ["timeout"]
