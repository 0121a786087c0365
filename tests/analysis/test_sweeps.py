"""What `report` makes of sweeps, retries and carriage, from stored results alone."""

import json
import re

import pytest

from contractbench.contracts.seeds import retry_seed
from contractbench.diagnosis.labels import Blame
from tests.support.results import CUT, EXPIRED, HOSTILE, command, store, submitted


def point(root, task, rewards, changed, *, agent="a/b", defaults=None, more=None, **fields):
    """The runs of a task under a configuration with the `changed` dials."""
    for run, reward in enumerate(rewards):
        settings, dials = {"dials": changed} | (more or {}), (defaults or {}) | changed
        store(root, agent, task, run, reward, settings=settings, **{"dials": dials} | fields)


@pytest.fixture
def report(capsys, tmp_path):
    return lambda: json.loads(command(capsys, "report", tmp_path, "--format", "json")[1])


def halves(document):
    return {row["task"]: row for row in document["breaking_points"] if row["level"] == 0.5}


def test_a_default_is_a_point_of_the_curve_and_failures_are_split_by_axis(tmp_path, report):
    point(tmp_path, "t", [1] * 6, {}, defaults={"size": 100})
    point(tmp_path, "t", [0] * 6, {"size": 400}, violations=[CUT])
    point(tmp_path, "t", [0.5] * 6, {"size": 1600}, violations=[EXPIRED])
    point(tmp_path, "t", [0] * 6, {"size": 6400}, stop_reason="timeout")
    document = report()
    kinds = ("value", "failed_validity", "failed_integrity", "failed_out_of_time", "failed_other")
    assert [[row[kind] for kind in kinds] for row in document["dials"]] == [
        [100, 0, 0, 0, 0],
        [400, 0, 6, 0, 0],
        [1600, 6, 0, 0, 0],
        [6400, 0, 0, 6, 0],
    ]
    assert halves(document)["t"]["value"] == pytest.approx(200, rel=0.02)


def test_results_that_differ_in_more_than_the_dial_make_no_curve(tmp_path, report):
    point(tmp_path, "t", [1], {"size": 1})
    point(tmp_path, "t", [0], {"size": 2}, more={"timeout": 5})
    point(tmp_path, "t", [0], {"size": 3}, agent="c/d")
    point(tmp_path, "t", [0], {"size": 4}, more={"retry": "control"})
    assert "breaking_points" not in report()


def test_a_grid_gives_a_curve_for_each_value_of_the_other_dial(tmp_path, report):
    for size in (10, 40):
        point(tmp_path, "t", [size < 20] * 3, {"size": size}, defaults={"hardening": True})
        point(tmp_path, "t", [1] * 3, {"size": size, "hardening": False})
    document = report()
    positions = {row["agent"]: row["position"] for row in document["breaking_points"] if row["level"] == 0.5}
    assert positions == {"a/b (hardening=on)": "inside", "a/b (hardening=off)": "always_above"}
    assert [(row["agent"], row["a"], row["b"], row["difference"]) for row in document["contrasts"]] == [
        ("a/b (size=10)", True, False, 0),
        ("a/b (size=40)", True, False, 1),
    ]


def test_a_curve_is_named_with_the_tool_fault_behind_it(tmp_path, report):
    faulty = {"tool_faults": {"cut_output": 3000}, "conduct": {"external": True}}
    for size in (10, 40):
        point(tmp_path, "t", [size < 20], {"size": size}, more=faulty)
    assert halves(report())["t"]["agent"] == "a/b (cut_output=3000, external agent)"
    for size in (10, 40):
        point(tmp_path, "t", [1], {"size": size}, more={"conduct": {"external": True}})
    assert {row["agent"] for row in report()["dials"]} == {
        "a/b (external agent)",
        "a/b (cut_output=3000, external agent)",
    }


def test_a_sweeps_points_are_listed_in_the_order_of_their_values(tmp_path, report):
    for size in (16384, 256, 1024):
        point(tmp_path, "t", [1], {"size": size})
    assert [group["variant"] for group in report()["groups"]] == ["size=256", "size=1024", "size=16384"]


