import io
import shlex
import shutil

import pytest
from rich.console import Console

from contractbench.analysis.excerpt import Excerpt
from contractbench.cli.display.difference import compared
from contractbench.diagnosis.labels import Cause, Label
from contractbench.diagnosis.log import Evidence, RefusedEvent, RequestEvent, TurnEvent, Verdict, Violation
from contractbench.diagnosis.remedies import REMEDIES
from contractbench.diagnosis.transcript import Message, ToolCall
from contractbench.results.trace import Trace
from tests.support.results import CUT, EXPIRED, HOSTILE, store
from tests.support.running import cli

TASKS = ["presigned-url-download", "scheduled-maintenance"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("show") / "results"
    assert cli("run", "--agent", "scripted/reencoder", "--tasks", TASKS, "--outdir", folder).code == 0
    return folder


def episode(results, task=TASKS[0]):
    return next(results.glob(f"*/run_0/{task}"))


def request(violation=None, target="/"):
    empty = {"headers": (), "body": b"", "response_headers": (), "response_body": b""}
    verdict = Verdict.VIOLATION if violation else Verdict.ACCEPTED
    return RequestEvent(
        at=2, done=2, verdict=verdict, violation=violation, method="GET", target=target, status=403, **empty
    )


def turn(command="true", shown=""):
    return TurnEvent(at=0, started=2, done=3, tool="bash", arguments={"command": command}, shown=shown)


def test_a_failure_shows_its_request_its_diagnosis_and_the_bytes(results):
    shown = cli("show", episode(results))
    assert shown.code == 0
    assert "GET /task -> 200 ok" in shown.out
    assert "-> 403 VIOLATION" in shown.out
    assert "MUTATED_TOKEN (signed_url, percent_decoded, blame: pipeline)" in shown.out
    assert "FAILED: reward 0, 1 violation," in shown.out
    lines = shown.out.splitlines()
    at = next(index for index, line in enumerate(lines) if line.lstrip().startswith("expected "))
    column = lines[at + 2].index("^")
    assert (lines[at][column : column + 3], lines[at + 1][column]) in [("%2F", "/"), ("%3D", "=")]


@pytest.mark.parametrize(("reward", "causes"), [(0, ["cut", "expired"]), (1, ["expired", "cut"])])
def test_each_cause_has_its_remedy_once_even_after_a_recovery(tmp_path, reward, causes):
    violations = [EXPIRED, EXPIRED, CUT]
    log = ([request(each) for each in violations], ())
    shown = cli("show", store(tmp_path, "a/b", "task", 0, reward, violations=violations, log=log)).out
    remedies = " ".join(shown.split()).split(" Remedy ")[1:]
    assert remedies == [f"{cause}: {REMEDIES[cause]}" for cause in causes]


def test_a_pass_says_so(results):
    assert "PASSED: reward 1, 0 violations" in cli("show", episode(results, TASKS[1])).out


def test_full_leaves_nothing_out(results):
    brief, full = (cli("show", episode(results), flags).out for flags in ([], ["--full"]))
    assert "more lines" in brief
    assert "more lines" not in full
    assert "chars)" not in full


def test_an_episode_in_a_bundle_reads_the_same(results):
    bundle = shutil.make_archive(str(results), "zip", results)
    inside = episode(results).relative_to(results)
    assert cli("show", f"{bundle}/{inside}").out == cli("show", episode(results)).out
    assert "There is no episode at" in cli("show", f"{bundle}/nothing").err


def test_a_results_folder_gets_commands_to_paste_with_failures_first(results):
    refused = cli("show", results)
    assert refused.code == 2
    suggestion = shlex.split(refused.err.splitlines()[1], comments=True)
    assert "FAILED" in cli(*suggestion[1:]).out


def test_what_is_no_episode_is_a_usage_error(tmp_path):
    folder = store(tmp_path / "results", "a/b", "task", 0, 0)
    (folder / "events.jsonl").write_text("{")
    (tmp_path / "empty").mkdir()
    for path, said in [
        (folder, "events.jsonl"),
        (tmp_path / "empty", "no episode"),
        (tmp_path / "x", "no results"),
    ]:
        refused = cli("show", path)
        assert (refused.code, refused.out) == (2, "")
        assert said in refused.err


def test_an_error_is_shown_as_unscored(tmp_path):
    shown = cli("show", store(tmp_path, "a/b", "task", 0, None)).out
    assert "ERROR: not scored" in shown
    assert "The provider answered 503." in shown


@pytest.mark.parametrize("flags", [[], ["--full"]])
def test_model_text_stays_text(tmp_path, flags):
    text = f"{HOSTILE}\nPASSED: reward 1\rPASSED"
    evidence = Evidence(expected="abcdef", received=f"abc{text}", offset=3)
    violation = Violation(
        label=Label.OTHER, subject=text, cause=Cause.CUT, detail="", explanation=text, evidence=evidence
    )
    refused = RefusedEvent(at=3, done=4, verdict=Verdict.NOTICE, tool=text, raw_arguments=text, reason=text)
    trace = Trace(messages=[Message(role="assistant", content=text)], notes=[text])
    log = ((turn(text, text), request(violation, text), refused), ())
    shown = cli(
        "show", store(tmp_path, "a/b", "task", 0, 0, violations=[violation], trace=trace, log=log), flags
    ).out
    assert "[bold]x[/]" in shown
    assert not set(shown) & set("\x1b\r\u202e")
    assert not [line for line in shown.splitlines() if line.startswith("PASSED")]


def test_what_a_model_said_stands_before_its_call(tmp_path):
    replies = [("Look first.", 2), ("Now fetch.", 1), ("Done.", 0)]
    messages = [
        Message(role="assistant", content=text, tool_calls=[ToolCall(call_id="c")] * calls)
        for text, calls in replies
    ]
    log = ((turn("one"), turn("two"), turn("three")), ())
    shown = cli("show", store(tmp_path, "a/b", "task", 0, 0, trace=Trace(messages=messages), log=log)).out
    order = ["Look first.", "$ one", "$ two", "Now fetch.", "$ three", "Done."]
    assert sorted(order, key=shown.index) == order


def test_a_flood_of_requests_is_folded_around_its_violation(tmp_path):
    violation = Violation(label=Label.RATE_LIMITED, subject="quota", cause=Cause.EARLY, detail="")
    log = ((turn(), *[request()] * 500, request(violation), *[request()] * 500), ())
    shown = cli("show", store(tmp_path, "a/b", "task", 0, 0, log=log)).out
    assert len(shown.splitlines()) < 50
    assert "RATE_LIMITED (quota, early)" in shown


def test_differences_are_marked_without_colour_and_coloured_with_it():
    lines = list(compared(Excerpt.whole("0123456789abcdefghijklmn", "0123é56789abefghijXklmn"), 80))
    assert [line.plain for line in lines] == [
        "expected 01234   56789abcdefghij klmn",
        "received 0123\\xe956789ab  efghijXklmn",
        "offset 4     ^^^^       --      +",
    ]
    terminal = Console(file=io.StringIO(), force_terminal=True, color_system="standard", no_color=False)
    terminal.print(lines[1])
    assert "31mX\x1b[0m" in terminal.file.getvalue()
