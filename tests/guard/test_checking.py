import html
import json
from email.utils import formatdate
from urllib.parse import quote, unquote

import pytest

from contractbench import Guard, GuardError
from tests.support.guarding import NOW, Clock, hexadecimal, jwt, refusal, signed_url, token

URL, TOKEN = signed_url(), token()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def guard(clock):
    return Guard(clock=clock, seed=0)


def bearer(value, url="https://api.example/data"):
    return {"url": url, "headers": {"Authorization": f"Bearer {value}"}}


def test_a_handle_with_any_one_slip_is_refused(guard):
    handle, *_ = guard.shield([URL, *map(token, range(50))])
    slips = {f"{handle}x", f"{handle}7", handle.upper(), handle.replace("_", "\\_"), handle.replace("_", "-")}
    for at in range(len(handle)):
        slips |= {handle[:at] + other + handle[at + 1 :] for other in ("", "0", "7", "x", " ")}
        slips.add(handle[:at] + handle[at : at + 2][::-1] + handle[at + 2 :])
    for slip in slips - {handle}:
        assert refusal(guard, {"url": slip}).startswith("Not sent"), slip


def test_one_conversations_handle_is_unknown_to_another_that_has_the_same_values():
    one, other = Guard(), Guard()
    handles = [each.shield(URL) for each in (one, other)]
    assert "unknown handle" in refusal(other, handles[0])
    assert issubclass(GuardError, ValueError)


def test_a_seed_gives_the_same_handles_in_every_run():
    assert Guard(seed="a").shield(URL) == Guard(seed="a").shield(URL) != Guard(seed="b").shield(URL)


@pytest.mark.parametrize(
    ("value", "typed"),
    [
        (TOKEN, TOKEN[:30] + "x" + TOKEN[31:]),
        (TOKEN, TOKEN[:30] + TOKEN[33:]),
        (TOKEN, TOKEN[:-5]),
        (TOKEN, TOKEN.lower()),
        (TOKEN, f"{TOKEN[:8]}...{TOKEN[-8:]}"),
        (TOKEN, f"{TOKEN[:6]}{'*' * 20}{TOKEN[-4:]}"),
        (URL, unquote(URL)),
        (URL, html.escape(URL)),
        (URL, URL.replace("%", "%25")),
        (URL, URL[:-1]),
    ],
)
def test_a_near_miss_is_refused_with_the_handle_and_none_of_the_secret(guard, value, typed):
    handle = guard.shield(value)
    for arguments in (typed, {"url": typed}, {"command": f"curl -H 'X: {typed}'"}):
        message = refusal(guard, arguments)
        assert "damaged copy" in message and handle in message
        assert not any(value[at : at + 8] in message for at in range(len(value) - 8))


def test_a_short_key_stays_in_view_and_is_still_checked(guard):
    key = f"ck_live_{hexadecimal(length=20)}"
    assert guard.shield(f"Your key: {key}") == f"Your key: {key}"
    assert guard.restore(bearer(key)) == bearer(key)
    assert "damaged copy" in refusal(guard, bearer(key[:14] + key[15:]))


def test_legitimate_values_pass(guard):
    seed, commit = hexadecimal(1, 384), hexadecimal(2, 40)
    guard.shield(f"{URL} {TOKEN} {jwt(NOW + 60)} commit {commit}\nSeed: {seed}\nAnchor: `{seed[:24]}`")
    for value in (
        *(URL, TOKEN, signed_url(5), token(5), jwt(NOW + 61, seed=1), URL.partition("?")[0]),
        *(commit[:7], commit[:12], seed[:24], seed[100:124], f"{seed[:24]}:{TOKEN[-8:]}"),
    ):
        assert guard.restore(bearer(value)) == bearer(value)
    note = {"path": "notes.md", "content": f"The token was {TOKEN[:20]}..."}
    assert guard.restore(note) == note


@pytest.mark.parametrize(
    ("value", "response"),
    [
        (TOKEN, json.dumps({"access_token": TOKEN, "expires_in": 60})),
        (TOKEN, {"result": {"access_token": TOKEN, "expires_in": 60}}),
        (TOKEN, f"Set-Cookie: session={TOKEN}; Max-Age=60"),
        (jwt(NOW + 60), f"Here: {jwt(NOW + 60)}"),
        (signed_url(expires=NOW + 60), f'<a href="{html.escape(signed_url(expires=NOW + 60))}">'),
    ],
)
def test_a_value_is_refused_past_its_deadline_by_handle_or_typed(guard, clock, value, response):
    guard.shield(response)
    handle = guard.shield(value)
    clock.now += 59
    assert guard.restore(bearer(handle)) == bearer(value)
    clock.now += 6
    for arguments in (handle, bearer(handle), bearer(value), bearer(f"{handle}[:]"), f"curl '{handle}'"):
        assert "expired 5 s ago" in refusal(guard, arguments)