def test_a_stretched_scale_is_not_taken_for_the_one_that_was_swept(tmp_path, report):
    point(tmp_path, "t", [1], {}, more={"stretch": True}, dials={"ttl_scale": 2.5})
    point(tmp_path, "t", [0], {"ttl_scale": 0.5}, more={"stretch": True}, dials={"ttl_scale": 2})
    assert [row["value"] for row in report()["dials"]] == [0.5, 1]


def test_a_task_that_is_missing_at_one_value_does_not_bend_the_pooled_curve(tmp_path, report):
    for size in (1, 2, 4):
        point(tmp_path, "easy", [1] * 3, {"size": size})
    for size in (1, 2):
        point(tmp_path, "hard", [0] * 3, {"size": size})
    tried = {task: row["tried"] for task, row in halves(report()).items()}
    assert tried == {None: [1, 2], "easy": [1, 4], "hard": [1, 2]}


def test_an_instance_that_is_stored_under_two_keys_counts_once(tmp_path, report):
    point(tmp_path, "t", [1], {}, defaults={"size": 1})
    point(tmp_path, "t", [1], {"size": 1})
    point(tmp_path, "t", [0], {"size": 2})
    assert [row["episodes"] for row in report()["dials"]] == [1, 1]


def test_errors_are_no_failures_and_mark_the_curve(tmp_path, report):
    point(tmp_path, "t", [1, 1], {"size": 1})
    point(tmp_path, "t", [1, None], {"size": 2})
    point(tmp_path, "t", [None, None], {"size": 4})
    half = halves(report())["t"]
    assert (half["position"], half["tried"], half["complete"]) == ("always_above", [1, 2], False)


def test_a_sweep_that_was_cut_short_between_runs_marks_the_curve(tmp_path, report):
    point(tmp_path, "t", [1], {"size": 1})
    point(tmp_path, "t", [0], {"size": 2})
    assert halves(report())["t"]["complete"]
    (next(tmp_path.rglob("run_0")).parent / "unplayed.json").write_text('[["t", 1]]')
    assert not halves(report())["t"]["complete"]


def test_a_choice_is_compared_in_pairs(tmp_path, report):
    point(tmp_path, "t", [1, 1, 1, 1, 1, 1, 0, None], {"url_source": "instruction"})
    point(tmp_path, "t", [0, 0, 0, 0, 0, 0, 0, 1], {}, defaults={"url_source": "response"})
    (row,) = report()["contrasts"]
    assert (row["a"], row["pairs"], row["a_passed"], row["b_passed"]) == ("instruction", 7, 6, 0)
    assert (row["difference"], row["p_value"]) == pytest.approx((-6 / 7, 2 / 64))


def test_retries_are_paired_by_first_label_and_leave_the_rank_to_first_attempts(tmp_path, report):
    for run, (violation, control, told) in enumerate(
        [(CUT, 0, 1), (CUT, 1, 1), (EXPIRED, 0, 0), (CUT, 0, None)]
    ):
        store(tmp_path, "a/b", "t", run, 0, violations=[violation], settings={"timeout": 99})
        for arm, reward in (("control", control), ("feedback", told)):
            store(
                tmp_path,
                "a/b",
                "t",
                run,
                reward,
                settings={"timeout": 99, "retry": arm},
                run_seed=retry_seed(0),
            )
    document = report()
    columns = ("first_label", "pairs", "control_passed", "feedback_passed")
    assert [[row[name] for name in columns] for row in document["feedback"]] == [
        [None, 3, 1, 2],
        ["TRUNCATED", 2, 1, 2],
        ["EXPIRED_BEFORE_USE", 1, 0, 0],
    ]
    assert [(group["rank"], group["pass_rate"]) for group in document["groups"] if group["rank"]] == [(1, 0)]


