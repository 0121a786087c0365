"""What the report's page shows, in real browsers."""

from itertools import pairwise

import pytest

from contractbench.cli import main
from contractbench.diagnosis.labels import Cause
from contractbench.diagnosis.remedies import REMEDIES
from tests.support.pages import EPISODES, LONG_TASK, MARKUP, choose, open_cell
from tests.support.results import EXPIRED, store, store_runs, submitted

pytestmark = pytest.mark.heavy

FITS = "(each) => each.scrollWidth <= each.clientWidth + 1"


def test_breaks_have_a_lane_and_are_marked_in_the_conversation(page):
    open_cell(page, "p/rested", "errand")
    assert page.each(".lane", "(each) => each.querySelectorAll('.bar').length", "Breaks") == [2]
    assert [each.partition(".")[0] for each in page.texts(".break")] == ["A reset of 60 s", "A pause of 10 s"]
    assert page.texts(".break + .user pre")[1] == "Back."
    assert "Go on." in page.texts(".break + .user pre")[0]


def test_a_cell_opens_its_failed_run_with_timeline_difference_and_conversation(page):
    open_cell(page, "p/sloppy", "download")
    assert page.texts("[aria-current=true]") == ["✕ Run 1"]

    window = page.boxes(".lane .valid")[0]
    marks = page.boxes(".lane:has(.valid) .violation")
    times = [2 + 30 * (box["x"] + box["width"] / 2 - window["x"]) / window["width"] for box in marks]
    assert sorted(times) == pytest.approx([10, 40], abs=0.2)

    assert (page.texts("del"), page.texts("ins")) == (["%2B"], ["+"])
    assert page.texts(".damage tbody td") == ["2,010", "1", "25 32 42", "2b"]
    assert page.texts(".decisive .badge") == ["EXPIRED_BEFORE_USE"]
    assert REMEDIES[Cause.EXPIRED] in page.text(".decisive .remedy")
    assert REMEDIES[Cause.PERCENT_DECODED] in page.texts(".card td")

    assert page.texts("pre.call") == [MARKUP]
    assert "<script>window.owned=1</script>" in page.text(".user pre")
    assert r"\u{1b}[2J\u{202e}" in page.text(".user pre")
    page.click(".fold", "Show all 5,000 characters")
    page.shows(".tool pre", ["x" * 5000])


def test_a_valid_value_in_a_refused_request_gets_no_cross(page):
    open_cell(page, "p/sloppy", "download")
    assert page.each(".lane:has(.valid) .track", "(each) => each.textContent") == ["✕✕", "○"]


def test_a_long_episode_has_a_short_timeline_and_a_way_to_the_call_that_failed(page):
    open_cell(page, "p/patient", "errand")
    assert page.texts(".lane .name")[1:] == [
        "Requests 400",
        "token 399 values",
        "token from 3495 s to 3499 s",
    ]
    page.click("summary.lane .name")
    assert len(page.texts(".lane .name")) == 4 + 399
    page.click(".legend label", "Spread out")
    marks = page.boxes("summary.lane .mark")
    assert len(marks) == 399
    assert all(one["right"] <= other["left"] for one, other in pairwise(marks))
    page.click(".violation button", "Go to call 350")
    page.shows(":focus pre", ["token-350."])
    [call], [heading] = page.boxes(":focus pre"), page.boxes(".heading")
    assert heading["bottom"] <= call["top"] < 300


