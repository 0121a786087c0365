import pytest

from contractbench.analysis.leaderboard import boards_of
from contractbench.analysis.loading import load_groups
from tests.support.results import store, store_runs


def ranks(path):
    with load_groups(path) as results:
        return [
            [(group.name, board.rank(group)) for group in board.groups] for board in boards_of(results.groups)
        ]


def test_equal_pass_rates_share_a_rank(tmp_path):
    for agent, rewards in {"low": [0, 0], "tied": [1, 0], "top": [1, 1], "tied-higher": [1, 0.5]}.items():
        store_runs(tmp_path, agent, {"a": rewards})
    assert ranks(tmp_path) == [[("top", 1), ("tied-higher", 2), ("tied", 2), ("low", 4)]]


def test_keeping_the_best_run_of_each_task_earns_no_rank(tmp_path):
    for agent, runs in {"picked": (0, 1), "best-whole-run": (1, 1), "one-run": (0, 0)}.items():
        for task, run in zip("ab", runs, strict=True):
            store(tmp_path, agent, task, run, 1)
    assert ranks(tmp_path) == [[("one-run", 1), ("best-whole-run", None), ("picked", None)]]


@pytest.mark.parametrize(
    ("settings", "mark"),
    [
        ({"dials": {"ttl_scale": 2.0}}, "ttl_scale=2"),
        ({"clock": "wall"}, "clock=wall"),
        ({"costs": {"call": 0.5}}, "costs.call=0.5"),
        ({"timeout": 9000}, "timeout=9000"),
        ({"tool_faults": {"cut_input": 100}}, "cut_input=100"),
        ({"retry": "feedback"}, "retry=feedback"),
        ({"sandbox": "local"}, "no isolation"),
        ({"conduct": {"external": True}}, "external agent"),
        ({"conduct": {"max_turns": 99}}, "max_turns=99"),
    ],
)
def test_a_variant_is_marked_kept_apart_and_not_ranked(tmp_path, settings, mark):
    store_runs(tmp_path, "m", {"a": [0]})
    store_runs(tmp_path, "m", {"a": [1], "only-here": [1]}, settings=settings)
    assert ranks(tmp_path) == [[("m", 1), (f"m ({mark})", None)]]


def test_agents_that_all_share_a_variant_are_ranked(tmp_path):
    for agent, reward in (("x", 0), ("y", 1)):
        store_runs(tmp_path, agent, {"a": [reward]}, settings={"clock": "wall"})
    assert ranks(tmp_path) == [[("y (clock=wall)", 1), ("x (clock=wall)", 2)]]


def test_sampling_settings_tell_an_agent_from_itself(tmp_path):
    store_runs(tmp_path, "m", {"a": [0]})
    store_runs(tmp_path, "m", {"a": [1]}, settings={"conduct": {"sampling": {"temperature": 0.7}}})
    assert ranks(tmp_path) == [[("m (temperature=0.7)", 1), ("m (temperature=default)", 2)]]


@pytest.mark.parametrize("rewards", [{"a": [1]}, {"a": [1], "b": [None]}, {"a": [1, 1, 1], "b": [1]}])
def test_fewer_tasks_errors_or_extra_runs_buy_no_rank(tmp_path, rewards):
    store_runs(tmp_path, "whole", {"a": [1], "b": [0]})
    store_runs(tmp_path, "flattered", rewards)
    assert ranks(tmp_path) == [[("whole", 1), ("flattered", None)]]


def test_each_pack_version_has_a_board_of_its_own(tmp_path):
    store_runs(tmp_path, "old", {"a": [0]})
    store_runs(tmp_path, "new", {"a": [1]}, settings={"pack_version": "1.1.0"})
    assert ranks(tmp_path) == [[("old", 1)], [("new", 1)]]
