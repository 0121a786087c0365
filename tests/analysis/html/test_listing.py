"""The addresses of episodes."""

import shutil

from contractbench.analysis.html.listing import listing
from contractbench.analysis.leaderboard import boards_of
from contractbench.analysis.loading import load_groups
from tests.support.results import store, store_published, store_runs


def addresses(root):
    """The folder of each episode, by its address."""
    with load_groups(root) as results:
        boards = boards_of(results.groups)
    folders = [
        str(each.folder) for board in boards for group in board.groups for each in group.tally.outcomes
    ]
    return dict(zip([row[0] for row in listing(boards)["episodes"]], folders, strict=True))


def test_an_address_stays_when_agents_packs_and_configurations_are_added(tmp_path):
    store_runs(tmp_path, "m", {"a": [0, None]})
    store_published(tmp_path / "one", "p/theirs", "a", 0, 0)
    before = addresses(tmp_path)
    store_runs(tmp_path, "better", {"a": [1, 1]})
    store_runs(tmp_path, "m", {"a": [1]}, settings={"timeout": 5})
    store_runs(tmp_path, "m", {"a": [1]}, settings={"pack": "another"})
    store_published(tmp_path / "earlier", "p/theirs", "a", 0, 1)
    after = addresses(tmp_path)
    assert (len(before), len(after)) == (3, 8)
    assert before.items() <= after.items()


def test_an_address_stays_from_one_version_to_the_next_and_in_a_bundle(tmp_path):
    store(tmp_path / "results", "m", "a", 0, 1, real_seconds=1.5)
    bundle = tmp_path / shutil.make_archive(tmp_path / "bundle", "zip", tmp_path / "results")
    assert list(addresses(tmp_path / "results")) == list(addresses(bundle)) == ["ca18c149b909"]


def test_an_episode_that_is_played_again_has_another_address(tmp_path):
    for play, reward in (("first", 0), ("second", 1)):
        store(tmp_path / play, "m", "a", 0, 1)
        store_published(tmp_path / play / "theirs", "p/theirs", "a", 0, reward)
    assert not addresses(tmp_path / "first").keys() & addresses(tmp_path / "second").keys()


def test_published_episodes_that_are_alike_in_every_byte_have_an_address_each(tmp_path):
    for phase in ("one", "two", "three"):
        store_published(tmp_path / phase, "p/theirs", "a", 0, 1)
    assert len(addresses(tmp_path)) == 3
