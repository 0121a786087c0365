"""The real Inspect AI, with a stand-in provider on loopback."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from contractbench.agents.builtin.reference import read_solution, solution_command
from contractbench.contracts.seeds import episode_seed
from contractbench.episode.surfaces.shell import ShellSurface
from contractbench.errors import UsageError
from contractbench.packs import find_task
from tests.support import no_shell
from tests.support.faulty_agent import cut, link_in, mistyped
from tests.support.provider import StandIn
from tests.support.provider_script import DONE, Call, Fault, Reply, bash, replies
from tests.support.running import TASK, alive, cli, descendants, records, snapshot, start

pytestmark = [pytest.mark.heavy, pytest.mark.needs("bwrap", "cc"), pytest.mark.usefixtures("workplace")]

LONG = "extreme-url-length"
URL_FROM_PAGE = """api.get("/task").find('href="(.+?)"')"""
MODEL = "openai-api/standin/any"
# What depends on the agent's name, its framework or the machine.
NOT_A_VERDICT = ("agent", "configuration", "configuration_key", "settings_sent", "tokens", "real_seconds")


@pytest.fixture(autouse=True)
def private_inspect(workplace, monkeypatch):
    """Inspect keeps its files in the test's folder, and can look up no host but the stand-in's."""
    look_up = socket.getaddrinfo

    def loopback_only(host, *more, **options):
        assert host in ("127.0.0.1", b"127.0.0.1"), f"something looked up {host}"
        return look_up(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    os.environ |= {"STANDIN_API_KEY": "dummy", "XDG_DATA_HOME": str(workplace / "data")}


def evaluate(script, tasks=TASK, parameters=None, **options):
    import inspect_ai

    with StandIn(script) as provider:
        (log,) = inspect_ai.eval(
            "contractbench/core",
            model=MODEL,
            model_base_url=provider.url,
            task_args={"tasks": tasks, "outdir": "out"} | (parameters or {}),
            display="none",
            max_retries=0,
            **options,
        )
    return log, provider


def run(script, tasks=TASK, *more):
    with StandIn(script) as provider:
        ran = cli("run", "--agent", "vllm/any", "--base-url", provider.url, "--tasks", tasks, *more)
    assert ran.code == 0, ran.err
    return provider


def verdicts(folder):
    return {
        place.split("/", 1)[1]: record | dict.fromkeys(NOT_A_VERDICT)
        for place, record in records(folder).items()
    }


def only_record(folder="out"):
    (record,) = records(folder).values()
    return record


def solving(name, then=DONE):
    def script(conversation):
        if conversation.turn:
            return then
        return bash(solution_command(read_solution(find_task(name)), ".py", conversation.instruction))

    return script


def test_the_command_works_outside_the_checkout_and_report_and_verify_read_its_results():
    with StandIn(solving(TASK)) as provider:
        command = [
            Path(sys.executable).with_name("inspect"),
            "eval",
            "contractbench/core",
            "--display",
            "plain",
        ]
        command += [
            "--model",
            MODEL,
            "--model-base-url",
            provider.url,
            "--epochs",
            "2",
            "--temperature",
            "0.5",
        ]
        command += ["-T", f"tasks={TASK},url-trap-*", "-T", "seed=7", "-T", "dials={ttl_scale: 2}"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr

    stored = records("results/inspect").values()
    assert {(each["task_id"], each["seed"], each["success"]) for each in stored} == {
        (name, episode_seed(7, name, run_id), name == TASK)
        for name in (TASK, "url-trap-ellipsis")
        for run_id in (0, 1)
    }
    for each in stored:
        assert each["dials"]["ttl_scale"] == 2
        assert each["configuration"]["conduct"]["sampling"] == {"temperature": 0.5}
    (group,) = json.loads(cli("report", "--results-dir", "results", "--format", "json").out)["groups"]
    assert (group["agent"], group["scored"], group["pass_rate"]) == (MODEL, 4, 0.5)
    assert cli("verify", "results").code == 0


def test_the_same_replies_get_the_same_prompts_outputs_and_verdicts_as_in_our_runner():
    slips = [
        Reply(calls=[Call('{"command": "echo unclosed')]),
        Reply(calls=[Call('{"cmd": "ls"}'), Call('{"command": "ls"}', name="shell")]),
        Reply(calls=[Call('{"command": "date +%s", "why": "extra"}')]),
        Reply(""),
        Reply(calls=[Call('{"command": "echo cut')], cut_off=True),
    ]

    def script(conversation):
        if conversation.turn < len(slips):
            return slips[conversation.turn]
        if conversation.turn > len(slips):
            return DONE
        return bash(solution_command(read_solution(find_task(TASK)), ".py", conversation.instruction))

    ours = run(script, TASK, "--outdir", "ours")
    _, theirs = evaluate(script)

    assert verdicts("out") == verdicts("ours")
    assert only_record()["success"]
    assert only_record()["server_log_summary"]["TOOL_INPUT_TOO_LONG"] == 1
    last, expected = theirs.conversations[-1], ours.conversations[-1]
    assert (last.system, last.heard) == (expected.system, expected.heard)


def typing_the_url(damage):
    """Read the page, then write its link out as a model would."""

    def script(conversation):
        if conversation.turn == 0:
            return bash("curl -s localhost:8080/task")
        if conversation.turn > 1:
            return DONE
        url = conversation.results[0].split('href="')[1].split('"')[0].replace("&amp;", "&")
        solution = read_solution(find_task(LONG))
        assert URL_FROM_PAGE in solution
        solution = solution.replace(URL_FROM_PAGE, repr(damage(url)))
        return bash(solution_command(solution, ".py", conversation.instruction))

    return script


@pytest.mark.parametrize(("damage", "label"), [(str, "SUCCESS"), (lambda url: url[:-20], "TRUNCATED")])
def test_a_long_url_reaches_the_model_whole_and_the_log_has_the_label_and_diagnosis(damage, label):
    run(typing_the_url(damage), LONG, "--outdir", "ours")
    log, provider = evaluate(typing_the_url(damage), LONG)

    assert len(provider.conversations[-1].results[0]) > 16 * 1024
    assert verdicts("out") == verdicts("ours")
    record, score = only_record(), log.samples[0].scores["verdict"]
    assert score.answer == record["label"] == label
    assert score.value == {name: float(record[name]) for name in ("success", "reward", "strict")}
    assert score.metadata["failure_labels"] == record["failure_labels"]
    if record["decisive"]:
        assert score.explanation == record["decisive"]["explanation"]


@pytest.mark.parametrize(
    ("script", "stop_reason"),
    [
        (replies(*["true"] * 40), "max_turns"),
        (replies("sleep 9999", "true"), "timeout"),
        (replies("true", Fault(400, "Too long.", code="context_length_exceeded")), "context_overflow"),
    ],
)
def test_limits_end_an_episode_as_in_our_runner(script, stop_reason):
    run(script, TASK, "--outdir", "ours")
    log, _ = evaluate(script)

    assert log.status == "success"
    assert only_record()["stop_reason"] == stop_reason
    assert verdicts("out") == verdicts("ours")


def own_agent():
    from inspect_ai.agent import react

    from contractbench.integrations.inspect import episode_tools

    return react(tools=[episode_tools()])


def own_solver(work):
    from inspect_ai.solver import solver
    from inspect_ai.tool import ToolDef

    @solver
    def scripted():
        async def solve(state, generate):
            await work(ToolDef(state.tools[0]).tool, state.user_prompt.text)
            return state

        return solve

    return scripted()


def test_an_agent_of_the_users_own_is_scored_and_marked_as_such():
    submit = Reply(calls=[Call('{"answer": "done"}', name="submit")])
    evaluate(solving(TASK, then=submit), parameters={"name": "lab/react"}, solver=own_agent())

    record = only_record()
    conduct = record["configuration"]["conduct"]
    assert (record["agent"], record["success"], record["tokens"]["input"]) == ("lab/react", True, 2000)
    assert (conduct["adapter"], conduct["external"]) == ("inspect/react", True)
    assert cli("verify", "out").code == 0


@pytest.mark.parametrize(
    ("trim", "damage", "blame"), [(str, mistyped, "model"), (cut(), str, "tool_or_framework_cut")]
)
def test_an_own_solver_is_judged_by_what_its_model_was_sent(trim, damage, blame):
    from inspect_ai.model import execute_tools, get_model
    from inspect_ai.solver import solver

    @solver
    def trimming():
        async def solve(state, generate):
            for _ in range(2):
                sent = [
                    each.model_copy(update={"content": trim(each.text)}) if each.role == "tool" else each
                    for each in state.messages
                ]
                state.messages.append((await get_model().generate(sent, state.tools)).message)
                state.messages += (await execute_tools(state.messages, state.tools)).messages
            return state

        return solve

    def script(conversation):
        url = damage(link_in(conversation.results[0])) if conversation.turn else "localhost:8080/task"
        return bash(f"curl -s '{url}'")

    evaluate(script, "presigned-url-download", {"dials": {"hardening": False}}, solver=trimming())
    assert (only_record()["decisive"]["blame"], cli("verify", "out").code) == (blame, 0)


def test_an_own_agent_is_stopped_when_its_time_is_up():
    _, provider = evaluate(replies("sleep 9999", *["true"] * 20), solver=own_agent())

    assert only_record()["stop_reason"] == "timeout"
    assert len(provider.conversations) == 2


def test_a_crash_in_an_own_solver_is_scored_on_what_was_done():
    async def work(bash, instruction):
        await bash(command=solution_command(read_solution(find_task(TASK)), ".py", instruction))
        raise KeyError("oops")

    log, _ = evaluate(replies(), solver=own_solver(work))

    assert (only_record()["stop_reason"], only_record()["success"]) == ("agent_crash", True)
    assert log.samples[0].scores["verdict"].answer == "SUCCESS"
    assert "oops" in next(Path("out").rglob("agent_trace.json")).read_text()


def assert_an_error(log, cause):
    assert log.status == "error"
    assert log.samples[0].error and not log.samples[0].scores
    assert (only_record()["status"], only_record()["reward"]) == ("error", None)
    assert cause in only_record()["error"]


@pytest.mark.parametrize("solver", [lambda: None, own_agent])
def test_a_fault_of_the_provider_is_an_error(solver):
    log, _ = evaluate(replies("true", Fault(401, "No such key.")), solver=solver())
    assert_an_error(log, "No such key.")


@pytest.mark.parametrize("swallowed", [False, True])
def test_a_fault_of_ours_is_an_error_even_if_the_solver_swallows_it(monkeypatch, swallowed):
    async def broken(*_):
        raise PermissionError("the sandbox broke")

    async def work(bash, instruction):
        await asyncio.gather(bash(command="true"), return_exceptions=True)

    monkeypatch.setattr(ShellSurface, "call", broken)
    log, _ = evaluate(replies("true"), solver=own_solver(work) if swallowed else None)
    assert_an_error(log, "the sandbox broke")


def test_a_limit_on_real_time_is_an_error_and_leaves_nothing_running():
    before = set(descendants(os.getpid()))
    log, _ = evaluate(replies("while :; do :; done"), time_limit=8)

    assert_an_error(log, "Inspect stopped the sample")
    assert not alive(set(descendants(os.getpid())) - before)


@pytest.mark.parametrize("log_format", ["eval", "json"])
def test_a_report_knows_what_an_eval_has_yet_to_play(log_format):
    reports = []

    def script(_):
        if records("out"):
            (group,) = json.loads(start("report", "out", "--format", "json").communicate()[0])["groups"]
            reports.append(group["not_ranked"])
        return DONE

    evaluate(script, "@timing", limit=2, max_samples=1, log_format=log_format)
    assert reports == ["incomplete: 1 of 2 played"]
    assert not list(Path("out").rglob("unplayed.json"))


def test_an_error_stops_no_other_sample_and_a_retry_fills_it_in():
    import inspect_ai

    faults = [Fault(401)]
    with StandIn(lambda _: faults.pop() if faults else DONE) as provider:
        options = {"model": MODEL, "model_base_url": provider.url, "display": "none", "epochs": 3}
        (log,) = inspect_ai.eval("contractbench/core", task_args={"tasks": TASK}, **options)
        assert sorted(each["status"] for each in records("results").values()) == ["error", "scored", "scored"]
        (log,) = inspect_ai.eval_retry(log, display="none")

    assert log.status == "success"
    assert [each["status"] for each in records("results").values()] == ["scored"] * 3


@pytest.mark.parametrize(
    ("parameters", "words"), [({}, "scored episode already"), ({"seed": 1}, "seed: 0 there")]
)
def test_stored_episodes_are_kept_and_the_model_is_not_called(parameters, words):
    evaluate(replies())
    before = snapshot("out")
    log, provider = evaluate(replies(), parameters=parameters)

    assert words in log.samples[0].error.message
    assert not provider.conversations
    assert snapshot("out") == before


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"tasks": "scheduled-maintenanc"}, "Did you mean"),
        ({"seed": "random"}, "The seed must be"),
        ({"seed": True}, "The seed must be"),
        ({"dials": "ttl_scale=2"}, "Give dials as a mapping"),
        ({"dials": {"ttl_scal": 2}}, "Did you mean"),
        ({"clock": "real"}, "Unknown clock"),
        ({"timeout": 0}, "above 0"),
    ],
)
def test_a_wrong_parameter_is_refused_at_once(parameters, words):
    from contractbench.integrations.inspect import core

    with pytest.raises(UsageError, match=words):
        core(**parameters)


def test_the_http_surface_gives_the_verdict_of_run_and_leaves_out_what_needs_code():
    log, provider = evaluate(no_shell.model, f"{TASK},cumulative-hash-chain", {"surface": "http"})
    run(no_shell.model, TASK, "--surface", "http", "--outdir", "ours")

    assert (log.status, only_record()["strict"]) == ("success", True)
    assert verdicts("out") == verdicts("ours")
    assert provider.conversations[0].tools == ["http_request", "wait", "write_file"]


def test_a_model_alone_is_refused_on_the_direct_surface():
    log, provider = evaluate(no_shell.model, parameters={"surface": "direct"})
    assert "no tools of its own" in log.samples[0].error.message
    assert (provider.conversations, records("out")) == ([], {})
