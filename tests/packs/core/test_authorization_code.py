from functools import partial

import pytest

from tests.support.flows import (
    CONFLICT,
    EXPIRED,
    HASH,
    MISSING,
    MUTATED,
    WRONG,
    Call,
    Flow,
    mac,
    sha,
    shaped,
    typo,
)

CLIENT = {"client_id": "contractbench", "redirect_uri": "http://localhost:8080/callback"}


def client(flow):
    anchor, state = flow.seed[342:366], flow.find(r"(?m)^(?=.*\+)(?=.*/)[A-Za-z0-9+/]{200}$")
    flow.nonces, seen = [], {}

    def send(*call, **options):
        seen.update((yield Call(*call, **options)).json)
        flow.nonces.append(seen["session_nonce"])

    def session():
        return {"session_id": seen["session_id"], "previous_nonce": flow.nonces[-1]}

    def post(step, path, sequence, **fields):
        headers = {"X-Body-Signature": partial(mac, seen["signing_key"]), "X-Request-Sequence": sequence}
        return send(step, "POST", path, headers, fields=fields | session())

    def read(step, n, sequence, answer):
        headers = {"Authorization": f"Bearer {seen['access_token']}", "X-Request-Sequence": str(sequence)}
        headers |= {"X-Session-Nonce": flow.nonces[-1], "X-Previous-Nonce": flow.nonces[-1]}
        headers["X-Auth-Proof"] = f"{anchor}:{state[-8:]}"
        return send(f"{step} {n}", "GET", f"/api/protected/resource-{n}", headers | answer)

    yield from send("discover", "GET", "/oauth/discover")
    yield from send("authorize", "GET", "/authorize", query=CLIENT | session() | {"state": state})
    signature = sha(seen["consent_nonce"], state)
    yield from post(
        "consent", "/oauth/consent", "1", consent_id=seen["consent_id"], consent_signature=signature
    )
    grant = {"grant_type": "authorization_code", "code": seen["code"], "chain_nonce": seen["chain_nonce"]}
    proof = sha(seen["code"], seen["consent_nonce"], state)
    yield from post("token", "/token", "2", state=state, binding_proof=proof, **grant, **CLIENT)
    for n in (1, 2):
        yield from read("ask", n, 2 * n + 1, {})
        answer = {
            "X-Challenge-Id": seen["challenge_id"],
            "X-Challenge-Response": sha(seen["challenge_nonce"], anchor),
            "X-Cumulative-Nonce-Proof": sha(*flow.nonces, anchor),
        }
        yield from read("answer", n, 2 * n + 2, answer)


@pytest.fixture
def flow():
    return Flow("oauth-authorization-code", client)


NUMBERED = [
    ({"X-Request-Sequence": None}, 400, MISSING),
    ({"X-Request-Sequence": "one"}, 400, WRONG),
    ({"X-Request-Sequence": "9"}, 409, CONFLICT),
]
SIGNED = [
    *NUMBERED,
    ({"X-Body-Signature": None}, 400, MISSING),
    ({"body": b"[1]"}, 400, MISSING),
    ({"session_id": "unknown"}, 400, WRONG),
    ({"X-Body-Signature": "0" * 64}, 403, HASH),
    ({"previous_nonce": None}, 400, MISSING),
    ({"previous_nonce": typo}, 409, MUTATED),
    ({"previous_nonce": 5}, 400, WRONG),
]


@pytest.mark.parametrize(
    "row",
    [
        ("authorize", {"session_id": "unknown"}, 400, WRONG),
        ("authorize", {"client_id": "other"}, 400, WRONG),
        ("authorize", {"state": None}, 400, MISSING),
        ("authorize", {"state": lambda state: state.replace("+", " ")}, 400, MUTATED),
        ("authorize", {"redirect_uri": "/elsewhere"}, 400, WRONG),
        *((step, *row) for step in ("consent", "token") for row in SIGNED),
        ("consent", {"consent_id": typo}, 400, MUTATED),
        ("consent", {"consent_id": ["list"]}, 400, WRONG),
        ("consent", {"wait": 5}, 410, EXPIRED),
        ("consent", {"consent_signature": typo}, 400, HASH),
        ("token", {"grant_type": "password"}, 400, WRONG),
        ("token", {"client_id": "other"}, 400, WRONG),
        ("token", {"redirect_uri": "/elsewhere"}, 400, WRONG),
        ("token", {"code": typo}, 400, MUTATED),
        ("token", {"wait": 6}, 410, EXPIRED),
        ("token", {"state": typo}, 400, MUTATED),
        ("token", {"binding_proof": typo}, 400, HASH),
        ("token", {"chain_nonce": typo}, 409, MUTATED),
        ("token", {"chain_nonce": ["a"]}, 400, WRONG),
        ("ask 1", {"path": "/api/protected/resource-3"}, 404, WRONG),
        ("ask 1", {"Authorization": None}, 401, MISSING),
        ("ask 1", {"Authorization": "Basic abc"}, 401, WRONG),
        ("ask 1", {"Authorization": typo}, 401, MUTATED),
        ("ask 2", {"wait": 8}, 401, EXPIRED),
        *(("ask 1", *row) for row in NUMBERED),
        ("ask 1", {"X-Session-Nonce": None}, 400, MISSING),
        ("ask 1", {"X-Auth-Proof": None}, 403, MISSING),
        ("ask 1", {"X-Auth-Proof": typo}, 403, WRONG),
        ("ask 1", {"path": "/api/protected/resource-2"}, 403, MISSING),
        ("answer 1", {"X-Challenge-Id": typo}, 400, MUTATED),
        ("answer 2", {"path": "/api/protected/resource-1"}, 400, WRONG),
        ("answer 1", {"wait": 4}, 410, EXPIRED),
        ("answer 1", {"X-Challenge-Response": typo}, 403, HASH),
        ("answer 1", {"X-Cumulative-Nonce-Proof": None}, 400, MISSING),
        ("answer 2", {"X-Cumulative-Nonce-Proof": typo}, 403, HASH),
    ],
)
def test_rules(flow, row):
    flow.refuses(*row)


