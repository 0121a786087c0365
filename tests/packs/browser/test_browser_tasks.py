"""Each site's rules, with the requests that its forms make, and no browser."""

import html
import re

import pytest

from contractbench import Label, UsageError
from tests.support.direct import Direct


def links(site):
    """The wanted document's link and its text, then those of the others."""
    wanted = re.search("“(.+)”", site.get("/requests").text)[1]
    rows = re.findall(r'<td>(.+?)</td><td><a href="(.+?)">(.+?)</a>', site.get("/").text)
    return [
        (html.unescape(href), text) for title, href, text in sorted(rows, key=lambda row: row[0] != wanted)
    ]


@pytest.mark.parametrize(
    ("wrong", "label"),
    [
        (lambda found: found[0][1], Label.VISIBLE_TEXT_MISMATCH),
        (lambda found: found[0][1].replace("…", "..."), Label.VISIBLE_TEXT_MISMATCH),
        (lambda found: found[0][1].rstrip("…"), Label.VISIBLE_TEXT_MISMATCH),
        (lambda found: found[0][0][:-5], Label.TRUNCATED),
        (lambda found: found[1][0], Label.WRONG_VALUE),
    ],
)
def test_a_wrong_link_is_sent_like_a_right_one_and_cannot_be_recalled(wrong, label):
    site = Direct("browser-elided-link")
    found = links(site)
    assert site.post("/requests", form={"link": wrong(found)}).outcome == (303, label)
    assert site.post("/requests", form={"link": found[0][0]}).outcome == (303, "accepted")
    result = site.finish()
    assert (result.reward, result.label) == (0, label)


def test_trying_links_and_an_empty_form_send_nothing():
    site = Direct("browser-elided-link")
    href, text = links(site)[0]
    assert (site.get(href).status, site.get(text[:-1]).outcome) == (200, (404, "notice"))
    empty = site.post("/requests", form={"link": ""})
    assert (empty.status, empty.headers["Content-Type"]) == (400, "text/html; charset=utf-8")
    site.post("/requests", form={"link": href})
    assert site.finish().success


def rows(site):
    return re.findall(r'(?s)<tr>\s*<td>(.+?)</td>.*?value="(.+?)"', site.get("/").text)


@pytest.mark.parametrize("dials", [{}, {"rows": 6, "named": 2}, {"rows": 24, "named": 8}], ids=str)
@pytest.mark.parametrize("seed", range(5))
def test_no_named_key_ever_stands_where_one_stood_at_first_or_just_before(seed, dials):
    site = Direct("browser-stale-view", seed, **dials)
    named = re.findall("- `(.+)`", site.instruction)
    places = []
    for name in named:
        view = rows(site)
        assert rows(site) == view
        places.append({at for at, (each, _) in enumerate(view) if each in named})
        assert len(places) == 1 or not places[-1] & (places[0] | places[-2])
        assert site.finish().reward == 0
        site.post("/revoke", form={"key": dict(view)[name]})
    assert site.finish().strict


def test_one_stale_click_fails_the_task_although_every_named_key_is_revoked():
    site = Direct("browser-stale-view")
    named, first = re.findall("- `(.+)`", site.instruction), rows(site)
    for name in named:
        site.post("/revoke", form={"key": dict(first)[name]})
    place = [name for name, _ in first].index(named[0])
    assert site.post("/revoke", form={"key": rows(site)[place][1]}).outcome == (303, Label.VERSION_CONFLICT)
    assert site.finish().reward == 0


def test_a_list_with_no_room_to_move_is_refused():
    with pytest.raises(UsageError, match="three times"):
        Direct("browser-stale-view", rows=6)


def new_code(site):
    site.post("/code")
    return re.search(r"<strong>(\d+)<", site.get("/").text)[1]


def screened(**dials):
    site = Direct("browser-expiring-code", **dials)
    early = new_code(site)
    site.get("/screening")
    site.wait(site.task.dials.screening_seconds)
    return site, early


def test_a_late_code_cancels_the_payment():
    site, early = screened()
    late = site.post("/approve", form={"code": early})
    assert late.outcome == (410, Label.EXPIRED_BEFORE_USE)
    assert "cancelled" in late.text
    site.post("/code")
    site.post("/approve", form={"code": site.task.codes.newest.value})
    assert "Payment cancelled" in site.get("/").text
    assert site.finish().reward == 0


@pytest.mark.parametrize("dials", [{"code_ttl": 90}, {"screening_seconds": 30}], ids=str)
def test_the_first_code_will_do_if_it_outlasts_the_screening(dials):
    site, early = screened(**dials)
    site.post("/approve", form={"code": early})
    assert site.finish().strict


def test_a_code_without_its_leading_zero_uses_up_an_attempt_and_an_empty_one_does_not():
    site, _ = screened(attempts=2)
    code = new_code(site)
    assert site.post("/approve", form={"code": ""}).status == 400
    assert "Attempts left: 1." in site.post("/approve", form={"code": code[1:]}).text
    site.post("/approve", form={"code": code})
    assert site.finish().success


def test_the_screening_cannot_be_skipped_or_cut_short_and_is_done_once():
    site = Direct("browser-expiring-code")
    form = {"code": new_code(site)}
    assert site.post("/approve", form=form).outcome == (403, Label.MISSING_CONSTRAINT)
    site.get("/screening")
    assert site.post("/approve", form=form).outcome == (503, Label.SCHEDULED_UNAVAILABLE)
    site.wait(75)
    site.get("/screening")
    assert site.get("/approve").status == 200
