"""Packs that live outside this package: in a folder, or installed with an entry point."""

import json

import pytest

from contractbench import UsageError, list_tasks
from contractbench.cli import main
from contractbench.packs import load_pack, pack_names
from tests.support.packs import MANIFEST, write_task
from tests.support.running import cli, records


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a distribution out as pip does, on the import path."""

    def lay_out(distribution, entry_point):
        info = tmp_path / f"{distribution}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[contractbench.packs]\n{entry_point}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return lay_out


def test_an_installed_pack_is_found_by_name_and_a_broken_one_harms_no_other(tmp_path, install):
    write_task(tmp_path / "good_tasks")
    install("good", "trial = good_tasks")
    install("bad", "wreck = no_such_package.pack")
    assert {"core", "trial", "wreck"} <= set(pack_names())
    assert [task.name for task in list_tasks("trial")] == ["ticket"]
    assert len(list_tasks("core")) == 33
    with pytest.raises(UsageError, match="installed pack wreck"):
        load_pack("wreck")


def test_two_installed_packs_with_one_name_are_both_named(install):
    install("one", "trial = one_tasks")
    install("two", "trial = two_tasks")
    with pytest.raises(UsageError, match=r"Both \w+_tasks and \w+_tasks"):
        load_pack("trial")


def test_a_packs_modules_can_import_each_other(tmp_path):
    write_task(tmp_path, "ticket", ('source = "RFC 6750"', "from ..standards import source"))
    (tmp_path / "standards.py").write_text("source = 'RFC 9110'")
    assert list_tasks(tmp_path)[0].source == "RFC 9110"


def test_a_manifest_saved_on_windows_reads_the_same(tmp_path):
    write_task(tmp_path)
    (tmp_path / "pack.toml").write_bytes(b"\xef\xbb\xbf" + MANIFEST.replace("\n", "\r\n").encode())
    assert load_pack(tmp_path).manifest.name == "trial"


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("pack.toml", "name = ", "Can't read"),
        ("pack.toml", MANIFEST.replace("community", "wild"), "track: Input should be 'core'"),
        ("pack.toml", MANIFEST.replace("licence", "license"), "licence: Field required"),
        ("pack.toml", MANIFEST.replace("trial", "core"), "built-in pack"),
        ("ticket/task.py", "def (", "SyntaxError"),
        ("ticket/task.py", "\nimport no_such_module", r"ModuleNotFoundError at .*task.py:2"),
        ("ticket/task.py", "raise SystemExit", "Can't load"),
        ("ticket/task.py", "", "one Task subclass"),
        ("more/ticket/task.py", "", "Two tasks are named ticket"),
        ("multi_turn_recall/task.py", "", "core pack has a task named multi-turn-recall"),
    ],
)
def test_a_broken_pack_is_told_what_to_fix(tmp_path, file, text, words):
    write_task(tmp_path)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(text)
    with pytest.raises(UsageError, match=words):
        list_tasks(tmp_path)


def test_new_writes_tasks_that_pass_check_and_can_be_run_and_verified(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["new", "stale-lease"]) == main(["new", "stale-lease/second_task"]) == 0
    assert main(["check", "--pack", "stale-lease", "--seeds", "2"]) == 0
    assert main(["run", "--pack", "stale-lease", "--agent", "oracle"]) == 0
    assert main(["verify", "results", "--pack", "stale-lease"]) == 0
    capsys.readouterr()
    main(["report", "--format", "json"])
    [group] = json.loads(capsys.readouterr().out)["groups"]
    assert (group["pack"], group["passed"]) == ("stale-lease", 2)


@pytest.mark.parametrize("name", ["taken", "9 lives", "core", "multi-turn-recall"])
def test_new_overwrites_nothing_and_takes_no_unusable_name(tmp_path, name):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "notes").write_text("mine")
    assert main(["new", str(tmp_path / name)]) == 2
    assert [each.name for each in tmp_path.rglob("*")] == ["taken", "notes"]


def test_an_output_in_a_subfolder_is_stored_bundled_and_verified(tmp_path):
    saving = 'import os; os.mkdir(api.find("`(.+)/file_0.txt`"))\napi.save('
    edits = ("File(self)", 'File(self, "pages/file_0.txt")'), ("api.save(", saving)
    pack, out, bundle = write_task(tmp_path / "pack", "ticket", *edits), tmp_path / "out", tmp_path / "b.zip"
    assert cli("run", "--agent", "oracle", "--pack", pack, "--outdir", out).code == 0
    assert [record["reward"] for record in records(out).values()] == [1]
    assert cli("bundle", out, "-o", bundle, "--pack", pack).code == 0
    assert "Verified: 1." in cli("verify", bundle, "--pack", pack).out


@pytest.mark.parametrize("name", ["../x", "/x", "", "a//b"])
def test_an_output_outside_the_folder_is_refused(tmp_path, name):
    pack = write_task(tmp_path, "ticket", ("File(self)", f"File(self, {name!r})"))
    checked = cli("check", "--pack", pack)
    assert (checked.code, "inside the output folder" in checked.out) == (1, True)
