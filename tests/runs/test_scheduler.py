import gc
import os
import resource
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from contractbench.agents import AgentOptions, resolve_agent
from contractbench.episode.spec import configure
from contractbench.multicore import process_context
from contractbench.packs import find_task
from contractbench.results.trace import Trace
from contractbench.runs.plan import Plan
from contractbench.runs.scheduler import Schedule, Stop, allow_open_files, execute, survey
from tests.support.provider import StandIn
from tests.support.provider_script import DONE, Fault, Reply, after, bash, replies
from tests.support.running import (
    TASK,
    alive,
    cli,
    descendants,
    exit_with,
    model,
    null,
    records,
    snapshot,
    verdicts,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("workplace")

REPLY_COST = 0.0035
"""Of the stand-in's 1,000 tokens in and 100 out, on gpt-4o."""


def run(provider, *more):
    return ["run", *model(provider), "--tasks", TASK, "--outdir", "out", *more]


def plan(k, spec="null", outdir="out"):
    agent = resolve_agent(spec, AgentOptions())
    configuration = configure([find_task(TASK)], agent.conduct, {}, trusted=True)
    return Plan(spec, AgentOptions(), agent.name, "core", (TASK,), k, 0, configuration, Path(outdir))


def test_a_bad_key_stops_the_run_at_once_and_loses_nothing():
    answers = [DONE, Fault(hang=True), Fault(401, "Incorrect API key provided")]
    with StandIn(after(answers, replies())) as provider:
        ran = cli(run(provider, "--k", 20, "--concurrency", 2))
    assert (ran.code, len(provider.conversations)) == (2, 3)
    assert "OPENAI_API_KEY" in ran.err
    assert [record["status"] for record in records("out").values()] == ["scored"]


def test_a_cap_on_cost_holds_across_resumes_and_can_be_raised():
    with StandIn() as provider:
        ran = cli(run(provider, "--k", 9, "--max-cost", 2.5 * REPLY_COST))
        assert (ran.code, len(records("out"))) == (1, 3)
        assert "--max-cost" in ran.err and "$0.0105" in ran.out
        assert cli(run(provider, "--k", 9, "--max-cost", 2.5 * REPLY_COST)).code == 1
        assert len(provider.conversations) == 3
        assert cli(run(provider, "--k", 4, "--max-cost", 1)).code == 0
        assert len(provider.conversations) == 4


def test_money_spent_on_errors_counts_even_after_they_are_replaced():
    with StandIn(replies("true", Fault(500))) as provider:
        cli(run(provider, "--k", 9, "--max-cost", 1.5 * REPLY_COST))
    assert [record["status"] for record in records("out").values()] == ["error", "error"]
    with StandIn() as provider:
        assert cli(run(provider, "--k", 2)).code == 0
    assert f"${4 * REPLY_COST:.4f}" in cli(run(provider, "--k", 2)).out


def test_a_cap_on_an_unknown_price_is_refused_before_any_call():
    with StandIn() as provider:
        ran = cli("run", model(provider, "vllm/mine"), "--max-cost", 1, "--tasks", TASK)
    assert (ran.code, provider.conversations) == (2, [])
    assert "price of vllm/mine is unknown" in ran.err


def test_a_cap_stops_a_run_whose_provider_reports_no_usage():
    with StandIn(replies(Reply("Done.", usage=None))) as provider:
        ran = cli(run(provider, "--k", 9, "--max-cost", 1))
    assert (ran.code, len(provider.conversations)) == (1, 1)


def test_an_episode_without_usage_is_not_free_under_a_cap():
    with StandIn(after([DONE], replies(Reply("Done.", usage=None)))) as provider:
        ran = cli(run(provider, "--k", 9, "--max-cost", 2.5 * REPLY_COST))
    assert (ran.code, len(provider.conversations)) == (1, 3)
    assert f"≥ ${REPLY_COST:.4f}" in ran.out


def test_as_many_episodes_run_at_once_as_asked():
    meeting = threading.Barrier(3, timeout=60)

    def meet(_):
        meeting.wait()
        return DONE

    with StandIn(meet) as provider:
        assert cli(run(provider, "--k", 6, "--concurrency", 3)).code == 0


@pytest.mark.parametrize(("kill", "workers"), [(signal.SIGINT, 2), (signal.SIGTERM, 1), (signal.SIGKILL, 2)])
@pytest.mark.heavy
def test_a_killed_run_keeps_what_was_finished_and_resumes(kill, workers, capfd):
    answers = [DONE, DONE, bash("sleep 9999 &"), bash("sleep 9999 &"), Fault(hang=True), Fault(hang=True)]
    gate = threading.Lock()

    def script(conversation):
        with gate:
            return Fault(hang=True) if conversation.turn else answers.pop(0)

    # Started before the provider's thread, so that it can be forked and need not import an SDK.
    provider = StandIn(script)
    arguments = run(provider, "--k", 4, "--concurrency", 2, "--workers", workers)
    (process := process_context().Process(target=exit_with, args=[arguments])).start()
    with provider:
        try:
            wait_until(lambda: len(provider.conversations) == 6)
            started, before = descendants(process.pid), snapshot("out/openai__gpt-4o/run_0")
            assert "Another run" in cli(run(provider)).err
            assert cli(null()).code == 0, "another agent may share the folder"
            os.kill(process.pid, kill)
            process.join(60)
        finally:
            process.kill()
        wait_until(lambda: not alive(started))
    assert process.exitcode == (-kill if kill == signal.SIGKILL else 130)
    assert "Traceback" not in capfd.readouterr().err
    assert len(records("out/openai__gpt-4o")) == 2

    with StandIn() as provider:
        ran = cli(run(provider, "--k", 4))
    assert (ran.code, len(provider.conversations)) == (0, 2)
    assert before.items() <= snapshot("out").items()
    if kill != signal.SIGKILL:
        assert f"${6 * REPLY_COST:.4f}" in ran.out, "the two abandoned replies were paid for too"


def test_a_lost_workers_episodes_are_played_again_with_the_same_results():
    def kill_a_worker(progress, record):
        if record and not killed:
            killed.append(next(child for child in psutil.Process().children() if is_worker(child)))
            killed[0].kill()

    def is_worker(child):
        return child not in others and "resource_tracker" not in " ".join(child.cmdline())

    killed, others = [], psutil.Process().children()
    progress = execute([plan(8, "oracle")], Schedule(concurrency=4, workers=2), kill_a_worker)
    execute([plan(8, "oracle", "calm")], Schedule(workers=1))
    assert killed and progress.stop is None
    assert progress.tallies[0].scored == 8
    assert verdicts("out") == verdicts("calm")


def test_a_run_that_loses_every_worker_says_so():
    def kill_them(progress, record):
        for child in psutil.Process().children():
            if child not in others and "resource_tracker" not in " ".join(child.cmdline()):
                child.kill()

    others = psutil.Process().children()
    assert execute([plan(50)], Schedule(workers=2), kill_them).stop is Stop.WORKERS_LOST


def test_open_files_and_episodes_in_memory_do_not_grow():
    def measure(progress, record):
        if record and record.run_id in (2, 14):
            gc.collect()
            traces = sum(type(each) is Trace for each in gc.get_objects())
            seen.append((psutil.Process().num_fds(), traces))

    seen = []
    execute([plan(16)], Schedule(concurrency=1), measure)
    assert seen[0] == seen[1]


def test_a_watcher_whose_terminal_has_closed_stops_nothing():
    def closed(progress, record):
        raise BrokenPipeError

    assert execute([plan(2)], Schedule(workers=1), closed).tallies[0].complete


def test_the_limit_on_open_files_is_raised_to_fit():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
        allow_open_files(40)
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] == 896
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_busy_run_gets_every_core_and_a_small_one_a_single_process():
    assert Schedule(cores=8).size(survey([plan(100)])) == (32, 8)
    assert Schedule(cores=8).size(survey([plan(1)])) == (1, 1)
    assert not any(Path().iterdir())


@pytest.mark.slow
@pytest.mark.needs("bwrap")
def test_the_soak(request):
    soak = subprocess.run(
        [sys.executable, request.config.rootpath / "scripts/soak.py"], capture_output=True, text=True
    )
    assert soak.returncode == 0, soak.stdout + soak.stderr
    assert "exactly 330 episodes are scored" in soak.stdout
