"""Audit's table, JSON and JUnit XML, from reports made to order."""

import json
from xml.etree import ElementTree

import pytest

from contractbench.audit.report import AuditedFile, AuditReport
from contractbench.cli.display.audit import in_terminal, render
from contractbench.diagnosis.remedies import REMEDIES
from contractbench.version import __version__
from tests.support.findings import EARLY, FORMATS, NASTY, damaged, late, nasty_report, report_of, token, trace

VALUE = "0123456789abcdefghijKLMNOPQRSTuvwxyzABCD"
SLIP = damaged(VALUE, VALUE.replace("K", "é"), times=2, conversation="scout")
MIXED = AuditReport(
    [
        trace("a.jsonl", SLIP, SLIP, late(token(40)), EARLY),
        trace("b.har", format="HAR", unchecked=["It has no times."]),
        AuditedFile("c.eval", problem="It is empty."),
    ],
    ["notes.md"],
)


def flat(report, format):
    return " ".join(render(report, format, False).split())


def test_the_table_gives_a_finding_with_its_bytes_and_its_remedy():
    assert render(report_of(SLIP), "table", False).splitlines()[:9] == [
        "a.jsonl",
        "",
        "  line 9: MUTATED_TOKEN (access_token, chars_changed, blame: model)",
        "    A part of it was changed; the first difference is at offset 20.",
        "    In 2 calls of http_get, from here on, in the conversation scout. The value was shown at line 4.",
        "    Expected 40 characters and received 40, differing at offset 20.",
        "    expected …ghijK   LMNO…",
        "    received …ghij\\xe9LMNO…",
        "    offset 20     ^^^^",
    ]
    assert f"Remedy: {REMEDIES[SLIP.cause]}" in flat(report_of(SLIP), "table")


@pytest.mark.parametrize("reveal", [False, True])
def test_the_table_fits_a_narrow_terminal(reveal):
    report = AuditReport(
        [*MIXED.files, trace("d", damaged(token(900), token(900).lower()), late(token(900)))]
    )
    assert max(map(len, in_terminal(report, 80, reveal).plain.splitlines())) <= 80


def test_json_has_each_field():
    document = json.loads(render(MIXED, "json", False))
    first, _, expired, early = document.pop("findings")
    assert first == {
        "label": "MUTATED_TOKEN",
        "cause": "chars_changed",
        "blame": "model",
        "explanation": "A part of it was changed; the first difference is at offset 20.",
        "remedy": REMEDIES["chars_changed"],
        "file": "a.jsonl",
        "place": "line 9",
        "subject": "access_token",
        "source": "line 4",
        "tool": "http_get",
        "conversation": "scout",
        "times": 2,
        "lengths": [40, 40],
        "differences": [
            {
                "kind": "changed",
                "offset": 20,
                "before": "ghij",
                "expected": {"text": "K", "hex": "4b", "length": 1},
                "received": {"text": "é", "hex": "c3 a9", "length": 1},
                "after": "LMNO",
            }
        ],
        "more_differences": 0,
        "value": None,
        "expected": None,
        "received": None,
    }
    assert (expired["value"], expired["blame"]) == ({"text": f"…{token(40)[-4:]}", "length": 40}, None)
    assert (early["value"], early["differences"]) == (None, [])
    counts = {"conversations": 1, "calls": 5, "uses": 3}
    assert document == {
        "version": __version__,
        "summary": "4 findings in 1 of 2 files. 1 file could be checked only in part. "
        "1 file could not be read.",
        "files": [
            {"path": "a.jsonl", "format": "chat", "findings": 4} | counts,
            {"path": "b.har", "format": "HAR", "findings": 0} | counts,
        ],
        "unchecked": [{"reason": "It has no times.", "files": ["b.har"]}],
        "unreadable": [{"path": "c.eval", "problem": "It is empty."}],
        "passed_over": ["notes.md"],
    }


def test_junit_has_a_case_for_each_finding_clean_file_and_unreadable_file():
    [suite] = ElementTree.fromstring(render(MIXED, "junit", False))
    cases = suite.findall("testcase")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["6", "4", "1"]
    assert [(case.get("classname"), case[0].tag) for case in cases] == [
        *[("a.jsonl", "failure")] * 4,
        ("b.har", "system-out"),
        ("c.eval", "error"),
    ]
    assert len({case.get("name") for case in cases}) == 6
    assert "expected …ghijK" in cases[0][0].text
    assert "Not checked: It has no times." in cases[4][0].text


def test_junit_does_not_pass_when_there_was_no_trace():
    assert ElementTree.fromstring(render(AuditReport([], ["notes.md"]), "junit", False)).get("errors") == "1"


@pytest.mark.parametrize("format", ["table", "html", "junit"])
def test_each_format_says_what_was_read_and_what_was_not(format):
    text = flat(MIXED, format)
    assert "Read 2 files (chat: 1, HAR: 1), with 2 conversations, 10 calls and 6 uses of a value." in text
    assert all(each in text for each in ("notes.md", "c.eval", "It is empty.", "It has no times. (b.har)"))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("files", "said"),
    [
        ([trace()], "No findings in 3 uses of a value."),
        ([trace(uses=0)], "no value was checked"),
        ([AuditedFile("a", problem="No.")], "Nothing was checked. 1 file could not be read."),
    ],
)
def test_a_clean_result_says_how_much_it_rests_on(format, files, said):
    assert said in flat(AuditReport(files), format)


def test_the_table_is_bounded_and_still_has_every_cause():
    files = [
        trace(f"{n}.json", SLIP, unchecked=["It has no times.", f"Line {n} is cut."]) for n in range(1000)
    ]
    text = render(AuditReport([*files, trace("last.json", EARLY)]), "table", False)
    assert len(text.splitlines()) < 300
    assert text.count("It has no times.") == 1
    assert "Showed 20 of 1,001 findings" in text
    assert REMEDIES["early"] in text


@pytest.mark.parametrize(("explanation", "times"), [("It came at line 4.", 0), ("It came at line 41.", 1)])
def test_the_source_is_not_named_twice(explanation, times):
    assert flat(report_of(late(VALUE, explanation=explanation)), "table").count("shown at line 4.") == times


def test_a_value_whose_share_is_spent_says_so():
    breaches = [damaged(VALUE, VALUE[:at]) for at in (20, 30)]
    assert flat(report_of(*breaches), "table").count("No more of this value is shown without --reveal.") == 1


@pytest.mark.parametrize("reveal", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_trace_text_stays_text(format, reveal):
    text = render(nasty_report(), format, reveal)
    assert all(line.isprintable() for line in text.split("\n"))
    assert "\nforged" not in text
    if format == "json":
        assert json.loads(text)["findings"][0]["subject"] == NASTY
    elif format == "junit":
        failure = ElementTree.fromstring(text.encode()).find("*/*/failure")
        assert failure.get("message").endswith(r"]]><!-- [bold]&x; \x1b[2J\x00\u202e\ud800\uffff\nforged")
    elif format == "html":
        assert (text.count("</script>"), text.count("<img")) == (2, 0)
