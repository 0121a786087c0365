"""Stale results are pointed out, and `--afresh` plays again without destroying them."""

import json
from pathlib import Path

import pytest

from contractbench.results.folders import locked
from tests.support.provider import StandIn
from tests.support.provider_script import Fault, replies
from tests.support.running import OTHER_TASK, TASK, cli, model, null, records, snapshot

pytestmark = pytest.mark.usefixtures("workplace")

OWN = ["run", "--agent", "cmd:true", "--tasks", TASK, "--surface", "direct", "--outdir", "out", "--quiet"]


def contents(folder):
    return {path.relative_to(folder): facts for path, facts in snapshot(folder).items()}


def episodes(path):
    return {
        each["group"]: each["episodes"]
        for each in json.loads(cli("report", path, "--format", "json").out)["groups"]
    }


def test_a_run_says_when_the_scores_of_an_own_agent_are_not_new():
    assert cli(OWN).err == ""
    ran = cli(OWN)
    assert (ran.code, "Nothing was played for cmd/true" in ran.err, "--afresh" in ran.err) == (0, True, True)
    assert "include 1 episode from an earlier run" in cli(OWN, "--k", 3).err
    another_task = [OTHER_TASK if each == TASK else each for each in OWN]
    assert "include 3 episodes from an earlier run" in cli(another_task).err
    assert "earlier run" not in cli(OWN, "--k", 3, "--afresh").err


def test_a_model_that_resumes_is_told_only_when_nothing_is_left():
    with StandIn() as provider:
        said = [cli("run", model(provider), "--tasks", TASK, "--k", k).err for k in (1, 2, 2)]
    assert ["--afresh" in each for each in said] == [False, False, True]


def test_afresh_plays_again_and_keeps_each_earlier_run_whole_and_apart():
    cli(null("--agent", "oracle", "--k", 2))
    first, other = contents("out/builtin__null"), snapshot("out/builtin__oracle")
    said = [cli(null("--afresh", "--seed", seed)).err for seed in (1, 2)]
    older, newer = sorted(Path("out/.earlier").iterdir())
    assert [str(older) in said[0], str(newer) in said[1]] == [True, True]
    assert contents(older / "builtin__null") == first
    assert snapshot("out/builtin__oracle") == other
    assert episodes("out") == {"builtin/oracle": 2, "builtin/null": 1}
    assert episodes(older) == {"builtin/null": 2}
    assert [cli("verify", path).code for path in ("out", older, newer)] == [0, 0, 0]


def test_afresh_takes_nothing_over_from_the_earlier_run():
    cli(null("--pack", "core@1.0.0", "--seed", "random"))
    (before,) = records("out/builtin__null").values()
    cli(null("--seed", "random", "--afresh"))
    (after,) = records("out/builtin__null").values()
    assert (after["run_seed"] != before["run_seed"], after["pack_version"] != "1.0.0") == (True, True)


def test_afresh_in_an_empty_folder_is_an_ordinary_run():
    assert (cli(null("--afresh")).code, Path("out/.earlier").exists()) == (0, False)


@pytest.mark.parametrize(("more", "code"), [(["--dry-run", "--seed", 5], 0), (["--set", "bogus=1"], 2)])
def test_afresh_moves_nothing_unless_the_run_starts(more, code):
    cli(null())
    before = snapshot("out")
    ran = cli(null("--afresh", *more))
    assert (ran.code, snapshot("out")) == (code, before)
    assert code or "builtin/null 1 0 1" in " ".join(ran.out.split())


def test_afresh_leaves_a_folder_alone_that_a_run_is_writing_to():
    cli(null())
    with locked(Path("out/builtin__null")):
        ran = cli(null("--afresh"))
    assert (ran.code, "Another run" in ran.err, Path("out/.earlier").exists()) == (2, True, False)


def test_afresh_sets_aside_second_attempts_and_every_point_of_a_sweep():
    cli(null("--retry-with-feedback"))
    cli(null("--afresh"))
    assert episodes("out") == {"builtin/null": 1}
    sweep = ["sweep", "--agent", "null", "--tasks", TASK, "--outdir", "swept", "--dial"]
    assert [cli(sweep, "ttl_scale=2,3").code, cli(sweep, "ttl_scale=3,4", "--afresh").code] == [0, 0]
    assert set(episodes("swept")) == {"builtin/null (ttl_scale=3)", "builtin/null (ttl_scale=4)"}
    assert len(episodes(next(Path("swept/.earlier").iterdir()))) == 2
    cli("run", "--agent", "null", "--tasks", TASK, "--outdir", "swept", "--afresh")
    assert episodes("swept") == {"builtin/null": 1}


def test_an_unfinished_run_is_not_told_to_start_afresh_again():
    with StandIn(replies(Fault(500))) as provider:
        ran = cli("run", model(provider), "--tasks", TASK, "--afresh")
    assert (ran.code, "leave out --afresh" in ran.err) == (1, True)


def test_an_audit_of_the_folder_leaves_out_what_was_set_aside():
    damaged = ["run", "--agent", "scripted/reencoder", "--surface", "http", "--outdir", "out", "--tasks"]
    cli(damaged, "presigned-url-download")
    assert cli("audit", "out").code == 1
    cli(damaged, TASK, "--afresh")
    assert cli("audit", "out").code == 0
