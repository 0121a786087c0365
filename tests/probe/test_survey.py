import json

from survey.frameworks import FRAMEWORKS
from survey.page import RESULTS, written_pages


def test_the_pages_say_what_was_measured_at_the_pinned_versions():
    results = json.loads(RESULTS.read_text())
    assert {key: found["version"] for key, found in results.items()} == {f.key: f.version for f in FRAMEWORKS}
    for page, text in written_pages(results).items():
        assert "<!-- make survey -->" in text and page.read_text() == text, "Run `make survey`."
