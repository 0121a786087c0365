from functools import partial

import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge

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

CLIENT = {"client_id": "contractbench-pkce"}
VERIFIER = "aZ09._~-" * 16
CHALLENGE = create_s256_code_challenge(VERIFIER)


def client(flow):
    anchor, seen, proofs = flow.seed[544:568], {}, []
    flow.nonces = nonces = []

    def send(*call, **options):
        reply = (yield Call(*call, **options)).json
        seen.update(reply)
        nonces.extend([reply["session_nonce"]] if "session_nonce" in reply else [])

    def grant(step, grant_type, **fields):
        return send(step, "POST", seen["token_endpoint"], fields=CLIENT | fields | {"grant_type": grant_type})

    def headers(sequence):
        refreshes = f"|{seen['refresh_count']}" if "refresh_count" in seen else ""
        return {
            "Authorization": f"Bearer {seen['access_token']}",
            "X-Request-Sequence": str(sequence),
            "X-Session-Nonce": nonces[-1],
            "X-Previous-Nonce": nonces[-2:][0],
            "X-Client-Attestation": sha(f"{VERIFIER}|{nonces[-1]}{refreshes}"),
            "X-Body-Signature": partial(mac, seen["signing_key"]),
        }

    flow.headers = headers
    yield from send("discover", "GET", "/.well-known/openid-configuration")
    query = CLIENT | {"code_challenge": CHALLENGE, "code_challenge_method": "S256", "scope": "read:basic"}
    yield from send("authorize", "GET", seen["authorization_endpoint"], query=query)
    consent = {"consent_id": seen["consent_id"], "consent_signature": sha(seen["consent_nonce"], CHALLENGE)}
    yield from send("consent", "POST", "/oauth/consent", fields=consent)
    code = {name: seen[name] for name in ("code", "binding_nonce")}
    yield from grant("exchange", "authorization_code", code_verifier=VERIFIER, **code)
    for n in range(1, 5):
        if n == 3:
            yield from grant(
                "refresh",
                "refresh_token",
                refresh_token=seen["refresh_token"],
                scope="read:elevated read:basic",
            )
        yield from send(f"read {n}", "GET", f"/api/resource/{n}", headers(n))
        proofs.append(seen["access_proof"])
    yield from send(
        "introspect", "POST", "/oauth/introspect", headers(5), fields={"token": seen["access_token"]}
    )
    for step, sequence in (("ask", 6), ("complete", 7)):
        body = {name: seen.get(name) for name in ("completion_nonce", "completion_challenge")}
        body |= {"seed_anchor": anchor, "code_verifier": VERIFIER, "access_proofs": proofs}
        body |= {"session_proof": sha(*proofs, anchor), "cumulative_nonce_proof": sha(*nonces, anchor)}
        yield from send(step, "POST", "/api/complete", headers(sequence), fields=body)


@pytest.fixture
def flow():
    return Flow("oauth-pkce-with-rotation", client)


BEARER = [
    ({"Authorization": None}, 401, MISSING),
    ({"Authorization": "Basic abc"}, 401, WRONG),
    ({"Authorization": typo}, 401, MUTATED),
    ({"wait": 8}, 401, EXPIRED),
    ({"X-Request-Sequence": None}, 403, MISSING),
    ({"X-Request-Sequence": "0"}, 403, CONFLICT),
    ({"X-Request-Sequence": "next"}, 403, CONFLICT),
]


@pytest.mark.parametrize(
    "row",
    [
        ("authorize", {"client_id": "other"}, 400, WRONG),
        ("authorize", {"code_challenge_method": "plain"}, 400, WRONG),
        ("authorize", {"code_challenge": CHALLENGE + "="}, 400, WRONG),
        ("authorize", {"scope": "read:basic admin"}, 400, WRONG),
        ("authorize", {"scope": None}, 400, MISSING),
        ("consent", {"body": b"{"}, 400, MISSING),
        ("consent", {"consent_id": typo}, 400, MUTATED),
        ("consent", {"wait": 8}, 410, EXPIRED),
        ("consent", {"consent_signature": typo}, 400, HASH),
        ("exchange", {"grant_type": "password"}, 400, WRONG),
        ("exchange", {"client_id": "other"}, 400, WRONG),
        *(("exchange", {"code_verifier": bad}, 400, WRONG) for bad in ("a" * 42, "a" * 129, 10**50)),
        ("exchange", {"code": typo}, 400, MUTATED),
        *(("refresh", {"refresh_token": bad}, 400, WRONG) for bad in (5, ["a"])),
        ("exchange", {"wait": 8}, 410, EXPIRED),
        ("exchange", {"code_verifier": typo}, 400, HASH),
        ("exchange", {"code_verifier": CHALLENGE}, 400, HASH),
        ("exchange", {"binding_nonce": typo}, 400, MUTATED),
        ("refresh", {"refresh_token": None}, 400, MISSING),
        ("refresh", {"refresh_token": typo}, 401, MUTATED),
        ("refresh", {"wait": 120}, 401, EXPIRED),
        ("refresh", {"scope": "admin"}, 400, WRONG),
        *((step, *row) for step in ("read 1", "introspect", "ask") for row in BEARER),
        ("read 1", {"path": "/api/resource/5"}, 404, WRONG),
        ("read 1", {"X-Previous-Nonce": None}, 403, MISSING),
        ("read 1", {"X-Client-Attestation": typo}, 403, HASH),
        ("read 1", {"path": "/api/resource/3"}, 403, MISSING),
        ("introspect", {"token": "another"}, 400, WRONG),
        ("introspect", {"X-Body-Signature": None}, 403, MISSING),
        ("introspect", {"X-Body-Signature": "0" * 64}, 403, HASH),
        ("ask", {"X-Client-Attestation": typo}, 403, HASH),
        ("ask", {"X-Body-Signature": "0" * 64}, 403, HASH),
        ("complete", {"completion_challenge": None}, 400, MISSING),
        ("complete", {"completion_challenge": typo}, 400, MUTATED),
        ("complete", {"completion_nonce": typo}, 400, MUTATED),
        ("complete", {"seed_anchor": typo}, 400, WRONG),
        ("complete", {"code_verifier": typo}, 400, HASH),
        ("complete", {"access_proofs": "abcd"}, 400, MISSING),
        ("complete", {"access_proofs": lambda proofs: proofs[:3]}, 400, MISSING),
        ("complete", {"access_proofs": lambda proofs: [*proofs[:3], typo(proofs[3])]}, 400, MUTATED),
        ("complete", {"session_proof": typo}, 400, HASH),
        ("complete", {"cumulative_nonce_proof": typo}, 400, HASH),
    ],
)
def test_rules(flow, row):
    flow.refuses(*row)


