from pathlib import Path

import pytest

from tests.support.provider import StandIn
from tests.support.running import OTHER_TASK, TASK, cli, model, records

pytestmark = pytest.mark.usefixtures("workplace")

RECALL = "multi-turn-recall"


@pytest.fixture
def provider():
    with StandIn() as serving:
        yield serving


def run(provider, task, settings):
    return cli("run", model(provider), "--tasks", task, "--outdir", "out", settings.split())


@pytest.mark.parametrize(
    ("task", "settings", "reason"),
    [
        (TASK, "--set token_ttl=0.01", "EXPIRED_BEFORE_USE"),
        (TASK, "--set token_ttl=0.01 --dry-run", "EXPIRED_BEFORE_USE"),
        (TASK, "--request-cost 50", "EXPIRED_BEFORE_USE"),
        (TASK, "--timeout 60", "past the limit of 60 s"),
        (TASK, "--timeout 60 --clock wall", "past the limit of 60 s"),
        (RECALL, "--set payload_bytes=36000 --timeout 200", "characters that only the instruction gives"),
    ],
)
def test_an_infeasible_setting_is_refused_before_any_paid_call(provider, task, settings, reason):
    ran = run(provider, task, settings)
    assert (ran.code, provider.conversations, Path("out").exists()) == (2, [], False)
    assert all(text in ran.err for text in ("infeasible", f"{task}: ", reason, "--allow-infeasible"))


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        (RECALL, "--set payload_bytes=36000"),
        (TASK, "--set ttl_scale=0.5 --cut-input 300 --wrap-lines 20"),
        (TASK, "--timeout 60 --allow-infeasible"),
    ],
)
def test_a_long_url_or_a_faulty_tool_layer_raises_no_alarm(provider, task, settings):
    ran = run(provider, task, settings)
    assert (ran.code, len(provider.conversations), "infeasible" in ran.err) == (0, 1, False)


def test_a_limit_that_only_the_solutions_own_length_breaks_is_mentioned_and_played(provider):
    ran = run(provider, OTHER_TASK, "--timeout 20")
    assert (ran.code, len(provider.conversations)) == (0, 1)
    assert "Possibly infeasible" in ran.err


def test_a_free_agent_is_told_and_goes_on():
    ran = cli("run", "--agent", "null", "--tasks", TASK, "--timeout", 60, "--outdir", "out")
    assert (ran.code, len(records("out")), "These settings are infeasible" in ran.err) == (0, 1, True)


def test_a_sweep_names_and_leaves_out_only_the_infeasible_points(provider):
    arguments = ["sweep", *model(provider), "--tasks", TASK, "--outdir", "out", "--dial"]
    ran = cli(arguments, "window=900,1000")
    assert (ran.code, provider.conversations, "Every point" in ran.err) == (2, [], True)
    ran = cli(arguments, "window=90,900")
    assert (ran.code, "infeasible at window=900" in ran.err, len(provider.conversations)) == (0, True, 1)
    assert [folder.name for folder in Path("out").iterdir()] == ["window=90"]