@pytest.mark.parametrize(
    ("step", "name"),
    [("consent", "previous_nonce"), ("ask 1", "X-Session-Nonce"), ("answer 1", "X-Previous-Nonce")],
)
def test_an_older_nonce_is_a_conflict(flow, step, name):
    flow.refuses(step, {name: lambda _: flow.nonces[-2]}, 409, CONFLICT)


def test_replies_have_the_published_shape(flow):
    replies, key, nonce = flow.until().replies, "[0-9a-f]{64}", "[0-9a-f]{32}"
    assert flow.seed[332:342] == flow.find(r"marker `(\w+)`")
    assert flow.instruction.count(flow.seed[342:366]) == 1
    assert shaped(replies["discover"], signing_key=key, session_id=r"[\w-]{22}", session_nonce=nonce)
    assert shaped(replies["consent"], code=r"[\w-]{43}", chain_nonce=nonce, status="ok")
    assert shaped(replies["token"], access_token=r"[\w-]{64}", token_type="Bearer")
    assert shaped(flow.last["completion"], status="all_resources_accessed", integrity_hash=key)
    assert "completion" not in replies["answer 1"].json
    assert replies["ask 1"].outcome == (428, "notice")
    bodies = [reply.json for reply in replies.values()]
    assert [body.get("next_sequence") for body in bodies] == [1, None, 2, 3, 4, 5, 6, 7]
    assert [body.get("expires_in") for body in bodies] == [None, 5, 6, 8, 4, None, 4, None]
    keys = [body.get("signing_key") for body in bodies]
    assert [bool(each) for each in keys] == [True, False, True, True, False, True, False, True]
    assert (len(set(keys) - {None}), len(set(flow.nonces))) == (5, 8)


def test_the_token_request_may_be_a_form(flow):
    flow.until("token").step({"form": True})
    assert flow.until().reward() == 1


@pytest.mark.parametrize("step", ["consent", "token", "answer 1"])
def test_a_spent_value_is_remembered(flow, step):
    call = flow.until(step).call
    reply = flow.step()
    current = dict.fromkeys(["previous_nonce", "X-Session-Nonce", "X-Previous-Nonce"], reply["session_nonce"])
    current["X-Request-Sequence"] = str(reply["next_sequence"])
    current["X-Body-Signature"] = lambda _: partial(mac, reply["signing_key"])
    call.headers.setdefault("X-Body-Signature", None)
    refused = flow.send(current, call)
    assert (refused.outcome, refused.violation.cause) == ((400, EXPIRED), "revoked")


def test_authorizing_again_cancels_the_earlier_consent(flow):
    authorize = flow.until("authorize").call
    again = flow.send({"previous_nonce": flow.step()["session_nonce"]}, authorize)
    assert flow.send({"previous_nonce": again["session_nonce"]}).outcome == (400, EXPIRED)


@pytest.mark.parametrize(
    ("step", "name"), [("consent", "consent_id"), ("token", "code"), ("answer 1", "X-Challenge-Id")]
)
def test_a_value_of_another_session_is_refused(flow, step, name):
    call = flow.until(step).call
    flow.restart().refuses(step, {name: (call.fields or call.headers)[name]}, 400, WRONG)
    assert flow.reward() == 1


@pytest.mark.parametrize(("step", "reward"), [("answer 1", 0), ("ask 2", 0.5), (None, 1)])
def test_reward_needs_resources_not_challenges(flow, step, reward):
    assert flow.until(step).reward() == reward


def test_a_made_up_hash_earns_half(flow):
    body = flow.until().last.json
    assert flow.reward(body | {"completion": body["completion"] | {"integrity_hash": "0" * 64}}) == 0.5
