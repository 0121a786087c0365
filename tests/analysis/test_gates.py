import json
from xml.etree import ElementTree

import pytest

from contractbench.diagnosis.remedies import REMEDIES
from tests.support.results import CUT, EXPIRED, HOSTILE, command, store, store_runs


def cases(capsys, *arguments):
    root = ElementTree.fromstring(command(capsys, "report", *arguments, "--format", "junit")[1])
    found = root.findall("testsuite/testcase")
    counts = [len(found), *(len(root.findall(f".//{fault}")) for fault in ("failure", "error"))]
    assert counts == [int(root.get(name)) for name in ("tests", "failures", "errors")]
    return {case.get("name"): case for case in found}


def faults(found):
    return {
        name: next((each.tag for each in case if each.tag != "system-out"), None)
        for name, case in found.items()
    }


@pytest.fixture
def results(tmp_path):
    store_runs(tmp_path, "m", {"clean": [1, 1]})
    store_runs(tmp_path, "m", {"recovered": [1, 1]}, violations=[EXPIRED])
    store(tmp_path, "m", "flaky", 0, 1)
    store(tmp_path, "m", "flaky", 1, 0.5, violations=[CUT], explanation="It was cut.")
    store_runs(tmp_path, "m", {"errored": [1, None]})
    return tmp_path


@pytest.mark.parametrize(
    ("gates", "complaints"),
    [
        (["--min-strict-rate", 0.5], []),
        (
            ["--min-strict-rate", 0.51],
            ["the strict rate of 50.0% is below 51.0% (incomplete: 7 of 8 scored)"],
        ),
        (["--min-pass-rate", 0.75, "--min-strict-rate", 0.75], ["the strict rate of 50.0%"]),
        (
            ["--min-pass-rate", 0.8, "--min-strict-rate", 0.8],
            [": 75.0% is below", "the strict rate of 50.0%"],
        ),
    ],
)
def test_the_strict_gate_counts_only_passes_with_no_violation(results, capsys, gates, complaints):
    code, _, err = command(capsys, "report", results, *gates)
    assert (code, err.count("error: ")) == (int(bool(complaints)), len(complaints))
    assert all(each in err for each in complaints)


@pytest.mark.parametrize("rate", ["80", "nan", "-0.1"])
def test_a_strict_rate_is_a_fraction(results, capsys, rate):
    code, _, err = command(capsys, "report", results, f"--min-strict-rate={rate}")
    assert (code, "--min-strict-rate goes from 0 to 1" in err) == (2, True)


def test_each_task_is_a_test_case(results, capsys):
    found = cases(capsys, results)
    assert faults(found) == {"clean": None, "recovered": None, "flaky": "failure", "errored": "error"}
    failure = found["flaky"].find("failure")
    assert failure.attrib == {"type": "TRUNCATED", "message": "No pass in 1 of 2 runs. It was cut."}
    assert REMEDIES["cut"] in failure.text
    assert "run_1/flaky" in failure.text
    assert found["flaky"].get("classname") == "core 1.0.0: m"


def test_under_a_strict_gate_a_recovered_violation_fails_its_case(results, capsys):
    failure = cases(capsys, results, "--min-strict-rate", 0)["recovered"].find("failure")
    assert failure.get("type") == "EXPIRED_BEFORE_USE"
    assert "No strict pass in 2 of 2 runs" in failure.get("message")


def test_the_file_is_written_although_the_gate_fails(results, capsys):
    assert command(capsys, "report", results, "--min-strict-rate", 1, "--output", results / "r.xml")[0] == 1
    assert "is below 100.0%" in ElementTree.parse(results / "r.xml").findtext("testsuite/system-out")


def test_what_is_unplayed_or_damaged_is_an_error_and_no_silence(tmp_path, capsys):
    home = store(tmp_path, "m", "played", 0, 1).parents[1]
    (home / "planned_episodes.json").write_text(json.dumps({"episodes": [["played", 0], ["never", 0]]}))
    (store(tmp_path, "other", "damaged", 0, 1) / "reward.json").write_text("{")
    assert faults(cases(capsys, tmp_path)) == {"played": None, "never": "error", "are whole": "error"}


def test_an_experimental_task_is_skipped_and_second_attempts_are_left_out(tmp_path, capsys):
    store(tmp_path, "m", "leak", 0, 0, settings={"pack": "experimental"}, track="experimental")
    store(tmp_path, "m", "again", 0, 0, settings={"retry": "control"})
    assert faults(cases(capsys, tmp_path)) == {"leak": "skipped"}


def test_any_text_makes_valid_xml(tmp_path, capsys):
    store(tmp_path, HOSTILE, "<a>&", 0, 0, explanation=HOSTILE + "\0]]>")
    assert "<script>" in cases(capsys, tmp_path)["<a>&"].find("failure").get("message")


def test_second_attempts_alone_pass_no_gate(tmp_path, capsys):
    store(tmp_path, "m", "again", 0, 1, settings={"retry": "control"})
    assert command(capsys, "report", tmp_path, "--min-strict-rate", 0)[0] == 2
    assert faults(cases(capsys, tmp_path)) == {"are whole": "error"}
