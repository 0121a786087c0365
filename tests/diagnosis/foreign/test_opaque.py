import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contractbench.diagnosis.foreign.deadlines import Deadline, stated_deadline
from contractbench.diagnosis.foreign.near_copies import KnownValues
from contractbench.diagnosis.foreign.opaque import find_opaque
from tests.support.values import CURSOR, OTHER_TOKEN, SIGNED_URL, START, TOKEN, jwt

UUID = "7c0e9b52-3f41-4d6a-9e18-b5a2c47d03f6"
OWNERS_URL = SIGNED_URL.replace("q3", "owner's-résumé")


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        (json.dumps({"access_token": TOKEN}), "access_token", TOKEN),
        (json.dumps(json.dumps({"next": CURSOR}).replace("/", "\\/")), "next", CURSOR),
        (json.dumps(f"Done.\n{TOKEN}\n"), "", TOKEN),
        (f'<input name="csrf" value="{CURSOR.replace("+", "&#43;")}">', "csrf", CURSOR),
        (f"Authorization: Bearer {TOKEN}", "Authorization", TOKEN),
        (f"deploy --request-id {UUID}.", "request-id", UUID),
        (f"/var/lib/jobs/{UUID}/output.log", "", UUID),
        (f"{UUID}:{'x' * 9}", "", UUID),
        (f'<a href="{SIGNED_URL.replace("&", "&amp;")}">', "href", SIGNED_URL),
        (f"(see {SIGNED_URL}), then", "", SIGNED_URL),
        (f"&quot;{SIGNED_URL}&quot;", "", SIGNED_URL),
        (f"\x1b[1;32m{TOKEN}\x1b[0m", "", TOKEN),
        (json.dumps(f"\x1b[4m{SIGNED_URL}\x1b[0m"), "", SIGNED_URL),
        (f"7,{SIGNED_URL},ready,2026-05-28", "", SIGNED_URL),
        (f"See {OWNERS_URL} now", "", OWNERS_URL),
        (f"Authorization: Bearer 12|{TOKEN}", "Authorization", TOKEN),
        (f"Your code is {TOKEN}", "code", TOKEN),
    ],
)
def test_a_value_is_found_with_its_name(text, name, value):
    assert [(each.name, each.value) for each in find_opaque(text)] == [(name, value)]


@pytest.mark.parametrize(
    "text",
    [
        "AbstractSingletonProxyFactoryBean.getObjectType2() Base64UrlEncoder test_sha256_of_utf8mb4",
        "2026-05-28T20:26:40.123456Z 20260528T202640Z 1780000000123 3.141592653589793238 v2.31.0-rc1",
        "/usr/lib/python3.11/site-packages/x86_64-linux-gnu/libssl.so.3",
        "https://docs.example.com/en/latest/getting-started.html?page=2#installation",
    ],
)
def test_names_times_versions_and_paths_are_not_opaque(text):
    assert list(find_opaque(text)) == []


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([TOKEN, CURSOR, SIGNED_URL, *"\\/&;\"' .=?%(é\ud800", "\\u0026", "&amp;"])))
def test_values_never_overlap_whatever_is_around_them(pieces):
    text = "".join(pieces)
    found = list(find_opaque(text))

    spans = [at for each in found for at in (each.start, each.end)]
    assert spans == sorted(spans)
    assert all(isinstance(stated_deadline(text, each), Deadline | None) for each in found)


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({"access_token": TOKEN, "user": {"expires_in": 5}, "expires_in": "60"}, 60),
        ({"refresh_token": TOKEN, "expires_in": 60, "refresh_expires_in": 1800}, 1800),
        ({"refresh_token": TOKEN, "token_expires_in": 60}, None),
        ({"next_cursor": TOKEN, "cursor_expires_at": START}, START),
        ({"next_cursor": TOKEN, "expires_in": 60}, 60),
        ({"next_cursor": TOKEN, "access_token": OTHER_TOKEN, "expires_in": 60}, None),
        ({"token": TOKEN, "expires_in_minutes": 2}, 120),
        ({"token": TOKEN, "expires_at": "2026-05-28T20:26:40"}, None),
        ({"token": TOKEN, "expires_in": 0}, None),
        ({"order_id": TOKEN, "expires_in": 60}, None),
        ([{"token": TOKEN}, {"token": OTHER_TOKEN, "expires_in": 60}], None),
        ({"id_token": jwt(exp=START), "expires_in": 60}, START),
        ({"token": jwt(exp="soon")}, None),
        ({"url": f"https://a.example.com/f?se=2026-05-28T20%3A26%3A40Z&sig={TOKEN}"}, START),
        ({"link": f"https://a.example.com/f?id={TOKEN}&expires={START}"}, None),
    ],
)
def test_a_deadline_is_taken_only_where_it_is_plainly_the_values(fields, seconds):
    text = json.dumps(fields)

    deadline = stated_deadline(text, next(find_opaque(text)))

    assert (deadline and deadline.seconds) == seconds


def test_known_values_tell_a_copy_from_a_sibling_and_forget():
    known = KnownValues()
    for value in (TOKEN, "64f1c2a9e4b0a7d3c5000a01", "64f1c2a9e4b0a7d3c5000a02"):
        known.add(value)

    assert known.copied_from(TOKEN.replace("Rb4", "R4b")).expected == TOKEN
    for value in (TOKEN, OTHER_TOKEN, f"{TOKEN}.json", "64f1c2a9e4b0a7d3c5000a07", "64f1c2a9e4b0"):
        assert known.copied_from(value) is None
    known.discard(TOKEN)
    assert known.copied_from(TOKEN[:-1]) is None
