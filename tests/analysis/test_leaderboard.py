import csv
import io
import json
import random

import pytest

from contractbench.analysis.groups import Group
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.outcome import Outcome, Setup
from contractbench.analysis.tally import Tally
from tests.released.interface import HERE
from tests.support.results import EXPIRED, command, store, store_published, store_runs


def passing(count, of=30):
    return {f"task-{place}": [int(place < count)] for place in range(of)}


def groups(capsys, path):
    return json.loads(command(capsys, "report", path, "--format", "json")[1])["groups"]


def table(capsys, path):
    return " ".join(command(capsys, "report", path, "--sections", "leaderboard")[1].split())


def test_it_says_which_neighbours_cannot_be_told_apart(tmp_path, capsys):
    for agent, count in {"top": 30, "close": 28, "far": 10, "level": 10}.items():
        store_runs(tmp_path, agent, passing(count))
    found = groups(capsys, tmp_path)
    assert [(each["next"], each["ahead_of_next"]) for each in found] == [
        ("close", False),
        ("far", True),
        ("level", False),
        (None, None),
    ]
    assert found[1]["ahead_p_value"] == pytest.approx(4 * 2 / 2**18)
    assert "can't be told apart, in a paired test on these tasks, corrected for all pairs: 1 and 2." in table(
        capsys, tmp_path
    )


def test_a_lead_that_holds_between_two_may_not_hold_among_many(tmp_path, capsys):
    store_runs(tmp_path, "top", passing(30))
    store_runs(tmp_path, "second", passing(24))
    assert groups(capsys, tmp_path)[0]["ahead_of_next"] is True
    assert "Each rank is ahead of the next" in table(capsys, tmp_path)
    store_runs(tmp_path, "third", passing(23))
    assert groups(capsys, tmp_path)[0]["ahead_of_next"] is False


def test_a_lead_is_not_clear_if_the_pairs_point_the_other_way(tmp_path, capsys):
    store_runs(tmp_path, "late", {f"task-{n}": [0, 1, 1, 1] for n in range(20)})
    store_runs(tmp_path, "once", passing(12, of=20))
    first, _ = groups(capsys, tmp_path)
    assert (first["agent"], first["ahead_p_value"] < 0.001, first["ahead_of_next"]) == ("late", True, False)


def test_equal_agents_are_seldom_told_apart():
    draw, alarms = random.Random(0), 0
    for _ in range(200):
        rates = [draw.random() for _ in range(33)]
        equals = [
            Group(
                Setup(str(agent), "core", "1", "", "core", None),
                str(agent),
                Tally(
                    Outcome(str(task), 0, float(draw.random() < rate), None)
                    for task, rate in enumerate(rates)
                ),
            )
            for agent in range(4)
        ]
        alarms += any(lead.clear for lead in Leaderboard(equals).leads.values())
    assert alarms <= 10


def test_it_shows_the_strict_rate_and_the_surface(tmp_path, capsys):
    store(tmp_path, "m", "a", 0, 1, violations=[EXPIRED])
    store(tmp_path, "m", "b", 0, 1)
    store(tmp_path, "n", "a", 0, 1, settings={"surface": "direct", "sandbox": "none"})
    store(tmp_path, "n", "b", 0, None, settings={"surface": "direct", "sandbox": "none"})
    store(tmp_path, "o", "a", 0, 1, settings={"pack": "mcp", "sandbox": "none"})
    assert [each["surface"] for each in groups(capsys, tmp_path)] == ["shell", "direct", "tools"]
    shown = table(capsys, tmp_path)
    assert "100.0% [15.8, 100.0] 50.0% shell" in shown
    assert "50% to 100% direct" in shown


@pytest.mark.parametrize(
    ("other", "same"),
    [
        ({"rewards": {"a": [0, 1], "b": [1, 1]}}, True),
        ({"rewards": {"a": [0, 1]}}, True),
        ({"rewards": {"a": [0, 1], "b": [1]}}, True),
        ({"rewards": {"a": [0], "b": [0]}, "run_seed": 9, "settings": {"retry": "control"}}, True),
        ({"rewards": {"a": [0], "b": [1]}}, False),
        ({"rewards": {"a": [0, 1], "b": [1, 1]}, "run_seed": 7}, False),
    ],
    ids=["alike", "fewer tasks", "unfinished", "second attempts", "fewer runs", "another seed"],
)
def test_it_says_when_agents_met_different_instances(tmp_path, capsys, other, same):
    store_runs(tmp_path, "m", {"a": [1, 1], "b": [1, 1]})
    store_runs(tmp_path, "n", **other)
    assert {each["same_instances"] for each in groups(capsys, tmp_path)} == {same}
    shown = table(capsys, tmp_path)
    assert ("met different instances" in shown, " Seed " in shown) == (not same, not same)


def test_nothing_is_claimed_of_instances_that_were_not_recorded(tmp_path, capsys):
    for agent in ("p/m", "p/n"):
        store_published(tmp_path, agent, "a", 0, 1)
    assert {(each["same_instances"], each["surface"]) for each in groups(capsys, tmp_path)} == {(None, None)}


def test_csv_keeps_the_released_columns_in_their_places(capsys):
    header = next(
        csv.reader(io.StringIO(command(capsys, "report", HERE / "bundle.zip", "--format", "csv")[1]))
    )
    released = (HERE / "report-columns.txt").read_text().split()
    assert header[: len(released)] == released


def test_a_keeper_can_fix_which_variant_is_ranked(tmp_path, capsys):
    http = {"surface": "http", "sandbox": "none"}
    store_runs(tmp_path, "a", passing(2), settings=http)
    store_runs(tmp_path, "b", passing(1), settings=http)
    store_runs(tmp_path, "intruder", passing(0, of=1))
    assert [each["agent"] for each in groups(capsys, tmp_path) if each["rank"]] == ["intruder"]
    found = json.loads(command(capsys, "report", tmp_path, "--rank", "surface=http", "--format", "json")[1])
    assert [(each["rank"], each["not_ranked"]) for each in found["groups"]] == [
        (1, None),
        (2, None),
        (None, "standard conditions"),
    ]
    code, _, err = command(capsys, "report", tmp_path, "--rank", "surface=htp")
    assert (code, "'surface=http'" in err) == (2, True)
