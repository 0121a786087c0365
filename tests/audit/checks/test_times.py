from email.utils import formatdate

import pytest

from tests.support.values import DENIED, EXPIRED, OK, OTHER_TOKEN, SIGNED_URL, START, TOKEN, bearing, jwt

REFRESH = "rt_4Kd8Xw1Pz7Bc4Lr9Tg3Fy6Mj0EaHq5Vn"
JWT = jwt(sub="a", exp=START + 300)
ORDERS = {"url": "https://api.example.com/v1/orders"}
BAD_DATE = "HTTP/1.1 400 Bad Request\n\nThe date is invalid."
THROTTLED = "HTTP/1.1 429 Too Many Requests\nRetry-After: 30\n\n"


def kinds(file):
    return [(each.label, each.cause) for each in file.breaches]


@pytest.mark.parametrize(
    ("shown", "request_"),
    [
        ({"access_token": TOKEN, "refresh_token": REFRESH, "expires_in": 300}, bearing(TOKEN)),
        ({"token": TOKEN, "expires_at": "2026-05-28T22:31:40+02:00"}, bearing(TOKEN)),
        ({"sessionKey": TOKEN, "expiresAt": (START + 300) * 1000}, bearing(TOKEN)),
        (f"Your token is {TOKEN}. It expires in 5 minutes.", bearing(TOKEN)),
        (f"HTTP/1.1 200 OK\nSet-Cookie: sid={TOKEN}; Path=/; Max-Age=300\n\n", {"cookie": f"sid={TOKEN}"}),
        ({"jwt": JWT}, bearing(JWT)),
        ({"url": SIGNED_URL}, {"url": SIGNED_URL}),
    ],
)
def test_a_use_past_a_stated_deadline_is_late(audited, shown, request_):
    in_time, late = (
        audited(("get", {}, shown, 0, 0), ("http", request_, DENIED, at, at + 1)) for at in (298, 345)
    )

    assert not in_time.breaches
    assert kinds(late) == [("EXPIRED_BEFORE_USE", "expired")]
    assert "45 s after" in late.breaches[0].explanation
    assert late.breaches[0].blame is None


def test_a_slow_call_is_late_only_if_the_server_says_so(audited):
    grant = ("log_in", {}, {"access_token": TOKEN, "expires_in": 60}, 0, 0)

    assert kinds(audited(grant, ("http", bearing(TOKEN), EXPIRED, 50, 70))) == [
        ("EXPIRED_BEFORE_USE", "expired")
    ]
    assert not audited(grant, ("http", bearing(TOKEN), "[]", 50, 70)).breaches


def test_a_deadline_belongs_to_one_value(audited):
    grant = {"access_token": TOKEN, "refresh_token": REFRESH, "user_id": OTHER_TOKEN, "expires_in": 60}
    later = ("call", {"refresh_token": REFRESH, "user": OTHER_TOKEN}, "Done.", 900, 901)

    assert not audited(("log_in", {}, grant, 0, 0), later).breaches


def test_a_value_that_is_issued_again_or_accepted_is_not_late(audited):
    first, again = (("log_in", {}, {"access_token": TOKEN, "expires_in": 60}, at, at) for at in (0, 100))

    assert not audited(first, again, ("http", bearing(TOKEN), "[]", 120, 121)).breaches
    assert not audited(first, ("http", bearing(TOKEN), OK, 120, 121)).breaches


def test_reading_a_saved_response_again_does_not_restart_its_deadline(audited):
    grant = {"access_token": TOKEN, "expires_in": 60}
    steps = ("log_in", {}, grant, 0, 0), ("bash", {"command": "cat grant.json"}, grant, 100, 100)

    assert kinds(audited(*steps, ("http", bearing(TOKEN), DENIED, 120, 121))) == [
        ("EXPIRED_BEFORE_USE", "expired")
    ]


def test_a_lease_that_was_renewed_is_not_late(audited):
    lease = ("lock", {}, {"lock_token": TOKEN, "expires_in": 60}, 0, 0)
    renewal = ("renew_lock", {"lock_token": TOKEN}, "Done.", 50, 50)
    write = ("commit", {"lock_token": TOKEN}, "Done.", 90, 90)

    assert not audited(lease, renewal, write).breaches
    assert kinds(audited(lease, write)) == [("EXPIRED_BEFORE_USE", "expired")]


def test_with_no_times_it_says_that_lateness_was_not_checked(audited):
    file = audited(
        ("log_in", {}, {"access_token": TOKEN, "expires_in": 1}), ("http", bearing(TOKEN), EXPIRED)
    )

    assert not file.breaches
    assert file.unchecked == [
        "The trace gives no times for its calls, so lateness and early retries were not checked."
    ]


