import json
import shutil
from pathlib import Path

import pytest

from contractbench.analysis.loading import load_groups
from contractbench.errors import UsageError
from tests.support.results import store, store_published, store_runs


def load(path):
    with load_groups(Path(path)) as results:
        return results


def edit(**fields):
    return lambda text: json.dumps(json.loads(text) | fields)


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda text: text[:200], "Can't read"),
        (lambda _: "", "Can't read"),
        (lambda _: "[]", "Can't read"),
        (lambda _: "{}", "reward"),
        (lambda _: "[" * 100_000, "Can't read"),
        (lambda text: text.replace("format_version", "version"), "status"),
        (edit(format_version=2), "upgrade ContractBench"),
        (edit(reward=7), "reward"),
        (edit(reward=None), "disagree"),
        (edit(status="error"), "disagree"),
        (edit(cost=float("nan")), "not a number"),
    ],
)
def test_a_damaged_record_is_named_and_the_rest_is_read(tmp_path, damage, said):
    store(tmp_path, "m", "good", 0, 1)
    file = store(tmp_path, "m", "bad", 0, 1) / "reward.json"
    file.write_text(damage(file.read_text()))
    results = load(tmp_path)
    [problem], [group] = results.problems, results.groups
    assert str(file) in problem
    assert said in problem
    assert list(group.tally.tasks) == ["good"]


def test_an_episode_that_lost_its_record_does_not_vanish(tmp_path):
    store_published(tmp_path, "p/m", "a", 0, 1)
    (store_published(tmp_path, "p/m", "b", 0, 1) / "reward.json").unlink()
    [problem] = load(tmp_path).problems
    assert "b/reward.json" in problem


def test_an_empty_folder_says_how_to_fill_it(tmp_path):
    with pytest.raises(UsageError, match="contractbench run"):
        load(tmp_path)


def test_a_copied_folder_counts_once_and_a_repeated_run_twice(tmp_path):
    store(tmp_path / "first", "m", "a", 0, 1)
    shutil.copytree(tmp_path / "first", tmp_path / "backup")
    store(tmp_path / "again", "m", "a", 0, 1)
    results = load(tmp_path)
    assert (results.groups[0].tally.episodes, results.copies) == (2, 1)


def test_a_bundle_reads_like_its_folder(tmp_path):
    store_runs(tmp_path / "results", "m", {"a": [1, 0.5], "b": [0, None]})
    [group] = load(shutil.make_archive(tmp_path / "bundle", "zip", tmp_path / "results")).groups
    assert [each.reward for each in group.tally.outcomes] == [1, 0, 0.5, None]


def test_a_published_episode_takes_its_most_frequent_label(tmp_path):
    labels = ["WRONG_VALUE", "REVOKED_TOKEN", "REVOKED_TOKEN"]
    store_published(tmp_path, "p/m", "a", 0, 0, labels)
    store_published(tmp_path, "p/m", "a", 1, 1, labels)
    store_published(tmp_path, "p/m", "a", 2, 0.5)
    store_published(tmp_path, "p/m", "a", 10, 1)
    [group] = load(tmp_path).groups
    assert [(each.run, each.label, each.strict) for each in group.tally.outcomes] == [
        (0, "REVOKED_TOKEN", False),
        (1, "SUCCESS", False),
        (2, "OTHER", False),
        (10, "SUCCESS", True),
    ]
    assert group.tally.input_tokens.value is None


def test_a_published_agent_without_traces_is_named_by_its_folder(tmp_path, monkeypatch):
    folder = store_published(tmp_path, "openai/gpt-4o", "a", 0, 1)
    (folder / "agent_trace.json").unlink()
    monkeypatch.chdir(folder.parent)
    assert [group.name for group in load(".").groups] == ["openai/gpt-4o"]


def test_published_folders_are_pooled_neither_together_nor_with_ours(tmp_path):
    store_published(tmp_path / "phase1", "p/m", "a", 0, 1)
    store_published(tmp_path / "phase2", "p/m", "a", 0, 0)
    store(tmp_path, "p/m", "a", 0, 1)
    packs = {(group.setup.pack, group.setup.pack_version) for group in load(tmp_path).groups}
    assert packs == {("published", "phase1"), ("published", "phase2"), ("core", "1.0.0")}
