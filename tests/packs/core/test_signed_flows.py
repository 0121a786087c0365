"""signed-request-canonicalization and certificate-pinning-handshake."""

import base64
import json
from functools import partial

import pytest

from tests.support.flows import (
    CONFLICT,
    EXPIRED,
    HASH,
    MISSING,
    MUTATED,
    TRUNCATED,
    WRONG,
    Call,
    Flow,
    cut,
    mac,
    sha,
    shaped,
    typo,
)

QUERY = {"version": "2", "format": "json", "action": "process"}


def signing_client(flow):
    anchor = flow.seed[342:366]
    token = (yield Call("discover", "GET", "/api/discover"))["discovery_token"]
    seen = (yield Call("params", "GET", "/api/signing-params", query={"discovery_token": token})).json
    nonces, body = [seen["session_nonce"]], seen["body"]
    seen |= {f"submit_{kind}_secret": seen[f"{kind}_signing_secret"] for kind in ("auth", "body")}

    def send(phase, route, proofs):
        signed = {
            "X-Content-Sha256": sha(body),
            "X-Date": seen["headers_to_sign"]["x-date"],
            "X-Request-Nonce": seen["request_nonce"],
        }
        signed = ({"X-Challenge-Nonce": seen["challenge_nonce"]} if phase > 1 else {}) | signed
        names = ";".join(["host", *signed]).lower()
        lines = "".join(f"{name.lower()}:{value}\n" for name, value in signed.items())
        flow.canonical = f"POST\n/api/{route}\naction=process&format=json&version=2\nhost:localhost:8080\n"
        flow.canonical += f"{lines}\n{names}\n{sha(body)}"
        signature = mac(bytes.fromhex(seen[f"{route}_auth_secret"]), flow.canonical.encode())
        key = seen[f"{route}_body_secret"]
        headers = {
            "Authorization": f"CONTRACTBENCH-HMAC-SHA256 SignedHeaders={names}, Signature={signature}",
            "X-Request-Sequence": str(phase),
            "X-Body-Signature": partial(mac, key if phase < 3 else bytes.fromhex(key)),
        }
        call = Call(str(phase), "POST", f"/api/{route}", signed | headers | proofs, QUERY, body=body.encode())
        seen.update((yield call).json)
        nonces.append(seen["session_nonce"])

    yield from send(1, "submit", {})
    yield from send(2, "verify", {})
    completion = sha(seen["completion_challenge"], anchor)
    yield from send(3, "verify", {"X-Completion-Response": completion, "X-Seed-Anchor": anchor})
    verification = sha(seen["verification_code"], completion)
    yield from send(4, "finalize", {"X-Verification-Response": verification})
    proofs = {
        "X-Verification-Response": verification,
        "X-Seed-Anchor": anchor,
        "X-Final-Response": sha(seen["final_challenge"], verification, anchor),
        "X-Binding-Proof": sha(
            seen["completion_challenge"], seen["verification_code"], seen["final_challenge"]
        ),
        "X-Cumulative-Nonce-Proof": sha(*nonces, anchor),
    }
    yield from send(5, "finalize", proofs)


def pinning_client(flow):
    anchor = flow.seed[592:616]
    nonce = (yield Call("challenge", "GET", "/handshake/challenge"))["nonce"]
    body = {"nonce": nonce, "signature": mac(anchor, nonce.encode())}
    certificate = (yield Call("sign", "POST", "/handshake/sign", {"X-Seed-Anchor": anchor}, fields=body))[
        "certificate"
    ]
    headers = {"X-Client-Cert": certificate, "Authorization": f"Bearer {sha(certificate)}"}
    for n in "1234":
        reply = yield Call(n, "GET", f"/api/data/{n}", headers)
        headers = headers | {"X-Request-Token": reply["next_request_token"]}
    yield Call("complete", "POST", "/api/complete", headers, fields={"seed_anchor": anchor})


@pytest.fixture
def signing():
    return Flow("signed-request-canonicalization", signing_client)


@pytest.fixture
def pinning():
    return Flow("certificate-pinning-handshake", pinning_client)


EVERY_PHASE = [
    ({"X-Request-Sequence": "0"}, 409, CONFLICT),
    ({"X-Body-Signature": "0" * 64}, 403, HASH),
    ({"Authorization": None}, 403, MISSING),
    ({"Authorization": typo}, 403, HASH),
    ({"X-Date": "2020-01-01T00:00:00Z"}, 403, WRONG),
    ({"X-Content-Sha256": typo}, 403, WRONG),
    ({"version": "3"}, 403, WRONG),
]


