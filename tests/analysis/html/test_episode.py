import pytest

from contractbench.analysis.excerpt import Excerpt
from contractbench.analysis.html.damage import damage_view
from contractbench.analysis.html.episode import episode_view
from contractbench.analysis.loading import load_groups
from contractbench.diagnosis.log import RefusedEvent, TurnEvent
from contractbench.results.trace import Trace
from tests.support.results import CUT, EXPIRED, command, request, store


def only_view(path):
    with load_groups(path) as results:
        [group] = results.groups
        return episode_view(group.setup, group.tally.outcomes[0])


@pytest.mark.needs("bwrap")
def test_a_real_episode_shows_where_its_url_was_cut(tmp_path, capsys):
    run = ["run", "--agent", "scripted/cutter", "--tasks", "extreme-url-length", "--outdir", tmp_path]
    assert command(capsys, *run)[0] == 0
    view = only_view(tmp_path)
    violation = view["violations"][0]
    assert (violation["label"], violation["decisive"]) == ("TRUNCATED", True)
    [(offset, _, _, received)] = violation["damage"]["changes"]
    assert (offset, received) == (violation["damage"]["lengths"][1], "")
    assert violation["subject"] in {each["subject"] for each in view["lifetimes"]}
    assert [each["role"] for each in view["messages"]][:3] == ["user", "assistant", "tool"]


def test_a_cut_call_is_listed_though_it_made_no_request(tmp_path, capsys):
    run = ["run", "--agent", "oracle", "--tasks", "extreme-url-length", "--cut-input", 300]
    assert command(capsys, *run, "--outdir", tmp_path)[0] == command(capsys, "verify", tmp_path)[0] == 0
    [violation] = only_view(tmp_path)["violations"]
    assert (violation["blame"], violation["decisive"]) == ("tool_layer", True)


def test_a_runaway_episode_is_cut_short_but_keeps_what_decided_it(tmp_path):
    violations = [EXPIRED.model_copy(update={"at": at}) for at in range(1999)] + [CUT]
    refused = {"tool": "bash", "raw_arguments": "", "reason": "No.", "verdict": "violation"}
    events = tuple(RefusedEvent(at=each.at, done=each.at, violation=each, **refused) for each in violations)
    store(tmp_path, "m", "a", 0, 0, violations=violations, log=(events, ()))
    view = only_view(tmp_path)
    assert view["notes"] == ["Shows 1,001 of 2,000 requests."]
    assert view["actions"][-1]["decisive"]
    assert [(each["label"], each["times"]) for each in view["violations"]] == [
        (CUT.label, 1),
        (EXPIRED.label, 1999),
    ]


def test_calls_are_numbered_as_in_the_log_where_a_refused_one_has_no_number(tmp_path):
    def turn(at):
        return TurnEvent(at=at, started=at, done=at + 1, tool="bash", arguments={"command": "x"}, shown="")

    refused = RefusedEvent(at=2, done=2, tool="bash", raw_arguments="", reason="No.", verdict="notice")
    events, told = (turn(0), refused, turn(3), request(3.5, "/", EXPIRED), request(9, "/", CUT)), Trace()
    told.transcribe("Begin.", events)
    store(tmp_path, "m", "a", 0, 0, trace=told, log=(events, ()))
    view = only_view(tmp_path)
    assert [number for each in view["messages"] for *_, number in each["calls"]] == [1, None, 2]
    assert [each["call"] for each in view["violations"]] == [2, None]


def test_look_alike_characters_are_told_apart_by_their_bytes():
    excerpt = Excerpt.whole("quarterly report final", "quarterly\u00a0report final")
    assert damage_view(excerpt)["changes"] == [(9, 1, "20", "c2 a0")]