def test_each_artifact_is_counted_as_typed_piped_or_not_sent(tmp_path, report):
    for run, ways in enumerate([{"url": "typed", "token": "piped"}, {"url": "typed"}, {"url": "piped"}, {}]):
        store(tmp_path, "a/b", "t", run, 0, carriage=ways)
    store(tmp_path, "a/b", "t", 4, None)
    store(tmp_path, "a/b", "u", 0, 0)
    assert report()["groups"][0]["carriage"] == [
        {"task": "t", "artifact": "token", "typed": 0, "piped": 1, "not_sent": 3},
        {"task": "t", "artifact": "url", "typed": 2, "piped": 1, "not_sent": 1},
        {"task": "u", "artifact": None, "typed": 0, "piped": 0, "not_sent": 1},
    ]


def test_what_is_unknown_of_an_outside_agent_is_counted_as_that(tmp_path, report):
    outside = {"conduct": {"adapter": "python", "external": True}}
    for run, (way, blames) in enumerate([("unknown", ["unknown"]), ("typed", ["model", "tool"])]):
        violations = [CUT.model_copy(update={"blame": Blame(blame)}) for blame in blames]
        store(tmp_path, "a/b", "t", run, 0, carriage={"url": way}, violations=violations, settings=outside)
    (group,) = report()["groups"]
    assert group["carriage"] == [
        {"task": "t", "artifact": "url", "typed": 1, "piped": 0, "unknown": 1, "not_sent": 0}
    ]
    counts = {row["blame"]: (row["episodes"], row["requests"]) for row in group["blame"]}
    assert counts == {"tool": (1, 1), "unknown": (1, 1), "model": (0, 1)}


def intervals_on_page(capsys, root, *flags):
    page = command(capsys, "report", root, "--format", "html", *flags)[1]
    return page, set(re.findall(r">(\[[\d.]+, 100\.0\])<", page))


def test_a_sweeps_page_gives_five_of_five_one_interval(tmp_path, capsys):
    point(tmp_path, "t", [1] * 5, {}, defaults={"size": 1})
    point(tmp_path, "t", [1] * 5, {"size": 2})
    page, intervals = intervals_on_page(capsys, tmp_path)
    assert intervals == {"[56.6, 100.0]"}
    assert "The intervals are under “Pass rate by dial”." in page
    assert "Intervals are clustered by task" not in page
    assert intervals_on_page(capsys, tmp_path, "--sections", "leaderboard")[1] == {"[2.5, 100.0]"}


def test_agents_that_are_ranked_together_keep_one_kind_of_interval_and_the_other_is_explained(
    tmp_path, capsys
):
    point(tmp_path, "t", [1] * 5, {}, defaults={"size": 1})
    point(tmp_path, "t", [1] * 5, {"size": 2})
    point(tmp_path, "t", [1] * 5, {}, defaults={"size": 1}, agent="not/swept")
    page, _ = intervals_on_page(capsys, tmp_path)
    assert (page.count("[2.5, 100.0]"), page.count("See “Pass rate by dial”")) == (2, 1)
    for text in (page, command(capsys, "report", tmp_path, "--format", "markdown")[1]):
        assert "is for more runs of the same tasks" in text


def test_the_page_has_the_curve_and_keeps_names_as_text(tmp_path, capsys):
    for size in (0, 10, 40):
        point(tmp_path, "t", [size < 20] * 3, {"size": size}, agent=HOSTILE, violations=[CUT])
    code, page, _ = command(capsys, "report", tmp_path, "--format", "html")
    assert code == 0 and "<script>window.owned" not in page
    assert all(text in page for text in ("size (log scale)", "Failed on integrity", "Breaking points"))


def test_each_submitter_has_a_curve_of_their_own(tmp_path, report):
    for name, reward in (("North", 1), ("South", 0)):
        for size in (100, 200):
            point(tmp_path / name, "t", [reward] * 2, {"size": size})
        submitted(tmp_path / name, name)
    assert {(row["agent"], row["passed"], row["episodes"]) for row in report()["dials"]} == {
        ("a/b (by North)", 2, 2),
        ("a/b (by South)", 0, 2),
    }
