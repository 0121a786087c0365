import json
import shutil

import pytest

from tests.support.results import CUT, EXPIRED, command, store, store_published, store_runs

TASKS = [f"task-{number}" for number in range(10)]


def failing(count):
    return {task: [int(place >= count)] for place, task in enumerate(TASKS)}


def compared(capsys, *arguments):
    return json.loads(command(capsys, "compare", *arguments, "--format", "json")[1])


def test_a_regression_is_measured_and_explained(tmp_path, capsys):
    store_runs(tmp_path / "a", "m", {task: [1] for task in TASKS[:9]})
    store(tmp_path / "a", "m", TASKS[9], 0, 0, violations=[CUT])
    store_runs(tmp_path / "b", "m", failing(8), violations=[EXPIRED])
    result = compared(capsys, tmp_path / "a", tmp_path / "b")
    assert (result["verdict"], result["difference"]) == ("regressed", -0.7)
    assert result["p_value"] == pytest.approx(20 / 512)
    assert result["ci95"][0] < -0.7 < result["ci95"][1] < 0
    assert [each["failure"] for each in result["regressed"]] == ["EXPIRED_BEFORE_USE (expired)"] * 8
    assert [(each["task"], each["failure"]) for each in result["improved"]] == [("task-9", "TRUNCATED (cut)")]
    code, out, _ = command(capsys, "compare", tmp_path / "a", tmp_path / "b")
    assert code == 0
    assert "B is worse than A on these tasks, by 70.0 points." in out


@pytest.mark.parametrize(
    ("a", "b", "objection"),
    [
        (failing(0), failing(0), None),
        (failing(0), failing(2), None),
        (failing(8), failing(0), None),
        (failing(0), failing(6), "B is worse"),
        (failing(0), failing(0) | {"task-0": [None]}, "B has 1 error"),
        (failing(0) | {"task-0": [None]}, failing(1), "A has 1 error"),
        (failing(0), {"task-0": [1]}, "B lacks 9 tasks"),
        (failing(0), failing(0) | {"task-0": [1, 1]}, "B is incomplete"),
    ],
)
def test_the_gate_fails_on_a_regression_or_on_what_could_hide_one(tmp_path, capsys, a, b, objection):
    store_runs(tmp_path / "a", "m", a)
    store_runs(tmp_path / "b", "m", b)
    code, _, err = command(capsys, "compare", tmp_path / "a", tmp_path / "b", "--fail-on-regression")
    assert code == (1 if objection else 0)
    assert objection in err if objection else not err


def test_an_unclear_result_says_how_many_runs_would_settle_it(tmp_path, capsys):
    store_runs(tmp_path, "p/old", failing(0))
    store_runs(tmp_path, "p/new", failing(2))
    _, out, _ = command(capsys, "compare", "old", "p/new", "--results-dir", tmp_path)
    assert "Unclear. If the true difference is 20.0 points, about 5 runs a task (--k 5)" in out


def test_episodes_are_paired_by_seed_and_the_rest_is_accounted_for(tmp_path, capsys):
    for run, (seed, reward) in enumerate([(1, 1), (2, 0), (3, 1), (4, 1)]):
        store(tmp_path / "a", "m", "t", run, reward, seed=seed)
    for run, (seed, reward) in enumerate([(2, 0), (1, 1), (3, None), (9, 1)]):
        store(tmp_path / "b", "m", "t", run, reward, seed=seed, settings={"dials": {"ttl_scale": 2}})
    result = compared(capsys, tmp_path / "a", tmp_path / "b")
    assert (result["pairs"], result["verdict"]) == (3, "same")
    notes = " ".join(result["notes"])
    for phrase in (
        "1 episode of B, of which 1 errored",
        "seeds differ or are unknown: 1 pair",
        "dials.ttl_scale",
    ):
        assert phrase in notes


def test_a_bundle_is_compared_with_published_results(tmp_path, capsys):
    store_runs(tmp_path / "ours", "m", failing(0))
    store_published(tmp_path / "theirs", "p/m", "task-0", 0, 0)
    result = compared(
        capsys, tmp_path / "theirs", shutil.make_archive(tmp_path / "b", "zip", tmp_path / "ours")
    )
    assert (result["pairs"], result["difference"]) == (1, 1)
    assert "different implementation" in result["notes"][-1]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["p/one", "p/tow"], "Did you mean 'p/two'?"),
        (["p/one", "p/two"], "--pack chooses"),
        (["p/one", "p/two", "--pack", "field"], "no scored task in common"),
        (["p/one", "p/two", "--pack", "feild"], "'field'"),
        (["p/one", "p/two", "--pack", "experimental"], "no results with a pass rate"),
    ],
)
def test_sides_that_cannot_be_compared_are_refused(tmp_path, capsys, arguments, advice):
    store(tmp_path, "p/one", "a", 0, 1, settings={"pack": "field"})
    store(tmp_path, "p/two", "b", 0, 1, settings={"pack": "field"})
    store(tmp_path, "p/two", "a", 0, 1)
    store(tmp_path, "p/one", "a", 0, 1, settings={"pack": "experimental"}, track="experimental")
    code, _, err = command(capsys, "compare", *arguments, "--results-dir", tmp_path)
    assert code == 2
    assert advice in err


