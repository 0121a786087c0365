"""Results that release 1.0.0 stored still verify, report, show and resume."""

import json
import shutil
from pathlib import Path
from subprocess import PIPE

import pytest

from contractbench import load_results
from tests.released.commands import FINISHED, PLAYED, UNFINISHED
from tests.released.interface import HERE
from tests.support.provider import StandIn
from tests.support.running import cli, episode_files, records, start

SOURCES = ["results", str(HERE / "bundle.zip")]


@pytest.fixture(autouse=True)
def results(workplace):
    shutil.unpack_archive(HERE / "results.zip", "results")


def groups(path):
    ran = cli("report", path, "--format", "json")
    assert ran.code == 0, ran
    return json.loads(ran.out)["groups"]


def again(command, folder, *more):
    return cli(command.split(), "--sandbox", "bwrap", "--outdir", f"results/{folder}", *more)


@pytest.mark.parametrize("source", SOURCES, ids=["folder", "bundle"])
def test_they_verify(source):
    ran = cli("verify", source)
    assert (ran.code, ran.out.strip()) == (0, "Verified: 23. Errors, which have no score: 1.")


def test_a_forged_one_does_not():
    file = Path("results/core/scripted__impatient/run_0/scheduled-maintenance/reward.json")
    file.write_text(file.read_text().replace("SCHEDULED_UNAVAILABLE", "OTHER"))
    assert cli("verify", "results").code == 1


@pytest.mark.parametrize("source", SOURCES, ids=["folder", "bundle"])
def test_the_report_gives_the_figures_that_the_release_gave(source):
    released = map(json.loads, (HERE / "report-groups.jsonl").read_text().splitlines())
    for then, now in zip(released, groups(source), strict=True):
        assert then.pop("configuration").items() <= now["configuration"].items()
        assert then.pop("ci95") == pytest.approx(now["ci95"])
        assert then == {name: now[name] for name in then}
    assert cli("report", source, "--output", "report.html").code == 0


@pytest.mark.parametrize("source", SOURCES, ids=["folder", "bundle"])
def test_each_is_shown_with_its_verdict(source):
    stored = records("results")
    assert len(stored) == 24
    for place, record in stored.items():
        ran = cli("show", f"{source}/{place}")
        word = "ERROR" if record["error"] else "PASSED" if record["success"] else record["label"]
        assert (ran.code, word in ran.out) == (0, True), ran


def test_they_bundle_again():
    assert cli("bundle", "results", "-o", "new.zip").code == 0
    assert groups("new.zip") == groups(SOURCES[1])


@pytest.mark.parametrize("folder", FINISHED)
@pytest.mark.heavy
def test_a_finished_run_has_nothing_to_play_and_can_be_extended(folder):
    before, earlier = episode_files("results"), groups(f"results/{folder}")
    assert (again(FINISHED[folder], folder).code, episode_files("results")) == (0, before)

    assert again(FINISHED[folder], folder, "--k", 2).code == 0
    assert before.items() <= episode_files("results").items()
    pooled = {
        (each["agent"], each["configuration_key"]): each["episodes"] for each in groups(f"results/{folder}")
    }
    assert pooled == {(each["agent"], each["configuration_key"]): 2 * each["episodes"] for each in earlier}
    assert cli("verify", "results").code == 0


@pytest.mark.parametrize(("folder", "gap"), [("error", "0 of 1 scored"), ("cut-short", "1 of 2 played")])
def test_an_unfinished_run_is_incomplete_until_it_is_resumed(folder, gap):
    assert [each["not_ranked"] for each in groups(f"results/{folder}")] == [f"incomplete: {gap}"]
    with StandIn() as provider:
        assert again(UNFINISHED[folder], folder, "--base-url", provider.url).code == 0
    assert len(provider.conversations) == 1
    assert not list(Path(f"results/{folder}").rglob("unplayed.json"))
    assert [(each["complete"], each["rank"]) for each in groups(f"results/{folder}")] == [(True, 1)]
    assert cli("verify", "results").code == 0


def test_a_played_episode_gets_another_beside_it():
    with start(PLAYED.split(), "--sandbox", "bwrap", "--outdir", "results/played", stdin=PIPE) as player:
        player.communicate("true\n")
    assert [each["episodes"] for each in groups("results/played")] == [2]


def test_they_load():
    for source in SOURCES:
        episodes = load_results(source)
        assert {each.path.removeprefix(f"{source}/"): each.record.reward for each in episodes} == {
            place: record["reward"] for place, record in records("results").items()
        }


def test_a_record_saved_again_by_an_editor_still_opens():
    before = groups("results/core")
    for file in Path("results/core").rglob("reward.json"):
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert (cli("verify", "results/core").out.strip(), groups("results/core")) == ("Verified: 6.", before)
    assert again(FINISHED["core"], "core").code == 0