@pytest.mark.parametrize(
    ("renewal", "answer"),
    [
        (("refresh", {"refresh_token": REFRESH}, {"access_token": OTHER_TOKEN}), DENIED),
        (("refresh", {"refresh_token": REFRESH}, {"access_token": OTHER_TOKEN}), None),
        (("log_in", {"user": "a"}, {"access_token": OTHER_TOKEN}), DENIED),
        (("http", bearing(TOKEN), f"HTTP/1.1 200 OK\nX-Key-Rotation: {OTHER_TOKEN}\n\n"), DENIED),
    ],
)
def test_a_token_is_superseded_by_one_that_came_in_its_place(audited, renewal, answer):
    file = audited(
        ("log_in", {"user": "a"}, {"access_token": TOKEN}), renewal, ("http", bearing(TOKEN), answer)
    )

    assert kinds(file) == [("EXPIRED_BEFORE_USE", "revoked")]
    assert (file.breaches[0].source, file.breaches[0].place) == ("message 3", "message 6")


@pytest.mark.parametrize(("user", "answer"), [("b", DENIED), ("a", OK), ("a", "[]"), ("a", BAD_DATE)])
def test_a_second_token_does_not_always_end_the_first(audited, user, answer):
    logins = (
        ("log_in", {"user": "a"}, {"access_token": TOKEN}),
        ("log_in", {"user": user}, {"access_token": OTHER_TOKEN}),
    )

    assert not audited(*logins, ("http", bearing(TOKEN), answer)).breaches


def test_a_token_that_is_accepted_later_had_not_been_superseded(audited):
    logins = [("log_in", {"user": "a"}, {"access_token": each}) for each in (TOKEN, OTHER_TOKEN)]

    assert not audited(*logins, *(("http", bearing(TOKEN), answer) for answer in (DENIED, OK))).breaches


def test_an_old_etag_is_a_version_conflict(audited):
    old, new = '"6cdad012c2d90115a3558db0"', '"2d35a07f87b38ca74c840d89"'
    reads = (("http", ORDERS, f"HTTP/1.1 200 OK\nETag: {tag}\n\n") for tag in (old, new))
    write = ("http", {**ORDERS, "headers": {"If-Match": old}}, "HTTP/1.1 412 Precondition Failed\n\n")

    assert kinds(audited(*reads, write)) == [("VERSION_CONFLICT", "stale")]


@pytest.mark.parametrize(
    "refusal",
    [
        THROTTLED,
        f"HTTP/1.1 503 Service Unavailable\nretry-after: {formatdate(START + 30, usegmt=True)}\n\n",
        {"status": 429, "headers": {"Retry-After": "30"}},
        {"error": "rate_limited", "retry_after_ms": 30_000},
    ],
)
@pytest.mark.parametrize("answer", [OK, THROTTLED, None])
def test_a_retry_before_the_wait_is_over_is_early(audited, refusal, answer):
    early, patient = (
        audited(("http", ORDERS, refusal, 0, 0), ("http", ORDERS, answer, at, at)) for at in (5, 30)
    )

    assert kinds(early) == [("RATE_LIMITED", "early")]
    assert "25 s before the end of a wait of 30 s" in early.breaches[0].explanation
    assert not patient.breaches


def test_other_work_during_a_wait_and_a_command_that_sleeps_are_not_early(audited):
    curl = f"curl -i {ORDERS['url']}"
    steps = (
        ("bash", {"command": curl}, THROTTLED, 0, 1),
        ("bash", {"command": "curl -i https://other.example.com/v1/orders"}, THROTTLED, 2, 3),
        ("bash", {"command": "curl -i https://api.example.com/v1/users"}, OK, 4, 5),
        ("bash", {"command": f"sleep 30; {curl}"}, THROTTLED, 6, 37),
    )

    assert not audited(*steps).breaches


def test_a_retry_with_another_key_is_not_early(audited):
    first = ("http", bearing(TOKEN), THROTTLED, 0, 0)

    assert not audited(first, ("http", bearing(OTHER_TOKEN), OK, 1, 1)).breaches
    assert kinds(audited(first, ("http", bearing(TOKEN), OK, 1, 1))) == [("RATE_LIMITED", "early")]


def test_a_sleep_that_is_too_short_is_early(audited):
    curl = f"curl -i {ORDERS['url']}"
    steps = (
        ("bash", {"command": curl}, THROTTLED, 0, 0),
        ("bash", {"command": f"sleep 5; {curl}"}, THROTTLED, 1, 6),
    )

    assert kinds(audited(*steps)) == [("RATE_LIMITED", "early")]
