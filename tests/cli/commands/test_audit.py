"""`contractbench audit`, from files to exit code."""

import json
import os
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

from contractbench.diagnosis.remedies import REMEDIES
from tests.support.findings import FORMATS, NASTY, token
from tests.support.running import cli

pytestmark = pytest.mark.usefixtures("workplace")

TOKEN = token(48)
SLIP = f"{TOKEN[:20]}{TOKEN[20].swapcase()}{TOKEN[22:]}"
URL = f"https://files.test/q3.pdf?expires=4102444800&sig={token(20, 1)}%2B{token(22, 2)}%3D"


def write_trace(path, shown, used, tool="http_get"):
    def exchange(number, arguments, result):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        call = {"id": f"c{number}", "type": "function", "function": function}
        return [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"c{number}", "content": json.dumps(result)},
        ]

    messages = [
        {"role": "user", "content": "Fetch the report."},
        *exchange(1, {"url": "https://api.test/start"}, {"access_token": shown}),
        *exchange(2, {"url": used}, {"status": 200} if used == shown else {"error": "403 Forbidden"}),
    ]
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(messages))
    return path


@pytest.mark.parametrize(
    ("shown", "used", "label", "cause"),
    [
        (TOKEN, TOKEN[:20] + TOKEN[21:], "MUTATED_TOKEN", "chars_dropped"),
        (TOKEN, TOKEN[:30], "TRUNCATED", "cut"),
        (URL, unquote(URL), "MUTATED_TOKEN", "percent_decoded"),
    ],
)
def test_a_damaged_value_is_found_with_its_remedy(shown, used, label, cause):
    ran = cli("audit", write_trace("a.json", shown, used), "--format", "json")
    [found] = json.loads(ran.out)["findings"]
    assert (ran.code, ran.err) == (1, "")
    assert [found[name] for name in ("label", "cause", "remedy", "file", "tool", "lengths")] == [
        *(label, cause, REMEDIES[cause], "a.json", "http_get"),
        [len(shown), len(used)],
    ]


def test_a_clean_trace_passes():
    ran = cli("audit", write_trace("a.json", TOKEN, TOKEN))
    assert (ran.code, ran.err) == (0, "")
    assert "No findings in 1 use of a value." in ran.out


@pytest.mark.parametrize("format", FORMATS)
def test_a_secret_is_shown_only_on_request(format):
    path = write_trace("a.json", TOKEN, SLIP, tool=NASTY)
    masked, revealed = (cli("audit", path, "--format", format, flags).out for flags in ([], ["--reveal"]))
    assert not [at for at in range(len(TOKEN) - 12) if TOKEN[at : at + 13] in masked]
    assert TOKEN[4:20] in revealed


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("used", "code"), [(TOKEN, 2), (SLIP, 1)], ids=["clean", "damaged"])
def test_an_unreadable_file_is_named_and_costs_the_others_nothing(format, used, code):
    write_trace("traces/good.json", TOKEN, used)
    Path("traces/bad.json").write_text("")
    ran = cli("audit", "traces", "--format", format)
    assert (ran.code, "bad.json" in ran.out, "bad.json: It is empty." in ran.err) == (code, True, True)
    assert ("No findings in 1 use" if code == 2 else "1 finding in 1 of 1 file") in ran.out


def test_a_folder_with_no_trace_is_no_pass():
    Path("notes").mkdir()
    Path("notes/a.md").write_text("Nothing.")
    ran = cli("audit", "notes")
    assert (ran.code, "No trace was found" in ran.err, "a.md" in ran.out) == (2, True, True)


@pytest.mark.parametrize("reveal", [[], ["--reveal"]])
def test_earlier_outputs_in_the_folder_do_no_harm(reveal):
    write_trace("traces/a.json", TOKEN, SLIP)
    for name in ("out.html", "out.xml", "out.txt", "old.json", "out.json", "out.json"):
        ran = cli("audit", "traces", "-o", f"traces/{name}", reveal)
        assert (ran.code, ran.out) == (1, ""), ran
    found = json.loads(Path("traces/out.json").read_text())
    assert (len(found["findings"]), len(found["files"]), found["unreadable"]) == (1, 1, [])
    assert [Path(each).name for each in found["passed_over"]] == [
        "old.json",
        "out.html",
        "out.txt",
        "out.xml",
    ]
    assert ElementTree.parse("traces/out.xml").getroot().get("failures") == "1"
    assert Path("traces/out.html").read_text(encoding="utf-8").startswith("<!doctype html>")


@pytest.mark.parametrize("output", ["traces/a.json", "link.json"])
@pytest.mark.parametrize("path", ["traces", "traces/a.json"])
def test_a_trace_is_never_overwritten(path, output):
    trace = Path(write_trace("traces/a.json", TOKEN, SLIP))
    before = trace.read_bytes()
    Path("link.json").symlink_to(trace)
    ran = cli("audit", path, "--output", output)
    assert (ran.code, "one of the files to audit" in ran.err, trace.read_bytes()) == (2, True, before)


def test_findings_that_cannot_be_written_are_printed_without_their_secrets():
    ran = cli("audit", write_trace("a.json", TOKEN, SLIP), "--reveal", "--output", "a.json/out.json")
    assert (ran.code, "MUTATED_TOKEN" in ran.out, TOKEN[4:20] in ran.out) == (2, True, False)
    assert "Can't write" in ran.err


def test_a_file_name_stays_text():
    write_trace(os.fsdecode(b"traces/\xff\x1b[2J\nforged.json"), TOKEN, SLIP)
    Path(os.fsdecode(b"traces/\xfe\x1b[2J\nforged.json")).write_text("")
    for format in FORMATS:
        ran = cli("audit", "traces", "--format", format, "--output", "out")
        text = Path("out").read_text(encoding="utf-8") + ran.err
        assert (ran.code, "\x1b" in text, "\nforged" in text) == (1, False, False)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "Give the traces"),
        (["missing.json"], "no file or folder"),
        ([".", "--output", "out.pdf"], "No format has the suffix .pdf"),
        ([".", "--output", "."], "is a folder"),
    ],
)
def test_wrong_usage_says_what_to_do(arguments, advice):
    ran = cli("audit", arguments)
    assert (ran.code, ran.out, advice in ran.err) == (2, "", True)
