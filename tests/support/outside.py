"""A small task for the tests of outside agents, and the check that every route's results must pass."""

import json
from pathlib import Path

from tests.support.packs import write_task
from tests.support.running import cli, records


def solving(base_url="localhost:8080", output="/root/output"):
    """A command that solves the task."""
    ticket = f"$(curl -s --noproxy '*' {base_url}/ticket | grep -oE '[0-9a-f]{{32}}')"
    return f"curl -s --noproxy '*' -H \"X-Ticket: {ticket}\" {base_url}/file > {output}/file_0.txt"


def trial():
    """The arguments that select the task, which is written into the current folder."""
    if not Path("pack").exists():
        write_task(Path("pack"))
    return ["--pack", "./pack", "--outdir", "out"]


def only_record():
    (record,) = records("out").values()
    return record


def only_trace():
    (file,) = Path("out").rglob("agent_trace.json")
    return json.loads(file.read_text())


def notes():
    return "\n".join(only_trace()["notes"])


def reported(*verify_arguments):
    """The one group that `report` finds, in results that `verify` accepts and that are marked as external."""
    verified = cli("verify", "out", *(verify_arguments or ("--pack", "./pack")))
    assert verified.code == 0, verified
    assert "external agent" in cli("report", "--results-dir", "out").out
    (group,) = json.loads(cli("report", "--results-dir", "out", "--format", "json").out)["groups"]
    return group