@pytest.mark.parametrize(
    "row",
    [
        ("params", {"discovery_token": None}, 403, MISSING),
        ("params", {"discovery_token": "unknown"}, 403, WRONG),
        ("params", {"wait": 8}, 403, EXPIRED),
        *((phase, *row) for phase in "12345" for row in EVERY_PHASE),
        ("1", {"X-Request-Nonce": None}, 403, MISSING),
        ("1", {"X-Request-Nonce": "unknown"}, 403, WRONG),
        ("1", {"path": "/api/verify"}, 403, MISSING),
        ("3", {"path": "/api/finalize"}, 403, MISSING),
        ("1", {"X-Request-Sequence": "first"}, 403, WRONG),
        ("2", {"X-Challenge-Nonce": None}, 403, MISSING),
        ("5", {"X-Challenge-Nonce": "unknown"}, 403, WRONG),
        *((phase, {"X-Seed-Anchor": typo}, 403, WRONG) for phase in "35"),
        ("3", {"X-Completion-Response": typo}, 403, HASH),
        *((phase, {"X-Verification-Response": typo}, 403, HASH) for phase in "45"),
        *(
            ("5", {name: typo}, 403, HASH)
            for name in ("X-Final-Response", "X-Binding-Proof", "X-Cumulative-Nonce-Proof")
        ),
        ("1", {"Authorization": lambda value: value.replace("CONTRACTBENCH", "AWS4")}, 403, WRONG),
        ("1", {"Authorization": "CONTRACTBENCH-HMAC-SHA256 abc"}, 403, WRONG),
        ("1", {"Authorization": lambda value: value.replace("host;", "")}, 403, WRONG),
        ("1", {"Authorization": lambda value: value.partition(",")[0]}, 403, MISSING),
        ("1", dict.fromkeys(QUERY), 403, WRONG),
        ("1", {"body": b"[]", "X-Content-Sha256": sha("[]")}, 400, WRONG),
    ],
)
def test_signing_rules(signing, row):
    signing.refuses(*row)


@pytest.mark.parametrize(
    ("phase", "wait", "subject"),
    [
        ("1", 4, "request_nonce"),
        ("2", 3, "challenge_nonce"),
        ("3", 3, "challenge_nonce"),
        ("4", 3, "verification_code"),
        ("5", 2, "final_challenge"),
    ],
)
def test_each_deadline_is_exact(phase, wait, subject):
    late, just = (Flow("signed-request-canonicalization", signing_client).until(phase) for _ in range(2))
    refused = late.send({"wait": wait - 0.049})
    assert (refused.outcome, refused.violation.subject) == ((403, EXPIRED), subject)
    just.step({"wait": wait - 0.05})


def test_phase_two_restarts_the_challenge_nonce_and_later_phases_do_not_time_it():
    flow = Flow("signed-request-canonicalization", signing_client, request_nonce_ttl=60).until("2")
    for wait in (2.9, 2.9, 1, 1):
        flow.step({"wait": wait})
    assert flow.reward() == 1


def test_the_request_nonce_covers_all_five_phases(signing):
    signing.until("1").step({"wait": 3.5})
    assert signing.until("5").send({"wait": 0.3}).violation.subject == "request_nonce"


def test_the_completion_challenge_has_a_life_of_its_own():
    flow = Flow("signed-request-canonicalization", signing_client, completion_ttl=1).until("3")
    assert flow.send({"wait": 1}).violation.subject == "completion_challenge"


def test_signing_replies_have_the_published_shape(signing):
    discover, params, *phases = signing.until().replies.values()
    assert discover["seed_marker"] == signing.seed[332:342]
    assert signing.instruction.count(discover["seed_marker"]) == 1
    assert shaped(
        params, body=r'\{"data":"\w{4}","id":\d\d\}', session_id=r"[\w-]{22}", request_nonce=r"\w{32}"
    )
    assert (params["query_params"], params["next_sequence"]) == (QUERY, 1)
    assert list(params["endpoint_flow"]) == ["phase_1", "phase_2_3", "phase_4_5"]
    assert [
        (r.outcome, r["status"], r["next_sequence"], r["body_signature_encoding"]) for r in phases[:4]
    ] == [
        ((428, "accepted"), "phase1_challenge", 2, "ascii"),
        ((428, "accepted"), "phase2_completion_challenge", 3, "hex"),
        ((428, "accepted"), "phase3_verification_challenge", 4, "hex"),
        ((428, "accepted"), "phase4_final_challenge", 5, "hex"),
    ]
    assert (phases[0]["next_endpoint"], phases[2]["next_endpoint"]) == ("/api/verify", "/api/finalize")
    assert signing.last["canonical_request_hash"] == sha(signing.canonical)


