import base64
import json
import re
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contractbench.audit.output.masking import mask
from contractbench.cli.display.audit import render
from contractbench.diagnosis import Tag
from tests.support.findings import FORMATS, damaged, late, report_of, token

# No output has these letters of itself, so each one in it is one known character of the secret.
LETTERS = [
    each
    for each in map(chr, [*range(0x430, 0x530), *range(0x1E01, 0x1E96)])
    if each.islower() and each.upper().lower() == each
]


@st.composite
def copies(draw, value):
    start = draw(st.integers(0, len(value) - 1))
    end = draw(st.integers(start + 1, len(value)))
    step = draw(st.integers(2, 9))
    ways = [
        value,
        value[:start],
        value[end:],
        value.upper(),
        quote(value),
        value[end:] + value[:end],
        value[:start] + value[end:],
        value[:end] + value[start:],
        value[:start] + value[start:end].upper() + value[end:],
        f"{value[:start]}7{value[start + 1 :]}",
        f"{value[:start]}...[truncated]{value[end:]}",
        "".join("7" if at % step == start % step else each for at, each in enumerate(value)),
        "\n".join(value[at : at + step] for at in range(0, len(value), step)),
    ]
    return draw(st.sampled_from(ways))


@st.composite
def secrets_with_findings(draw):
    value = "".join(LETTERS[: draw(st.integers(4, len(LETTERS)))])
    used = draw(st.lists(copies(value), min_size=1, max_size=25))
    breaches = [late(value) if each == value else damaged(value, each) for each in used]
    return value, report_of(*breaches, *(late(each, expected=None) for each in used[:3]))


def letters_in(text):
    """However they are spelt: as they are, escaped, percent-encoded or in a hex dump."""
    text = re.sub(r"\\u([0-9a-f]{4})", lambda found: chr(int(found[1], 16)), text).lower()
    spelt = re.sub("[% ]", "", " ".join(re.findall(r"(?:[% \"][0-9a-f]{2}\b){2,}", text)))
    return {
        each
        for each in LETTERS
        if each in text or each.encode().hex() in spelt or each.upper().encode().hex() in spelt
    }


@settings(max_examples=12)
@given(secrets_with_findings())
def test_all_the_formats_together_give_at_most_a_quarter_of_a_value(case):
    value, report = case
    assert len(letters_in("".join(render(report, each, False) for each in FORMATS))) <= len(value) // 4


@settings(max_examples=60)
@given(secrets_with_findings())
def test_no_mix_of_findings_gives_more(case):
    value, report = case
    assert len(letters_in(repr(mask(report)))) <= len(value) // 4


def test_revealing_gives_it_all():
    value = "".join(LETTERS[:10])
    for format in FORMATS:
        assert letters_in(render(report_of(late(value)), format, True)) == set(value)
    [found] = json.loads(render(report_of(damaged(value, value[:5])), "json", True))["findings"]
    assert (found["expected"], found["received"]) == (value, value[:5])


def positions_shown(found):
    for tag, offset, shown, _ in found.excerpt.stretches:
        yield from range(offset, offset + len(shown.head))
        yield from range(offset + shown.length - len(shown.tail), offset + shown.length)
        assert tag is Tag.EQUAL or not shown.tail


@pytest.mark.parametrize(
    "holder",
    [
        "https://files.test/" + "reports/" * 60 + "a?sig={}&expires=1",
        "https://files.test/" + "reports/" * 60 + "{}/a",
        f"{token(36, 1)}.{token(400, 2)}.{{}}",
    ],
    ids=["signature", "path", "jwt"],
)
def test_a_long_value_does_not_pay_for_the_short_secret_in_it(holder):
    secret = token(32)
    value = holder.format(secret)
    copies = [f"{secret[:at]}~{secret[at + 1 :]}" for at in range(0, 32, 5)]
    breaches = [damaged(value, holder.format(each)) for each in copies[::2]]
    breaches += [damaged(secret, each) for each in copies[1::2]]
    shown = {
        at
        - found.excerpt.lengths[0]
        + (len(value) - value.index(secret) if found.excerpt.lengths[0] > 32 else 32)
        for found in mask(report_of(*breaches))
        for at in positions_shown(found)
    }
    assert 0 < len(shown & set(range(32))) <= 8


def test_a_value_has_one_budget_however_it_is_spelt():
    value = base64.b64encode(bytes(range(226, 256))).decode()
    spellings = [value, quote(value, safe=""), value.upper(), value.replace("+", "-").replace("/", "_")]
    masked = mask(report_of(*(damaged(each, each[:12]) for each in spellings), *map(late, spellings)))
    shown = sum(len(list(positions_shown(each))) if each.excerpt else len(each.value.tail) for each in masked)
    assert shown == len(value) // 4


@pytest.mark.parametrize(
    ("expected", "received", "explanation"),
    [
        (
            "Zq8LmN4pR7sT2vX9wY3k",
            "Zq8LmN4pR7AAB2vX9wY3k",
            "A part of it was changed; the first difference is at offset 10.",
        ),
        (
            "1234567890123456789",
            "1234567890123456800",
            "It was rounded to a floating-point number; the first difference is at offset 16.",
        ),
        (
            "Zq8LmN4pR7sT2vX9wY3k",
            "[REDACTED]",
            "It is only a marker, `[REDACTED]`, with nothing of the value.",
        ),
    ],
)
def test_an_explanation_quotes_nothing_of_a_value(expected, received, explanation):
    [found] = mask(report_of(damaged(expected, received)))
    assert found.breach.explanation == explanation


def test_what_is_stuck_to_a_marker_counts():
    masked = mask(report_of(damaged("абвгдежз", "...[truncated]ежз")))
    assert len(letters_in(repr(masked))) <= 2


def test_a_marker_is_shown_whole_and_a_repeated_finding_the_same_each_time():
    value = token(24)
    masked = mask(report_of(*[damaged(value, f"{value[:8]}[REDACTED]")] * 50))
    assert {each.excerpt.stretches[-1].received.text for each in masked} == {"[REDACTED]"}
    assert masked[0] == masked[-1]