def test_an_agents_name_means_its_standard_results(tmp_path, capsys):
    store_runs(tmp_path, "p/m", failing(0))
    store_runs(tmp_path, "p/m", failing(7), settings={"tool_faults": {"cut_input": 9}})
    assert compared(capsys, "m", "p/m (cut_input=9)", "--results-dir", tmp_path)["difference"] == -0.7


def test_a_version_of_a_pack_can_be_chosen(tmp_path, capsys):
    for version, reward in [("1.0.0", 0), ("1.1.0", 1)]:
        store(tmp_path, "p/one", "a", 0, 1, settings={"pack_version": version})
        store(tmp_path, "p/two", "a", 0, reward, settings={"pack_version": version})
    agents = ["p/one", "p/two", "--results-dir", tmp_path, "--pack"]
    assert [compared(capsys, *agents, f"core@{each}")["difference"] for each in ("1.0.0", "1.1.0")] == [-1, 0]


@pytest.fixture
def three(tmp_path):
    for agent, count in {"old": 0, "mild": 6, "broken": 10}.items():
        store_runs(tmp_path, agent, failing(count))
    return ["--results-dir", tmp_path]


def test_more_agents_are_compared_in_pairs_with_a_correction(three, capsys):
    result = compared(capsys, "old", "mild", "broken", *three)
    assert [(each["side"], each["agent"]) for each in result["agents"]] == [
        ("A", "old"),
        ("B", "mild"),
        ("C", "broken"),
    ]
    assert [
        (each["a"]["agent"], each["b"]["agent"], each["p_value"], each["corrected_p_value"], each["verdict"])
        for each in result["comparisons"]
    ] == [
        ("old", "mild", pytest.approx(2 / 64), pytest.approx(4 / 64), "unclear"),
        ("old", "broken", pytest.approx(2 / 1024), pytest.approx(6 / 1024), "regressed"),
        ("mild", "broken", pytest.approx(2 / 16), pytest.approx(2 / 16), "unclear"),
    ]
    assert compared(capsys, "old", "mild", *three)["verdict"] == "regressed"
    out = " ".join(command(capsys, "compare", "old", "mild", "broken", *three)[1].split())
    assert "C − A 10 −100.0" in out
    assert "0.002 0.006 0.006 A is better" in out


@pytest.mark.parametrize(
    ("agents", "objection"),
    [(["old", "mild", "broken"], "C is worse than A (corrected p"), (["broken", "old", "mild"], None)],
)
def test_the_gate_holds_each_candidate_to_the_first_agent(three, capsys, agents, objection):
    code, _, err = command(capsys, "compare", *agents, *three, "--fail-on-regression")
    assert (code, err.count("error: ")) == ((1, 1) if objection else (0, 0))
    assert (objection or "") in err


def test_an_agent_given_twice_is_refused(three, capsys):
    code, _, err = command(capsys, "compare", "old", "mild", "old", *three)
    assert (code, "Give each once" in err) == (2, True)


def test_a_copy_of_an_agent_is_refused_too(three, tmp_path_factory, capsys):
    copy = shutil.copytree(next(three[1].glob("*/old")), tmp_path_factory.mktemp("copy") / "old")
    assert command(capsys, "compare", "old", "mild", copy, *three)[0] == 2


def test_playing_the_same_instances_again_adds_no_evidence(tmp_path, capsys):
    for again in range(5):
        store_runs(tmp_path / str(again), "old", failing(0))
        store_runs(tmp_path / str(again), "new", failing(2))
    result = compared(capsys, "old", "new", "--results-dir", tmp_path)
    assert (result["pairs"], result["p_value"], result["verdict"]) == (10, 0.5, "unclear")
    assert "B played 10 instances more than once. One play of each counts." in result["notes"]


def test_an_old_run_beside_a_broken_one_does_not_pass_the_gate_in_either_order(tmp_path, capsys):
    store_runs(tmp_path / "a", "m", failing(0))
    store_runs(tmp_path / "b" / "1", "m", failing(0))
    store_runs(tmp_path / "b" / "2", "m", failing(10))
    first = compared(capsys, tmp_path / "a", tmp_path / "b")
    (tmp_path / "b" / "1").rename(tmp_path / "b" / "3")
    assert compared(capsys, tmp_path / "a", tmp_path / "b") == first
    code, _, err = command(capsys, "compare", tmp_path / "a", tmp_path / "b", "--fail-on-regression")
    assert (code, "B pools runs that disagree" in err) == (1, True)