def test_an_expired_token_may_be_refreshed_revoked_saved_sliced_or_sent_on_purpose(guard, clock):
    shown = guard.shield({"access_token": TOKEN, "refresh_token": token(1), "expires_in": 60})
    handle = shown["access_token"]
    clock.now += 100
    assert guard.restore(bearer(shown["refresh_token"])) == bearer(token(1))
    assert guard.restore(f"{handle}[-8:]") == TOKEN[-8:]
    assert guard.restore({"path": "log.txt", "content": handle})["content"] == TOKEN
    assert guard.restore(f"{handle}[expired]") == TOKEN
    assert f"{handle}[expired]" in refusal(guard, handle)
    for url in ("https://api.example/oauth/revoke", "https://api.example/refresh"):
        assert guard.restore(bearer(handle, url)) == bearer(TOKEN, url)


def test_a_value_issued_again_has_the_new_deadline(guard, clock):
    for _ in range(2):
        handle = guard.shield({"token": TOKEN, "expires_in": 60})["token"]
        clock.now += 50
    assert guard.restore(handle) == TOKEN
    clock.now += 50
    assert "expired" in refusal(guard, handle)


def test_a_renewed_lease_outlives_its_first_deadline_but_a_jwt_does_not(guard, clock):
    lease, signed = (
        guard.shield({"lock_token": TOKEN, "expires_in": 20})["lock_token"],
        guard.shield(jwt(NOW)),
    )
    guard.restore([bearer(each, "https://api.example/lock/renew") for each in (lease, signed)])
    clock.now += 30
    assert guard.restore(lease) == TOKEN
    assert "expired" in refusal(guard, signed)


def test_refreshing_something_else_renews_no_token(guard, clock):
    handle = guard.shield({"access_token": TOKEN, "expires_in": 20})["access_token"]
    guard.restore(bearer(handle, "https://api.example/datasets/1/refresh"))
    clock.now += 30
    assert "expired" in refusal(guard, bearer(handle))


def test_a_deadline_is_read_on_the_servers_clock_if_that_is_behind(guard, clock):
    url = signed_url(expires=NOW - 3600 + 60)
    guard.shield(f"HTTP/1.1 302 Found\nDate: {formatdate(NOW - 3600, usegmt=True)}\nLocation: {url}\n")
    assert guard.restore(url) == url
    clock.now += 61
    assert "expired 1 s ago" in refusal(guard, url)


def test_a_page_with_an_expired_link_survives_the_round_trip(guard):
    page = f'<a href="{html.escape(signed_url(expires=NOW - 1))}">Old</a>'
    assert guard.restore(guard.shield(page)) == page


def test_options_give_a_slice_or_an_encoding(guard):
    cursor = f"{TOKEN[:20]}+/{hexadecimal()}==".replace("-", "a").replace("_", "b")
    handle, other = guard.shield([cursor, TOKEN])
    assert handle.startswith("guard_base64_")
    assert guard.restore(f"{handle}[10:20]:{handle}[-8:]") == f"{cursor[10:20]}:{cursor[-8:]}"
    assert guard.restore(f"/page?cursor={handle}[urlencoded]") == f"/page?cursor={quote(cursor, safe='')}"
    assert guard.restore(f"{handle}{other}[:]x") == f"{cursor}{TOKEN}x"
    assert f"has {len(cursor)} characters" in refusal(guard, f"{handle}[10:999]")
    assert "[10:20]" in refusal(guard, f"{handle}[10]")


def test_show_gives_a_length_an_outline_or_a_part_which_may_then_be_typed(guard):
    url, handle = guard.shield([URL, TOKEN])
    answer = refusal(guard, {"url": f"{url}[show]"})
    start = URL.index("sig=") + 4
    assert (
        f"has {len(URL)} characters" in answer and "https://files.example/reports/q3.pdf?expires=4" in answer
    )
    assert f"&sig=[{start}:{len(URL)}]" in answer and URL[-20:] not in answer
    assert refusal(guard, f"{handle}[:30,show]").split()[-1] == TOKEN[:30]
    assert guard.restore(TOKEN[:30]) == TOKEN[:30]