def test_the_keyboard_reaches_an_episode_and_returns(page):
    for _ in range(15):
        page.press("Tab")
        if page.texts(".heat :focus"):
            break
    for key in ("ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.press(key)
    page.shows("dialog h2", ["refresh p/sloppy · core 1.0.0"])
    page.press("ArrowRight")
    page.shows(".verdict > p", ["error The provider answered 503."])
    page.press("Escape")
    page.shows(".heat :focus", ["0/2?"])


@pytest.mark.parametrize("in_heading", [False, True])
def test_page_down_scrolls_an_episode(page, in_heading):
    open_cell(page, "p/patient", "errand")
    if in_heading:
        page.evaluate("document.querySelector('.heading button').focus()")
    page.press("PageDown")
    page.comes_to("document.querySelector('dialog').scrollTop > 200", True)


def test_using_a_menu_leaves_the_page_where_it_is_and_a_filter_keeps_the_list_in_sight(page):
    page.click("#matches")
    down = page.evaluate("scrollY")
    choose(page, "agent")
    assert page.evaluate("scrollY") == down > 1000
    for _ in ("narrowed", "widened"):
        choose(page, "agent", "p/many")
        assert page.boxes("header")[0]["bottom"] <= page.boxes("#list tr")[0]["top"] < 360


def test_filters_narrow_the_list_and_the_heat_map(page):
    assert len(page.texts("#list tr")) == 25
    assert not page.texts(".unfiltered")
    page.click("#more")
    assert len(page.texts("#list tr")) == EPISODES
    choose(page, "agent", "p/sloppy", "p/cutting")
    assert page.texts("#list .agent") == ["p/sloppy"] * 3 + ["p/cutting"] * 2 + ["p/sloppy"]
    assert page.texts(".unfiltered")
    choose(page, "label", "EXPIRED_BEFORE_USE")
    assert page.texts("#matches") == [f"1 of {EPISODES} episodes"]
    assert page.texts(".heat button:not(.dim)") == ["1/2"]
    choose(page, "task", "refresh")
    assert page.texts("#listed") == ["No episode matches these filters."]
    page.click("#chosen button", "Clear")
    assert len(page.texts("#list tr")) == 25


def test_a_filter_hides_the_packs_rows_and_columns_that_it_leaves_empty(page):
    assert len(page.texts(".board")) == 4
    choose(page, "task", "torn")
    assert [each.split()[0] for each in page.texts(".board h2")] == ["third"]
    assert page.texts(".heat th") == ["torn", "p/torn"]
    assert [each.partition("Not ranked")[0] for each in page.texts(".leaderboard tbody th")] == ["p/torn"]
    assert [each for each in page.texts(".tables summary") if each.startswith("Tasks:")] == ["Tasks: p/torn"]


def test_figures_fade_the_other_agents_and_go_if_they_have_none_of_the_chosen(page):
    def names(selector):
        return {each for each in page.texts(f"figure {selector} text") if each.startswith("p/")}

    choose(page, "agent", "p/cutting")
    assert names("[data-letters]:not(.dim)") == {"p/cutting"}
    assert names(".dim") == {"p/careful", "p/sloppy †"}
    assert len(page.texts("figure")) == 2
    choose(page, "agent", "p/cutting", "p/careful")
    [figure] = page.texts("figure")
    assert "Validity against integrity" in figure


def test_a_filter_keeps_the_curve_and_the_rows_of_its_own_sweep(tab, tmp_path):
    for agent in ("p/one", "p/two"):
        for size in (1, 2):
            store(tmp_path, agent, "t", 0, 1, settings={"dials": {"size": size}}, dials={"size": size})
    assert main(["report", str(tmp_path), "--output", str(tmp_path / "report.html")]) == 0
    tab.visit((tmp_path / "report.html").as_uri())
    choose(tab, "agent", "p/two (size=2)")
    assert set(tab.texts(".card.rows .grid td:first-child")) == {"p/two"}
    assert ["p/one" in each for each in tab.texts("figure .dim")] == [True]


def test_the_list_and_the_buttons_tell_packs_seeds_and_plays_apart(page):
    choose(page, "agent", "p/seeded")
    seed = str(2**60 + 1)
    assert page.texts("#columns th")[:5] == ["Task", "Agent", "Pack", "Seed", "Run"]
    assert page.each("#list tr", "(row) => [...row.cells].slice(2, 5).map((each) => each.textContent)") == [
        ["third 1.0.0", "0", "0"],
        ["third 1.0.0", seed, "0, play 1"],
        ["third 1.0.0", seed, "0, play 2"],
    ]
    choose(page, "seed", seed)
    open_cell(page, "p/seeded", LONG_TASK)
    runs = ["✓ Seed 0, run 0", f"✓ Seed {seed}, run 0, play 1", f"✓ Seed {seed}, run 0, play 2"]
    assert (page.texts(".runs button"), page.texts("[aria-current=true]")) == (runs, runs[1:2])


@pytest.mark.parametrize("width", [1280, 820, 390])
def test_a_filters_values_are_whole_and_in_order_and_can_be_searched(page, width):
    page.resize(width, 720)
    choose(page, "task", LONG_TASK)
    assert page.texts(".chip") == [f"task {LONG_TASK} ✕"]
    for name in ("pack", "task", "agent"):
        page.press("Escape")
        page.click(f"#{name}-filter summary")
        assert all(page.each(".filter label, .chip", FITS))
        assert all(box["left"] >= 0 and box["right"] <= width for box in page.boxes(".filter label, .chip"))
    page.click("#agent-filter [type=search]")
    for key in "SIZ":
        page.press(key)
    page.shows(".filter label", [f"p/sized (size={size})" for size in (0.25, 0.5, 256, 1024)])


def test_on_a_phone_the_names_stay_while_a_table_scrolls(page):
    page.resize(390, 800)
    choose(page, "pack", "third")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert all(page.each(".scroll:has(.stays)", "(each) => (each.scrollLeft = 999, each.scrollLeft > 200)"))
    assert all(box["left"] >= 0 and box["right"] < 200 for box in page.boxes("tbody .stays"))
    assert all(page.each("tbody .stays, #episodes .scroll", FITS))
    page.each('.heat [title^="p/many, task-9:"]', "(each) => each.focus()")
    for _ in range(12):
        page.press("ArrowLeft")
        assert page.boxes(".heat :focus")[0]["left"] >= page.boxes(".heat tbody .stays")[0]["right"]


@pytest.mark.parametrize(("agent", "task"), [("p/sloppy", "download"), ("p/patient", "errand")])
def test_on_a_phone_an_episode_fits_with_its_times_whole_and_apart(page, agent, task):
    page.resize(390, 800)
    open_cell(page, agent, task)
    assert all(page.each("dialog, dialog .scroll, .lane .name", FITS))
    ticks = page.boxes(".axis span")
    assert len(ticks) > 1
    assert all(one["right"] < other["left"] for one, other in pairwise(ticks))
    assert all(box["left"] >= 0 and box["right"] <= 390 for box in ticks + page.boxes(".lane small"))


def test_the_arrows_scroll_a_table_that_is_too_wide_and_leave_the_run_alone(page):
    open_cell(page, "p/sloppy", "download")
    page.resize(250, 800)
    before = page.url
    page.click(".damage td")
    page.press("ArrowRight")
    page.comes_to("document.querySelector('.damage .scroll').scrollLeft > 0", True)
    page.press("ArrowLeft")
    page.comes_to("document.querySelector('.damage .scroll').scrollLeft", 0)
    assert page.url == before


def test_a_damaged_log_is_named_and_hostile_names_stay_text(page):
    open_cell(page, "p/torn", "torn")
    assert "events.jsonl" in page.text(".verdict")
    page.back()
    choose(page, "task", MARKUP)
    page.click(".heat button")
    assert MARKUP in page.text("dialog h2")
    assert page.evaluate("document.scripts.length") == 3


# Firefox can't be told to change its system's theme while it runs.
@pytest.mark.needs("chromium")
@pytest.mark.parametrize("new_tab", ["chromium"], indirect=True)
def test_the_theme_follows_the_system_until_it_is_chosen(page):
    assert not page.is_dark
    page.page.emulate_media(color_scheme="dark")
    assert page.is_dark
    page.click("#theme", "Light theme")
    assert not page.is_dark


def test_the_leaderboard_names_submitters_seeds_and_leads_as_text(tab, tmp_path):
    store_runs(tmp_path / "a", "p/m", {"t": [1, 1]}, violations=[EXPIRED])
    store_runs(tmp_path / "b", "p/n", {"t": [1, 0]}, run_seed=7)
    submitted(tmp_path / "a", "<img src=x>", "2026-03-01")
    assert main(["report", str(tmp_path), "--baselines", "--output", str(tmp_path / "r.html")]) == 0
    tab.visit((tmp_path / "r.html").as_uri())
    assert tab.texts(".leaderboard thead th")[4:8] == ["Strict", "Ahead of next", "Surface", "Seed"]
    assert tab.texts(".leaderboard tbody tr:first-child td")[4:8] == ["0.0%", "can't tell", "shell", "0"]
    assert tab.texts(".leaderboard small") == ["<img src=x>, 2026-03-01"]
    assert tab.each(".scroll:has(.leaderboard)", FITS) == [True]
    assert any("met different instances" in note for note in tab.texts(".note"))
    assert tab.texts("h3")[-2:] == ["Published baselines", "Published leaderboard"]
