import pytest

from tests.support import pages

_FIREFOX = pytest.param("firefox", marks=[pytest.mark.heavy, pytest.mark.needs("firefox-esr")])


# Not for the whole session: while Playwright runs, no other test can start an event loop.
@pytest.fixture(
    scope="module", params=[pytest.param("chromium", marks=pytest.mark.needs("chromium")), _FIREFOX]
)
def new_tab(request, tmp_path_factory):
    pytest.importorskip("playwright")
    from tests.support import browsers

    with getattr(browsers, request.param)(tmp_path_factory.mktemp("profile")) as opener:
        yield opener


@pytest.fixture
def tab(new_tab):
    """An empty tab. Its pages must raise no error, load nothing and run nothing that a model wrote."""
    with new_tab() as tab:
        tab.resize(1280, 720)
        yield tab
        assert tab.evaluate("[window.owned, document.images.length]") == [None, 0]
        assert not tab.trouble
        fetched = {url.partition("#")[0] for url in tab.requested if url.startswith(("file:", "http"))}
        assert [url for url in fetched if not url.endswith(".html")] == []


@pytest.fixture(scope="session")
def report_file(tmp_path_factory):
    return pages.write_report(tmp_path_factory.mktemp("report"))


@pytest.fixture
def page(tab, report_file):
    tab.visit(report_file.as_uri())
    return tab
