"""Many people's folders and bundles, in one report."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from contractbench import load_results
from tests.support.provider import StandIn
from tests.support.provider_script import Fault, replies
from tests.support.running import OTHER_TASK, TASK, cli, model

pytestmark = pytest.mark.usefixtures("workplace")


def play(outdir, agent="oracle", *more):
    assert (
        cli(
            "run",
            "--agent",
            agent,
            "--tasks",
            TASK,
            OTHER_TASK,
            "--surface",
            "http",
            "--outdir",
            outdir,
            *more,
        ).code
        == 0
    )


def submit(results, output, *more):
    ran = cli("bundle", results, "-o", output, *more)
    assert ran.code == 0, ran


def report(*paths):
    ran = cli("report", *paths, "--format", "json")
    assert ran.code == 0, ran
    return json.loads(ran.out)


def rows(*paths, fields=("group", "episodes", "rank")):
    return [tuple(group[name] for name in fields) for group in report(*paths)["groups"]]


def rewrite(bundle, change):
    with zipfile.ZipFile(bundle) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    change(files)
    with zipfile.ZipFile(bundle, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)


@pytest.fixture
def board():
    play("a")
    play("b", "null")
    submit("a", "board/a.zip", "--submitter", "North Lab", "--date", "2026-03-01")
    submit("b", "board/deeper/b.ZIP")


BOTH = [("builtin/oracle (surface=http)", 2, 1), ("builtin/null (surface=http)", 2, 2)]


@pytest.mark.parametrize(
    ("paths", "copies"),
    [
        (["board"], 0),
        (["board/a.zip", "board/deeper/b.ZIP"], 0),
        (["--results-dir", "a", "--results-dir", "board/deeper"], 0),
        (["board", "./board/a.zip", "board/deeper", "board"], 0),
        (["a", "b", "board"], 4),
        (["."], 0),
    ],
)
def test_folders_and_bundles_are_read_together_and_each_episode_counts_once(board, paths, copies):
    assert (rows(*paths), report(*paths)["copies"]) == (BOTH, copies)
    ran = cli("verify", *paths)
    assert (ran.code, ran.out.strip()) == (
        0,
        "Verified: 4." + f" Copies, counted once: {copies}." * bool(copies),
    )


def test_python_reads_a_folder_of_bundles_too(board):
    assert [len(load_results(path)) for path in ("board", ".")] == [4, 4]


def test_what_else_lies_in_the_folder_changes_nothing(board):
    Path("board/README.md").write_text("Add yours.")
    Path("board/._a.zip").write_bytes(b"\0\5\x16\7")
    shutil.make_archive("board/pictures", "zip", "board/deeper")
    assert rows("board") == BOTH
    assert "pictures.zip is no bundle" in cli("verify", "board").err


@pytest.mark.parametrize("command", ["report", "verify"])
@pytest.mark.parametrize("paths", [["board"], ["board/a.zip", "board/cut.zip"]])
def test_a_broken_bundle_is_named_and_hides_no_other(board, command, paths):
    Path("board/cut.zip").write_bytes(Path("board/a.zip").read_bytes()[:500])
    ran = cli(command, *paths)
    assert (ran.code, "board/cut.zip" in ran.out) == (1, True)
    assert ("builtin/oracle" if command == "report" else "Verified: ") in ran.out


@pytest.mark.parametrize("command", ["report", "verify"])
@pytest.mark.parametrize("path", ["absent.zip", "empty"])
def test_a_path_with_no_results_is_refused_among_good_ones(board, command, path):
    Path("empty").mkdir()
    ran = cli(command, "board", path)
    assert (ran.code, path in ran.err) == (2, True)


def test_a_forged_copy_does_not_hide_behind_the_original(board):
    shutil.copy("board/a.zip", "board/z.zip")
    rewrite("board/z.zip", lambda files: files.update({f"builtin__oracle/run_0/{TASK}/events.jsonl": b""}))
    ran = cli("verify", "board")
    assert (ran.code, f"board/z.zip/builtin__oracle/run_0/{TASK}" in ran.out) == (1, True)


def test_a_submitter_and_a_date_are_shown_wherever_the_copy_is_read_from(board):
    shutil.unpack_archive("board/a.zip", "unpacked")
    fields = ("agent", "submitter", "date")
    for paths in (["board/a.zip"], ["a", "board/a.zip"], ["unpacked"]):
        assert rows(*paths, fields=fields) == [("builtin/oracle", "North Lab", "2026-03-01")]
    assert "North Lab  2026-03-01" in cli("report", "board").out
    assert "Submitter" not in cli("report", "a").out


def test_two_submitters_of_one_agent_get_a_row_each(board):
    play("c", "oracle", "--k", 2)
    submit("c", "board/c.zip", "--submitter", " South\u00a0 Lab ")
    assert rows("board")[:2] == [
        ("builtin/oracle (surface=http, by North Lab)", 2, 1),
        ("builtin/oracle (surface=http, by South Lab)", 4, 1),
    ]


def test_a_run_that_two_people_submit_counts_for_the_earlier(board):
    play("a", "oracle", "--k", 2)
    submit("a", "board/0.zip", "--submitter", "South Lab", "--date", "2026-03-02")
    assert rows("board", fields=("submitter", "episodes", "date")) == [
        ("North Lab", 2, "2026-03-01"),
        (None, 2, None),
    ]
    assert "board/0.zip/builtin__oracle has episodes that North Lab submitted" in cli("report", "board").out
    assert cli("report", "board", "--min-pass-rate", 0).code == 1
    ran = cli("verify", "board")
    assert (ran.code, "North Lab claims episodes that South Lab claims too" in ran.out) == (1, True)


def test_a_bundle_with_no_name_cannot_add_to_a_submitters_run(board):
    submit("a", "board/same.zip")
    assert (rows("board"), report("board")["disputes"]) == (BOTH, [])
    play("a", "oracle", "--k", 2)
    submit("a", "board/longer.zip")
    assert (rows("board"), len(report("board")["disputes"])) == (BOTH, 1)


def test_an_error_in_an_earlier_bundle_gives_way_to_its_second_try():
    for name, script in (("first", replies(Fault(500))), ("second", replies())):
        with StandIn(script) as provider:
            cli("run", model(provider), "--tasks", TASK, "--outdir", "out")
        submit("out", f"board/{name}.zip", "--submitter", "North Lab")
    assert rows("board/first.zip", fields=("episodes", "errors")) == [(1, 1)]
    assert rows("board", fields=("episodes", "errors", "rank")) == [(1, 0, 1)]


def test_a_run_that_grew_after_it_was_bundled_is_still_one_run(board):
    play("a", "oracle", "--k", 2)
    assert rows("a", "board/a.zip", fields=("submitter", "episodes", "complete")) == [("North Lab", 4, True)]


def test_a_folder_and_its_bundle_are_one_run_although_the_bundle_hides_a_path():
    assert cli("play", TASK, "--session", "s", "--name", "/home/alice/bot", "--outdir", "out").code == 0
    assert cli("play", "--session", "s", "--finish").code == 0
    submit("out", "mine.zip")
    assert "alice" not in rows("mine.zip")[0][0]
    assert [episodes for _, episodes, _ in rows("out", "mine.zip")] == [1]


def test_a_bundle_that_lost_an_episode_loses_its_rank_and_no_other_does(board):
    play("c")
    submit("c", "board/c.zip", "--submitter", "South Lab")
    rewrite(
        "board/c.zip",
        lambda files: [files.pop(name) for name in [*files] if TASK in name or name.count("/") == 1],
    )
    assert rows("board", fields=("submitter", "rank")) == [("North Lab", 1), (None, 2), ("South Lab", None)]


def test_a_manifest_that_cannot_be_read_does_not_pass_for_an_anonymous_one(board):
    rewrite(
        "board/a.zip",
        lambda files: files.update({"bundle.json": files["bundle.json"].replace(b"-03-", b"-13-")}),
    )
    shutil.unpack_archive("board/a.zip", "unpacked")
    assert {
        cli(command, path).code for command in ("report", "verify") for path in ("board", "unpacked")
    } == {1}
    Path("a/bundle.json").write_text('{"entry": "main.js"}')
    assert cli("report", "a").code == 0


def test_a_bundle_in_a_results_folder_is_reported_and_not_packed_again(board):
    shutil.copy("board/deeper/b.ZIP", "a/b.zip")
    submit("a", "again.zip")
    assert rows("again.zip") == BOTH[:1]
    assert rows("a") == BOTH


def test_an_old_bundle_beside_the_same_agents_new_run_counts_only_if_it_is_named():
    play("a")
    submit("a", "a/baseline.zip")
    play("a", "oracle", "--afresh")
    assert [rows(*paths)[0][1] for paths in (["a"], ["a", "a/baseline.zip"])] == [2, 4]
    assert "a/baseline.zip is left out" in cli("report", "a").err


@pytest.mark.parametrize(
    ("option", "advice"),
    [
        (["--date", "01/02/2026"], "YYYY-MM-DD"),
        (["--date", "2026-02-30"], "YYYY-MM-DD"),
        (["--submitter", " "], "1 to 100"),
        (["--submitter", "a\x1b[2J"], "printable"),
    ],
)
def test_a_wrong_submitter_or_date_is_refused(option, advice):
    ran = cli("bundle", "a", *option)
    assert (ran.code, advice in ran.err) == (2, True)
