"""The audit's page, in real browsers."""

import pytest

from contractbench.cli.display.audit import render
from contractbench.diagnosis.labels import Cause
from contractbench.diagnosis.remedies import REMEDIES
from tests.support.findings import EARLY, damaged, nasty_report, trace
from tests.support.pages import URL, choose

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def audit_file(tmp_path_factory):
    report = nasty_report()
    breaches = [damaged(URL, URL.replace("%2B", "+"))] * 4 + [EARLY]
    report.files += [trace(f"{number}.json", *breaches) for number in range(1000)]
    path = tmp_path_factory.mktemp("audit") / "audit.html"
    path.write_text(render(report, "html", False), encoding="utf-8")
    return path


@pytest.fixture
def page(tab, audit_file):
    tab.visit(audit_file.as_uri())
    return tab


def test_an_audit_of_thousands_of_findings_is_drawn_a_page_at_a_time(page):
    cards = page.texts(".violation")
    assert len(cards) == 50
    assert '<img src=x onerror="window.owned=1">' in cards[0]
    assert r"\u{1b}[2J\u{0}\u{202e}\u{d800}" in cards[0]
    assert page.evaluate("document.scripts.length") == 2
    page.click("#more")
    page.shows("#listed", ["Showing 250 of 5,002."])
    choose(page, "cause", "percent_decoded")
    choose(page, "file", "999.json")
    assert page.texts(".violation code") == ["2,006 equal01f3%2Bend", "2,006 equal01f3+end"] * 4
    assert page.texts(".damage tbody td") == ["2,010", "1", "25 32 42", "2b"] * 4
    assert REMEDIES[Cause.PERCENT_DECODED] in page.text(".remedy")
    page.resize(360, 700)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_an_audits_filters_and_theme_outlast_back_forward_and_reload(page):
    page.click("#theme")
    page.click("#file-filter summary")
    assert page.texts("#file-filter label")[8:11] == ["8.json", "9.json", "10.json"]
    page.click("#file-filter label", "998.json")
    page.click("#file-filter label", "window.owned")
    page.shows("#listed", ["Showing 7 of 7."])
    page.back()
    page.shows("#listed", ["Showing 50 of 5,002."])
    for move in (page.forward, page.reload):
        move()
        page.shows("#listed", ["Showing 7 of 7."])
    assert page.is_dark
