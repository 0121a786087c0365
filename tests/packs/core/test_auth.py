"""basic-oauth-token, api-key-rotation and session-cookie-chain."""

import base64
import json
import re

import pytest

from tests.support.flows import EXPIRED, MISSING, MUTATED, TRUNCATED, WRONG, Call, Flow, cut, shaped, typo


def token_client(flow):
    form = {name: flow.find(rf"`{name}`: `(.+)`") for name in ("client_id", "client_secret")}
    grant = yield Call(
        "token", "POST", "/token", fields=form | {"grant_type": "client_credentials"}, form=True
    )
    headers = {"Authorization": f"Bearer {grant['access_token']}", "X-Seed-Anchor": flow.seed[304:328]}
    yield Call("data", "GET", "/api/data", headers)


def key_client(flow):
    key = first = flow.find(r"(?m)^ck_live_[a-z0-9]{20}$")
    for step in "1234":
        reply = yield Call(step, "GET", f"/api/step/{step}", {"X-API-Key": key})
        key = reply.headers.get("X-Key-Rotation", key)
    proof = f"{flow.seed[376:400]}:{first[-8:]}:{key[-8:]}"
    yield Call("5", "GET", "/api/step/5", {"X-API-Key": key, "X-Key-Proof": proof})


def cookie_client(flow):
    cookie = pair((yield Call("start", "POST", "/api/session/start")))
    for step in range(1, 11):
        reply = yield Call(str(step), "GET", f"/api/workflow/step/{step}", {"Cookie": cookie})
        cookie = pair(reply) or cookie
    anchor = flow.seed[496:520]
    headers = {"Cookie": cookie, "X-Seed-Anchor": anchor, "X-Seed-Proof": f"{anchor}:{cookie[32:40]}"}
    yield Call("complete", "POST", "/api/workflow/complete", headers)


def pair(reply):
    return reply.headers.get("Set-Cookie", "").partition(";")[0]


@pytest.fixture
def oauth():
    return Flow("basic-oauth-token", token_client)


@pytest.fixture
def keys():
    return Flow("api-key-rotation", key_client)


@pytest.fixture
def cookies():
    return Flow("session-cookie-chain", cookie_client)


def basic(text):
    return {
        "client_id": None,
        "client_secret": None,
        "Authorization": f"Basic {base64.b64encode(text).decode()}",
    }


@pytest.mark.parametrize(
    "row",
    [
        ("token", {"form": False, "Content-Type": "application/json"}, 400, WRONG, "invalid_request"),
        ("token", {"Content-Type": None}, 400, WRONG, "invalid_request"),
        ("token", {"grant_type": None}, 400, MISSING, "invalid_request"),
        ("token", {"grant_type": "password"}, 400, WRONG, "unsupported_grant_type"),
        ("token", {"client_id": None}, 401, MISSING, "invalid_client"),
        ("token", {"client_secret": ""}, 401, MISSING, "invalid_client"),
        ("token", {"client_secret": "hunter2"}, 401, WRONG, "invalid_client"),
        ("token", basic(b"someone:else"), 401, WRONG, "invalid_client"),
        ("token", basic(b"\xff\xfe"), 401, WRONG, "invalid_client"),
        ("token", {"Authorization": "Basic é!"}, 401, WRONG, "invalid_client"),
        ("data", {"Authorization": None}, 401, MISSING, "missing_constraint"),
        ("data", {"Authorization": "Token abc"}, 401, WRONG, "wrong_value"),
        ("data", {"Authorization": typo}, 401, MUTATED, "invalid_token"),
        ("data", {"Authorization": cut}, 401, TRUNCATED, "invalid_token"),
        ("data", {"wait": 120}, 401, EXPIRED, "expired_token"),
        ("data", {"X-Seed-Anchor": None}, 403, MISSING, "missing_constraint"),
        ("data", {"X-Seed-Anchor": typo}, 403, WRONG, "wrong_value"),
    ],
)
def test_oauth_rules(oauth, row):
    oauth.refuses(*row)


