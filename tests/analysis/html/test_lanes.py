"""Which value of a timeline gets a violation's cross."""

import pytest

from contractbench.analysis.html.episode import episode_view
from contractbench.analysis.html.lanes import lanes
from contractbench.analysis.loading import load_groups
from contractbench.diagnosis.log import Evidence, Lifetime
from tests.support.results import EXPIRED, command, request

TOKENS = [
    Lifetime(kind="artifact", subject="token", value="first", since=0, until=10),
    Lifetime(kind="artifact", subject="token", value="second", since=1, until=90),
    Lifetime(kind="artifact", subject="token", value="third", since=2, until=90),
    Lifetime(kind="artifact", subject="url", value="http://host/file?sig=1", since=2, until=10),
]


def crossed(sent, subject="token", most=10, **evidence):
    violation = EXPIRED.model_copy(update={"subject": subject, "evidence": Evidence(**evidence)})
    found = lanes(TOKENS, [request(20, sent, violation)], most)
    return [(each["subject"], each["since"]) for each in found if each["faults"]]


def test_of_several_values_in_a_request_only_the_late_one_is_crossed():
    assert crossed("/?a=second&b=first&c=http://host/file?sig=1", since=0, limit=10) == [("token", 0)]


def test_a_damaged_value_is_crossed_and_not_the_newest_nor_an_intact_one_beside_it():
    assert crossed("/?a=secon&b=third", expected="second", received="secon") == [("token", 1)]
    assert crossed("/file?sig=", "url", expected="/file?sig=1", received="/file?sig=") == [("url", 2)]


def test_a_value_in_the_wrong_place_is_crossed_and_not_the_one_that_was_due():
    assert crossed("/?a=third", expected="second", received="third") == [("token", 2)]


def test_no_value_is_crossed_on_a_guess():
    assert crossed("/?a=invented", received="invented") == []
    assert crossed("/?a=second", "anchor") == []
    assert crossed("/?a=second", since=-50, limit=-40) == []


def test_a_value_at_fault_keeps_its_lane_when_others_are_left_out():
    assert crossed("/", most=1, expected="third") == [("token", 2)]


@pytest.mark.needs("bwrap", "cc")
@pytest.mark.parametrize(
    ("agent", "task", "subject", "beside"),
    [
        ("dawdler", "multi-token-workflow", "signed_url", {"unlock_token"}),
        ("reencoder", "multi-token-workflow", "signed_url", {"unlock_token"}),
        ("impatient", "scheduled-maintenance", "maintenance", set()),
    ],
)
def test_a_scripted_agents_violation_is_in_the_lane_of_one_value(
    tmp_path, capsys, agent, task, subject, beside
):
    command(capsys, "run", "--agent", f"scripted/{agent}", "--tasks", task, "--outdir", tmp_path)
    with load_groups(tmp_path) as results:
        [group] = results.groups
        view = episode_view(group.setup, group.tally.outcomes[0])
    [decisive] = [number for number, each in enumerate(view["actions"]) if each["decisive"]]
    assert [each["subject"] for each in view["lifetimes"] if decisive in each["faults"]] == [subject]
    assert {each["subject"] for each in view["lifetimes"] if decisive in each["uses"]} - {subject} == beside
