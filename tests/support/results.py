"""Stored results made to order, in our layout and in the published runner's."""

import json
from itertools import count

from contractbench.cli import main
from contractbench.contracts.clock import Site
from contractbench.diagnosis.labels import Cause, Label
from contractbench.diagnosis.log import RequestEvent, Violation
from contractbench.episode.configuration import Configuration
from contractbench.results.reader import StoredEpisode
from contractbench.results.record import Failure, Record
from contractbench.results.trace import Trace

SITE = Site(epoch=1_800_000_000)
EXPIRED = Violation(label=Label.EXPIRED_BEFORE_USE, subject="token", cause=Cause.EXPIRED, detail="Too late.")
CUT = Violation(label=Label.TRUNCATED, subject="url", cause=Cause.CUT, detail="Not that URL.")
HOSTILE = '=cmd() <script>window.owned=1</script> [bold]x[/] \\input{a} $_^%&#~ | `*` \x1b[2J\u202e 模型 é--"'

_durations = count(1)


def store(
    root, agent, task, run, reward, *, violations=(), settings=None, trace=None, log=((), ()), **fields
):
    """Store one episode and return its folder. A reward of None is an error; the last violation decides."""
    configuration = Configuration(**{"pack": "core", "pack_version": "1.0.0"} | (settings or {}))
    failures = [Failure.of(violation, SITE) for violation in violations]
    decisive = failures[-1] if failures and reward != 1 else None
    verdict = {"status": "error", "error": "The provider answered 503.", "stop_reason": "error"}
    if reward is not None:
        verdict = {
            "status": "scored",
            "stop_reason": "finished",
            "reward": reward,
            "success": reward == 1,
            "strict": reward == 1 and not failures,
            "label": "SUCCESS" if reward == 1 else decisive.label if decisive else "OTHER",
            "decisive": decisive,
            "failure_labels": failures,
        }
    identity = {
        "task_id": task,
        "suite": "both",
        "family": "auth",
        "tier": "hard",
        "pack": configuration.pack,
        "pack_version": configuration.pack_version,
        "track": "core",
        "seed": 2**32 + run,
        "run_seed": 0,
        "run_id": run,
        "site": SITE,
        "agent": agent,
        "clock": configuration.clock,
        "sandbox": configuration.sandbox,
        "real_seconds": next(_durations) / 1000,
        "configuration": configuration,
        "configuration_key": configuration.key,
        "contractbench_version": "1.0.0",
    }
    episode = StoredEpisode(Record(**identity | verdict | fields), trace or Trace(), *log, {})
    folder = root / configuration.key / _folder_name(agent) / f"run_{run}" / _folder_name(task)
    folder.mkdir(parents=True)
    for name, content in episode.files().items():
        (folder / name).write_bytes(content)
    return folder


def request(at, target, violation=None):
    """An event for the `log` of `store`."""
    exchange = {"method": "GET", "headers": (), "body": b"", "response_headers": (), "response_body": b""}
    verdict = {"verdict": "violation", "status": 403} if violation else {"verdict": "accepted", "status": 200}
    return RequestEvent(at=at, done=at + 0.05, target=target, violation=violation, **exchange, **verdict)


def store_runs(root, agent, rewards, **fields):
    """Store `{task: [reward of each run]}`."""
    for task, runs in rewards.items():
        for run, reward in enumerate(runs):
            store(root, agent, task, run, reward, **fields)


def submitted(root, submitter, date=None):
    """Make a folder an unpacked bundle, as far as a report can tell."""
    manifest = {"contractbench_version": "1.1.0", "commit": None, "submitter": submitter, "date": date}
    (root / "bundle.json").write_text(json.dumps(manifest | {"results": []}))


def store_published(root, agent, task, run, reward, labels=()):
    folder = root / agent.replace("/", "__") / f"run_{run}" / task
    folder.mkdir(parents=True)
    record = {
        "reward": reward,
        "task_id": task,
        "suite": "validity",
        "success": reward == 1,
        "failure_labels": [
            {"label": each, "detail": "no", "resource_id": None, "timestamp": 1.5} for each in labels
        ],
        "server_log_summary": {"SUCCESS": 1} | {each: labels.count(each) for each in labels},
    }
    messages = [
        {"role": "assistant", "content": "", "tool_calls": [{"call_id": "1", "command": "curl -s x"}]}
    ]
    trace = {"agent": agent, "total_input_tokens": 0, "total_output_tokens": 0, "messages": messages}
    (folder / "reward.json").write_text(json.dumps(record))
    (folder / "agent_trace.json").write_text(json.dumps(trace))
    return folder


def command(capsys, *arguments):
    """Run a command line, and give its exit code, output and complaints."""
    code = main([str(each) for each in arguments])
    return code, *capsys.readouterr()


def _folder_name(name):
    return "".join(each if each.isascii() and each.isalnum() else "_" for each in name)[:80]
