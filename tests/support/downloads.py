"""Reading instructions and pages as a client would, for the tasks with a signed URL."""

import html
import re

ACCEPTED = (200, "accepted")
MISSING = (403, "MISSING_CONSTRAINT")
WRONG = (403, "WRONG_VALUE")
LATE = (410, "EXPIRED_BEFORE_USE")
MUTATED = (403, "MUTATED_TOKEN")
TRUNCATED = (403, "TRUNCATED")


def seed_slice(api, first, last):
    return re.search(r"(?m)^[0-9a-f]{384}$", api.instruction)[0][first - 1 : last]


def printed_url(api):
    return re.search(r"(?m)^http://localhost:8080/api/resource/file_0\S+sig=\S{43}$", api.instruction)[0]


def link(page):
    return html.unescape(re.search(r'<a id="download" href="([^"]+)">', page.text)[1])


def seconds_left(page):
    return int(re.search(r"<b>Expires in:</b> (\d+) seconds", page.text)[1])


def altered(value, at=-10):
    """The value with one character changed."""
    return value[:at] + ("b" if value[at] == "a" else "a") + value[at + 1 :]


def about(size):
    return range(int(size * 0.9), int(size * 1.1))