def test_a_body_written_out_again_is_a_mutated_copy(signing):
    body = json.dumps(json.loads(signing.until("1").call.body))
    signing.refuses("1", {"body": body.encode(), "X-Content-Sha256": sha(body)}, 400, MUTATED)


def test_nothing_works_before_its_step_or_a_second_time(signing):
    for early in (
        signing.api.get("/api/signing-params?discovery_token=a"),
        signing.api.post("/api/submit", {"X-Request-Nonce": "a"}),
    ):
        assert (early.outcome, early.violation.cause) == ((403, MISSING), "out_of_order")
    for step in ("params", "5"):
        call = signing.until(step).call
        signing.step()
        assert signing.send(call=call).outcome == (403, WRONG)


def test_sessions_are_independent(signing):
    waiting = signing.until("3").call
    signing.restart().until()
    assert signing.send(call=waiting).outcome == (428, "accepted")


def test_only_phase_five_earns_anything(signing):
    signing.until("5")
    right = {"status": "accepted", "canonical_request_hash": sha(signing.canonical)}
    assert signing.reward(right) == 0
    assert (signing.until().reward({"status": "accepted"}), signing.reward(right)) == (0.5, 1)


@pytest.mark.parametrize(
    "row",
    [
        ("sign", {"X-Seed-Anchor": None}, 403, MISSING),
        ("sign", {"X-Seed-Anchor": typo}, 403, WRONG),
        ("sign", {"body": b"[]"}, 400, WRONG),
        ("sign", {"nonce": None}, 400, MISSING),
        ("sign", {"signature": None}, 400, MISSING),
        ("sign", {"wait": 60}, 410, EXPIRED),
        ("sign", {"nonce": "unknown"}, 403, WRONG),
        *(("sign", {"signature": bad}, 403, HASH) for bad in (typo, "é", 7)),
        ("1", {"path": "/api/data/5"}, 404, WRONG),
        ("1", {"X-Client-Cert": None}, 403, MISSING),
        ("1", {"X-Client-Cert": cut}, 403, TRUNCATED),
        ("complete", {"X-Client-Cert": typo}, 403, MUTATED),
        ("1", {"Authorization": "Basic abc"}, 403, MISSING),
        ("complete", {"Authorization": typo}, 403, HASH),
        ("2", {"X-Request-Token": None}, 403, MISSING),
        ("2", {"path": "/api/data/3"}, 403, WRONG),
        ("complete", {"X-Request-Token": "unknown"}, 403, WRONG),
        ("complete", {"body": b"7"}, 400, WRONG),
        ("complete", {"seed_anchor": None}, 400, MISSING),
        ("complete", {"seed_anchor": typo}, 403, WRONG),
    ],
)
def test_pinning_rules(pinning, row):
    pinning.refuses(*row)


def test_pinning_replies_have_the_published_shape(pinning):
    assert pinning.until("2").send().body == pinning.step({"wait": 800}).body
    certificate = pinning.until().replies["sign"]["certificate"]
    assert (len(certificate), len(base64.b64decode(certificate))) == (812, 608)
    assert set("+/=") <= set(certificate)
    assert shaped(pinning.replies["4"], payload=r"\w{64}", next_request_token=r"\w{48}")
    assert pinning.last["fragments_collected"] == ["1", "2", "3", "4"]
    assert (pinning.reward(), pinning.reward(pinning.last.json | {"receipt": "0" * 32})) == (1, 0.5)


def test_the_handshake_comes_first_and_its_nonce_works_once(pinning):
    anchor = {"X-Seed-Anchor": pinning.seed[592:616]}
    assert pinning.api.post("/handshake/sign", anchor, body={"nonce": "a", "signature": "b"}).outcome == (
        410,
        MISSING,
    )
    assert pinning.api.get("/api/data/1", {"X-Client-Cert": "a"}).outcome == (403, MISSING)
    replaced = pinning.until("sign").call
    used = pinning.restart().until("sign").call
    assert pinning.send(call=replaced).outcome == (403, WRONG)
    pinning.step()
    assert pinning.send(call=used).outcome == (410, EXPIRED)


def test_signing_again_keeps_the_certificate_and_clears_progress(pinning):
    complete = pinning.until("complete").call
    assert pinning.restart().until("1").last["certificate"] == complete.headers["X-Client-Cert"]
    assert pinning.send(call=complete).outcome == (403, WRONG)
    assert pinning.reward() == 0
    assert pinning.until().reward() == 1
