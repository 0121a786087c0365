"""Back, Forward, reload and copied addresses, in real browsers."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from contractbench.cli import main
from tests.support.pages import EPISODES, choose, open_cell
from tests.support.results import store, store_runs

pytestmark = pytest.mark.xdist_group("pages")


@pytest.fixture(params=["file", "http"])
def url(request, report_file):
    if request.param == "file":
        yield report_file.as_uri()
        return
    handler = partial(SimpleHTTPRequestHandler, directory=report_file.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/{report_file.name}"
        server.shutdown()


def test_back_forward_and_reload_restore_the_filters_the_episode_and_the_theme(tab, url):
    def shows(episode, filtered):
        tab.shows("dialog h2", ["download p/sloppy · core 1.0.0"] * episode)
        tab.shows("#matches", [f"{'4 of ' * filtered}{EPISODES} episodes"])
        assert tab.texts(".chip") == ["agent p/sloppy ✕"] * filtered
        assert tab.evaluate("document.querySelectorAll('#filters :checked').length") == filtered
        assert len(tab.texts("#list tr")) == (4 if filtered else 25)
        assert tab.is_dark

    tab.visit(url)
    assert not tab.is_dark
    tab.click("#theme")
    choose(tab, "agent", "p/sloppy")
    tab.click("#list a", "download")
    shows(episode=True, filtered=True)
    for move, episode, filtered in [
        (tab.back, False, True),
        (tab.back, False, False),
        (tab.forward, False, True),
        (tab.reload, False, True),
        (tab.forward, True, True),
        (tab.reload, True, True),
        (tab.back, False, True),
    ]:
        move()
        shows(episode, filtered)


def test_a_return_from_another_page_finds_the_filters_applied(page, tmp_path):
    choose(page, "agent", "p/sloppy")
    (tmp_path / "other.html").write_text("<!doctype html><meta charset=utf-8><title>Other</title>")
    page.visit((tmp_path / "other.html").as_uri())
    page.back()
    page.shows("#matches", [f"4 of {EPISODES} episodes"])


def test_closing_an_episode_is_the_same_as_back(page):
    choose(page, "agent", "p/sloppy")
    listed = page.url
    open_cell(page, "p/sloppy", "download")
    opened, length = page.url, page.evaluate("history.length")
    for close in (partial(page.press, "Escape"), partial(page.click, "dialog button", "Close")):
        close()
        page.comes_to("location.href", listed)
        assert page.texts(".heat :focus") == ["1/2"]
        page.forward()
        page.text(".verdict")
        assert (page.url, page.evaluate("history.length")) == (opened, length)


def test_one_menu_or_one_episode_with_all_its_runs_is_one_step_of_the_history(page):
    length = page.evaluate("history.length")
    choose(page, "agent", "p/sloppy", "p/careful", "p/cutting")
    open_cell(page, "p/sloppy", "download")
    page.press("ArrowLeft")
    page.shows("[aria-current=true]", ["✓ Run 0"])
    assert page.evaluate("history.length") == length + 2
    page.back()
    page.shows("dialog", [])
    page.back()
    page.shows(".chip", [])


def test_the_readers_place_is_kept_in_the_page_and_in_an_episode(page):
    page.click(".tables summary", "Failure labels")
    page.click("#more")
    page.each("#list tr:nth-child(60)", "(each) => each.scrollIntoView({ block: 'center' })")
    down = page.evaluate("scrollY")
    assert down > 1000
    page.click("#list tr:nth-child(60) a")
    page.text(".verdict")
    page.reload()
    page.text(".verdict")
    page.back()
    page.shows("#list tr:nth-child(60) a:focus", page.texts("#list tr:nth-child(60) a"))
    assert page.evaluate("scrollY") == pytest.approx(down, abs=1)
    assert (len(page.texts("#list tr")), page.texts("[open] > summary")) == (EPISODES, ["Failure labels"])

    open_cell(page, "p/sloppy", "download")
    page.click(".fold", "Show all 5,000")
    down = page.evaluate("document.querySelector('dialog').scrollTop")
    assert down > 100
    for moves in ([page.reload], [page.back, page.forward]):
        for move in moves:
            move()
        page.shows(".fold", ["Show less"])
        assert page.evaluate("document.querySelector('dialog').scrollTop") == pytest.approx(down, abs=1)


def test_a_copied_address_opens_the_same_view_and_closes_to_its_list(page, new_tab):
    choose(page, "agent", "p/theirs", "window.owned")
    listed = page.url
    [link] = page.each("#list a", "(each) => each.href", "old")
    open_cell(page, "p/theirs", "old")
    assert page.url == link
    with new_tab() as other:
        other.visit(link)
        other.shows("pre.call", ["curl -s x"])
        other.click("dialog button", "Close")
        other.comes_to("location.href", listed)
        assert other.texts("#list a") == page.texts("#list a") != []


def test_an_address_opens_its_episode_in_a_later_report_or_says_not_found(tab, tmp_path):
    def write():
        assert main(["report", str(tmp_path), "--output", str(tmp_path / "report.html")]) == 0

    store(tmp_path / "first", "p/first", "a", 0, 1)
    write()
    tab.visit((tmp_path / "report.html").as_uri())
    open_cell(tab, "p/first", "a")
    store_runs(tmp_path, "a/added", {"a": [1, 1]})
    write()
    tab.reload()
    tab.shows("#matches", ["3 episodes"])
    tab.shows("dialog h2", ["a p/first · core 1.0.0"])
    shutil.rmtree(tmp_path / "first")
    write()
    tab.reload()
    tab.shows("dialog h2", ["Episode not found"])


def test_an_address_that_is_a_position_or_names_nothing_here_shows_no_other_episode(page, report_file):
    page.visit(f"{report_file.as_uri()}#episode-0")
    page.shows("dialog h2", ["Episode not found"])
    page.press("Escape")
    page.comes_to("location.hash", "")
    page.visit(f"{report_file.as_uri()}#agent=nobody%&other=1")
    page.shows("#listed", ["No episode matches these filters."])
    page.click(".chip", "nobody%")
    page.shows("#matches", [f"{EPISODES} episodes"])


def test_a_browser_that_refuses_its_storage_still_goes_back(page):
    page.evaluate("void (Storage.prototype.setItem = Storage.prototype.getItem = () => { throw Error(); })")
    page.click("#theme")
    page.click("#more")
    choose(page, "agent", "p/sloppy")
    page.back()
    page.shows("#listed", [f"Showing {EPISODES} of {EPISODES}, failures first."])
    assert page.is_dark
