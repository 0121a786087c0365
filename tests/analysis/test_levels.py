"""What `report` makes of a sweep of levels."""

import json
import re

import pytest

from contractbench.analysis.figures.curves import curves
from contractbench.analysis.leaderboard import boards_of
from contractbench.analysis.loading import load_groups
from tests.support.results import command, store

RUNS = 5
PASSES = {"a/none": [0, 0], "b/weak": [2, 0, 0], "c/fair": [5, 4, 1, 0], "d/strong": [5, 5, 5, 5]}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = tmp_path_factory.mktemp("levels")
    for agent, by_level in PASSES.items():
        for level, passes in enumerate(by_level, start=1):
            dials = {"rung": level}
            fields = {"settings": {"dials": dials}, "dials": dials, "level_dial": "rung"}
            for task in ("one", "two"):
                for run in range(RUNS):
                    store(root, agent, task, run, int(run < passes), **fields)
    return root


def test_each_agent_has_one_number_and_none_is_extrapolated(results, capsys):
    lines = command(capsys, "report", results, "--sections", "breaking_points")[1].splitlines()
    rows = [re.split(r"\s{2,}", line) for line in lines if "  all tasks" in line]
    assert [[row[0], *row[2:]] for row in rows] == [
        ["a/none", "1 to 2", "0/20", "below 1", "below 1"],
        ["b/weak", "1 to 3", "4/30", "below 1", "[<1, 1.5]"],
        ["c/fair", "1 to 4", "20/40", "2.5", "[1.9, 3.1]"],
        ["d/strong", "1 to 4", "40/40", "above 4", "above 4"],
    ]


def test_the_data_has_a_row_for_all_tasks_and_for_each(results, capsys):
    rows = json.loads(command(capsys, "report", results, "--format", "json")[1])["breaking_points"]
    fair = {row["task"]: row["value"] for row in rows if row["agent"] == "c/fair"}
    assert fair == pytest.approx({None: 2.5, "one": 2.5, "two": 2.5})


@pytest.mark.parametrize("format", ["markdown", "latex", "html"])
def test_every_format_has_the_number(results, capsys, format):
    assert "above 4" in command(capsys, "report", results, "--format", format)[1]


def test_the_figure_has_all_agents_on_one_axis_of_whole_levels(results):
    with load_groups(results) as loaded:
        figure = curves(boards_of(loaded.groups)[0])
    main, *tasks = figure.axes
    low, high = main.get_xlim()
    assert [tick for tick in main.get_xticks() if low <= tick <= high] == [1, 2, 3, 4]
    assert len(tasks) == 2
    names = [text.get_text().partition(":")[0] for text in figure.legends[0].texts]
    assert names == list(reversed(PASSES))


def test_a_level_and_another_dial_share_the_figure(tmp_path):
    for level in (1, 2):
        for size in (10, 40):
            dials = {"rung": level, "size": size}
            store(tmp_path, "a/b", "t", 0, 1, settings={"dials": dials}, dials=dials, level_dial="rung")
    with load_groups(tmp_path) as loaded:
        figure = curves(boards_of(loaded.groups)[0])
    assert [axes.get_xlabel() for axes in figure.axes] == ["rung", "size (log scale)", "size (log scale)"]
