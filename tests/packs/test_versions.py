"""A pack plays its earlier versions beside its newest, from the same task files."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import contractbench
from contractbench import UsageError, list_tasks, open_episode, record_episode
from contractbench.packs import find_task, load_pack
from tests.support.direct import Direct
from tests.support.packs import MANIFEST, write_task
from tests.support.running import cli, episode_files, records, start

pytestmark = [pytest.mark.usefixtures("workplace"), pytest.mark.needs("bwrap", "cc")]

NEWER = (
    MANIFEST.replace("0.1.0", "0.10.0")
    + """
[earlier."0.1.0"]
without = ["added"]
dials.ticket.ticket_ttl = 30
"""
)
CHANGES = [
    ("ttl(30,", "ttl(45,"),
    ("Save `", '{{ "Hurry. " if task.pack_version.at_least("0.9.0") else "" }}Save `'),
    (
        "    def setup(",
        "    def reward(self):\n"
        '        return super().reward() / (2 if self.pack_version.at_least("0.10.0") else 1)\n\n'
        "    def setup(",
    ),
]
RUN = ["run", "--agent", "oracle", "--allow-infeasible"]


@pytest.fixture(autouse=True)
def packs(workplace):
    """`old` is the first version. `new` has changed a default, a text and a reward, and added a task."""
    write_task(Path("old"))
    write_task(Path("new"), "ticket", *CHANGES)
    write_task(Path("new"), "added")
    Path("new/pack.toml").write_text(NEWER)


def facts(outdir):
    found = records(outdir).values()
    return {(r["task_id"], r["pack_version"], r["dials"]["ticket_ttl"], r["reward"]) for r in found}


OLD = {("ticket", "0.1.0", 30, 1)}


def test_a_run_takes_the_newest_version_and_a_named_one_plays_as_it_did():
    for pack, outdir in [("old", "then"), ("new@0.1.0", "named"), ("new", "newest")]:
        assert cli(RUN, "--pack", pack, "--outdir", f"out/{outdir}").code == 0

    assert facts("out/newest") == {("ticket", "0.10.0", 45, 0.5), ("added", "0.10.0", 30, 1)}
    assert facts("out/named") == OLD
    then, named = (contractbench.load_results(f"out/{each}")[0] for each in ("then", "named"))
    assert (then.events, then.record.configuration_key) == (named.events, named.record.configuration_key)
    assert cli("verify", "out", "--pack", "new").out.strip() == "Verified: 4."
    groups = json.loads(cli("report", "out", "--format", "json").out)["groups"]
    assert sorted(group["pack_version"] for group in groups) == ["0.1.0", "0.10.0"]


@pytest.mark.parametrize("command", [RUN, ["sweep", *RUN[1:], "--dial", "distractor_bytes=0,9"]])
def test_a_resumed_run_stays_on_its_version(command):
    cli(command, "--pack", "old", "--outdir", "out")
    before = episode_files("out")

    assert cli(command, "--pack", "new", "--outdir", "out", "--k", 2, "--workers", 2).code == 0
    assert (facts("out"), len(records("out"))) == (
        OLD,
        2 * sum(each.name == "reward.json" for each in before),
    )
    assert before.items() <= episode_files("out").items()

    refused = cli(command, "--pack", "new@0.10.0", "--outdir", "out")
    assert (refused.code, 'pack_version: "0.1.0" there, "0.10.0" now' in refused.err) == (2, True)


def test_single_episodes_join_their_folder_on_its_version():
    async def record(pack):
        async with record_episode("ticket", "out", "mine", pack=pack):
            pass

    for pack in ("old", "new"):
        asyncio.run(record(pack))
        start("play", "ticket", "--pack", pack, "--outdir", "out", stdin=subprocess.DEVNULL).communicate()
    assert [each["pack_version"] for each in records("out").values()] == ["0.1.0"] * 4


def test_the_python_api_takes_a_version():
    assert [[task.name for task in list_tasks(pack)] for pack in ("new@0.1.0", "new")] == [
        ["ticket"],
        ["added", "ticket"],
    ]
    for pack, hurried in [("new@0.1.0", False), ("new", True)]:
        with open_episode("ticket", pack=pack) as episode:
            assert ("Hurry" in episode.instruction) == hurried


def test_a_version_that_is_only_described_is_not_played_by_newer_code():
    cli(RUN, "--pack", "old", "--outdir", "out")
    Path("new/pack.toml").write_text(MANIFEST.replace("0.1.0", "0.10.0") + '[changes]\n"0.1.0" = "First."')

    assert "has no version 0.1.0. It has: 0.10.0." in cli(RUN, "--pack", "new@0.1.0").err
    assert cli(RUN, "--pack", "new", "--outdir", "out").code == 2
    assert cli("verify", "out", "--pack", "new").code == 2
    assert cli("verify", "out", "--pack", "new", "--pack", "old").code == 0


def test_a_default_that_changes_without_a_new_version_is_never_pooled():
    write_task(Path("edited"), "ticket", CHANGES[0])
    cli(RUN, "--pack", "old", "--outdir", "out/a")

    resumed = cli(RUN, "--pack", "edited", "--outdir", "out/a", "--k", 2)
    assert (resumed.code, "another default for ticket_ttl" in resumed.err) == (2, True)
    cli(RUN, "--pack", "edited", "--outdir", "out/b")
    reported = cli("report", "out", "--format", "json")
    assert (reported.code, "differ in ticket_ttl" in reported.err) == (1, True)
    assert [group["episodes"] for group in json.loads(reported.out)["groups"]] == [1]


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("rules = 99", "Upgrade ContractBench"),
        ('[earlier."0.2.0"]', "is not before 0.1.0"),
        ('[earlier."first"]', "should match pattern"),
        ('[earlier."0.0.1"]\nwithout = ["tiket"]', "Did you mean 'ticket'"),
        ('[earlier."0.0.1"]\ndials.ticket.tiket_ttl = 1', "Did you mean 'ticket_ttl'"),
    ],
)
def test_a_mistake_in_the_manifest_is_named(lines, complaint):
    Path("old/pack.toml").write_text(f"{MANIFEST}{lines}\n")
    with pytest.raises(UsageError, match=complaint):
        load_pack("old@0.0.1")
    assert cli("check", "--pack", "old").code == 2


def test_a_broken_manifest_is_not_blamed_on_the_episodes():
    cli(RUN, "--pack", "old", "--outdir", "out")
    Path("new/pack.toml").write_text(NEWER.replace("ticket_ttl", "ticket_tt"))
    ran = cli("verify", "out", "--pack", "new")
    assert (ran.code, "Not checked: 1." in ran.out, "pack.toml" in ran.err) == (2, True, True)


@pytest.mark.parametrize("selection", ["added", "@recent"])
def test_a_task_that_a_version_lacks_is_explained(selection):
    Path("new/pack.toml").write_text(f'{NEWER}[groups]\nrecent = ["added"]')
    ran = cli(RUN, "--pack", "new@0.1.0", "--tasks", selection)
    assert (ran.code, "added was added after trial 0.1.0" in ran.err) == (2, True)


def test_a_folder_may_have_an_at_sign_in_its_name():
    write_task(Path("me@work"))
    assert [load_pack(name).manifest.version for name in ("me@work", "me@work@0.1.0")] == ["0.1.0"] * 2


def test_a_task_sees_the_rules_that_its_version_asks_for(monkeypatch):
    monkeypatch.setattr("contractbench.packs.manifest.NEWEST_RULES", 2)
    Path("new/pack.toml").write_text(f"rules = 2\n{NEWER}")
    assert [
        Direct(find_task("ticket", pack)).task.pack_version.rules for pack in ("new", "new@0.1.0", "old")
    ] == [2, 1, 1]


@pytest.mark.heavy
def test_released_results_verify_and_resume_after_core_its_diagnosis_and_a_default_have_changed():
    """On a copy of the package that stands for a later release."""
    shutil.copytree(Path(contractbench.__file__).parent, "later/contractbench")
    shutil.unpack_archive(Path(__file__).parents[1] / "released/results.zip", "results")

    def edit(file, pattern, replacement):
        path = Path("later/contractbench", file)
        text, count = re.subn(pattern, replacement, path.read_text(), count=1, flags=re.MULTILINE)
        assert count, pattern
        path.write_text(text)

    def later(*arguments):
        command = [sys.executable, "-m", "contractbench", *arguments]
        return subprocess.run(
            command, env=os.environ | {"PYTHONPATH": "later"}, capture_output=True, text=True
        )

    version = load_pack("core").manifest.version
    edit("packs/core/pack.toml", r"^version = .*", f'version = "9.0.0"\nearlier."{version}" = {{}}')
    edit(
        "packs/core/timing/scheduled_maintenance/instruction.md",
        r"\Z",
        '{{ "New." if task.pack_version.at_least("9.0.0") else "" }}',
    )
    edit("diagnosis/attribution.py", r'"cause": cause', '"cause": Cause.NORMALISED')
    edit("diagnosis/__init__.py", r"^VERSION = .*", "VERSION = 99")
    verified = later("verify", "results")
    assert (verified.returncode, "another version of the diagnosis: 23" in verified.stderr) == (0, True)

    command = ["run", "--agent", "oracle", "--tasks", "scheduled-maintenance", "--k", "2", "--outdir"]
    assert [later(*command, outdir).returncode for outdir in ("results/core", "fresh")] == [0, 0]
    versions = [{each["pack_version"] for each in records(f).values()} for f in ("results/core", "fresh")]
    assert versions == [{"1.0.0"}, {"9.0.0"}]

    edit("contracts/clock.py", r"call: float = Field\(2.0", "call: float = Field(3.0")
    assert later("verify", "results").returncode == 0
    refused = later(*command, "results/core")
    assert (refused.returncode, "costs.call: 2.0 there, 3.0 now" in refused.stderr) == (2, True)