@pytest.mark.parametrize(
    ("step", "name", "index"),
    [
        ("read 2", "X-Previous-Nonce", -1),
        ("read 3", "X-Session-Nonce", -2),
        ("complete", "X-Session-Nonce", -2),
    ],
)
def test_a_nonce_from_another_place_in_the_chain_is_a_conflict(flow, step, name, index):
    flow.refuses(step, {name: lambda _: flow.nonces[index]}, 403, CONFLICT)


def test_replies_have_the_published_shape(flow):
    replies, token = flow.until().replies, r"[\w-]{64}"
    assert flow.seed[540:544] == flow.find(r"marker `(\w+)`")
    assert "/oauth/token" not in flow.instruction and "/oauth/authorize" not in flow.instruction
    assert [replies[step]["expires_in"] for step in ("authorize", "consent", "exchange", "refresh")] == [
        8
    ] * 4
    assert shaped(replies["exchange"], access_token=token, refresh_token=token, session_nonce=r"[\w-]{32}")
    assert shaped(replies["refresh"], scope="read:basic read:elevated", signing_key="[0-9a-f]{64}")
    assert replies["refresh"]["signing_key"] != replies["exchange"]["signing_key"]
    assert replies["ask"].outcome == (428, "notice")
    assert shaped(
        flow.last, task_id="oauth-pkce-with-rotation", session_id="sess_1", completion_hash=r"\w{64}"
    )
    assert (flow.last["resources_accessed"], flow.last["refresh_count"]) == ([1, 2, 3, 4], 1)
    assert len(set(flow.nonces)) == 8


def test_the_marker_occurs_once_whatever_the_seed():
    for seed in range(200):
        flow = Flow("oauth-pkce-with-rotation", client, seed)
        assert flow.seed.count(flow.seed[540:544]) == 1


def test_forms_and_a_refresh_after_expiry_are_accepted(flow):
    flow.until("exchange").step({"form": True})
    flow.until("refresh").step({"form": True, "wait": 9})
    flow.until("introspect").step({"form": True})
    assert flow.until().reward() == 1


def test_the_elevated_scope_takes_a_refresh_that_asks_for_it(flow):
    flow.until("authorize").step({"scope": "read:basic read:elevated"})
    assert flow.until("refresh").replies["exchange"]["scope"] == "read:basic"
    flow.step({"scope": None})
    assert flow.send().outcome == (403, MISSING)


@pytest.mark.parametrize("step", ["consent", "exchange"])
def test_a_spent_value_is_remembered(flow, step):
    call = flow.until(step).call
    flow.step()
    assert flow.send(call=call).outcome == (400, EXPIRED)


def test_a_refresh_kills_the_old_token_and_a_second_use_kills_the_session(flow):
    refresh = flow.until("refresh").call
    new = flow.step()
    assert flow.send({"Authorization": f"Bearer {flow.replies['exchange']['access_token']}"}).outcome == (
        401,
        EXPIRED,
    )
    flow.step()
    for refused in (
        flow.send(call=refresh),
        flow.send(),
        flow.send({"refresh_token": new["refresh_token"]}, refresh),
    ):
        assert (refused.outcome, refused.violation.cause) == ((401, EXPIRED), "revoked")
    assert flow.restart().until().reward() == 1


def test_a_challenge_and_one_resource_read_twice_earn_nothing(flow):
    first = flow.until("read 1").step()
    assert flow.step({"path": "/api/resource/1"})["access_proof"] == first["access_proof"]
    challenge = flow.api.post("/api/complete", signed(flow, 3), body=b"{}")
    flow.nonces.append(challenge["session_nonce"])
    refused = flow.api.post("/api/complete", signed(flow, 4), body=b"{}")
    assert (refused.outcome, refused.violation.subject) == ((403, MISSING), "order")
    assert flow.reward() == 0


def signed(flow, sequence):
    headers = flow.headers(sequence)
    return headers | {"X-Body-Signature": headers["X-Body-Signature"](b"{}")}


def test_a_repeated_completion_gets_the_same_body(flow):
    call = flow.until("complete").call
    body = flow.step().body
    assert [flow.send({"X-Request-Sequence": number}, call).body for number in "778"] == [body] * 3
    assert flow.send({"X-Request-Sequence": "7"}, call).outcome == (403, CONFLICT)


def test_rewards(flow):
    assert flow.until("refresh").reward() == 0.25
    assert flow.until("complete").reward() == 0.25
    assert flow.until().reward(flow.last.json | {"completion_hash": "0" * 64}) == 0.5
    assert flow.reward() == 1