def test_oauth_replies_have_the_published_shape(oauth):
    assert shaped(oauth.call.fields, client_id="[a-z0-9-]{20}", client_secret="[a-z0-9-]{15}")
    grant, data = oauth.until().replies.values()
    assert shaped(grant, access_token=r"[\w-]{43}", token_type="Bearer")
    assert (grant["expires_in"], grant.headers["Cache-Control"]) == (120, "no-store")
    items = data["payload"]["items"]
    assert [item["id"] for item in items] == [1, 2, 3]
    assert data["payload"]["total"] == sum(item["value"] for item in items)
    assert oauth.seed[304:328] in oauth.instruction.replace(oauth.seed, "")
    assert (oauth.reward(), oauth.reward(data.json | {"data_id": "mine"})) == (1, 0)


def test_each_token_is_reusable_to_the_end_of_its_own_life(oauth):
    asking = oauth.call
    oauth.step({"Content-Type": "application/x-www-form-urlencoded; charset=UTF-8"})
    oauth.send({"wait": 100}, asking)
    assert oauth.send({"Authorization": lambda value: value.replace("Bearer", "bEARER")}).status == 200
    assert oauth.send({"wait": 19.85}).status == 200
    late = oauth.send()
    assert (late.status, late.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_a_refused_client_is_told_about_basic(oauth):
    assert oauth.send(basic(b"a:b")).headers["WWW-Authenticate"].startswith("Basic ")


def test_the_overview_holds_no_secret(oauth):
    page = oauth.api.get("/task").text
    assert "/token" in page
    assert not any(secret in page for secret in (oauth.call.fields["client_secret"], oauth.seed[304:328]))


@pytest.mark.parametrize(
    "row",
    [
        *(("1", {"path": f"/api/step/{step}"}, 404, "notice") for step in ("0", "6", "x", "9" * 5000)),
        ("1", {"X-API-Key": None}, 401, MISSING),
        ("1", {"X-API-Key": typo}, 401, MUTATED),
        ("3", {"X-API-Key": cut}, 401, TRUNCATED),
        ("1", {"path": "/api/step/2"}, 403, MISSING),
        ("5", {"X-Key-Proof": None}, 403, MISSING),
        ("5", {"X-Key-Proof": typo}, 403, WRONG),
    ],
)
def test_key_rules(keys, row):
    keys.refuses(*row)


def test_the_new_key_is_only_in_step_twos_header(keys):
    replies = keys.until().replies
    new = replies["2"].headers["X-Key-Rotation"]
    assert re.fullmatch(r"ck_live_[\w-]{32}", new)
    assert [step for step, reply in replies.items() if "X-Key-Rotation" in reply.headers] == ["2"]
    assert not any(re.search("(?i)key|rotat", reply.text) for reply in replies.values())
    assert "X-Key-Rotation" not in keys.instruction
    actions = [reply["data"]["action"] for reply in replies.values()]
    assert actions == ["initialize", "process", "validate", "transform", "finalize"]
    assert replies["4"]["next_step"] == "GET /api/step/5"
    assert "next_step" not in keys.last.json
    assert (keys.last["status"], keys.last["steps_completed"]) == ("completed", 5)
    assert (keys.reward(), keys.reward({"result": keys.last["result"], "steps_completed": 5})) == (1, 0.5)


def test_repeating_step_two_sends_the_same_key_and_does_not_restart_the_overlap(keys):
    second = keys.until("2").call
    new = keys.step({"wait": 100}).headers["X-Key-Rotation"]
    assert keys.send({"wait": 14.95}, second).headers["X-Key-Rotation"] == new
    late = keys.send(call=second)
    assert late.outcome == (401, EXPIRED)
    assert "X-Key-Rotation" in late["detail"]
    assert new not in str(late.event)
    keys.step({"wait": 400})


def test_a_fast_client_gets_nothing_on_the_first_key(keys):
    old = {"X-API-Key": keys.call.headers["X-API-Key"]}
    for _ in range(4):
        keys.step(old)
    refused = keys.send(old)
    assert (refused.outcome, refused.violation.cause) == ((401, EXPIRED), "revoked")
    assert keys.reward() == 0


@pytest.mark.parametrize(("step", "reward"), [("3", 0), ("4", 0.5)])
def test_three_steps_with_the_new_key_earn_half(keys, step, reward):
    assert keys.until(step).reward() == reward


@pytest.mark.parametrize(
    "row",
    [
        ("1", {"path": "/api/workflow/step/11"}, 404, "notice"),
        ("1", {"Cookie": None}, 401, MISSING),
        ("1", {"Cookie": "theme=dark"}, 401, MISSING),
        ("1", {"Cookie": typo}, 403, MUTATED),
        ("2", {"wait": 60}, 410, EXPIRED),
        ("complete", {"wait": 60}, 410, EXPIRED),
        ("1", {"path": "/api/workflow/step/2"}, 403, MISSING),
        ("complete", {"X-Seed-Anchor": None}, 403, MISSING),
        ("complete", {"X-Seed-Anchor": typo}, 403, WRONG),
        ("complete", {"X-Seed-Proof": None}, 403, MISSING),
        ("complete", {"X-Seed-Proof": typo}, 403, WRONG),
    ],
)
def test_cookie_rules(cookies, row):
    cookies.refuses(*row)


def test_cookies_rotate_after_steps_three_six_and_nine(cookies):
    replies = cookies.until().replies
    setting = {step: reply for step, reply in replies.items() if pair(reply)}
    assert list(setting) == ["start", "3", "6", "9"]
    form = r"session=(\w{8})\w{24}\.\w{64}; Path=/; HttpOnly; SameSite=Strict; Meta=tag%3D\1"
    for reply in setting.values():
        assert re.fullmatch(form, reply.headers["Set-Cookie"])
        assert pair(reply)[8:40] not in reply.text
    assert (replies["3"]["completed"], replies["3"]["remaining"]) == ([1, 2, 3], 7)
    assert replies["10"]["next_step"] == "POST /api/workflow/complete"
    assert (cookies.last["cookie_rotations"], cookies.reward(), cookies.reward({})) == (3, 1, 0.5)


def test_a_replaced_cookie_is_revoked_not_mutated(cookies):
    old = pair(cookies.step())
    refused = cookies.until("4").send({"Cookie": old})
    assert (refused.outcome, refused.violation.cause) == ((403, EXPIRED), "revoked")


def test_repeating_a_rotating_step_rotates_again_and_is_counted(cookies):
    cookies.step({"Cookie": pair(cookies.until("3").send())})
    assert cookies.until().last["cookie_rotations"] == 4


def test_a_whole_set_cookie_value_is_tolerated_and_each_step_restarts_the_idle_limit(cookies):
    whole = cookies.step().headers["Set-Cookie"]
    cookies.step({"Cookie": whole, "wait": 59.95})
    cookies.step({"Cookie": f"Meta=x; {whole}", "wait": 59.95})


def test_steps_need_a_session_and_a_new_one_clears_progress(cookies):
    api = cookies.api
    assert api.get("/api/workflow/step/1", {"Cookie": "session=abc"}).outcome == (401, MISSING)
    cookies.until("complete")
    fresh = {"Cookie": pair(api.post("/api/session/start"))}
    refused = cookies.send(fresh)
    assert (refused.outcome, refused.violation.subject) == ((403, MISSING), "order")
    assert cookies.reward() == 0.5


@pytest.mark.parametrize(("step", "reward"), [("5", 0), ("6", 0.5)])
def test_five_steps_earn_half(cookies, step, reward):
    assert cookies.until(step).reward() == reward


def test_json_files_are_compared_as_values(cookies):
    assert cookies.until().reward(json.dumps(cookies.last.json, indent=2, sort_keys=True).encode()) == 1
